// Fields for a set of properties: one for each common key, and rows for all others.

/** @import { Properties, Secrets } from "./shapes" */
import { ApiError } from "./api.js";
import { button, html } from "./dom.js";
import { field, input, select } from "./form.js";
import { secretField } from "./secret_field.js";

/**
 * @typedef {object} Key
 * @property {string} key
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [example]
 * @property {boolean} [required]
 * @property {boolean} [isSecret]
 * @property {[value: string, label: string][]} [choices] The value "" leaves the key out.
 */

/** @typedef {{element: HTMLElement, read: (wish: string) => string | Promise<string>}} KeyField */

/** @type {(key: Key, secrets: Secrets, value: string) => KeyField} */
function keyField({ key, label, hint, example, required, isSecret, choices }, secrets, value) {
  if (isSecret) return secretField(key, label, secrets, value);
  const isListed = !value || choices?.some(([each]) => each === value);
  const control = choices
    ? select(isListed ? choices : [...choices, [value, value]], value)
    : input({ value, required, placeholder: example });
  return { element: field(key, label, control, hint), read: () => control.value.trim() };
}

/** @param {[string, string][]} pairs */
function otherKeys(pairs) {
  /** @type {Set<() => [string, string]>} */
  const readers = new Set();
  const list = html("div", "rows");
  /** @type {(key: string, value: string) => HTMLInputElement} */
  function addRow(key, value) {
    const name = input({ value: key, "aria-label": "Key", placeholder: "key" });
    const text = input({ value, "aria-label": "Value", placeholder: "value" });
    const shown = text.value; // An input drops line breaks, which an untouched value must keep.
    /** @type {() => [string, string]} */
    const read = () => [name.value.trim(), text.value === shown ? value : text.value];
    const drop = () => {
      readers.delete(read);
      row.remove();
      add.focus();
    };
    const row = html(
      "div",
      { class: "field", "data-key": key },
      html("div", "pair", name, text, button("Remove", drop, "link")),
    );
    name.oninput = () => (row.dataset.key = name.value.trim());
    readers.add(read);
    list.append(row);
    return name;
  }
  const add = button("Add a key", () => addRow("", "").focus());
  for (const [key, value] of pairs) addRow(key, value);
  return {
    element: html(
      "details",
      { class: "more", open: pairs.length > 0 },
      html("summary", {}, "Other settings"),
      html(
        "p",
        "quiet",
        "Any key of the manual, as plain text. Give a password or a key store as ${secret:NAME}.",
      ),
      list,
      add,
    ),
    read: () => [...readers].map((read) => read()).filter(([key]) => key),
  };
}

/**
 * @param {Key[]} keys
 * @param {Secrets} secrets
 * @param {Properties} properties The present values.
 */
export function keyFields(keys, secrets, properties) {
  const fields = new Map(
    keys.map((each) => [each.key, keyField(each, secrets, properties[each.key] ?? "")]),
  );
  const others = otherKeys(Object.entries(properties).filter(([key]) => !fields.has(key)));
  return {
    common: [...fields.values()].map((each) => each.element),
    others: others.element,
    /**
     * @param {string} wish The name for a typed password's secret.
     * @returns {Promise<Properties>}
     */
    async read(wish) {
      const values = new Map();
      for (const [key, each] of fields) {
        const value = await each.read(wish);
        // A key that is set to nothing hides the server's default, so it stays.
        if (value || properties[key] === "") values.set(key, value);
      }
      for (const [key, value] of others.read()) {
        if (values.has(key)) throw new ApiError(`${key} is set twice.`, key);
        values.set(key, value);
      }
      return Object.fromEntries(values);
    },
  };
}
