// Says what to do about each cause of a stop.

/** @import { Problem } from "./shapes" */
import { quote } from "./text.js";

/** @typedef {[advice: string, command: string]} Step */

/**
 * Returns a title and steps. No command has --yes, so that pasting one cannot move a cursor past
 * changes.
 * @param {string} name The destination's.
 * @param {Problem} problem
 * @returns {[string, ...Step[]]}
 */
export function cureOf(name, { cause, reason, consumer }) {
  const check = 'millrace check --conf "$CONF"';
  const output = consumer?.output && quote(consumer.name);
  const whose = output
    ? ` --output=${output}`
    : consumer
      ? ` --client-id=${consumer.clientId}`
      : "";
  /** @param {string} action */
  const on = (action) => `millrace ${action} --conf "$CONF" --destination=${quote(name)}`;
  /** @param {string} to */
  const move = (to) => on(`cursor set ${to}`) + whose;
  /** @type {Step} */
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
  /** @type {(advice: string, gtids: string) => Step[]} */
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
  /** @type {Step} */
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
          on("snapshot cancel") + whose,
        ],
      ];
    case "broker":
      return [
        "The broker takes nothing",
        ["Publishing resumes by itself. To try the login:", check],
      ];
    case "too_large":
      return [
        "A row is too large for the broker",
        output
          ? [
              "Raise the limit named above, or set the row aside. To see it:",
              on(`output rows ${output}`),
            ]
          : ["Raise the limit named above and restart, after:", check],
      ];
    case "target":
      return [
        "The copy cannot be written",
        [
          "It is tried again by itself. To test the target:",
          output ? on(`output check ${output}`) : check,
        ],
      ];
    case "held_ddl":
      return [
        "A statement waits for a decision",
        ["Approve it or skip it. To see it, with its id:", on(`output statements ${output}`)],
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
