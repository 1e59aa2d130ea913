// A ranking's matches, the marks on them, and what the search learned.

import { resultUrl } from "./api.js";
import { card } from "./cards.js";
import { openDetail } from "./detail.js";
import { $, count, html, percent, refill, svg } from "./dom.js";

/** Shows a kept query's `ranking`, which may be a draft, or none. */
export function showResults(kept, marks) {
  const { ranking } = kept, { order, seen, saved } = kept.body, final = Boolean(ranking?.final);
  const matches = [...(ranking?.matches ?? [])], frame = final && { url: resultUrl(kept.id, "crop.jpg", ranking.searched), box: ranking.box };
  if (order === "date") matches.sort(byDate);
  const verdicts = (match) => html("div", { class: "verdicts" }, ...marks.buttons(match));
  const cards = matches.map((match, n) => card(match, () => openDetail(matches, n, { frame, marks }), {
    facts: [html("b", {}, `${match.rank}.`), scoreOf(match), match.update > seen && html("mark", {}, "New")],
    controls: verdicts(match),
  }));
  const end = matches.findLastIndex((match) => match.convincing) + 1;
  if (order !== "date" && end && end < matches.length) cards.splice(end, 0, html("li", { class: "divider" }, "The convincing matches end here."));
  refill($("matches"), cards);
  refill($("notes"), (final ? ranking.notes : []).map((note) => html("li", { class: "note" }, note)));

  const places = marks.all, judged = places.filter((place) => place.verdict).length;
  refill($("marks"), places.map((place, n) =>
    card(place, () => openDetail(places, n, { marks }), { facts: [place.note], controls: verdicts(place) })));
  $("marked").hidden = !places.length;
  $("collect").disabled = !places.some((place) => place.verdict === "right");
  $("unmark").disabled = !judged;
  Object.assign($("retrain"), { hidden: !judged || Boolean(saved), textContent: `Search again with ${count(judged, "mark")}` });
  Object.assign($("order"), { hidden: !matches.some((match) => match.date), value: order });

  const fresh = matches.filter((match) => match.update > seen).length;
  $("news").hidden = !final || !fresh;
  $("news").firstChild.textContent = `${count(fresh, "match is", "matches are")} new since you last looked.`;
  $("exports").hidden = $("learned").hidden = !final;
  $("trained").hidden = !(saved && final);
  if (saved && final) $("trained").firstChild.src = frame.url;
  if (final) showLearned(kept.id, ranking);
}

function scoreOf({ convincing, score, probability }) {
  const shown = probability == null ? score.toFixed(1) : percent(probability);
  return html("span", { title: `Score ${score.toFixed(1)}; ${convincing ? "" : "not "}convincing` }, `${convincing ? "✓ " : ""}${shown}`);
}

/** Dates are in EDTF. A span stands at its first end, and the undated come last. */
function byDate(...pair) {
  const [a, b] = pair.map(({ date }) => {
    const [, year = Infinity, month = 0, day = 0] = date?.replaceAll("X", "0").match(/(-?\d{4,})(?:-(\d\d))?(?:-(\d\d))?/) ?? [];
    return year * 10_000 + month * 100 + Number(day);
  });
  return a === b ? 0 : a - b;
}

function showLearned(id, { searched, edges, feature_weights }) {
  const url = resultUrl(id, "template.jpg", searched);
  if ($("heat").getAttribute("src") === url) return;
  $("heat").src = url;
  refill($("weights"), Object.entries(feature_weights).map(([name, value]) =>
    html("label", {}, `${name} ${Math.round(100 * value)}%`, html("meter", { value }))));
  $("edges").parentElement.hidden = !edges;
  if (!edges) return;
  $("edges").setAttribute("viewBox", `0 0 ${edges.columns} ${edges.rows}`);
  $("edges").replaceChildren(
    svg("rect", { width: edges.columns, height: edges.rows }),
    ...Object.entries(edges.paths).map(([opacity, d]) => svg("path", { opacity, d })));
}
