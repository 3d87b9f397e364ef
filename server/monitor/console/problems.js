// Shows what is wrong with a destination, with the commands that cure it.

/** @import { Destination, Problem } from "./shapes" */
import { cureOf } from "./cures.js";
import { html, small } from "./dom.js";
import { count, facts, quote } from "./text.js";

/** @param {string} text */
const command = (text) => html("code", "command", text);

/** @param {import("./dom.js").Children} children */
const warning = (...children) => html("div", "problem warn", children);

/** @type {(name: string, problem: Problem) => HTMLElement} */
function problemView(name, problem) {
  const [title, ...steps] = cureOf(name, problem);
  const { consumer, cause, reason } = problem;
  return html(
    "div",
    "problem bad",
    html(
      "h3",
      {},
      title,
      " ",
      small(facts(consumer && `${consumer.output ? "output" : "client"} ${consumer.name}`, cause)),
    ),
    html("p", "reason", reason),
    steps.map(([advice, text]) => [html("p", "step", advice), command(text)]),
    small("Set CONF to the conf folder first. A click selects a command."),
  );
}

/** @param {Destination} destination */
export const problemsView = ({ name, state, problems, warnings, standbys, driftedTables }) => [
  problems.map((each) => problemView(name, each)),
  state === "no leader" &&
    html(
      "div",
      "problem bad",
      "No node leads it. If none takes over, start one that has this destination:",
      command('millrace serve --conf "$CONF"'),
    ),
  warnings.map((each) => warning(each)),
  standbys
    .filter((each) => each.unfit)
    .map((each) => warning(`${each.address} could not take over: ${each.unfit}`)),
  driftedTables > 0 &&
    warning(
      `The definition of ${count(driftedTables, "table")} differs from the source's:`,
      command(`millrace schema diff --conf "$CONF" --destination=${quote(name)}`),
    ),
];
