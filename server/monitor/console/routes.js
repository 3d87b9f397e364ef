// The pages' addresses, which are fragments of the one document.

export const OVERVIEW = "#/";
export const WIZARD = "#/new";
export const SERVER = "#/server";

/** @type {(name: string, tab?: string) => string} */
export const linkTo = (name, tab = "") =>
  `#/destinations/${encodeURIComponent(name)}${tab && `/${tab}`}`;

/** Returns the present address's parts. Any that is not a page's means the overview. */
export function currentRoute() {
  const [, page = "", name = "", tab = ""] = location.hash.split("/");
  try {
    return { page, name: decodeURIComponent(name), tab };
  } catch {
    return { page: "", name: "", tab: "" };
  }
}
