// Orders a snapshot, and shows and steers the one under way.

/** @import { Consumer, Table } from "./shapes" */
import { call, pathOf } from "./api.js";
import { confirmLoss, openDialog } from "./dialog.js";
import { button, html, small } from "./dom.js";
import { field, input } from "./form.js";
import { action, succeed } from "./notices.js";
import { tablePicker } from "./table_picker.js";
import { count } from "./text.js";

function rateField() {
  const control = input({ type: "number", min: 0 });
  return {
    element: field("rate", "Rows a second", control, "Optional. 0 means no limit."),
    read: () => (control.value ? { rate: control.valueAsNumber } : {}),
  };
}

/** @type {(destination: string, consumer: Consumer) => Promise<void>} */
export async function orderSnapshot(destination, { name, title }) {
  /** @type {{tables: Table[]}} */
  const { tables } = await call("POST", pathOf(destination, "tables"), {});
  const picker = tablePicker("tables", "");
  picker.offer(tables.filter((each) => each.delivered));
  const where = input({ class: "mono", placeholder: "day >= '2025-01-01'" });
  const rate = rateField();
  openDialog({
    title: `Load tables for ${title}`,
    body: [
      html("p", "whole", "It gets the rows that these tables hold, while changes keep flowing."),
      picker.elements,
      field("where", "Only rows where", where, "Optional. An SQL condition."),
      rate.element,
    ],
    submit: {
      label: "Load",
      async run() {
        const order = {
          tables: picker.read(),
          ...(where.value.trim() && { where: where.value }),
          ...rate.read(),
        };
        succeed(
          `Ordered a load for ${title}`,
          await call("POST", pathOf(destination, "consumers", name, "snapshot"), order),
        );
      },
    },
  });
}

/** @type {(destination: string, consumer: Consumer) => HTMLElement[]} */
function controls(destination, { name, title, snapshot }) {
  /** @type {(verb: string, outcome: string, body?: object) => Promise<void>} */
  const steer = async (verb, outcome, body = {}) =>
    succeed(
      `${outcome} the load for ${title}`,
      await call("POST", pathOf(destination, "consumers", name, "snapshot", verb), body),
    );
  function resume() {
    const rate = rateField();
    openDialog({
      title: `Resume the load for ${title}`,
      body: rate.element,
      submit: { label: "Resume", run: () => steer("resume", "Resumed", rate.read()) },
    });
  }
  const cancel = () =>
    confirmLoss({
      title: `Cancel the load for ${title}?`,
      losses: [
        `It has ${count(snapshot?.rows ?? 0, "row")} so far. ` +
          `It will lack all others until they change or are loaded again.`,
      ],
      submit: { label: "Cancel the load", run: () => steer("cancel", "Cancelled") },
    });
  return [
    snapshot?.state === "paused"
      ? button("Resume load", resume, "", "pause")
      : action("Pause load", () => steer("pause", "Paused"), "", "pause"),
    button("Cancel load", cancel, "danger"),
  ];
}

/** @type {(destination: string, consumer: Consumer, canSteer: boolean) => import("./dom.js").Child} */
export function snapshotView(destination, consumer, canSteer) {
  if (!consumer.snapshot) return null;
  const { state, rows, expectedRows, text } = consumer.snapshot;
  const isOver = state === "done" || state === "cancelled";
  // The source's estimate may be too low, so only the end fills the bar.
  const share = state === "done" ? 1 : Math.min(0.99, rows / Math.max(1, expectedRows, rows));
  return html(
    "div",
    `snapshot ${state === "done" ? "good" : state === "held" ? "warn" : state === "loading" ? "busy" : "plain"}`,
    html(
      "div",
      {},
      html(
        "p",
        {},
        html("b", {}, "Load "),
        state !== "cancelled" && `${Math.floor(100 * share)}% `,
        small(text),
      ),
      !isOver && html("progress", { value: share, "aria-label": `Load for ${consumer.title}` }),
    ),
    canSteer && !isOver && html("div", "actions", controls(destination, consumer)),
  );
}
