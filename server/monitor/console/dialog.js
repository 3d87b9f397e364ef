// Modal dialogs. They lie outside the part of the page that a refresh draws.

/** @import { Child } from "./dom.js" */
import { button, html } from "./dom.js";
import { attempt, formOf, newId, submitButton } from "./form.js";
import { reportFailure } from "./notices.js";

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {(dialog: {close: () => void, signal: AbortSignal}) => unknown} run If it throws, the
 *   dialog shows why. `signal` is aborted when the dialog closes.
 */

/**
 * @param {object} parts
 * @param {string} parts.title
 * @param {Child} parts.body
 * @param {Choice} [parts.submit]
 * @param {Choice} [parts.other] A second button.
 * @param {boolean} [parts.isDestructive] The focus then starts on Cancel, unless there is a field.
 * @param {boolean} [parts.staysOpen] Submitting does not close it.
 */
export function openDialog({ title, body, submit, other, isDestructive, staysOpen }) {
  const closing = new AbortController();
  const handle = { close: () => dialog.close(), signal: closing.signal };
  const cancel = button(submit && !staysOpen ? "Cancel" : "Close", handle.close);
  const form = formOf(
    body,
    [
      cancel,
      other && button(other.label, () => attempt(form, () => other.run(handle))),
      submit && submitButton(submit.label, isDestructive ? "primary danger" : "primary"),
    ],
    async () => {
      try {
        await submit?.run(handle);
        if (!staysOpen) handle.close();
      } catch (error) {
        if (dialog.open || staysOpen) throw error;
        reportFailure(title, error); // Closing a dialog does not recall its request.
      }
    },
  );
  cancel.autofocus = !form.querySelector("input, select");
  const id = newId();
  const dialog = html("dialog", { "aria-labelledby": id }, html("h2", { id }, title), form);
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Asks before a step that cannot be undone.
 * @param {object} parts
 * @param {string} parts.title
 * @param {Child} [parts.subject] What the step is about.
 * @param {string[]} parts.losses
 * @param {Child} [parts.after]
 * @param {Choice} parts.submit
 */
export function confirmLoss({ title, subject, losses, after, submit }) {
  const list =
    losses.length > 0 &&
    html(
      "div",
      "losses bad",
      html("h3", {}, "What will be lost"),
      html(
        "ul",
        {},
        losses.map((each) => html("li", {}, each)),
      ),
    );
  openDialog({ title, body: [subject, list, after], submit, isDestructive: true });
}

/**
 * Lists terms with their values. Those without a value are left out.
 * @param {[string, Child][]} pairs
 */
export const terms = (...pairs) =>
  html(
    "dl",
    {},
    pairs.map(([term, value]) => value && [html("dt", {}, term), html("dd", {}, value)]),
  );

/** @param {string[]} [notes] */
export const notesView = (notes = []) => notes.map((note) => html("p", "quiet", note));
