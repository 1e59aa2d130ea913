// What the page knows of the collection, and the watch for its updates.

import * as api from "./api.js";
import { $, count } from "./dom.js";
import { saveAll } from "./kept.js";

const POLL = 10_000; // milliseconds

export const store = {};

/** Returns whether the collection has changed since the last look. */
export async function look() {
  const now = await api.refresh(store.update);
  if (now.state === store.state) return false;
  const known = Boolean(store.state);
  Object.assign(store, now, await api.collection());
  $("holdings").textContent = `${count(store.images, "image")} · ${store.features.join(", ")}`;
  $("update").firstChild.textContent = `The collection was updated${now.arrived ? `, with ${count(now.arrived, "new image")}` : ""}.`;
  $("update").lastChild.hidden = !now.arrived;
  $("update").hidden = !known;
  return true;
}

/** A failure is not shown here, since the user's next action will show it. */
export function watch(onChange) {
  const poll = async () => {
    if (document.hidden) return;
    if (await saveAll().then(look).catch(() => false)) onChange();
  };
  setInterval(poll, POLL);
  window.onfocus = document.onvisibilitychange = poll;
}
