// Draws the page that the address names, again after each change.

/** @import { Scene } from "./live.js" */
import { isSignedIn, session } from "./api.js";
import { destinationPage } from "./destination_page.js";
import { byId, html, patch } from "./dom.js";
import { forgetAnswers, live, refresh } from "./live.js";
import { overview } from "./overview.js";
import { OVERVIEW, SERVER, currentRoute } from "./routes.js";
import { serverPage } from "./server_page.js";
import { askToSignIn, sessionView, signInView } from "./sign_in.js";
import { verdictOf } from "./summary.js";
import { newWizard } from "./wizard.js";

/** @type {HTMLElement | null} It holds what was typed, so it outlasts refreshes and a new sign-in. */
let wizard = null;

/** @param {Scene} scene */
function pageView(scene) {
  const { page, name, tab } = currentRoute();
  if (page === "destinations") return destinationPage(scene, name, tab);
  if (page === "server")
    return isSignedIn() ? serverPage() : signInView(scene.status.admin, "see the secrets");
  if (page !== "new") return overview(scene);
  if (isSignedIn()) wizard ??= newWizard();
  return wizard ?? signInView(scene.status.admin, "add a source");
}

function linksView() {
  const isServer = currentRoute().page === "server";
  return (
    isSignedIn() && [
      html("a", { href: OVERVIEW, "aria-current": !isServer && "page" }, "Destinations"),
      html("a", { href: SERVER, "aria-current": isServer && "page" }, "Secrets"),
    ]
  );
}

function draw() {
  const { scene, silence } = live;
  const age = scene ? ` What is shown is from ${scene.at.toLocaleString()}.` : "";
  patch(byId("silence"), silence && `${silence.title}.${age} ${silence.advice}`);
  byId("silence").hidden = !silence;
  document.title = `${silence?.title ?? (scene ? verdictOf(scene)[1] : "Loading")} · Millrace`;
  if (!scene) return;
  patch(byId("links"), linksView());
  patch(byId("node"), `${scene.status.version} on ${scene.status.node}`);
  patch(byId("updated"), `Updated ${scene.at.toLocaleTimeString()}`);
  patch(byId("session"), sessionView(scene.status.admin));
  patch(byId("page"), pageView(scene));
}

live.draw = draw;
session.addEventListener("change", draw);
session.addEventListener("refused", () => askToSignIn());
window.addEventListener("hashchange", () => {
  wizard = null;
  forgetAnswers();
  draw();
  window.scrollTo(0, 0);
  // The link that was followed may be gone, and the focus with it.
  if (document.activeElement === document.body) byId("page").focus({ preventScroll: true });
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || document.activeElement?.closest("input, dialog")) return;
  event.preventDefault();
  search.focus();
});
refresh();
