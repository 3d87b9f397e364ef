// Tells how an operation went.

/** @import { Noted } from "./shapes" */
import { button, byId, html } from "./dom.js";
import { refresh } from "./live.js";
import { messageOf } from "./text.js";

const SHOWN_MS = 5000;
const MOST_SHOWN = 3;

/**
 * A plain success goes by itself. A failure, or a notice with notes, stays until it is dismissed.
 * @type {(tone: "good" | "bad", text: string, notes?: string[]) => void}
 */
function notify(tone, text, notes = []) {
  /** @type {HTMLElement} */
  const notice = html(
    "div",
    `notice card ${tone}`,
    html(
      "div",
      {},
      html("b", {}, text),
      notes.map((note) => html("p", {}, note)),
    ),
    button("Dismiss", () => notice.remove(), "link"),
  );
  byId("notices").append(notice);
  if (byId("notices").childElementCount > MOST_SHOWN) byId("notices").firstChild?.remove();
  if (tone === "good" && !notes.length) setTimeout(() => notice.remove(), SHOWN_MS);
}

/**
 * Reports a change, and reads the status that shows it.
 * @type {(text: string, answer?: Noted) => Promise<void>}
 */
export function succeed(text, answer) {
  notify("good", text, answer?.notes);
  return refresh();
}

/** @type {(label: string, error: unknown) => void} */
export const reportFailure = (label, error) =>
  notify("bad", `“${label}” has failed`, [messageOf(error)]);

/** @type {WeakSet<EventTarget>} */
const running = new WeakSet();

/**
 * Makes a button that runs an operation, one at a time, and reports its failure.
 * @type {(label: string, run: () => unknown, kind?: string, name?: string) => HTMLButtonElement}
 */
export function action(label, run, kind, name) {
  /** @param {Event} event */
  async function onclick({ currentTarget }) {
    if (!currentTarget || running.has(currentTarget)) return;
    running.add(currentTarget);
    try {
      await run();
    } catch (error) {
      reportFailure(label, error);
    } finally {
      running.delete(currentTarget);
    }
  }
  return button(label, onclick, kind, name);
}
