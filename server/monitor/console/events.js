// Lists this node's recent DDL, failovers and elections, and the changes made through its API.

/** @import { NodeEvent } from "./shapes" */
import { html, small } from "./dom.js";
import { duration, facts, moment } from "./text.js";

/** @type {(events: NodeEvent[], now: number) => HTMLElement} */
export function eventsView(events, now) {
  /** @param {NodeEvent} event */
  const item = ({ time, destination, kind, text }) =>
    html(
      "li",
      {},
      small(facts(`${duration(now - time)} ago`, destination, kind === "source" && "source")),
      html(
        kind === "ddl" ? "code" : "span",
        { title: moment(time) },
        kind === "lead" && "This node ",
        text,
      ),
    );
  /** @type {(id: string, title: string, some: NodeEvent[]) => HTMLElement} */
  const list = (id, title, some) =>
    html(
      "div",
      { id },
      html("h2", {}, title),
      html(
        "ul",
        "card",
        some.length ? some.map(item) : html("li", "quiet", "None since this node started"),
      ),
    );
  const changes = events.filter((each) => each.kind === "admin");
  return html(
    "section",
    { id: "events" },
    list(
      "ddl",
      "Recent DDL",
      events.filter((each) => each.kind === "ddl"),
    ),
    list(
      "failovers",
      "Failovers and elections",
      events.filter((each) => each.kind !== "ddl" && each.kind !== "admin"),
    ),
    changes.length > 0 && list("changes", "Changes made on this node", changes),
  );
}
