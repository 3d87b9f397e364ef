// The admin's sign-in.

import { isSignedIn, signIn, signOut } from "./api.js";
import { openDialog } from "./dialog.js";
import { button, html } from "./dom.js";
import { field, input } from "./form.js";
import { OVERVIEW, WIZARD } from "./routes.js";

/** @param {() => void} [next] Runs after a sign-in. */
export function askToSignIn(next) {
  const password = input({ type: "password", autocomplete: "current-password", required: true });
  openDialog({
    title: "Sign in",
    body: [
      input({ hidden: true, autocomplete: "username", value: "admin" }), // For password managers.
      field(
        "password",
        "Admin password",
        password,
        "It is in the file that millrace.admin.passwordFile names.",
      ),
    ],
    submit: {
      label: "Sign in",
      async run() {
        await signIn(password.value);
        next?.();
      },
    },
  });
}

function leave() {
  signOut();
  if (location.hash === WIZARD) location.hash = OVERVIEW; // It may hold typed passwords.
}

/** @param {boolean} hasApi */
export function sessionView(hasApi) {
  if (isSignedIn()) return button("Sign out", leave, "", "session");
  if (hasApi) return button("Sign in", () => askToSignIn(), "", "session");
  return html(
    "span",
    { class: "state plain", title: "Set millrace.admin.passwordFile to make changes here" },
    "read-only",
  );
}

/**
 * Stands in for a page, or a part of one, that needs the login.
 * @param {boolean} hasApi
 * @param {string} purpose Such as "see the settings".
 */
export const signInView = (hasApi, purpose) =>
  html(
    "div",
    "empty card",
    hasApi
      ? button(`Sign in to ${purpose}`, () => askToSignIn(), "primary")
      : html(
          "p",
          "quiet",
          `To ${purpose}, set millrace.admin.passwordFile in canal.properties and restart.`,
        ),
  );
