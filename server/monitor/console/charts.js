// Draws a consumer's positions and trends.

/** @import { Source, Stage } from "./shapes" */
import { html, small, svg } from "./dom.js";
import { bytes, duration, known } from "./text.js";

const LEAST_SPAN = 64 * 1024; // A few transactions in flight must not look like a backlog.

/** @param {Stage} stage */
function distance({ lagBytes, lagSeconds }) {
  if (!known(lagBytes)) return "not known";
  return lagBytes ? `−${bytes(lagBytes)}, ${duration(lagSeconds ?? 0)}` : "at the end";
}

/**
 * Draws a bar up to each stage's position, on one scale whose right edge is the binlog's end.
 * @type {(stages: Stage[], source: Source) => HTMLElement}
 */
export function stagesView(stages, source) {
  const span = Math.max(LEAST_SPAN, ...stages.map((each) => 1.15 * (each.lagBytes ?? 0)));
  /** @type {(stage: Stage, kind: string, note: string) => HTMLElement} */
  const row = (stage, kind, note) =>
    html(
      "div",
      { class: `stage ${known(stage.lagBytes) ? kind : "unknown"}`, title: stage.gtids ?? "" },
      html("span", {}, stage.name),
      svg(
        "svg",
        { "aria-hidden": "true" },
        svg("rect", { class: "gap", width: "100%", height: "100%" }),
        known(stage.lagBytes) &&
          svg("rect", {
            class: "done",
            width: `${100 - (100 * stage.lagBytes) / span}%`,
            height: "100%",
          }),
      ),
      html("code", {}, stage.file ? `${stage.file}:${stage.offset}` : "–"),
      html("span", {}, note),
    );
  // The source is asked less often than a stream reads, so a stage may know a later end.
  const end =
    stages.find(
      (each) =>
        each.lagBytes === 0 &&
        each.file === source.file &&
        (each.offset ?? 0) > (source.offset ?? 0),
    ) ?? source;
  return html(
    "div",
    "stages",
    row(
      { ...end, name: "source end", lagBytes: source.up ? 0 : null },
      "end",
      source.up ? "" : "has not answered",
    ),
    stages.map((stage) => row(stage, "", distance(stage))),
  );
}

/**
 * @param {string} label
 * @param {[time: number, value: number | null][]} points A missing value leaves a gap.
 * @param {(value: number) => string} format
 * @param {string} tone
 */
export function chartView(label, points, format, tone) {
  const [end, last] = points.at(-1) ?? [0, null];
  const span = Math.max(60, end - (points[0]?.[0] ?? 0));
  const peak = Math.max(0, ...points.map(([, value]) => value ?? 0));
  /** @type {number[][][]} */
  const runs = [[]];
  for (const [time, value] of points) {
    if (known(value))
      runs[runs.length - 1].push([
        100 - (100 * (end - time)) / span,
        100 - (92 * value) / (peak || 1),
      ]);
    else runs.push([]);
  }
  /** @param {number[][]} run */
  const shapes = (run) => [
    svg("polygon", {
      class: "area",
      points: [[run[0][0], 100], ...run, [run[run.length - 1][0], 100]].join(" "),
    }),
    svg("polyline", { class: "line", points: run.join(" ") }),
  ];
  return html(
    "figure",
    tone,
    html("figcaption", {}, small(label), html("b", {}, known(last) ? format(last) : "–")),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      runs.filter((run) => run.length).map(shapes),
    ),
    html("div", "axis", small(`last ${Math.round(span / 60)} min`), small(`peak ${format(peak)}`)),
  );
}
