// What an output waits for an operator to decide: a row that it cannot take, and held DDL.

/** @import { Child } from "./dom.js" */
/** @import { Consumer, Row, Statement } from "./shapes" */
import { call, pathOf } from "./api.js";
import { confirmLoss, terms } from "./dialog.js";
import { button, html, small } from "./dom.js";
import { watch } from "./live.js";
import { action, succeed } from "./notices.js";
import { count, facts, moment, place } from "./text.js";

/** @type {(name: string, tone: string, title: string, ...children: Child[]) => HTMLElement} */
const panel = (name, tone, title, ...children) =>
  html("div", { class: `decision ${tone}`, "data-name": name }, html("h4", {}, title), children);

/** @type {(id: string, subject: string, note: string, ...buttons: Child[]) => HTMLElement} */
const item = (id, subject, note, ...buttons) =>
  html(
    "div",
    { class: "item", "data-name": id },
    html("div", {}, html("code", {}, subject), small(note)),
    html("div", "actions", buttons),
  );

/** @param {Row} row */
const rowTerms = (row) =>
  terms(
    ["Table", `${row.database}.${row.table}`],
    ["Key", html("code", {}, row.key)],
    ["Position", place(row.position)],
    ["Reason", row.reason],
  );

/** @type {(path: string, output: string) => Child} */
function rowsView(path, output) {
  /** @type {{value?: {blocking: Row | null, setAside: Row[], limit: number}, error?: string}} */
  const { value, error } = watch(`${path}/rows`);
  if (!value) return error && html("p", "error", error);
  /** @param {Row} row */
  const pathTo = (row) => `${path}/rows/${encodeURIComponent(row.id)}`;
  /** @param {Row} row */
  const setAside = (row) =>
    confirmLoss({
      title: "Set this row aside?",
      subject: rowTerms(row),
      losses: [
        `${output} goes on without this change. A retry sends the row as it is by then, ` +
          `so this version of it may never arrive.`,
      ],
      submit: {
        label: "Set aside",
        run: async () =>
          succeed("Set the row aside", await call("POST", `${pathTo(row)}/set-aside`, {})),
      },
    });
  /** @param {Row} row */
  const giveUp = (row) =>
    confirmLoss({
      title: "Give this row up?",
      subject: rowTerms(row),
      losses: [`${output} lacks this change for good, and nothing will remind you of it.`],
      submit: {
        label: "Give up",
        run: async () => succeed("Gave the row up", await call("DELETE", pathTo(row))),
      },
    });
  const retry = async () =>
    succeed("The rows are being sent again", await call("POST", `${path}/retry`, {}));
  /** @type {(row: Row, choice: Child) => HTMLElement} */
  const rowView = (row, choice) =>
    item(
      row.id,
      `${row.database}.${row.table} ${row.key}`,
      facts(row.retrying && "being sent again", row.time && moment(row.time), row.reason),
      choice,
    );
  const { blocking, setAside: rows, limit } = value;
  return [
    blocking &&
      panel(
        "blocking",
        "bad",
        "This row blocks it",
        rowView(
          blocking,
          button("Set aside", () => setAside(blocking), "danger"),
        ),
      ),
    rows.length > 0 &&
      panel(
        "aside",
        "warn",
        `${count(rows.length, "row")} set aside, of at most ${limit}`,
        html(
          "div",
          "items",
          rows.map((row) =>
            rowView(
              row,
              button("Give up", () => giveUp(row), "danger"),
            ),
          ),
        ),
        action("Retry all", retry),
      ),
  ];
}

/** @type {(path: string, output: string) => Child} */
function statementsView(path, output) {
  /** @type {{value?: {statements: Statement[]}, error?: string}} */
  const { value, error } = watch(`${path}/statements`);
  if (!value) return error && html("p", "error", error);
  /** @param {Statement} held */
  function statementView({ id, statement, position, reason }) {
    /** @type {(label: string, outcome: string, loss: string) => HTMLElement} */
    const choice = (label, outcome, loss) => {
      const verb = `${path}/statements/${encodeURIComponent(id)}/${label.toLowerCase()}`;
      const ask = () =>
        confirmLoss({
          title: `${label} this statement?`,
          subject: terms(
            ["Statement", html("code", {}, statement)],
            ["Position", place(position)],
            ["Reason", reason],
          ),
          losses: [loss],
          submit: {
            label,
            run: async () => succeed(`${outcome} the statement`, await call("POST", verb, {})),
          },
        });
      return button(label, ask, "danger");
    };
    return item(
      id,
      statement,
      reason,
      choice(
        "Approve",
        "Approved",
        `It runs on the target of ${output}. Whatever it drops or narrows there is gone.`,
      ),
      choice(
        "Skip",
        "Skipped",
        `It never runs on the target of ${output}, which then differs from the source ` +
          `unless you have changed it yourself.`,
      ),
    );
  }
  const held = value.statements.filter((each) => each.held);
  return held.length > 0 && panel("held", "bad", "This statement is held", held.map(statementView));
}

/** @type {(destination: string, consumer: Consumer) => Child} */
export function decisionsView(destination, { name, output, state, cause }) {
  if (!output || output.leftover) return null;
  const path = pathOf(destination, "outputs", name);
  return [
    cause === "held_ddl" && statementsView(path, name),
    (output.setAside > 0 || (state === "blocked" && cause !== "held_ddl")) && rowsView(path, name),
  ];
}
