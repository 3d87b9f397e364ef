// Lists who changed what, and goes back to a revision.

/** @import { Destination, KeyChange, Properties, Revision } from "./shapes" */
import { call, pathOf } from "./api.js";
import { commentField } from "./destination_actions.js";
import { confirmLoss } from "./dialog.js";
import { button, html, small } from "./dom.js";
import { watch } from "./live.js";
import { succeed } from "./notices.js";
import { OUTPUT_PREFIX } from "./output_form.js";
import { facts, known, moment } from "./text.js";

/** @param {KeyChange[]} changes */
const changesView = (changes) =>
  html(
    "dl",
    "properties",
    changes.map(({ key, before, after }) => [
      html("dt", {}, key),
      html(
        "dd",
        {},
        known(before) && html("del", {}, before || "(empty)"),
        " ",
        known(after) && html("ins", {}, after || "(empty)"),
      ),
    ]),
  );

/** @type {(from: Properties, to: Properties) => KeyChange[]} */
const changesBetween = (from, to) =>
  Object.keys({ ...from, ...to })
    .filter((key) => from[key] !== to[key])
    .sort()
    .map((key) => ({ key, before: from[key] ?? null, after: to[key] ?? null }));

/** @param {Properties} properties */
const outputsOf = (properties) =>
  new Set(
    Object.keys(properties)
      .filter((key) => key.startsWith(OUTPUT_PREFIX))
      .map((key) => key.slice(OUTPUT_PREFIX.length).split(".")[0]),
  );

/** @type {(name: string, latest: Revision, wanted: Revision) => void} */
function askToRestore(name, latest, wanted) {
  const changes = changesBetween(latest.properties, wanted.properties);
  const kept = outputsOf(wanted.properties);
  const comment = commentField();
  confirmLoss({
    title: `Restore revision ${wanted.revision} of ${name}?`,
    subject: changes.length
      ? changesView(changes)
      : html("p", {}, "It has the same settings as the present one."),
    losses: [
      ...(changes.some((each) => known(each.before))
        ? [`The values that are struck out. Revision ${latest.revision} still holds them.`]
        : []),
      ...[...outputsOf(latest.properties)]
        .filter((each) => !kept.has(each))
        .map((each) => `The output ${each} stops. Its cursor stays until you remove it.`),
    ],
    after: comment.element,
    submit: {
      label: "Restore",
      async run() {
        const edit = {
          baseRevision: latest.revision,
          ...(comment.read() && { comment: comment.read() }),
        };
        succeed(
          `Restored revision ${wanted.revision}`,
          await call("POST", pathOf(name, "revisions", wanted.revision, "restore"), edit),
        );
      },
    },
  });
}

/** @param {Destination} destination */
export function revisionsView({ name, owner, revision: present }) {
  if (owner === "files")
    return html(
      "div",
      "empty card",
      html("p", "quiet", "Its files define it, so Millrace keeps no revisions."),
    );
  /** @type {{value?: {revisions: Revision[]}, error?: string}} */
  const { value, error } = watch(pathOf(name, "revisions"), present);
  if (!value) return html("p", error ? "error" : "quiet", error ?? "Loading…");
  const [latest] = value.revisions;
  /** @param {Revision} each */
  const item = (each) =>
    html(
      "section",
      { class: "revision", "data-name": each.revision, "aria-label": `Revision ${each.revision}` },
      html(
        "div",
        "foot",
        html(
          "p",
          {},
          html("b", {}, `Revision ${each.revision} `),
          each.comment,
          " ",
          small(facts(each.author, moment(each.time))),
        ),
        each === latest
          ? html("span", "state good", "present")
          : button("Restore", () => askToRestore(name, latest, each)),
      ),
      changesView(each.changes),
    );
  return html("div", { class: "panel card", "data-name": "revisions" }, value.revisions.map(item));
}
