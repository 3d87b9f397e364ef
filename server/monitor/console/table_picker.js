// Ticks for a source's tables, which write a filter. The filter's text is what counts, so patterns
// that were typed stay as they are.

/** @import { Table } from "./shapes" */
import { html, patch, small } from "./dom.js";
import { field, input } from "./form.js";
import { count, known } from "./text.js";

const EVERYTHING = ".*\\..*";
const MOST_SHOWN = 500;

/**
 * A pattern for just that name. Commas, quotes and `${` mean something in a filter even after a
 * backslash, so all but letters and digits go by their code.
 * @param {string} name
 */
const literal = (name) =>
  name.replace(/[^\p{L}\p{N}_-]/gu, (each) => `\\x{${each.codePointAt(0)?.toString(16)}}`);

/** @param {string} database */
const wholeOf = (database) => `${literal(database)}\\..*`;

/** @param {Table} table */
const patternOf = ({ database, table }) => `${literal(database)}\\.${literal(table)}`;

/**
 * @param {string} key What an error calls the filter.
 * @param {string} filter
 * @param {boolean} [required] An empty filter passes every table, which a new one should not by accident.
 */
export function tablePicker(key, filter, required = true) {
  /** @type {Table[]} */
  let tables = [];
  const text = input({ value: filter, required, class: "mono" });
  const search = input({
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
  });
  const list = html("div", { class: "tables", role: "group", "aria-label": "Tables" });
  const patterns = () => (text.value.trim() ? text.value.split(",") : []);

  /** @type {(dropped: string[], added: string[]) => void} */
  function edit(dropped, added) {
    const gone = new Set(dropped);
    text.value = [...patterns().filter((each) => !gone.has(each.trim())), ...added].join(",");
    draw();
  }

  /** @type {Map<string, boolean>} Whether each box is to be ticked, by its pattern. */
  const ticks = new Map();
  /**
   * @param {string} pattern
   * @param {string} label
   * @param {string} note
   * @param {"database" | "table"} kind
   * @param {boolean} isOn
   * @param {() => void} toggle
   */
  function box(pattern, label, note, kind, isOn, toggle) {
    ticks.set(pattern, isOn);
    const disabled = pattern !== EVERYTHING && Boolean(ticks.get(EVERYTHING));
    return html(
      "label",
      { class: kind, "data-name": pattern },
      html("input", {
        type: "checkbox",
        value: pattern,
        disabled,
        "aria-label": label,
        oninput: toggle,
      }),
      html("span", {}, label),
      small(note),
    );
  }

  function draw() {
    const chosen = new Set(patterns().map((each) => each.trim()));
    const wanted = search.value.trim().toLowerCase();
    const found = tables.filter((each) =>
      `${each.database}.${each.table}`.toLowerCase().includes(wanted),
    );
    const shown = found.slice(0, MOST_SHOWN);
    const hasAll = chosen.has(EVERYTHING);

    /** @param {string} database */
    function databaseView(database) {
      const whole = wholeOf(database);
      const hasWhole = hasAll || chosen.has(whole);
      const members = tables.filter((each) => each.database === database).map(patternOf);
      /** @param {Table} table */
      function tableView(table) {
        const own = patternOf(table);
        const toggle = () =>
          hasWhole
            ? edit(
                [whole, ...members],
                members.filter((each) => each !== own),
              )
            : edit([own], chosen.has(own) ? [] : [own]);
        const size = known(table.rows) ? `about ${count(table.rows, "row")}` : "";
        return box(own, table.table, size, "table", hasWhole || chosen.has(own), toggle);
      }
      return [
        box(
          whole,
          database,
          `${count(members.length, "table")}, and future ones`,
          "database",
          hasWhole,
          () => edit([whole, ...members], hasWhole ? [] : [whole]),
        ),
        shown.filter((each) => each.database === database).map(tableView),
      ];
    }

    patch(
      list,
      box(
        EVERYTHING,
        "Everything",
        "also mysql itself, and future databases",
        "database",
        hasAll,
        () => edit([EVERYTHING], hasAll ? [] : [EVERYTHING]),
      ),
      [...new Set(shown.map((each) => each.database))].map(databaseView),
      !found.length &&
        html(
          "p",
          "quiet",
          wanted ? "No table has that in its name." : "The account sees no tables.",
        ),
      found.length > shown.length &&
        html(
          "p",
          "quiet",
          `Search to find the other ${count(found.length - shown.length, "table")}.`,
        ),
    );
    for (const each of list.querySelectorAll("input"))
      each.checked = Boolean(ticks.get(each.value));
  }

  text.oninput = search.oninput = draw;
  search.onkeydown = (event) => event.key !== "Enter"; // It would submit the form.
  const choices = html("div", { class: "picker whole", hidden: true }, search, list);
  const typed = field(
    key,
    "Filter",
    text,
    "The ticks write this. You can also type patterns for database.table, between commas.",
  );
  typed.classList.add("whole");
  return {
    elements: [choices, typed],
    read: () => text.value.trim(),
    /** @param {Table[]} offered */
    offer(offered) {
      tables = offered;
      choices.hidden = false;
      draw();
    },
  };
}
