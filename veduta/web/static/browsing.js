// The collection's images, page by page: as a view, and as a dialog that picks one.

import * as api from "./api.js";
import { card, pager } from "./cards.js";
import { openDetail } from "./detail.js";
import { showDialog } from "./dialogs.js";
import { $, count, html, refill } from "./dom.js";
import { remember } from "./views.js";

const PAGE = 60;

/** `onOpen` is given a page's images and the number of one. `onMove` is given the text and the offset. */
async function browse(parent, { text = "", offset = 0 }, onOpen, onMove) {
  const input = html("input", { type: "search", value: text, placeholder: 'venice "grand canal" page 2', oninput: () => list(0) });
  const found = html("span", { class: "found soft", role: "status" }, "Loading…");
  const cards = html("ul", { class: "cards" }), pages = html("div", { class: "row" });
  let latest = 0, shownFrom = 0;
  async function list(offset) {
    shownFrom = offset;
    const mine = ++latest, { total, images } = await api.images(input.value, offset, PAGE);
    if (mine !== latest || !input.isConnected) return;
    if (offset && offset >= total) return list(0);
    found.textContent = total ? count(total, "image") : "No image has all of these words in its name or its metadata.";
    refill(cards, images.map((image, n) => card(image, () => onOpen(images, n))));
    refill(pages, pager(offset, PAGE, total, (to) => list(to).then(() => input.scrollIntoView({ block: "center" }))));
    if (!parent.hidden) onMove?.({ text: input.value, offset });
  }
  refill(parent, [html("label", { class: "field" }, "Name, page or metadata ", input), found, cards, pages]);
  if (!onMove) input.focus();
  await list(Math.max(Number(offset) || 0, 0));
  return () => list(shownFrom);
}

export const showCollection = (id, signal, query) => browse($("collection-view"), Object.fromEntries(query), openDetail, remember);

export function pickImage(onPick) {
  showDialog($("picker"));
  return browse($("choosing"), {}, (images, n) => onPick(images[n]));
}
