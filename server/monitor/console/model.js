// Merges this node's report and the cluster's into one list of destinations.

/** @import { Consumer, Destination, Figures, OwnDestination, Problem } from "./shapes" */
/** @import { ReportedConsumer, SharedDestination, Status, Tone } from "./shapes" */
import { known } from "./text.js";

export const LATE_SECONDS = 30;
const PURGE_SOON_SECONDS = 6 * 3600;

/**
 * Each state with its tone, the most urgent first.
 * @type {Map<string, Tone>}
 */
const TONES = new Map([
  ["blocked", "bad"],
  ["interrupted", "bad"],
  ["no leader", "bad"],
  ["rows aside", "warn"],
  ["load held", "warn"],
  ["stalled", "warn"],
  ["behind", "warn"],
  ["disconnected", "warn"],
  ["away", "warn"],
  ["unknown", "warn"],
  ["paused", "plain"],
  ["starting", "plain"],
  ["loading", "busy"],
  ["flowing", "good"],
  ["serving", "good"],
  ["caught up", "good"],
  ["no consumer", "plain"],
]);
export const STATES = [...TONES.keys()];

/** @param {{state: string}} subject */
export const toneOf = ({ state }) => TONES.get(state) ?? "plain";

/** @type {(subject: {state: string, purge: number | null}) => Tone} */
export function purgeTone(subject) {
  if (!known(subject.purge)) return "plain";
  if (subject.purge < PURGE_SOON_SECONDS) return "bad";
  return ["bad", "warn"].includes(toneOf(subject)) ? "warn" : "plain";
}

/**
 * Combines the figures of several consumers, or of several destinations.
 * @type {(parts: Figures[]) => Figures}
 */
export function totalOf(parts) {
  /** @type {(member: keyof Figures, combine: (a: number, b: number) => number) => number | null} */
  const over = (member, combine) => {
    const numbers = parts.map((each) => each[member]).filter(known);
    return numbers.length ? numbers.reduce((a, b) => combine(a, b)) : null;
  };
  return {
    rows: over("rows", (a, b) => a + b),
    lag: over("lag", Math.max),
    purge: over("purge", Math.min),
  };
}

/** @type {(consumer: ReportedConsumer, rows: number | null, lag: number | null) => string} */
function stateOf({ state, output, snapshot }, rows, lag) {
  if (output?.leftover) return "leftover";
  if (state !== "reading") return state;
  if (output?.setAside) return "rows aside";
  if (snapshot?.state === "held") return "load held";
  if (known(lag) && lag >= LATE_SECONDS) return rows === 0 ? "stalled" : "behind";
  if (snapshot?.state === "loading" || snapshot?.state === "waiting") return "loading";
  if (rows) return "flowing";
  return rows === 0 && lag === 0 ? "caught up" : "serving";
}

/** @type {(consumer: ReportedConsumer) => Consumer} */
function consumerOf(consumer) {
  const rows = consumer.trend ? (consumer.trend.at(-1)?.[1] ?? 0) : null;
  const acked = consumer.stages?.find((each) => each.name === "acked");
  const lag = acked?.lagSeconds ?? consumer.lagSeconds ?? null;
  const name = consumer.name ?? String(consumer.clientId);
  return {
    ...consumer,
    name,
    title: consumer.output ? name : `Client ${name}`,
    state: stateOf(consumer, rows, lag),
    rows,
    lag,
    purge: consumer.secondsToPurge ?? null,
  };
}

/**
 * A serving destination is in the worst state of its consumers. One that an operator has paused
 * counts only if all are.
 * @param {Consumer[]} consumers
 */
function worstOf(consumers) {
  const running = consumers.filter((each) => each.state !== "paused");
  const worst = STATES.find((state) => running.some((each) => each.state === state));
  return worst ?? (running.length < consumers.length ? "paused" : "no consumer");
}

/**
 * @param {OwnDestination | undefined} own This node's view.
 * @param {SharedDestination | undefined} shared ZooKeeper's. One of the two is there.
 * @param {string} node
 * @returns {Destination}
 */
function destinationOf(own, shared, node) {
  const view = own && (own.leads || !shared || own.state === "blocked") ? own : shared;
  if (!view) throw new Error("a destination has no report");
  const stored = (shared?.consumers ?? []).filter(
    ({ clientId }) => !view.consumers.some((each) => each.clientId === clientId),
  );
  const consumers = [...view.consumers, ...stored]
    .map(consumerOf)
    .sort((a, b) => compare(a.name, b.name));

  /** @type {Problem[]} */
  const problems = consumers
    .filter((each) => each.reason)
    .map((consumer) => ({ cause: consumer.cause, reason: consumer.reason, consumer }));
  if (view.reason && !problems.some((each) => view.reason.endsWith(each.reason)))
    problems.unshift({ cause: view.cause, reason: view.reason });

  let state = { vacant: "no leader", standby: "unknown" }[view.state] ?? view.state;
  if (state === "serving") state = worstOf(consumers);
  if (problems.length && toneOf({ state }) !== "bad") state = "blocked";
  const { owner, paused = false, revision } = shared ?? view;
  return {
    name: view.name,
    state,
    owner,
    paused,
    revision,
    consumers,
    problems,
    ...totalOf(consumers.filter((each) => each.state !== "leftover")),
    isOwn: Boolean(own?.leads),
    leader: own?.leads ? node : shared?.leader,
    term: view.term,
    source: typeof view.source === "string" ? { address: view.source } : view.source,
    standbys: shared?.standbys ?? [],
    driftedTables: own?.driftedTables ?? 0,
    warnings: [...new Set([...view.warnings, ...(own?.warnings ?? [])])],
  };
}

const { compare } = new Intl.Collator("en", { numeric: true });

/**
 * Returns them with the problems first.
 * @param {Status} status
 */
export function destinationsOf(status) {
  const own = new Map(status.destinations.map((each) => [each.name, each]));
  const shared = new Map(status.cluster?.destinations?.map((each) => [each.name, each]));
  // Flowing and idle ones share a rank, so that they keep their places.
  /** @param {Destination} destination */
  const rank = ({ state }) => Math.min(STATES.indexOf(state), STATES.indexOf("flowing"));
  return [...new Set([...own.keys(), ...shared.keys()])]
    .map((name) => destinationOf(own.get(name), shared.get(name), status.node))
    .sort((a, b) => rank(a) - rank(b) || compare(a.name, b.name));
}
