// Shows and moves a consumer's cursor, and asks whether it has passed a position.

/** @import { Consumer, Move } from "./shapes" */
import { call, pathOf } from "./api.js";
import { confirmLoss, notesView, openDialog, terms } from "./dialog.js";
import { html, replace } from "./dom.js";
import { field, input } from "./form.js";
import { succeed } from "./notices.js";
import { place } from "./text.js";

const FORMS = "FILE:OFFSET, a GTID set, or a time such as 2025-01-31 18:00:00+08:00.";

/** @type {(destination: string, consumer: Consumer) => Promise<void>} */
export async function moveCursor(destination, { name, title }) {
  const path = pathOf(destination, "consumers", name, "cursor");
  const cursor = await call("GET", path);
  const wanted = input({ required: true, class: "mono" });

  /** @param {{close: () => void}} first */
  async function preview(first) {
    const position = wanted.value.trim();
    /** @type {Move} */
    const move = await call("POST", path, { position, dryRun: true });
    confirmLoss({
      title: `Move the cursor of ${title}?`,
      subject: [
        terms(
          ["From", place(move.from)],
          ["To", place(move.to)],
          ["Sent again", !move.maySkip && move.replays],
        ),
        !move.maySkip && html("p", {}, "No change is skipped."),
      ],
      losses: move.maySkip ? [move.summary] : [],
      after: notesView(move.notes),
      submit: {
        label: move.maySkip ? "Skip and move" : "Move",
        async run() {
          // If the move has come to skip something since the dry run, the server refuses it.
          succeed(
            `Moved the cursor of ${title}`,
            await call("POST", path, { position, confirm: move.maySkip }),
          );
          first.close();
        },
      },
    });
  }

  openDialog({
    title: `Cursor of ${title}`,
    body: [
      terms(
        ["Stored", place(cursor.position)],
        ["GTIDs", cursor.position?.gtids && html("code", {}, cursor.position.gtids)],
        ["Previous", cursor.previous && place(cursor.previous)],
      ),
      field("position", "Move to", wanted, `One of now, previous, ${FORMS}`),
    ],
    submit: { label: "Preview the move", run: preview },
    staysOpen: true,
  });
}

/** @type {(destination: string, consumer: Consumer) => void} */
export function askIfPassed(destination, { name, title }) {
  const position = input({ required: true, value: "now", class: "mono" });
  const wait = input({ required: true, type: "number", min: 0, max: 300, value: 10 });
  const result = html("div", { class: "findings whole", role: "status" });
  openDialog({
    title: `Has ${title} passed a position?`,
    body: [
      field("position", "Position", position, `One of now, ${FORMS}`),
      field("wait", "Seconds to wait for it", wait),
      result,
    ],
    staysOpen: true,
    submit: {
      label: "Ask",
      async run({ signal }) {
        replace(result);
        const query = `position=${encodeURIComponent(position.value.trim())}&wait=${wait.valueAsNumber}`;
        const answer = await call(
          "GET",
          `${pathOf(destination, "consumers", name, "passed")}?${query}`,
          undefined,
          signal,
        );
        replace(
          result,
          html(
            "h3",
            answer.passed ? "good" : "warn",
            answer.passed ? "Yes, it has passed" : "Not yet",
          ),
          terms(
            ["Position", place(answer.position)],
            ["Cursor", place(answer.cursor)],
            ["Reason", answer.reason],
          ),
        );
      },
    },
  });
}
