// The operations on an output or a TCP client.

/** @import { Consumer, Definition, Destination } from "./shapes" */
import { ApiError, call, pathOf } from "./api.js";
import { checkArea, openCheck } from "./checks.js";
import { askIfPassed, moveCursor } from "./cursor_actions.js";
import { commentField, pauseButton } from "./destination_actions.js";
import { openDialog } from "./dialog.js";
import { button } from "./dom.js";
import { action, succeed } from "./notices.js";
import { OUTPUT_PREFIX, outputForm } from "./output_form.js";
import { askToRemove } from "./removal.js";
import { readSecrets } from "./secret_field.js";
import { orderSnapshot } from "./snapshot.js";

/**
 * @param {string} destination
 * @param {string} [name] Without it, an output is added.
 */
export async function editOutput(destination, name) {
  // The values and the revision come from one answer, so that they belong together.
  /** @type {[Definition, import("./shapes").Secrets]} */
  const [definition, secrets] = await Promise.all([
    call("GET", pathOf(destination)),
    readSecrets(),
  ]);
  /** @param {string} output */
  const keysOf = (output, prefix = `${OUTPUT_PREFIX}${output}.`) =>
    Object.entries(definition.properties)
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => [key.slice(prefix.length), value]);
  const form = outputForm(
    secrets,
    name ? { output: { name, properties: Object.fromEntries(keysOf(name)) } } : {},
  );
  const check = checkArea();
  const comment = commentField();
  const path = () => pathOf(destination, "outputs", form.name());
  openDialog({
    title: name ? `Output ${name}` : `Add an output to ${destination}`,
    body: [form.elements, comment.element, check.element],
    other: {
      label: "Check",
      async run() {
        if (check.element.closest("form")?.reportValidity())
          await check.run(path(), { properties: await form.read(destination) });
      },
    },
    submit: {
      label: name ? "Save" : "Add",
      async run() {
        if (!name && keysOf(form.name()).length)
          throw new ApiError("An output has that name already.", "output");
        const edit = {
          properties: await form.read(destination),
          baseRevision: definition.revision,
          comment: comment.read(),
        };
        succeed(`${name ? "Saved" : "Added"} ${form.name()}`, await call("PUT", path(), edit));
      },
    },
  });
}

/** @type {(destination: Destination, consumer: Consumer) => import("./dom.js").Children} */
export function consumerActions({ name: destination, owner }, consumer) {
  const { name, output } = consumer;
  const path = pathOf(destination, output ? "outputs" : "consumers", name);
  const remove = action(
    "Remove",
    () => askToRemove(`the ${output ? "output" : "client"} ${name}`, path),
    "danger",
  );
  if (output?.leftover) return [remove];
  return [
    output && [
      pauseButton(name, path, output.paused),
      owner === "api" && action("Edit", () => editOutput(destination, name)),
      button("Check", () => openCheck(name, path)),
    ],
    action("Load tables", () => orderSnapshot(destination, consumer)),
    action("Move cursor", () => moveCursor(destination, consumer)),
    button("Has it passed?", () => askIfPassed(destination, consumer)),
    (!output || owner === "api") && remove,
  ];
}
