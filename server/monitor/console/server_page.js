// The page of the secrets and of the API's description.

/** @import { Secrets } from "./shapes" */
import { call } from "./api.js";
import { confirmLoss, openDialog } from "./dialog.js";
import { button, html } from "./dom.js";
import { field, input } from "./form.js";
import { watch } from "./live.js";
import { action, succeed } from "./notices.js";
import { referenceTo, whereToPut } from "./secret_field.js";

/** @param {string} [existing] The secret to replace. */
function editSecret(existing) {
  const name = input({ required: true, value: existing });
  const value = input({ required: true, type: "password", autocomplete: "new-password" });
  const valueField = field("value", "Value", value, "It is never shown again.");
  const submit = {
    label: existing ? "Replace" : "Store",
    async run() {
      await call("PUT", `secrets/${encodeURIComponent(name.value)}`, {
        value: value.value,
        replace: Boolean(existing),
      });
      succeed(`Stored the secret ${name.value}`);
    },
  };
  if (existing) {
    const losses = ["Its present value, for every destination that refers to it."];
    confirmLoss({ title: `Replace the secret ${existing}?`, losses, after: valueField, submit });
  } else {
    openDialog({ title: "Add a secret", body: [field("name", "Name", name), valueField], submit });
  }
}

async function downloadDescription() {
  const text = JSON.stringify(await call("GET", "openapi.json"), null, 2);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: "openapi.json" }).click();
  URL.revokeObjectURL(href);
}

export function serverPage() {
  /** @type {{value?: {secrets: Secrets}, error?: string}} */
  const { value, error } = watch("server");
  if (!value) return html("p", error ? "error" : "quiet", error ?? "Loading…");
  const { secrets } = value;
  /** @param {string} name */
  const item = (name) =>
    html(
      "div",
      { class: "foot", "data-name": name },
      html("code", {}, referenceTo(name)),
      secrets.writable && button("Replace", () => editSecret(name)),
    );
  return html(
    "div",
    { id: "server" },
    html(
      "div",
      "heading",
      html("h2", "page-title", "Secrets"),
      secrets.writable && button("Add a secret", () => editSecret(), "primary"),
    ),
    html(
      "p",
      "about quiet",
      "A destination's settings hold these references in place of passwords. ",
      !secrets.writable && whereToPut(secrets),
    ),
    html(
      "div",
      "panel card",
      secrets.names.length ? secrets.names.map(item) : html("p", "quiet", "None yet"),
    ),
    html(
      "div",
      "heading",
      html("h2", "page-title", "API"),
      action("Download its description", downloadDescription),
    ),
    html(
      "p",
      "about quiet",
      "All that this console does is a call below /api/v1, with the user admin.",
    ),
  );
}
