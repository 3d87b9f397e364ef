// This script draws /api/status. The server's data becomes text nodes and attributes, never markup.

const REFRESH_MS = 2000;
const PATIENCE_MS = 8000;
const LATE_SECONDS = 30;
const PURGE_SOON_SECONDS = 6 * 3600;
const MOST_UNFOLDED = 4;

// Each state with its tone, the most urgent first.
const TONES = new Map([
  ["blocked", "bad"],
  ["interrupted", "bad"],
  ["no leader", "bad"],
  ["stalled", "warn"],
  ["behind", "warn"],
  ["away", "warn"],
  ["unknown", "warn"],
  ["starting", "plain"],
  ["flowing", "good"],
  ["serving", "good"],
  ["caught up", "good"],
  ["no consumer", "plain"],
]);
const STATES = [...TONES.keys()];

// Text

const known = (value) => value !== null && value !== undefined;
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const rate = (rows) => rows.toLocaleString("en", { maximumFractionDigits: rows < 10 ? 1 : 0 });

function duration(seconds) {
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  const first = units.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0 s";
  const [[unit, size], next] = units.slice(first);
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${next[0]}` : ""}`;
}

function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, number)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(number / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

// Quotes text as one word for a POSIX shell.
const quote = (word) => (/^[\w.:,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// Cures

// Returns a title, and steps as [advice, command]. No command has --yes, so that pasting one cannot
// move a cursor past changes.
function cureOf(name, { cause, reason, clientId }) {
  const check = 'millrace check --conf "$CONF"';
  const on = (action) => `millrace ${action} --conf "$CONF" --destination=${quote(name)}`;
  const move = (to) => on(`cursor set ${to}`) + (known(clientId) ? ` --client-id=${clientId}` : "");
  const reload = [
    "Move to the present, then load the consumer's data again. This says what it would skip; " +
      "add --yes to do it.",
    move("now"),
  ];
  const lacking = /(?:purged|lacks) the transactions ([\w:,-]+), which/.exec(reason)?.[1];
  // Quoting would not make a control character or a leading dash safe in a command.
  const [, named, at] =
    /`millrace schema set (?!'?-)'?(\P{C}+?)'?(?:`, or leave| --at '([\w.:-]+)'`, and if)/u.exec(
      reason,
    ) ?? [];
  const table = named?.replaceAll("'\\''", "'");
  const accept = (advice, gtids) =>
    reason.includes("millrace cursor accept")
      ? [[advice, on(`cursor accept --gtids ${gtids}`)]]
      : [];
  const waive = lacking
    ? accept(
        "Or do without exactly those transactions, for all consumers, at once:",
        quote(lacking),
      )
    : [];
  const choose = [
    "Or give the consumer a POSITION that it has surely reached:",
    move('"$POSITION"'),
  ];
  switch (cause) {
    case "diverged": {
      const steps = accept(
        "Make one read-only, or do without its transactions, GTIDS:",
        '"$GTIDS"',
      );
      return ["The source's servers have diverged", ...(steps.length ? steps : [reload])];
    }
    case "missing_transactions":
      return [
        "The source lacks what was already read",
        ["If it is catching up, wait. To look:", check],
        ...waive,
        reload,
      ];
    case "purged":
      return ["The binlog was purged", reload, ...waive];
    case "binlog_reset":
      return ["The binlog was reset", reload];
    case "incident":
      return ["Changes are missing from the binlog", reload];
    case "history_stale":
      return [
        "The schema history lacks the cursor's version",
        ["Correct its URL, or rebuild it:", on("schema rebuild")],
      ];
    case "unknown_table":
      return [
        at ? "A table was changed behind the binlog's back" : "A table's definition is unknown",
        [
          `Write the CREATE TABLE of that time${table ? "" : " for TABLE"} into table.sql, then` +
            (at ? " run this with --yes. Correct --at if the change came later." : ":"),
          on(`schema set ${table ? quote(table) : '"$TABLE"'} --file table.sql`) +
            (at ? ` --at=${quote(at)}` : ""),
        ],
      ];
    case "damaged":
      return ["Stored data is damaged", ["Restore what is named above, then:", check], choose];
    case "statement_format":
      return [
        "A change was logged as a statement",
        ["Change the setting that is named above, then:", check],
        reload,
      ];
    case "history_unreachable":
      return [
        "The schema history cannot be used",
        ["It is tried again by itself. To test it:", check],
      ];
    case "snapshot":
      return [
        "The initial snapshot cannot be taken",
        [
          "Cure what is named above. Or, to do without the existing rows:",
          on("snapshot cancel") + (known(clientId) ? ` --client-id=${clientId}` : ""),
        ],
      ];
    case "broker":
      return ["The broker takes nothing", ["Publishing resumes by itself. To try the login:", check]];
    case "too_large":
      return [
        "A row is too large for the broker",
        ["Raise the limit named above and restart, after:", check],
      ];
    case "zookeeper":
      return [
        "ZooKeeper cannot be used",
        ["To see what it holds:", 'millrace status --conf "$CONF"'],
      ];
    case "access":
      return [
        "The source refuses the account",
        ["Correct the password or the privileges, then:", check],
      ];
    case "source_unreachable":
      return ["The source is out of reach", ["It is tried again by itself. To test it:", check]];
    default:
      return [
        "It has stopped",
        ["Do as it says above; it is tried again. To test the setup:", check],
      ];
  }
}

// The model

function extreme(pick, values) {
  const numbers = values.filter(known);
  return numbers.length ? pick(...numbers) : null;
}
const sum = (...numbers) => numbers.reduce((total, each) => total + each);

// Combines the figures of several consumers, or of several destinations.
const totalOf = (parts) => ({
  rows: extreme(
    sum,
    parts.map((each) => each.rows),
  ),
  lag: extreme(
    Math.max,
    parts.map((each) => each.lag),
  ),
  purge: extreme(
    Math.min,
    parts.map((each) => each.purge),
  ),
});

// Only a destination's leader has the `stages` and `trend` of its consumers.
function consumerOf(consumer) {
  const rows = consumer.trend ? (consumer.trend.at(-1)?.[1] ?? 0) : null;
  const lag =
    consumer.stages?.find((each) => each.name === "acked").lagSeconds ?? consumer.lagSeconds;
  let state = consumer.state;
  if (state === "reading") {
    if (lag >= LATE_SECONDS) state = rows === 0 ? "stalled" : "behind";
    else if (rows > 0) state = "flowing";
    else state = rows === 0 && lag === 0 ? "caught up" : "serving";
  }
  return { ...consumer, state, rows, lag, purge: consumer.secondsToPurge };
}

// `own` is this node's view and `shared` is ZooKeeper's. Either may be missing.
function destinationOf(own, shared, node) {
  const view = own && (own.state !== "standby" || !shared) ? own : shared;
  const consumers = view.consumers.map(consumerOf);
  let state = { vacant: "no leader", standby: "unknown" }[view.state] ?? view.state;
  if (state === "serving")
    state = STATES.find((each) => consumers.some((one) => one.state === each)) ?? "no consumer";
  const problems = consumers.filter((each) => each.reason);
  if (view.reason && !problems.some((each) => view.reason.endsWith(each.reason)))
    problems.unshift({ cause: view.cause, reason: view.reason });
  if (problems.length && TONES.get(state) !== "bad") state = "blocked";
  return {
    name: view.name,
    state,
    consumers,
    problems,
    ...totalOf(consumers),
    isOwn: Boolean(own?.leads),
    leader: own?.leads ? node : shared?.leader,
    term: view.term,
    source: view === own ? own.source : { address: shared.source },
    standbys: shared?.standbys ?? [],
    driftedTables: own?.driftedTables,
    warnings: [...new Set([...view.warnings, ...(own?.warnings ?? [])])],
  };
}

function destinationsOf(status) {
  const byName = (list) => new Map(list?.map((each) => [each.name, each]));
  const [own, shared] = [byName(status.destinations), byName(status.cluster?.destinations)];
  // Flowing and idle ones share a rank, so that they keep their places.
  const rank = ({ state }) => Math.min(STATES.indexOf(state), STATES.indexOf("flowing"));
  return [...new Set([...own.keys(), ...shared.keys()])]
    .map((name) => destinationOf(own.get(name), shared.get(name), status.node))
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true }));
}

// Elements

// `attributes` may be just the class. Children that are false, empty or missing are left out.
function fill(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const small = (...children) => html("small", {}, children);
const byId = (id) => document.getElementById(id);

// Changes only what differs, so that a selection, the focus and scrolling outlast a refresh.
function patch(parent, children) {
  children.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(next);
    } else if (old.nodeName !== next.nodeName || old.dataset?.name !== next.dataset?.name) {
      old.replaceWith(next);
    } else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else {
      for (const name of old.getAttributeNames())
        if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...next.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// Views

const badge = (state) => html("span", `state ${TONES.get(state)}`, state);
const purgeText = (seconds) => (seconds === 0 ? "due or purged" : duration(seconds));

function purgeTone({ purge, state }) {
  if (!known(purge)) return "plain";
  if (purge < PURGE_SOON_SECONDS) return "bad";
  return ["bad", "warn"].includes(TONES.get(state)) ? "warn" : "plain";
}

function verdictOf(destinations, cluster) {
  const inTone = (tone) => destinations.filter((each) => TONES.get(each.state) === tone).length;
  const has = (state) => destinations.some((each) => each.state === state);
  const some = (number) =>
    `${number} of ${count(destinations.length, "destination")} ${number === 1 ? "is" : "are"}`;
  if (inTone("bad")) return ["bad", `${some(inTone("bad"))} stopped`];
  if (cluster?.error) return ["bad", "The cluster cannot be read"];
  if (has("unknown")) return ["warn", "The leaders are unknown"];
  if (inTone("warn")) return ["warn", `${some(inTone("warn"))} not keeping up`];
  if (has("flowing")) return ["good", "Data is flowing"];
  if (has("serving")) return ["good", "Serving"];
  if (has("caught up")) return ["good", "Caught up"];
  if (has("starting")) return ["plain", "Starting"];
  return ["plain", destinations.length ? "No consumer yet" : "No destinations"];
}

function summaryView(destinations, [tone, verdict]) {
  const total = totalOf(destinations);
  const worst = (member) =>
    destinations.find((each) => known(total[member]) && each[member] === total[member]);
  const figure = (mood, label, value, format, note) =>
    html(
      "div",
      `card figure ${mood}`,
      small(label),
      html("strong", {}, known(value) ? format(value) : "–"),
      small(note),
    );
  const states = STATES.map((state) => [
    destinations.filter((each) => each.state === state).length,
    state,
  ]);
  const elsewhere = destinations.some((each) => each.leader && !each.isOwn);
  const unknown = elsewhere ? "see the leader's page" : "not known";
  const scope = elsewhere ? " here" : "";
  return [
    html(
      "div",
      `card verdict ${tone}`,
      html("strong", {}, verdict),
      states
        .filter(([number]) => number)
        .map((each) => each.join(" "))
        .join(" · "),
    ),
    figure(
      "plain",
      `Rows acked${scope}`,
      total.rows,
      (rows) => `${rate(rows)}/s`,
      known(total.rows) ? "last 5 s" : unknown,
    ),
    figure(
      total.lag >= LATE_SECONDS ? "warn" : "plain",
      "Worst lag",
      total.lag,
      duration,
      total.lag > 0 && worst("lag").name,
    ),
    figure(
      purgeTone(worst("purge") ?? {}),
      `Time to purge${scope}`,
      total.purge,
      purgeText,
      worst("purge")?.name ?? unknown,
    ),
  ];
}

function nodesView({ cluster, node }, destinations) {
  if (!cluster) return [];
  const heading = html("h2", {}, "Nodes");
  if (cluster.error)
    return [
      heading,
      html(
        "ul",
        {},
        html(
          "li",
          "card problem bad",
          html("h3", {}, cluster.error),
          "Without ZooKeeper, a leader serves only until its lease ends.",
        ),
      ),
    ];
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
  return [heading, html("ul", {}, cluster.nodes.map(item))];
}

function problemView(name, problem) {
  const [title, ...steps] = cureOf(name, problem);
  return html(
    "div",
    "problem bad",
    html(
      "h3",
      {},
      title,
      " ",
      small(known(problem.clientId) && `client ${problem.clientId} · `, problem.cause),
    ),
    html("p", "reason", problem.reason),
    steps.map(([advice, command]) => [html("p", "step", advice), html("code", "command", command)]),
    small("Set CONF to the conf folder first. A click selects a command."),
  );
}

// Draws a bar up to each stage's position, on one scale whose right edge is the binlog's end.
function stagesView(stages, source) {
  const leastSpan = 64 * 1024; // A few transactions in flight must not look like a backlog.
  const span = Math.max(leastSpan, ...stages.map((each) => 1.15 * each.lagBytes));
  const row = (stage, kind, note) =>
    html(
      "div",
      { class: `stage ${known(stage.lagBytes) ? kind : "unknown"}`, title: stage.gtids ?? "" },
      html("span", {}, stage.name),
      svg(
        "svg",
        { "aria-hidden": true },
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
  const distance = ({ lagBytes, lagSeconds }) => {
    if (!known(lagBytes)) return "not known";
    return lagBytes ? `−${bytes(lagBytes)}, ${duration(lagSeconds)}` : "at the end";
  };
  // The source is asked less often than a stream reads, so a stage may know a later end.
  const end =
    stages.find(
      (each) => each.lagBytes === 0 && each.file === source.file && each.offset > source.offset,
    ) ?? source;
  return html(
    "div",
    "stages",
    row(
      { ...end, name: "source end", lagBytes: source.up ? 0 : null },
      "end",
      !source.up && "out of reach",
    ),
    stages.map((stage) => row(stage, "", distance(stage))),
  );
}

// `points` are [time, value]; a missing value leaves a gap.
function chartView(label, points, format, tone) {
  const [end, last] = points.at(-1) ?? [0, null];
  const span = Math.max(60, end - (points[0]?.[0] ?? 0));
  const peak = Math.max(0, ...points.map(([, value]) => value));
  const runs = [[]];
  for (const [time, value] of points) {
    if (known(value))
      runs.at(-1).push([100 - (100 * (end - time)) / span, 100 - (92 * value) / (peak || 1)]);
    else runs.push([]);
  }
  const shapes = (run) => [
    svg("polygon", {
      class: "area",
      points: [[run[0][0], 100], ...run, [run.at(-1)[0], 100]].join(" "),
    }),
    svg("polyline", { class: "line", points: run.join(" ") }),
  ];
  return html(
    "figure",
    tone,
    html("figcaption", {}, small(label), html("b", {}, known(last) ? format(last) : "–")),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      runs.filter((run) => run.length).map(shapes),
    ),
    html("div", "axis", small(`last ${Math.round(span / 60)} min`), small(`peak ${format(peak)}`)),
  );
}

function consumerView(consumer, source) {
  const { stages, trend } = consumer;
  const facts = stages
    ? [
        `${rate(consumer.rowsAcked)} rows acked`,
        `${bytes(consumer.bufferBytes)} buffered`,
        `open batches: ${consumer.openBatches}`,
      ]
    : [
        consumer.file && `stored ${consumer.file}:${consumer.offset}`,
        known(consumer.lag) && `lag ${duration(consumer.lag)}`,
      ];
  if (consumer.snapshot) facts.push(`snapshot ${consumer.snapshot.text}`);
  if (known(consumer.purge)) facts.push(`time to purge: ${purgeText(consumer.purge)}`);
  return html(
    "div",
    "consumer",
    html(
      "div",
      "title",
      html("b", {}, `Client ${consumer.clientId}`),
      badge(consumer.state),
      small(facts.filter(Boolean).join(" · ")),
    ),
    stages && [
      stagesView(stages, source),
      chartView(
        "Rows/s",
        trend.map(([time, rows]) => [time, rows]),
        rate,
        "",
      ),
      chartView(
        "Lag",
        trend.map(([time, , lag]) => [time, lag]),
        duration,
        consumer.lag >= LATE_SECONDS ? "warn" : "",
      ),
    ],
  );
}

function detailsView(destination) {
  const { name, source, leader, isOwn, driftedTables } = destination;
  const kept = source.retentionSeconds ? `for ${duration(source.retentionSeconds)}` : "for good";
  const warning = (...children) => html("div", "problem warn", children);
  const facts = [
    source.address && `Source ${source.address}`,
    source.up && `${bytes(source.bytes)} of binlog, kept ${kept}`,
    destination.term > 0 && `term ${destination.term}`,
    leader && !isOwn && `the page of ${leader} has the positions, the trends and the time to purge`,
  ].filter(Boolean);
  return [
    destination.problems.map((each) => problemView(name, each)),
    destination.state === "no leader" &&
      html(
        "div",
        "problem bad",
        "No node leads it. If none takes over, start one that has this destination:",
        html("code", "command", 'millrace serve --conf "$CONF"'),
      ),
    destination.warnings.map((each) => warning(each)),
    destination.standbys
      .filter((each) => each.unfit)
      .map((each) => warning(`${each.address} could not take over: ${each.unfit}`)),
    driftedTables > 0 &&
      warning(
        `The definition of ${count(driftedTables, "table")} differs from the source's:`,
        html("code", "command", `millrace schema diff --conf "$CONF" --destination=${quote(name)}`),
      ),
    destination.consumers.map((each) => consumerView(each, source)),
    facts.length > 0 && html("div", {}, small(facts.join(" · "))),
  ];
}

function destinationView(destination, isOpen, inCluster) {
  const { name, state, leader, rows, lag, purge } = destination;
  const cell = (kind, label, value, format) =>
    html("span", kind, known(value) && [small(label), " ", format(value)]);
  return html(
    "details",
    {
      class: `card destination ${TONES.get(state)}`,
      "data-name": name,
      ...(isOpen && { open: "" }),
    },
    html(
      "summary",
      {},
      badge(state),
      html("h3", {}, name),
      cell("leader", "leader", inCluster ? leader : null, String),
      cell("rows", "rows/s", rows, rate),
      cell("lag", "lag", lag, duration),
      cell(
        `purge ${purgeTone(destination)}`,
        "purge",
        purge,
        (left) => (left ? "in " : "") + purgeText(left),
      ),
    ),
    isOpen && detailsView(destination),
  );
}

function eventsView(status) {
  const list = (id, title, events, tag) => {
    const item = ({ time, destination, kind, text }) =>
      html(
        "li",
        {},
        small(
          `${duration(status.time - time)} ago · ${destination}`,
          kind === "source" && " · source",
        ),
        html(
          tag,
          { title: new Date(time * 1000).toLocaleString() },
          kind === "lead" && "This node ",
          text,
        ),
      );
    return html(
      "div",
      { id },
      html("h2", {}, title),
      html(
        "ul",
        "card",
        events.length ? events.map(item) : html("li", "quiet", "None since this node started"),
      ),
    );
  };
  return [
    list(
      "ddl",
      "Recent DDL",
      status.events.filter((each) => each.kind === "ddl"),
      "code",
    ),
    list(
      "failovers",
      "Failovers and elections",
      status.events.filter((each) => each.kind !== "ddl"),
      "span",
    ),
  ];
}

// The page

let latest = null; // {status, at}
const unfolded = new Map(); // The reader's choices, by destination.

function render() {
  const { status, at } = latest;
  const destinations = destinationsOf(status);
  const verdict = verdictOf(destinations, status.cluster);
  const few = destinations.length <= MOST_UNFOLDED;
  const wanted = few ? "" : byId("search").value.toLowerCase();
  const shown = destinations.filter((each) => each.name.toLowerCase().includes(wanted));
  const isOpen = ({ name, state }, index) =>
    unfolded.get(name) ??
    (shown.length <= MOST_UNFOLDED || (index < MOST_UNFOLDED && TONES.get(state) === "bad"));
  const rows = shown.map((each, index) =>
    destinationView(each, isOpen(each, index), Boolean(status.cluster)),
  );
  if (byId("silence").hidden) document.title = `${verdict[1]} · Millrace`;
  patch(byId("node"), [new Text(`${status.version} on ${status.node}`)]);
  byId("updated").textContent = `Updated ${at.toLocaleTimeString()}`;
  byId("finder").hidden = few;
  patch(byId("summary"), summaryView(destinations, verdict));
  patch(byId("nodes"), nodesView(status, destinations));
  patch(byId("destinations"), rows.length ? rows : [html("p", "quiet", "None")]);
  patch(byId("events"), eventsView(status));
  document.querySelector("main").hidden = false;
}

function showSilence(title, advice) {
  const age = latest ? ` What is shown is from ${latest.at.toLocaleString()}.` : "";
  patch(byId("silence"), [new Text(`${title}.${age} ${advice}`)]);
  byId("silence").hidden = false;
  document.title = `${title} · Millrace`;
}

async function refresh() {
  try {
    // fetch refuses a relative URL if the page's own has a login in it.
    const url = new URL("api/status", location.origin + location.pathname);
    const answer = await fetch(url, {
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (answer.status === 401) {
      // Retrying would slow every login from this address.
      showSilence("The login is refused", "Reload the page to log in.");
      return;
    }
    if (!answer.ok) throw new Error(`HTTP ${answer.status}`);
    latest = { status: await answer.json(), at: new Date() };
    byId("silence").hidden = true;
  } catch (error) {
    showSilence("The server does not answer", `Still trying (${error.message}).`);
  }
  setTimeout(refresh, REFRESH_MS);
  if (latest) render();
}

byId("search").addEventListener("input", render);
byId("destinations").addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (!details) return;
  event.preventDefault();
  unfolded.set(details.dataset.name, !details.open);
  render();
});
refresh();
