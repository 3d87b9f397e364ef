// Leads through a new destination. Nothing but typed passwords is stored before the last step.

/** @import { Child } from "./dom.js" */
/** @import { Properties, Secrets } from "./shapes" */
import { ApiError, call, pathOf } from "./api.js";
import { checkArea } from "./checks.js";
import { terms } from "./dialog.js";
import { button, html, replace } from "./dom.js";
import { attempt, field, fieldAtFault, formOf, input, showError, submitButton } from "./form.js";
import { live } from "./live.js";
import { succeed } from "./notices.js";
import { OUTPUT_PREFIX, outputForm } from "./output_form.js";
import { OVERVIEW, linkTo } from "./routes.js";
import { readSecrets } from "./secret_field.js";
import { FILTER, sourceForm } from "./source_form.js";
import { tablePicker } from "./table_picker.js";
import { messageOf } from "./text.js";

/** @type {(page: HTMLElement, secrets: Secrets) => void} */
function begin(page, secrets) {
  const name = input({ required: true, placeholder: "shop" });
  const source = sourceForm(secrets);
  const picker = tablePicker(FILTER, "");
  const output = outputForm(secrets, { isOptional: true });
  const [sourceCheck, lastCheck] = [checkArea(), checkArea()];
  const review = html("div", "whole");
  const path = () => pathOf(name.value.trim());
  const readSource = () => source.read(`${name.value.trim()}-source`);

  /** @type {Properties} As the last step shows them. */
  let properties = {};
  const anyway = button("Create it anyway", () => attempt(steps[4].form, create), "danger");
  const createButton = submitButton("Create");

  async function checkSource() {
    if (live.scene?.destinations.some((each) => each.name === name.value.trim()))
      throw new ApiError("A destination has that name already.", "name");
    const passed = await sourceCheck.run(path(), { properties: await readSource() });
    sourceVerdict.hidden = passed;
    go(1);
  }
  const sourceVerdict = html(
    "p",
    "quiet whole",
    "Go back and correct what failed. If it is about tables that you do not need, you can go on.",
  );

  async function listTables() {
    picker.offer(
      (await call("POST", `${path()}/tables`, { properties: await readSource() })).tables,
    );
    go(2);
  }

  async function checkAll() {
    const own = await output.read(name.value.trim());
    const prefixed = Object.entries(own).map(([key, value]) => [
      `${OUTPUT_PREFIX}${output.name()}.${key}`,
      value,
    ]);
    properties = {
      ...(await readSource()),
      [FILTER]: picker.read(),
      ...Object.fromEntries(prefixed),
    };
    const passed = await lastCheck.run(path(), { properties });
    anyway.hidden = passed;
    createButton.hidden = !passed;
    replace(
      review,
      terms(
        ["Destination", name.value.trim()],
        ["Source", properties["canal.instance.master.address"]],
        ["Tables", html("code", {}, picker.read())],
        ["Output", own.type ? `${output.name()}, to ${own.url}` : "None; only Canal clients"],
        ["Map", own.map && html("code", {}, own.map)],
      ),
    );
    go(4);
  }

  async function create() {
    const change = await call("PUT", path(), {
      properties,
      baseRevision: 0,
      comment: "Created in the console",
    });
    await succeed(`Created ${name.value.trim()}`, change);
    location.hash = linkTo(name.value.trim());
  }

  /** @type {[title: string, question: string, body: Child, buttons: Child, run: () => unknown][]} */
  const plan = [
    [
      "Source",
      "Which database should Millrace read?",
      [
        field(
          "name",
          "Name",
          name,
          "Millrace calls a source with its consumers a destination. Clients subscribe by this name.",
        ),
        source.common,
        source.others,
      ],
      [submitButton("Check the source")],
      checkSource,
    ],
    [
      "Checks",
      "Is it ready to be read?",
      [sourceCheck.element, sourceVerdict],
      [submitButton("Pick tables")],
      listTables,
    ],
    [
      "Tables",
      "Which tables do you need?",
      picker.elements,
      [submitButton("Choose an output")],
      () => go(3),
    ],
    [
      "Output",
      "Where should the changes go?",
      output.elements,
      [submitButton("Check everything")],
      checkAll,
    ],
    ["Review", "Ready to start?", [review, lastCheck.element], [anyway, createButton], create],
  ];
  const steps = plan.map(([title, question, body, buttons, run], index) => {
    const back = index
      ? button("Back", () => go(index - 1))
      : html("a", { class: "button", href: OVERVIEW }, "Cancel");
    const heading = html("h3", { class: "question whole", tabindex: -1 }, question);
    const form = formOf([heading, body], [back, buttons], async () => {
      try {
        await run();
      } catch (error) {
        // The key at fault may be one of an earlier step.
        const at = fieldAtFault(form, error)
          ? index
          : steps.findIndex((each) => fieldAtFault(each.form, error));
        if (at < 0 || at === index) throw error;
        go(at);
        showError(steps[at].form, error);
      }
    });
    return { mark: html("li", {}, title), heading, form };
  });

  /** @param {number} to */
  function go(to) {
    steps.forEach(({ mark, form }, index) => {
      form.hidden = index !== to;
      mark.ariaCurrent = index === to ? "step" : null;
      mark.classList.toggle("done", index < to);
    });
    steps[to].heading.focus();
  }

  replace(
    page,
    html(
      "ol",
      "steps",
      steps.map((each) => each.mark),
    ),
    steps.map((each) => each.form),
  );
  go(0);
  name.focus();
}

/** Makes the wizard's element, which the caller keeps for as long as it is shown. */
export function newWizard() {
  const page = html("div", "card");
  readSecrets().then(
    (secrets) => begin(page, secrets),
    (error) => replace(page, html("p", "error", messageOf(error))),
  );
  return html("section", { id: "wizard" }, html("h2", "page-title", "Add a source"), page);
}
