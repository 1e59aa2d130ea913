// The list of motifs, and the links that follow from them.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { card, exportButtons, pager } from "./cards.js";
import { undoButton } from "./correcting.js";
import { openDetail } from "./detail.js";
import { $, button, count, html, refill } from "./dom.js";
import { worded } from "./messages.js";
import { open } from "./search.js";
import { addToSet } from "./sets.js";
import { fromMotif } from "./sources.js";
import { store } from "./store.js";
import { go, remember } from "./views.js";

const note = (text) => html("p", { class: "note" }, ...worded(text));

/** Without a discovery there are none, and a note says so. */
const listed = (offset) => api.motifs(offset).catch((error) => {
  if (error.status !== 400) throw error;
  return { total: 0, motifs: [], notes: [error.message] };
});

export async function showMotifs(id, signal, query) {
  const offset = Math.max(Number(query.get("offset")) || 0, 0), heading = html("h2", {}, "What repeats in the collection");
  async function render() {
    const found = await listed(offset), { total, size, motifs, notes } = found;
    signal.throwIfAborted();
    refill($("motifs-view"), [
      html("div", { class: "top" }, heading, found.steps && undoButton(found, render)),
      ...notes.map(note),
      ...motifs.map(section),
      html("div", { class: "row" }, ...pager(offset, size, total, (to) => go(`#/motifs?offset=${to}`).then(() => scrollTo(0, 0)))),
      total && html("div", { class: "row" }, ...exportButtons(() => ["motifs"], 5)),
    ]);
  }
  refill($("motifs-view"), [heading, html("p", { class: "soft" }, "Loading…")]);
  await render();
  return render;
}

/** In the detail view, the earliest impression is laid over each of the others. */
function section(found) {
  const { motif, key, title, impressions, offers, matches } = found, frame = { url: matches[0].crop, box: boxOf(found.box) };
  const part = impressions > matches.length ? `, of which the first ${matches.length} are shown` : "";
  return html("section", { class: "view" },
    html("div", { class: "top" },
      html("h3", {}, title, html("span", { class: "soft" }, ` has ${count(impressions, "impression")}${part} `), offers && html("mark", { class: "soft" }, `${offers} to review`)),
      html("div", { class: "row" },
        button("Compare and correct", () => go(`#/motif/${key}`), { "aria-label": `Compare and correct: motif ${motif}` }),
        button("Search with it", () => open(fromMotif(found)), { "aria-label": `Search with it: motif ${motif}` }),
        button("Add to a set", () => addToSet(matches), { "aria-label": `Add to a set: motif ${motif}` }))),
    html("ul", { class: "cards small" }, ...matches.map((match, n) =>
      card(match, () => openDetail(matches, n, { frame }), { picture: html("img", { src: match.crop, alt: "", loading: "lazy" }) }))));
}

export async function showLinks(id, signal, query) {
  const { total, notes, state } = await listed(0), { columns } = store, heading = html("h2", {}, "Who shared what");
  signal.throwIfAborted();
  if (!total || !columns.length) {
    return refill($("links-view"), [heading, ...(total ? ["The collection has no catalogue. Add one with `veduta index --metadata`."] : notes).map(note)]);
  }
  const by = html("select", { onchange: show }, ...columns.map((column) => html("option", { value: column }, column)));
  const frame = html("iframe", { title: "Links", class: "tall" }), usual = columns.find((column) => /^(book|printer|publisher)$/i.test(column));
  by.value = columns.includes(query.get("by")) ? query.get("by") : usual ?? columns[0];
  function show() {
    remember({ by: by.value });
    $("links-view").querySelector("iframe").replaceWith(Object.assign(frame.cloneNode(), { src: api.frameUrl("motifs/links/links.html", { by: by.value }) }));
  }
  const files = { "links.csv": "CSV", "links.graphml": "GraphML", "links.html": "Web page" };
  refill($("links-view"), [
    html("div", { class: "top" }, html("label", { class: "row" }, "Join by ", by), html("div", { class: "row" }, ...exportButtons(() => ["motifs/links", { by: by.value }], files))),
    frame,
  ]);
  show();
  let shown = state;
  return async () => {
    const now = (await listed(0)).state;
    if (now !== shown) show();
    shown = now;
  };
}
