// Forms and their fields. They are made once, and no refresh touches them.

/** @import { Child } from "./dom.js" */
import { ApiError } from "./api.js";
import { html, small } from "./dom.js";
import { messageOf } from "./text.js";

let serial = 0;

/** Returns an id that no element has. */
export const newId = () => `id${++serial}`;

/**
 * Labels a control. An error that names `key` is shown below it.
 * @type {(key: string, label: string, control: HTMLElement, hint?: Child) => HTMLElement}
 */
export function field(key, label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return html(
    "div",
    { class: "field", "data-key": key },
    html("label", { for: control.id }, label),
    control,
    hint && html("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {Record<string, string | number | boolean | undefined>} [attributes] */
export const input = (attributes = {}) =>
  html("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @type {(choices: [value: string, label: string][], chosen?: string) => HTMLOptionElement[]} */
export const options = (choices, chosen) =>
  choices.map(([value, label]) => html("option", { value, selected: value === chosen }, label));

/** @type {(choices: [value: string, label: string][], chosen?: string) => HTMLSelectElement} */
export const select = (choices, chosen) => html("select", {}, options(choices, chosen));

/** @type {(root: Element, error: unknown) => HTMLElement | undefined} */
export function fieldAtFault(root, error) {
  if (!(error instanceof ApiError) || !error.key) return undefined;
  // An output's key may be named with its prefix, which its field lacks.
  const keys = [error.key, error.key.replace(/^millrace\.output\.[^.]+\./, "")];
  return [...root.querySelectorAll("div")].find(({ dataset }) => keys.includes(dataset.key ?? ""));
}

/** @param {Element} form */
function clearErrors(form) {
  for (const old of form.querySelectorAll(".error")) old.remove();
  for (const control of form.querySelectorAll("[aria-invalid]"))
    control.removeAttribute("aria-invalid");
}

/**
 * Shows an error at its field, or else above the form's buttons.
 * @type {(form: Element, error: unknown) => void}
 */
export function showError(form, error) {
  const message = html("p", { class: "error", role: "alert" }, messageOf(error));
  const place = fieldAtFault(form, error);
  if (place) {
    place.append(message);
    place.closest("details")?.setAttribute("open", "");
    const control = [...place.querySelectorAll("input, select")].findLast(
      (each) => !each.closest("[hidden]"),
    );
    control?.setAttribute("aria-invalid", "true");
    if (control instanceof HTMLElement) control.focus();
  } else {
    form.querySelector(":scope > footer")?.before(message);
  }
  message.scrollIntoView({ block: "nearest" });
}

/**
 * Runs a form's operation unless one is running, and shows its failure in the form. The buttons are
 * not disabled meanwhile, since that would take the focus from them.
 * @type {(form: HTMLElement, run: () => unknown) => Promise<void>}
 */
export async function attempt(form, run) {
  if (form.ariaBusy) return;
  clearErrors(form);
  form.ariaBusy = "true";
  try {
    await run();
  } catch (error) {
    showError(form, error);
  } finally {
    form.ariaBusy = null;
  }
}

/** @type {(body: Child, buttons: Child, submit: () => unknown) => HTMLFormElement} */
export function formOf(body, buttons, submit) {
  const form = html(
    "form",
    {},
    html("div", "fields", body),
    html("footer", {}, html("span", "working", small("Working…")), buttons),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, submit);
  };
  return form;
}

/** @type {(label: string, kind?: string) => HTMLButtonElement} */
export const submitButton = (label, kind = "primary") =>
  html("button", { type: "submit", class: kind }, label);
