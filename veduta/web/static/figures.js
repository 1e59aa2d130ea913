// The collection's figures. A click on one searches for it.

import * as api from "./api.js";
import { card, exportButtons, pager, titleOf } from "./cards.js";
import { openDetail } from "./detail.js";
import { $, button, count, html, refill } from "./dom.js";
import { worded } from "./messages.js";
import { open } from "./search.js";
import { fromImage } from "./sources.js";
import { remember } from "./views.js";

export async function showFigures(id, signal, query) {
  const given = (name) => query.get(name) ?? "";
  const kind = html("select", { onchange: () => list(0) }, html("option", { value: given("kind") }));
  const text = html("input", { type: "search", maxlength: 200, value: given("text"), placeholder: "lyon 1550", oninput: () => list(0) });
  const date = html("input", { maxlength: 200, value: given("date"), placeholder: "1500..1600", onchange: () => list(0) });
  const status = html("span", { class: "found soft", role: "status" }, "Loading…");
  const [notes, cards, pages, exports] = [html("div", { class: "view" }), html("ul", { class: "cards" }), html("div", { class: "row" }), html("div", { class: "row" })];
  let latest = 0, shownFrom = 0;

  async function list(offset) {
    shownFrom = offset;
    const mine = ++latest, choice = { kind: kind.value, text: text.value, date: date.value };
    const found = await api.figures({ ...choice, offset }).catch((error) => {
      if (error.status !== 400) throw error;
      return { total: 0, kinds: [], figures: [], notes: [error.message] };
    });
    if (mine !== latest || signal.aborted) return;
    showKinds(kind, choice.kind, found.kinds);
    status.textContent = found.total ? `${count(found.total, "figure")}. Click one to search for it.` : "There are no figures to show.";
    refill(notes, found.notes.map((note) => html("p", { class: "note" }, ...worded(note))));
    refill(cards, found.figures.map((figure, n) => figureCard(found.figures, n)));
    refill(pages, pager(offset, found.size, found.total, (to) => list(to).then(() => scrollTo(0, 0))));
    refill(exports, found.total ? exportButtons(() => ["figures", choice], 5) : []);
    remember({ ...choice, offset });
  }

  const field = (label, control) => html("label", { class: "field" }, label, control);
  refill($("figures-view"), [
    html("h2", {}, "The figures of the collection"),
    html("div", { class: "row" }, field("Kind ", kind), field("Name, page or metadata ", text), field("Dates ", date)),
    status, notes, cards, pages, exports,
  ]);
  await list(Math.max(Number(query.get("offset")) || 0, 0));
  return () => list(shownFrom);
}

function showKinds(select, chosen, counts) {
  const kinds = new Map(chosen ? [[chosen, 0], ...counts] : counts);
  const options = [...kinds].map(([kind, n]) => html("option", { value: kind }, `${kind} (${n.toLocaleString("en")})`));
  select.replaceChildren(html("option", { value: "" }, "All"), ...options);
  select.value = chosen;
}

function figureCard(figures, n) {
  const figure = figures[n], name = `${figure.kind} in ${titleOf(figure)}`;
  const controls = button("Show its page", () => openDetail(figures, n), { "aria-label": `Show its page: ${name}` });
  return card(figure, () => open(fromImage(figure)), { facts: [figure.kind], controls, label: `Search for the ${name}` });
}
