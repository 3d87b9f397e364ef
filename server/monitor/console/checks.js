// Shows what a check has found.

/** @import { Report } from "./shapes" */
import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { html, replace } from "./dom.js";
import { count, messageOf } from "./text.js";

const TONES = { failure: "bad", warning: "warn", ok: "good" };
const KINDS = Object.keys(TONES);

/** @param {Report} report */
function reportView({ ok, findings }) {
  const warnings = findings.filter((each) => each.kind === "warning").length;
  const failures = findings.filter((each) => each.kind === "failure").length;
  const passed = `All checks passed${warnings ? `, with ${count(warnings, "warning")}` : ""}`;
  return [
    html("h3", ok ? "good" : "bad", ok ? passed : `${count(failures, "check")} failed`),
    html(
      "ul",
      {},
      findings
        .toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind))
        .map(({ kind, text }) =>
          html("li", {}, html("span", `state ${TONES[kind]}`, kind), html("span", {}, text)),
        ),
    ),
  ];
}

/** Makes a place for the findings of one check after another. */
export function checkArea() {
  const element = html("div", { class: "findings whole", role: "status" });
  return {
    element,
    /**
     * Returns whether it passed.
     * @type {(path: string, body: object) => Promise<boolean>}
     */
    async run(path, body) {
      replace(element);
      /** @type {Report} */
      const report = await call("POST", `${path}/check`, body);
      replace(element, reportView(report));
      element.scrollIntoView({ block: "nearest" });
      return report.ok;
    },
  };
}

/**
 * Checks what is stored.
 * @type {(title: string, path: string) => void}
 */
export function openCheck(title, path) {
  const area = checkArea();
  openDialog({ title: `Check ${title}`, body: area.element });
  area.run(path, {}).catch((error) => replace(area.element, html("p", "error", messageOf(error))));
  replace(area.element, html("p", "quiet", "Checking…"));
}
