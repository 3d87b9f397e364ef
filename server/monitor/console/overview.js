// The first page: every destination of the cluster, with the problems first.

/** @import { Scene } from "./live.js" */
/** @import { Destination, Status } from "./shapes" */
import { isSignedIn } from "./api.js";
import { badge, consumerView } from "./consumer_view.js";
import { factsOf } from "./destination_page.js";
import { button, byId, html, small } from "./dom.js";
import { eventsView } from "./events.js";
import { live } from "./live.js";
import { purgeTone, toneOf } from "./model.js";
import { problemsView } from "./problems.js";
import { WIZARD, linkTo } from "./routes.js";
import { askToSignIn } from "./sign_in.js";
import { nodesView, summaryView } from "./summary.js";
import { amount, duration, known, purgeText } from "./text.js";

const MOST_UNFOLDED = 4;
const MOST_CHIPS = 3;

/** @type {Map<string, boolean>} The reader's choices, by destination. */
const unfolded = new Map();
let search = "";

/** @param {Destination} destination */
function matches({ name, state, source, leader, consumers }) {
  const text = [name, state, source.address, leader, ...consumers.map((each) => each.name)]
    .join(" ")
    .toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

/** @param {Destination} destination */
function chipsView({ consumers }) {
  // Trouble must not hide behind "+2".
  const ranked = consumers.toSorted(
    (a, b) => Number(toneOf(b) === "bad") - Number(toneOf(a) === "bad"),
  );
  return html(
    "span",
    "chips",
    ranked
      .slice(0, MOST_CHIPS)
      .map((each) =>
        html(
          "span",
          { class: `chip ${toneOf(each)}`, title: `${each.title}: ${each.state}` },
          each.name,
        ),
      ),
    ranked.length > MOST_CHIPS && small(`+${ranked.length - MOST_CHIPS}`),
  );
}

/** @typedef {"nothing" | "problems" | "all"} Depth How much a row unfolds. */

/** @type {(destination: Destination, depth: Depth, status: Status) => HTMLElement} */
function rowView(destination, depth, status) {
  const isOpen = depth !== "nothing";
  const { name, leader, rows, lag, purge } = destination;
  /** @type {(kind: string, label: string, text: string | false | null | undefined) => HTMLElement} */
  const cell = (kind, label, text) => html("span", kind, text && [small(label), " ", text]);
  /** @param {Event} event */
  function toggle(event) {
    if (event.target instanceof HTMLAnchorElement) return;
    event.preventDefault();
    unfolded.set(name, !isOpen);
    live.draw();
  }
  return html(
    "details",
    { class: `destination card ${toneOf(destination)}`, "data-name": name, open: isOpen },
    html(
      "summary",
      { onclick: toggle },
      badge(destination),
      html("h3", {}, html("a", { href: linkTo(name) }, name)),
      chipsView(destination),
      cell("leader", "leader", status.cluster && leader),
      cell("rate", "rows/s", known(rows) && amount(rows)),
      cell("lag", "lag", known(lag) && duration(lag)),
      cell(
        `purge ${purgeTone(destination)}`,
        "purge",
        known(purge) && (purge ? "in " : "") + purgeText(purge),
      ),
    ),
    isOpen && [
      problemsView(destination),
      depth === "all" &&
        destination.consumers.map((each) => consumerView(destination, each, status.time, false)),
      html(
        "div",
        "foot",
        small(factsOf(destination)),
        status.admin && html("a", { class: "button", href: linkTo(name) }, "Manage"),
      ),
    ],
  );
}

function addButton() {
  const begin = () => (location.hash = WIZARD);
  return button("Add a source", () => (isSignedIn() ? begin() : askToSignIn(begin)), "primary");
}

/** @param {Event} event */
function find({ target }) {
  if (target instanceof HTMLInputElement) search = target.value;
  live.draw();
}

/** @param {Scene} scene */
export function overview(scene) {
  const { status, destinations } = scene;
  if (!destinations.length && !status.cluster?.error) {
    const welcome = html(
      "section",
      "empty card",
      html("h2", "page-title", "No destinations yet"),
      html(
        "p",
        "quiet",
        "Millrace reads a MySQL's changes, and sends them to Kafka, RabbitMQ, Pulsar, another MySQL or Canal clients.",
      ),
      status.admin && addButton(),
    );
    return [welcome, nodesView(scene)];
  }
  const hasSearch = destinations.length > MOST_UNFOLDED || search !== "";
  const shown = destinations.filter(matches);
  /** @type {(destination: Destination, index: number) => Depth} */
  function depthOf(destination, index) {
    const choice = unfolded.get(destination.name);
    if (choice ?? shown.length <= MOST_UNFOLDED) return "all";
    const isUrgent = index < MOST_UNFOLDED && toneOf(destination) === "bad";
    return isUrgent && choice !== false ? "problems" : "nothing";
  }
  return [
    summaryView(scene),
    nodesView(scene),
    html(
      "section",
      { id: "destinations" },
      html(
        "div",
        "heading",
        html(
          "h2",
          {},
          "Destinations ",
          hasSearch &&
            small(search ? `${shown.length} of ${destinations.length}` : `${shown.length}`),
        ),
        hasSearch && [
          button("DDL and failovers", () => byId("events").scrollIntoView(), "link"),
          html("input", {
            id: "search",
            type: "search",
            value: search,
            placeholder: "Name, state or host",
            "aria-label": "Find destinations",
            oninput: find,
          }),
        ],
        status.admin && addButton(),
      ),
      shown.map((each, index) => rowView(each, depthOf(each, index), status)),
      !shown.length && html("p", "quiet", "None"),
    ),
    eventsView(status.events, status.time),
  ];
}
