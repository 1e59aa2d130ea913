// What the page knows of the collection, and the watch for its updates.

import * as api from "./api.js";
import { $, count } from "./dom.js";
import { saveAll } from "./kept.js";
import { dismissFailure } from "./messages.js";
import { renewView } from "./views.js";

const POLL = 10_000; // milliseconds
const POLL_WHILE_AWAY = 2000;

export const store = {};

/** Returns whether the collection has changed since the last look. */
export async function look() {
  const now = await api.refresh(store.update);
  if (now.state === store.state) return false;
  const known = Boolean(store.state);
  Object.assign(store, now, await api.collection());
  $("holdings").textContent = count(store.images, "image") + (store.guest ? " · You are a guest, and your work here is not kept" : "");
  $("update").firstChild.textContent = `The collection was updated${now.arrived ? `, with ${count(now.arrived, "new image")}` : ""}.`;
  $("update").lastChild.hidden = !now.arrived;
  $("update").hidden = !known;
  return true;
}

/** The view follows an update, a server that is back, and what was done while the tab was in the background. */
export function watch() {
  let looked = Date.now();
  const poll = async (hasReturned) => {
    const wasAway = api.connection.wasLost;
    if (document.hidden || (!hasReturned && !wasAway && Date.now() - looked < POLL)) return;
    looked = Date.now();
    const hasChanged = await saveAll().then(look).catch(() => null); // the user's next action will show a failure
    if (hasChanged === null) return;
    if (wasAway) dismissFailure();
    api.connection.wasLost = false;
    if (hasChanged || wasAway || hasReturned) await renewView();
  };
  setInterval(poll, POLL_WHILE_AWAY);
  window.onfocus = document.onvisibilitychange = () => poll(true);
}
