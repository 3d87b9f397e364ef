// The fields of an output, which depend on its type.

/** @import { Key } from "./key_fields.js" */
/** @import { Properties, Secrets } from "./shapes" */
import { html, replace, small } from "./dom.js";
import { field, input, newId } from "./form.js";
import { keyFields } from "./key_fields.js";

export const OUTPUT_PREFIX = "millrace.output.";

/** @type {(example: string, hint: string) => Key} */
const url = (example, hint) => ({ key: "url", label: "URL", example, hint, required: true });

/** @type {Key} */
const TOPIC = { key: "topic", label: "Topic", hint: "Where the changes are published." };

/** @type {Key} */
const FORMAT = {
  key: "format",
  label: "Format",
  choices: [
    ["", "The destination's default"],
    ["canal-json", "Canal's flat JSON"],
    ["canal-protobuf", "Canal's protobuf"],
  ],
};

/** @type {Map<string, {title: string, about: string, name: string, keys: Key[]}>} */
export const TYPES = new Map([
  [
    "mysql",
    {
      title: "MySQL copy",
      about: "Mirrors tables",
      name: "copy",
      keys: [
        url(
          "mysql://user@host:3306",
          "As mysql://user@host:3306. The account must be able to create and change " +
            "the copied tables, and the database millrace_apply.",
        ),
        { key: "password", label: "Password", isSecret: true },
        {
          key: "map",
          label: "Other names",
          example: "shop=shop_copy",
          hint: "Optional. Rules for databases or tables, between commas.",
        },
        {
          key: "ddl",
          label: "DDL that runs without approval",
          choices: [
            ["", "All that loses no data"],
            ["additive", "Only what adds something"],
            ["all", "All, even what drops data"],
          ],
        },
      ],
    },
  ],
  [
    "kafka",
    {
      title: "Kafka",
      about: "Publishes to topics",
      name: "kafka",
      keys: [
        url("kafka://host:9092", "As kafka://host:9092, with further brokers between commas."),
        TOPIC,
        FORMAT,
      ],
    },
  ],
  [
    "rabbitmq",
    {
      title: "RabbitMQ",
      about: "Feeds an exchange",
      name: "rabbitmq",
      keys: [
        url("amqp://host:5672/vhost", "As amqp://host:5672/vhost, or with amqps:// for TLS."),
        { key: "rabbitmq.username", label: "User" },
        { key: "rabbitmq.password", label: "Password", isSecret: true },
        { key: "rabbitmq.exchange", label: "Exchange", hint: "Optional. It must exist." },
        { ...TOPIC, label: "Routing key", hint: "Without an exchange, the name of a queue." },
        FORMAT,
      ],
    },
  ],
  [
    "pulsar",
    {
      title: "Pulsar",
      about: "Publishes to topics",
      name: "pulsar",
      keys: [
        url("pulsar://host:6650", "As pulsar://host:6650, or with pulsar+ssl:// for TLS."),
        { key: "pulsarmq.roleToken", label: "Token", isSecret: true },
        TOPIC,
        FORMAT,
      ],
    },
  ],
]);

/** @type {(type: string) => Key[]} */
const keysOf = (type) => [
  ...(TYPES.get(type)?.keys ?? []),
  {
    key: "filter",
    label: "Only these tables",
    example: "shop\\..*",
    hint: "Optional. Patterns between commas, within the destination's tables.",
  },
  {
    key: "snapshot",
    label: "Rows that the tables already hold",
    choices:
      type === "mysql"
        ? [
            ["", "Load them first"],
            ["never", "Leave them out"],
          ]
        : [
            ["", "Leave them out"],
            ["initial", "Load them first"],
          ],
  },
  {
    key: "onBadRow",
    label: "A row that it can never take",
    choices: [
      ["", "Stops this output until I decide"],
      ["setAside", "Is set aside"],
    ],
  },
];

/**
 * @param {Secrets} secrets
 * @param {object} start
 * @param {{name: string, properties: Properties}} [start.output] The one to change.
 * @param {boolean} [start.isOptional] Also offers to have no output.
 */
export function outputForm(secrets, { output, isOptional }) {
  const { type: fixedType, ...present } = output?.properties ?? {};
  let type = fixedType ?? "mysql";
  const name = input({
    required: true,
    pattern: "[A-Za-z][A-Za-z0-9_\\-]{0,63}",
    value: output?.name,
  });
  const nameField = field(
    "output",
    "Output name",
    name,
    "A letter, and then letters, digits, - or _.",
  );
  const area = html("div", "grid");
  /** @type {Map<string, ReturnType<typeof keyFields>>} What was typed outlasts a look at another type. */
  const forms = new Map();

  /** @param {string} chosen */
  function show(chosen) {
    type = chosen;
    if (!type) {
      replace(
        area,
        html(
          "p",
          "quiet whole",
          "Canal clients subscribe to the destination by its name. You can add outputs later.",
        ),
      );
      return;
    }
    const form = forms.get(type) ?? keyFields(keysOf(type), secrets, present);
    forms.set(type, form);
    if (!output) name.defaultValue = TYPES.get(type)?.name ?? "";
    replace(area, !output && nameField, form.common, form.others);
  }
  show(type);

  const group = newId();
  /** @type {(value: string, title: string, about: string) => HTMLElement} */
  const tile = (value, title, about) =>
    html(
      "label",
      "tile",
      html("input", {
        type: "radio",
        name: group,
        checked: value === type,
        onchange: () => show(value),
      }),
      html("span", {}, html("b", {}, title), small(about)),
    );
  const tiles = html(
    "div",
    { class: "tiles", role: "radiogroup", "aria-label": "Type" },
    [...TYPES].map(([value, { title, about }]) => tile(value, title, about)),
    isOptional && tile("", "None", "Only Canal clients"),
  );

  return {
    elements: [!output && tiles, area],
    name: () => name.value,
    /**
     * Returns the short keys, or none if no output is wanted.
     * @type {(destination: string) => Promise<Properties>}
     */
    async read(destination) {
      const form = forms.get(type);
      return form ? { ...(await form.read(`${destination}-${name.value}`)), type } : {};
    },
  };
}
