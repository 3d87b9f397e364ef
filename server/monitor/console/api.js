// Calls the admin API. The login is kept in memory only, so it ends with the page.

import { messageOf } from "./text.js";

/** ApiError is a call that failed. `key` names the property or member at fault, if one is. */
export class ApiError extends Error {
  /** @param {string} message @param {string} [key] @param {number} [status] */
  constructor(message, key = "", status = 0) {
    super(message);
    this.key = key;
    this.status = status;
  }
}

/** Sends "change" at each sign-in and sign-out, and "refused" if the password stops working. */
export const session = new EventTarget();

let authorization = "";

export const isSignedIn = () => authorization !== "";

/** @param {string} header */
function setLogin(header) {
  authorization = header;
  session.dispatchEvent(new Event("change"));
}

/**
 * fetch refuses a relative URL if the page's own has a login in it.
 * @param {string} path
 */
export const urlOf = (path) => new URL(path, location.origin + location.pathname);

/** @param {(string | number)[]} segments Below /destinations. */
export const pathOf = (...segments) =>
  ["destinations", ...segments].map(encodeURIComponent).join("/");

/** @type {(login: string, method: string, path: string, body?: object, signal?: AbortSignal) => Promise<any>} */
async function send(login, method, path, body, signal) {
  const answer = await fetch(urlOf(`api/v1/${path}`), {
    method,
    signal,
    cache: "no-store",
    credentials: "omit", // Or the browser would answer a refusal with a prompt of its own.
    headers: { Authorization: login, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch((error) => {
    const doubt =
      method === "GET" ? "" : " It may have got the request, so look before you repeat it.";
    throw new ApiError(`The server does not answer (${messageOf(error)}).${doubt}`);
  });
  const json = await answer.json().catch(() => null);
  if (answer.ok && json) return json;
  throw new ApiError(
    json?.error ?? `Unexpected answer: HTTP ${answer.status}`,
    json?.key,
    answer.status,
  );
}

/**
 * Returns the answer's JSON, or throws an ApiError.
 * @type {(method: string, path: string, body?: object, signal?: AbortSignal) => Promise<any>}
 */
export async function call(method, path, body, signal) {
  const login = authorization;
  try {
    if (!login) throw new ApiError("Sign in first.", "", 401);
    return await send(login, method, path, body, signal);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401 && login === authorization) {
      setLogin("");
      session.dispatchEvent(new Event("refused"));
    }
    throw error;
  }
}

/** @param {string} password */
export async function signIn(password) {
  const header = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`admin:${password}`)))}`;
  try {
    await send(header, "GET", "server");
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401) throw new ApiError("That is not the admin password.", "password");
    // The login is checked first, so it was right even if ZooKeeper is out of reach.
    if (error.status !== 503) throw error;
  }
  setLogin(header);
}

export const signOut = () => setLogin("");
