// A field for a password. A definition never holds one, only a reference to a secret.

/** @import { Secrets } from "./shapes" */
import { ApiError, call } from "./api.js";
import { button, html, replace } from "./dom.js";
import { attempt, field, input, options } from "./form.js";
import { messageOf } from "./text.js";

const TYPED = "typed";

/** @type {() => Promise<Secrets>} */
export const readSecrets = async () => (await call("GET", "server")).secrets;

/** @param {string} name */
export const referenceTo = (name) => `\${secret:${name}}`;

/** @param {Secrets} secrets */
export const whereToPut = ({ folder }) => [
  "To add a secret, write it to a file in ",
  html("code", {}, folder),
  " on each node. The file's name is the secret's. ",
];

/**
 * Returns a name that no secret has, since replacing one would change whatever refers to it.
 * @param {string} wish
 */
async function freeName(wish) {
  const { names } = await readSecrets();
  const stem =
    wish
      .replace(/[^\w-]+/g, "-")
      .replace(/^[_-]+/, "")
      .slice(0, 50) || "password";
  let name = stem;
  for (let number = 2; names.includes(name); number++) name = `${stem}-${number}`;
  return name;
}

/**
 * @param {string} key
 * @param {string} label
 * @param {Secrets} secrets
 * @param {string} [current] The present reference.
 */
export function secretField(key, label, secrets, current = "") {
  const typed = input({ type: "password", autocomplete: "new-password" });
  const choice = html("select", {});
  /** @type {(names: string[], chosen: string) => void} */
  function offer(names, chosen) {
    /** @type {Map<string, string>} */
    const choices = new Map([secrets.writable ? [TYPED, "Type it"] : ["", "None"]]);
    for (const name of names) choices.set(referenceTo(name), `The secret ${name}`);
    if (current && !choices.has(current)) choices.set(current, current);
    replace(choice, options([...choices], chosen));
  }
  offer(secrets.names, current);

  const lookAgain = async () => offer((await readSecrets()).names, choice.value);
  const element = secrets.writable
    ? field(
        key,
        label,
        typed,
        "A typed one is stored in the server's secrets folder, and is never shown again.",
      )
    : field(key, label, choice, [
        whereToPut(secrets),
        button("Look again", () => choice.form && attempt(choice.form, lookAgain), "link"),
      ]);
  if (secrets.writable && choice.length > 1) {
    choice.ariaLabel = `Where the ${label.toLowerCase()} comes from`;
    typed.replaceWith(html("div", "pair", choice));
    choice.after(typed);
    choice.onchange = () => (typed.hidden = choice.value !== TYPED);
    typed.hidden = choice.value !== TYPED;
  }

  let stored = { name: "", value: "" };
  return {
    element,
    /**
     * Returns the reference, or "" for none. A typed password is stored first.
     * @param {string} wish What to call it.
     */
    async read(wish) {
      if (choice.value !== TYPED) return choice.value;
      const { value } = typed;
      if (!value) return "";
      if (value !== stored.value) {
        const name = stored.name || (await freeName(wish));
        await call("PUT", `secrets/${name}`, { value, replace: name === stored.name }).catch(
          (error) => {
            throw new ApiError(messageOf(error), key);
          },
        );
        stored = { name, value };
      }
      return referenceTo(stored.name);
    },
  };
}
