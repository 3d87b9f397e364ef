// The operations on a whole destination.

/** @import { Definition, Destination, Properties } from "./shapes" */
import { ApiError, call, pathOf } from "./api.js";
import { checkArea, openCheck } from "./checks.js";
import { openDialog } from "./dialog.js";
import { button, html } from "./dom.js";
import { attempt, field, input, select } from "./form.js";
import { action, succeed } from "./notices.js";
import { OUTPUT_PREFIX } from "./output_form.js";
import { askToRemove } from "./removal.js";
import { OVERVIEW } from "./routes.js";
import { readSecrets } from "./secret_field.js";
import { FILTER, sourceForm } from "./source_form.js";
import { tablePicker } from "./table_picker.js";

/** @type {(title: string, path: string, isPaused: boolean) => HTMLElement} */
export function pauseButton(title, path, isPaused) {
  const [label, verb, outcome] = isPaused
    ? ["Resume", "resume", "Resumed"]
    : ["Pause", "pause", "Paused"];
  return action(
    label,
    async () => succeed(`${outcome} ${title}`, await call("POST", `${path}/${verb}`, {})),
    "",
    "pause",
  );
}

export function commentField() {
  const control = input();
  return {
    element: field("comment", "Comment", control, "Optional. It is kept with the revision."),
    read: () => control.value,
  };
}

/**
 * Changes all but the outputs' keys. The revision that was read goes along, so that nobody's change is overwritten.
 * @param {string} name
 */
export async function editSettings(name) {
  const path = pathOf(name);
  /** @type {[Definition, import("./shapes").Secrets]} */
  const [{ properties, revision }, secrets] = await Promise.all([call("GET", path), readSecrets()]);
  const { [FILTER]: filter = "", ...own } = Object.fromEntries(
    Object.entries(properties).filter(([key]) => !key.startsWith(OUTPUT_PREFIX)),
  );
  const outputs = Object.fromEntries(
    Object.entries(properties).filter(([key]) => key.startsWith(OUTPUT_PREFIX)),
  );
  const source = sourceForm(secrets, own);
  const picker = tablePicker(FILTER, filter, filter !== "");
  const check = checkArea();
  const comment = commentField();

  /** @type {() => Promise<Properties>} */
  const read = async () => ({
    ...outputs,
    ...(await source.read(`${name}-source`)),
    ...((picker.read() || FILTER in properties) && { [FILTER]: picker.read() }),
  });
  const listTables = async () =>
    picker.offer((await call("POST", `${path}/tables`, { properties: await read() })).tables);
  const pick = button("Pick tables from a list", () => pick.form && attempt(pick.form, listTables));
  openDialog({
    title: `Settings of ${name}`,
    body: [
      source.common,
      html("div", "whole", pick),
      picker.elements,
      source.others,
      comment.element,
      check.element,
    ],
    other: { label: "Check", run: async () => check.run(path, { properties: await read() }) },
    submit: {
      label: "Save",
      async run() {
        const edit = { properties: await read(), baseRevision: revision, comment: comment.read() };
        succeed(`Saved ${name}`, await call("PUT", path, edit));
      },
    },
  });
}

/** @param {Destination} destination */
function switchOver({ name, leader, standbys }) {
  const to = select([
    ["", "Any standby that is fit"],
    ...standbys.map(
      ({ address, unfit }) =>
        /** @type {[string, string]} */ ([address, unfit ? `${address} (unfit)` : address]),
    ),
  ]);
  openDialog({
    title: `Switch ${name} over`,
    body: [
      html(
        "p",
        "whole",
        `${leader} stores the cursors and steps down. Consumers go on from there on the new leader.`,
      ),
      field("to", "New leader", to),
    ],
    submit: {
      label: "Switch over",
      async run() {
        const answer = await call(
          "POST",
          pathOf(name, "switchover"),
          to.value ? { to: to.value } : {},
        );
        if (!answer.succeeded)
          throw new ApiError(
            answer.problem || `${answer.leader || "No node"} leads, and it is ${answer.state}.`,
          );
        succeed(`${answer.leader} leads ${name}, in term ${answer.term}`, answer);
      },
    },
  });
}

/** @param {Destination} destination */
export function destinationActions(destination) {
  const { name, paused, leader, standbys } = destination;
  const path = pathOf(name);
  const leave = () => (location.hash = OVERVIEW);
  return [
    pauseButton(name, path, paused),
    button("Check", () => openCheck(name, path)),
    leader && standbys.length > 0 && button("Switch over", () => switchOver(destination)),
    action(
      "Remove",
      () => askToRemove(`the destination ${name}`, path, { name, then: leave }),
      "danger",
    ),
  ];
}
