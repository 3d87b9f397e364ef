// Shows one output or TCP client.

/** @import { Consumer, Destination } from "./shapes" */
import { chartView, stagesView } from "./charts.js";
import { consumerActions } from "./consumer_actions.js";
import { decisionsView } from "./decisions.js";
import { html } from "./dom.js";
import { LATE_SECONDS, toneOf } from "./model.js";
import { TYPES } from "./output_form.js";
import { snapshotView } from "./snapshot.js";
import { amount, bytes, duration, facts, known, purgeText } from "./text.js";

/** @param {{state: string}} subject */
export const badge = (subject) => html("span", `state ${toneOf(subject)}`, subject.state);

/**
 * Says whether a client is there. An output runs inside the leader, so its state tells all.
 * @type {(consumer: Consumer, now: number) => string}
 */
function presenceOf({ output, connected, peer, lastRequest }, now) {
  if (output)
    return output.leftover
      ? "Its keys are gone, but its cursor is kept"
      : (TYPES.get(output.type)?.title ?? output.type);
  return facts(
    connected === true && (peer ? `connected from ${peer}` : "connected"),
    connected === false && (peer ? `not connected, last from ${peer}` : "not connected"),
    known(lastRequest) && `last request ${duration(now - lastRequest)} ago`,
  );
}

/** @param {Consumer} consumer */
const figuresOf = ({ stages, rowsAcked, bufferBytes, openBatches, file, offset, lag, purge }) =>
  facts(
    ...(stages?.length
      ? [
          `${amount(rowsAcked ?? 0)} rows acked`,
          `${bytes(bufferBytes ?? 0)} buffered`,
          `open batches: ${openBatches}`,
        ]
      : [file && `stored ${file}:${offset}`, known(lag) && `lag ${duration(lag)}`]),
    known(purge) && `time to purge: ${purgeText(purge)}`,
  );

/**
 * @param {Destination} destination
 * @param {Consumer} consumer
 * @param {number} now By the server's clock.
 * @param {boolean} canManage
 */
export function consumerView(destination, consumer, now, canManage) {
  const { stages = [], trend = [] } = consumer;
  return html(
    "section",
    { class: "consumer", "data-name": consumer.name, "aria-label": consumer.title },
    html(
      "div",
      "title",
      html("b", {}, consumer.title),
      badge(consumer),
      html("span", "presence quiet", presenceOf(consumer, now)),
      html("small", "figures", figuresOf(consumer)),
    ),
    snapshotView(destination.name, consumer, canManage),
    canManage && decisionsView(destination.name, consumer),
    stages.length > 0 &&
      html(
        "div",
        "charts",
        stagesView(stages, destination.source),
        chartView(
          "Rows/s",
          trend.map(([time, rows]) => [time, rows]),
          amount,
          "busy",
        ),
        chartView(
          "Lag",
          trend.map(([time, , lag]) => [time, lag]),
          duration,
          (consumer.lag ?? 0) >= LATE_SECONDS ? "warn" : "busy",
        ),
      ),
    canManage && html("div", "actions", consumerActions(destination, consumer)),
  );
}
