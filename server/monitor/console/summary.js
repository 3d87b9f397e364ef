// The top of the overview: the verdict, the worst figures and the nodes.

/** @import { Scene } from "./live.js" */
/** @import { Destination, Tone } from "./shapes" */
import { html, small } from "./dom.js";
import { LATE_SECONDS, STATES, purgeTone, toneOf, totalOf } from "./model.js";
import { amount, count, duration, facts, known, purgeText } from "./text.js";

/** @type {(scene: Scene) => [Tone, string]} */
export function verdictOf({ destinations, status }) {
  /** @param {string[]} states */
  const those = (...states) => destinations.filter((each) => states.includes(each.state));
  /** @type {(some: Destination[], one: string, many: string, rest: string) => string} */
  const say = ({ length }, one, many, rest) =>
    `${length} of ${count(destinations.length, "destination")} ${length === 1 ? one : many} ${rest}`;
  const stopped = destinations.filter((each) => toneOf(each) === "bad");
  const late = those("stalled", "behind", "load held");
  const lacking = those("rows aside");
  const deserted = those("disconnected", "away");
  const isPartly = stopped.some(({ consumers }) =>
    consumers.some((each) => ["good", "busy"].includes(toneOf(each))),
  );
  if (stopped.length)
    return [
      "bad",
      isPartly
        ? say(stopped, "has", "have", "a stopped consumer")
        : say(stopped, "is", "are", "stopped"),
    ];
  if (status.cluster?.error) return ["bad", "The cluster cannot be read"];
  if (those("unknown").length) return ["warn", "The leaders are unknown"];
  if (lacking.length) return ["warn", say(lacking, "has", "have", "rows set aside")];
  if (late.length) return ["warn", say(late, "is", "are", "not keeping up")];
  if (deserted.length) return ["warn", say(deserted, "has", "have", "an absent consumer")];
  if (those("flowing", "loading").length) return ["good", "Data is flowing"];
  if (those("serving").length) return ["good", "Serving"];
  if (those("caught up").length) return ["good", "Caught up"];
  if (those("starting").length) return ["plain", "Starting"];
  if (those("paused").length) return ["plain", say(those("paused"), "is", "are", "paused")];
  return ["plain", destinations.length ? "No consumer yet" : "No destinations"];
}

/**
 * @param {Tone} tone
 * @param {string} label
 * @param {number | null} value
 * @param {(value: number) => string} format
 * @param {string} [note]
 */
const figure = (tone, label, value, format, note) =>
  html(
    "div",
    `card figure ${tone}`,
    small(label),
    html("strong", {}, known(value) ? format(value) : "–"),
    small(note),
  );

/** @param {Scene} scene */
export function summaryView(scene) {
  const { destinations } = scene;
  const [tone, verdict] = verdictOf(scene);
  const total = totalOf(destinations);
  const latest = destinations.find((each) => total.lag && each.lag === total.lag);
  const nearest = destinations.find((each) => known(total.purge) && each.purge === total.purge);
  const states = STATES.map((state) => {
    const { length } = destinations.filter((each) => each.state === state);
    return length && `${length} ${state}`.replaceAll(" ", "\u00a0");
  });
  const elsewhere = destinations.some((each) => each.leader && !each.isOwn);
  const unknown = elsewhere ? "see the leader's page" : "not known";
  const scope = elsewhere ? " here" : "";
  return html(
    "section",
    { id: "summary", "aria-label": "Summary" },
    html("div", `card verdict ${tone}`, html("strong", {}, verdict), facts(...states)),
    figure(
      "plain",
      `Rows acked${scope}`,
      total.rows,
      (rows) => `${amount(rows)}/s`,
      known(total.rows) ? "last 5 s" : unknown,
    ),
    figure(
      (total.lag ?? 0) >= LATE_SECONDS ? "warn" : "plain",
      "Worst lag",
      total.lag,
      duration,
      latest?.name,
    ),
    figure(
      nearest ? purgeTone(nearest) : "plain",
      `Time to purge${scope}`,
      total.purge,
      purgeText,
      nearest?.name ?? unknown,
    ),
  );
}

/** @param {Scene} scene */
export function nodesView({ status: { cluster, node }, destinations }) {
  if (!cluster) return null;
  /** @param {{address: string}} each */
  const item = ({ address }) => {
    const led = destinations.filter((each) => each.leader === address).map((each) => each.name);
    const role = led.length > 3 ? count(led.length, "destination") : led.join(", ");
    return html(
      "li",
      "card",
      html("b", {}, address),
      address === node && html("span", "quiet", " this node"),
      small(role ? `leads ${role}` : "stands by"),
    );
  };
  const outage =
    cluster.error &&
    html(
      "li",
      "card problem bad",
      html("h3", {}, cluster.error),
      "Without ZooKeeper, a leader serves only until its lease ends.",
    );
  return html(
    "section",
    { id: "nodes" },
    html("h2", {}, "Nodes"),
    html("ul", {}, outage || cluster.nodes?.map(item)),
  );
}
