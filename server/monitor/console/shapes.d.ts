// The JSON that the server sends, and the model that model.js makes of it. Only tsc reads this file.

export type Tone = "good" | "busy" | "warn" | "bad" | "plain";
export type Properties = Record<string, string>;

// /api/status

export interface Stage {
  name: string;
  file?: string;
  offset?: number;
  gtids?: string | null;
  lagBytes: number | null;
  lagSeconds?: number | null;
}

export interface Snapshot {
  state: "waiting" | "loading" | "held" | "paused" | "cancelled" | "done";
  rows: number;
  expectedRows: number;
  text: string;
}

export interface Source {
  address: string;
  up?: boolean;
  file?: string;
  offset?: number;
  bytes?: number;
  retentionSeconds?: number;
}

/** A node of an earlier release reports no `name`, `output`, `connected`, `peer` or `lastRequest`. */
export interface ReportedConsumer {
  clientId: number;
  name?: string;
  output?: { type: string; paused: boolean; leftover: boolean; setAside: number } | null;
  state: string;
  reason: string;
  cause: string;
  connected?: boolean | null;
  peer?: string;
  lastRequest?: number | null;
  snapshot?: Snapshot;
  // From the stored record.
  file?: string;
  offset?: number;
  lagSeconds?: number | null;
  // From the leader only.
  stages?: Stage[];
  trend?: [time: number, rows: number, lag: number | null][];
  secondsToPurge?: number | null;
  rowsAcked?: number;
  bufferBytes?: number;
  openBatches?: number;
}

interface ReportedDestination {
  name: string;
  state: string;
  reason: string;
  cause: string;
  owner?: "files" | "api";
  paused?: boolean;
  revision?: number;
  term: number;
  warnings: string[];
  consumers: ReportedConsumer[];
}

export interface OwnDestination extends ReportedDestination {
  leads: boolean;
  source: Source;
  driftedTables: number | null;
}

export interface Standby {
  address: string;
  unfit: string;
}

export interface SharedDestination extends ReportedDestination {
  leader: string | null;
  source: string;
  standbys: Standby[];
}

export interface NodeEvent {
  time: number;
  destination: string;
  kind: string;
  text: string;
}

export interface Status {
  version: string;
  node: string;
  time: number;
  admin: boolean;
  destinations: OwnDestination[];
  events: NodeEvent[];
  cluster: {
    error?: string;
    nodes?: { address: string }[];
    destinations?: SharedDestination[];
  } | null;
}

// The model

export interface Figures {
  rows: number | null;
  lag: number | null;
  purge: number | null;
}

export interface Consumer extends ReportedConsumer, Figures {
  name: string;
  title: string;
}

export interface Problem {
  cause: string;
  reason: string;
  consumer?: Consumer;
}

export interface Destination extends Figures {
  name: string;
  state: string;
  owner?: "files" | "api";
  paused: boolean;
  revision?: number;
  consumers: Consumer[];
  problems: Problem[];
  /** Whether this node leads it. */
  isOwn: boolean;
  leader?: string | null;
  term: number;
  source: Source;
  standbys: Standby[];
  driftedTables: number;
  warnings: string[];
}

// /api/v1

export interface Secrets {
  folder: string;
  writable: boolean;
  names: string[];
}

export interface Definition {
  owner: "files" | "api";
  revision: number;
  runningRevision?: number | null;
  properties: Properties;
}

export interface Noted {
  notes?: string[];
}

export interface Removal extends Noted {
  losses: string[];
}

export interface Report {
  ok: boolean;
  findings: { kind: "ok" | "warning" | "failure"; text: string }[];
}

export interface Table {
  database: string;
  table: string;
  rows: number | null;
  delivered: boolean;
}

export interface KeyChange {
  key: string;
  before: string | null;
  after: string | null;
}

export interface Revision {
  revision: number;
  time: number;
  author: string;
  comment: string;
  changes: KeyChange[];
  properties: Properties;
}

export interface Position {
  file: string;
  offset: number;
  gtids: string | null;
  time: number | null;
}

export interface Move extends Noted {
  from: Position | null;
  to: Position;
  maySkip: boolean;
  replays: string;
  summary: string;
}

export interface Row {
  id: string;
  database: string;
  table: string;
  key: string;
  position: Position | string;
  reason: string;
  time: number;
  retrying: boolean;
}

export interface Statement {
  id: string;
  held: boolean;
  position: Position | string;
  statement: string;
  reason: string;
}
