// Removes a destination, an output or a client, after showing the server's dry run.

/** @import { Removal } from "./shapes" */
import { ApiError, call } from "./api.js";
import { confirmLoss, notesView } from "./dialog.js";
import { field, input } from "./form.js";
import { succeed } from "./notices.js";

/**
 * @param {string} title
 * @param {string} path
 * @param {{name?: string, then?: () => void}} [options] `name` must be typed first.
 */
export async function askToRemove(title, path, { name, then } = {}) {
  /** @type {Removal} */
  const { losses, notes } = await call("DELETE", `${path}?dryRun=true`);
  const typed = input({ required: true });
  confirmLoss({
    title: `Remove ${title}?`,
    losses,
    after: [notesView(notes), name && field("name", `Type ${name} to confirm`, typed)],
    submit: {
      label: "Remove",
      async run() {
        if (name && typed.value !== name) throw new ApiError("That is not its name.", "name");
        const answer = await call("DELETE", path);
        then?.();
        succeed(`Removed ${title}`, answer);
      },
    },
  });
}
