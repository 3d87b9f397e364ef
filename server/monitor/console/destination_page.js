// The page of one destination, with its consumers, settings and revisions.

/** @import { Scene } from "./live.js" */
/** @import { Definition, Destination, Status } from "./shapes" */
import { isSignedIn, pathOf } from "./api.js";
import { editOutput } from "./consumer_actions.js";
import { badge, consumerView } from "./consumer_view.js";
import { destinationActions, editSettings } from "./destination_actions.js";
import { html, small } from "./dom.js";
import { eventsView } from "./events.js";
import { watch } from "./live.js";
import { action } from "./notices.js";
import { problemsView } from "./problems.js";
import { revisionsView } from "./revisions.js";
import { OVERVIEW, linkTo } from "./routes.js";
import { signInView } from "./sign_in.js";
import { bytes, duration, facts, known } from "./text.js";

const TABS = [
  ["", "Consumers"],
  ["settings", "Settings"],
  ["revisions", "Revisions"],
];

/** @param {Destination} destination */
export function factsOf({ source, term, leader, isOwn }) {
  const kept = source.retentionSeconds ? `for ${duration(source.retentionSeconds)}` : "for good";
  return facts(
    source.address && `Source ${source.address}`,
    source.up && `${bytes(source.bytes ?? 0)} of binlog, kept ${kept}`,
    term > 0 && `term ${term}`,
    leader && !isOwn && `the page of ${leader} has the positions, the trends and the time to purge`,
  );
}

/** @type {(destination: Destination, status: Status) => import("./dom.js").Children} */
function consumersView(destination, status) {
  const { name, state, consumers } = destination;
  const none =
    state === "starting"
      ? "It is starting."
      : `Nothing reads it yet. Add an output, or subscribe a Canal client to ${name}.`;
  return [
    html(
      "div",
      "panel card",
      problemsView(destination),
      consumers.map((each) => consumerView(destination, each, status.time, isSignedIn())),
      !consumers.length && html("p", "quiet", none),
    ),
    eventsView(
      status.events.filter((each) => each.destination === name),
      status.time,
    ),
  ];
}

/** @param {Destination} destination */
function settingsView({ name }) {
  /** @type {{value?: Definition, error?: string}} */
  const { value, error } = watch(pathOf(name));
  if (!value) return html("p", error ? "error" : "quiet", error ?? "Loading…");
  const { owner, revision, runningRevision, properties } = value;
  const isLate = known(runningRevision) && runningRevision > 0 && runningRevision !== revision;
  const origin =
    owner === "api"
      ? facts(`Revision ${revision}`, isLate && `revision ${runningRevision} is still running`)
      : "Its files define it, so change it there. These values differ from the defaults.";
  return html(
    "div",
    { class: "panel card", "data-name": "settings" },
    html(
      "div",
      "foot",
      html("span", "quiet", origin),
      owner === "api" && action("Edit settings", () => editSettings(name)),
    ),
    html(
      "dl",
      "properties",
      Object.entries(properties).map(([key, text]) => [html("dt", {}, key), html("dd", {}, text)]),
    ),
  );
}

/** @type {(scene: Scene, name: string, tab: string) => import("./dom.js").Child} */
export function destinationPage({ destinations, status }, name, tab) {
  const back = html("a", { class: "back", href: OVERVIEW }, "All destinations");
  const destination = destinations.find((each) => each.name === name);
  if (!destination)
    return [back, html("div", "empty card", `This node knows no destination ${name}.`)];
  const { leader, owner } = destination;
  const content = () => {
    if (tab !== "settings" && tab !== "revisions") return consumersView(destination, status);
    if (!isSignedIn()) return signInView(status.admin, `see the ${tab}`);
    return tab === "settings" ? settingsView(destination) : revisionsView(destination);
  };
  return html(
    "div",
    { "data-name": name },
    back,
    html(
      "div",
      { class: "heading", role: "group", "aria-label": "Destination" },
      html("h2", "page-title", name, " ", badge(destination)),
      isSignedIn() &&
        html(
          "div",
          "actions",
          destinationActions(destination),
          owner === "api" && action("Add an output", () => editOutput(name), "primary"),
        ),
    ),
    html(
      "p",
      "about",
      small(
        facts(
          status.cluster && leader && `Leader ${leader}`,
          factsOf(destination),
          owner === "files" && "defined by files",
        ),
      ),
    ),
    html(
      "nav",
      { class: "tabs", "aria-label": "Parts" },
      TABS.map(([part, label]) =>
        html("a", { href: linkTo(name, part), "aria-current": part === tab && "page" }, label),
      ),
    ),
    content(),
  );
}
