// Addresses, and which view each one shows.

import { closeDialogs } from "./dialogs.js";
import { $ } from "./dom.js";
import { fail } from "./messages.js";

/**
 * For each view, a function of the address's id or query, and of a signal that aborts when the view is left.
 * It may return a function that brings the view up to date in place.
 */
export const views = {};

let showing = new AbortController(), renew;

export const renewView = () => (renew ?? go)();

function parts() {
  const [, name, id, query] = location.hash.match(/^#\/(\w+)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  return Object.hasOwn(views, name) ? [name, id, new URLSearchParams(query)] : ["search"];
}

export const currentView = () => parts()[0];

/** Goes to an address whose view the caller fills. An empty search leaves no step for Back. */
export function visit(address = location.hash, onRenew = null) {
  const isSpare = ["", "#/search"].includes(location.hash) || history.state?.dialogs;
  if (address !== location.hash) history[isSpare ? "replaceState" : "pushState"](null, "", address);
  renew = onRenew;
  const name = currentView();
  showing.abort();
  closeDialogs();
  for (const own of Object.keys(views)) $(`${own}-view`).hidden = own !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view === ({ set: "project", motif: "motifs" }[name] ?? name) ? "page" : null;
    if (link.dataset.view === name) link.href = location.hash || link.href;
  }
  return (showing = new AbortController()).signal;
}

export async function go(address) {
  const signal = visit(address), [name, id, query] = parts();
  try {
    const onRenew = await views[name](id, signal, query);
    if (!signal.aborted) renew = onRenew;
  } catch (error) {
    if (signal.aborted) return;
    if (id) $(`${name}-view`).hidden = true;
    if (id && name === "search" && error.status === 404) {
      history.replaceState(null, "", "#/search");
      await go();
    }
    fail(error);
  }
}

/** Notes in the address where a view has got to, without a step for Back. */
export function remember(query) {
  history.replaceState(history.state, "", `#/${currentView()}?${new URLSearchParams(query)}`);
  document.querySelector("nav [aria-current]").href = location.hash;
}
