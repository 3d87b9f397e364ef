// Keeps the status, and the API's answers that a page shows, up to date.

/** @import { Destination, Status } from "./shapes" */
import { call, session, urlOf } from "./api.js";
import { destinationsOf } from "./model.js";
import { messageOf } from "./text.js";

const REFRESH_MS = 2000;
const PATIENCE_MS = 8000;

/** @typedef {{status: Status, destinations: Destination[], at: Date}} Scene */

export const live = {
  /** @type {Scene | null} */
  scene: null,
  /** @type {{title: string, advice: string} | null} Why the scene is not being renewed. */
  silence: null,
  /** Draws the page. It is called after each change. */
  draw: () => {},
};

/** @type {Map<string, {stamp: unknown, pending: boolean, value?: any, error?: string}>} */
const answers = new Map();
session.addEventListener("change", () => answers.clear());

let round = 0;
let timer = 0;

/** Reads the status now, and from then on at intervals. Only the latest call's answer counts. */
export async function refresh() {
  clearTimeout(timer);
  const own = ++round;
  /** @type {Partial<typeof live>} */
  let news;
  let goesOn = true;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const answer = await fetch(urlOf("api/status"), { cache: "no-store", signal });
    // Retrying would slow every login from this address.
    goesOn = answer.status !== 401;
    if (!answer.ok) throw new Error(`HTTP ${answer.status}`);
    const status = await answer.json();
    news = {
      scene: { status, destinations: destinationsOf(status), at: new Date() },
      silence: null,
    };
  } catch (error) {
    news = {
      silence: goesOn
        ? { title: "The server does not answer", advice: `Still trying (${messageOf(error)}).` }
        : { title: "The login is refused", advice: "Reload the page to log in." },
    };
  }
  if (own !== round) return;
  if (goesOn) timer = setTimeout(refresh, REFRESH_MS);
  Object.assign(live, news).draw();
}

/**
 * Returns the latest answer to a GET, and asks again if `stamp` has changed since. By default that
 * is at each refresh. A failed call is repeated at each refresh.
 * @param {string} path
 * @param {unknown} [stamp]
 * @returns {{value?: any, error?: string}}
 */
export function watch(path, stamp = live.scene) {
  const entry = answers.get(path) ?? { stamp: undefined, pending: false };
  answers.set(path, entry);
  if (!entry.pending && entry.stamp !== (entry.error ? live.scene : stamp)) {
    entry.pending = true;
    call("GET", path, undefined, AbortSignal.timeout(4 * PATIENCE_MS))
      .then(
        (value) => ({ value, error: undefined, stamp }),
        (error) => ({ value: undefined, error: messageOf(error), stamp: live.scene }),
      )
      .then((outcome) => {
        Object.assign(entry, outcome, { pending: false });
        live.draw();
      });
  }
  return entry;
}

/** Drops the answers, so that a page does not open with what an earlier one saw. */
export const forgetAnswers = () => answers.clear();
