// What the last discovery found.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { card, exportButtons, pager } from "./cards.js";
import { openDetail } from "./detail.js";
import { $, button, count, html, refill } from "./dom.js";
import { open } from "./search.js";
import { addToSet } from "./sets.js";
import { fromMotif } from "./sources.js";
import { go } from "./views.js";

export async function showMotifs(id, signal, query) {
  const offset = Math.max(Number(query.get("offset")) || 0, 0), fill = (...parts) => refill($("motifs-view"), [html("h2", {}, "What repeats in the collection"), ...parts]);
  fill(html("p", { class: "soft" }, "Loading…"));
  const { total, size, motifs, notes } = await api.motifs(offset).catch((error) => {
    if (error.status !== 400) throw error;
    return { total: 0, motifs: [], notes: [error.message] };
  });
  signal.throwIfAborted();
  fill(
    ...notes.map((note) => html("p", { class: "note" }, note)),
    ...motifs.map(section),
    html("div", { class: "row" }, ...pager(offset, size, total, (to) => go(`#/motifs?offset=${to}`).then(() => scrollTo(0, 0)))),
    total && html("div", { class: "row" }, ...exportButtons(() => ["motifs"], 5)));
}

/** In the detail view, the earliest impression is laid over each of the others. */
function section(found) {
  const { motif, impressions, matches } = found, frame = { url: matches[0].crop, box: boxOf(found.box) };
  const part = impressions > matches.length ? `, of which the first ${matches.length} are shown` : "";
  return html("section", { class: "view" },
    html("div", { class: "top" },
      html("h3", {}, `Motif ${motif}`, html("span", { class: "soft" }, ` has ${count(impressions, "impression")}${part}`)),
      html("div", { class: "row" },
        button("Search with it", () => open(fromMotif(found)), { "aria-label": `Search with it: motif ${motif}` }),
        button("Add to a set", () => addToSet(matches), { "aria-label": `Add to a set: motif ${motif}` }))),
    html("ul", { class: "cards small" }, ...matches.map((match, n) =>
      card(match, () => openDetail(matches, n, { frame }), { picture: html("img", { src: match.crop, alt: "", loading: "lazy" }) }))));
}
