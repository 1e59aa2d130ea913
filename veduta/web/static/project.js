// The project's searches and sets, and what is new for each search.

import * as api from "./api.js";
import { nameOf } from "./cards.js";
import { $, button, count, enable, html, refill } from "./dom.js";
import { addressOf, Kept, saveAll } from "./kept.js";
import { store } from "./store.js";
import { go } from "./views.js";

export async function showProject(id, signal) {
  await saveAll();
  const [queries, sets] = await Promise.all(["queries", "sets"].map(api.list)), rows = queries.map((query) => row("queries", query));
  const list = (title, items, empty) => [html("h2", {}, title), items.length ? html("ul", { class: "rows" }, ...items) : html("p", { class: "soft" }, empty)];
  signal.throwIfAborted();
  $("update").lastChild.hidden = true;
  refill($("project-view"), [
    ...list("Sets", sets.map((set) => row("sets", set)), "There is none yet. Open a match, and press Add to a set."),
    ...list("Searches", rows, "There is none yet. Every search that you make is kept here."),
    !store.guest && html("p", { class: "soft" }, html("code", {}, "veduta publish"), " writes a site of what is ticked here, and of the motifs that you have named."),
  ]);
  for (const [n, query] of queries.entries()) if (query.outdated) await renew(query, rows[n], signal);
}

/** Searches again, so that the images of an update are looked at. */
async function renew(query, item, signal) {
  const news = item.querySelector(".news");
  news.textContent = "Searching again…";
  try {
    for await (const { final, matches, searched } of api.rankings(query.id, signal)) {
      const fresh = matches.filter((match) => match.update > query.seen), convincing = fresh.filter((match) => match.convincing).length;
      if (final) item.replaceWith(row("queries", { ...query, searched, outdated: false, new: fresh.length, convincing }, "Nothing new"));
    }
  } catch (error) {
    signal.throwIfAborted();
    news.textContent = error.message;
  }
}

function row(kind, own, quiet = "") {
  const { id, changed, body, places, searched, outdated } = own, name = body.name || "Untitled";
  const remove = async () => {
    if (!confirm(`Delete “${name}”, with its marks and notes? This cannot be undone.`)) return;
    await api.remove(kind, id, own.revision);
    document.querySelector(`nav [href="${addressOf(kind, id)}"]`)?.setAttribute("href", "#/search");
    await go();
  };
  const publishing = Object.assign(html("input", { type: "checkbox", "aria-label": `Show on a published site: ${name}` }), { checked: own.published });
  publishing.onchange = async () => {
    const kept = await Kept.open(kind, id);
    await kept.change({ published: publishing.checked });
    own.revision = kept.revision;
  };
  const when = new Date(1000 * changed).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const held = places && (kind === "sets" ? count(places, "match", "matches") : count(places, "mark"));
  const news = own.new ? html("mark", {}, `${count(own.new, "new match", "new matches")}, ${own.convincing || "none"} convincing`) : quiet;
  return html("li", {},
    kind === "queries" && (searched ? html("img", { src: api.resultUrl(id, "crop.jpg", searched), alt: "", loading: "lazy" }) : html("span", { class: "blank" })),
    html("div", {},
      html("a", { href: addressOf(kind, id) }, nameOf(name)),
      html("p", { class: "soft" }, [when, held, body.note].filter(Boolean).join(" · ")),
      !store.guest && html("label", { class: "check" }, publishing, "Show on a published site"),
      html("p", { class: "news" }, outdated ? "Waiting to be searched again" : news)),
    enable(button("Delete", remove, { "aria-label": `Delete ${name}` }), store.guest && "As a guest you cannot change the project."));
}
