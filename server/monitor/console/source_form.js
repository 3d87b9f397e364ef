// The fields that say where a destination reads from.

/** @import { Key } from "./key_fields.js" */
/** @import { Properties, Secrets } from "./shapes" */
import { keyFields } from "./key_fields.js";

export const FILTER = "canal.instance.filter.regex";

/** @type {Key[]} */
const KEYS = [
  {
    key: "canal.instance.master.address",
    label: "Address",
    example: "db.example.com:3306",
    hint: "The MySQL or MariaDB to read from, as the Millrace server reaches it.",
    required: true,
  },
  {
    key: "canal.instance.dbUsername",
    label: "User",
    hint: "The account needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT.",
    required: true,
  },
  { key: "canal.instance.dbPassword", label: "Password", isSecret: true },
  {
    key: "canal.instance.master.sslMode",
    label: "TLS",
    choices: [
      ["", "The server's default"],
      ["VERIFY_IDENTITY", "Required; verify the certificate and the host name"],
      ["VERIFY_CA", "Required; verify the certificate"],
      ["REQUIRED", "Required; verify nothing"],
      ["PREFERRED", "If the source offers it"],
      ["DISABLED", "Off"],
    ],
  },
];

/** @type {(secrets: Secrets, properties?: Properties) => ReturnType<typeof keyFields>} */
export const sourceForm = (secrets, properties = {}) => keyFields(KEYS, secrets, properties);
