// A ranking's matches, the marks on them, and what the search learned.

import { frameUrl, resultUrl } from "./api.js";
import { card } from "./cards.js";
import { followDetail, openDetail } from "./detail.js";
import { $, count, enable, html, percent, refill, svg } from "./dom.js";
import { worded } from "./messages.js";
import { hasNewMarks, judgedCount, listOf, rankingOf } from "./standing.js";

/** Shows a kept query's ranking, which may be a draft, or none. `hindrance` says why it cannot be exported now. */
export function showResults(kept, marks, hindrance) {
  const ranking = rankingOf(kept), { order, seen, saved } = kept.body, final = Boolean(ranking?.final), matches = listOf(kept, marks);
  const frame = final && { url: resultUrl(kept.id, "crop.jpg", ranking.searched), box: ranking.box }, context = { frame, marks, list: "matches" };
  const verdicts = (match) => html("div", { class: "verdicts" }, ...marks.buttons(match));
  const cards = matches.map((match, n) => card(match, () => openDetail(matches, n, context), {
    facts: [html("b", {}, match.number ? `${match.number}.` : "Left out"), scoreOf(match), match.update > seen && html("mark", {}, "New")],
    controls: verdicts(match),
    kind: match.number ? "" : "rejected",
  }));
  const end = matches.findLastIndex((match) => match.convincing) + 1;
  if (order !== "date" && end && end < matches.length) cards.splice(end, 0, html("li", { class: "divider" }, "The convincing matches end here."));
  refill($("matches"), cards);
  refill($("notes"), (final ? ranking.notes : []).map((note) => html("li", { class: "note" }, ...worded(note))));
  if (final) followDetail(matches, context);
  Object.assign($("order"), { hidden: !matches.some((match) => match.date), value: order });
  showMarks(kept, marks, verdicts);
  showExports(matches.filter(({ number }) => number), marks, hindrance);
  showMap(kept, final && !hindrance ? matches.filter(({ number }) => number) : []);

  const fresh = matches.filter((match) => match.update > seen).length;
  $("news").hidden = !final || !fresh;
  $("news").firstChild.textContent = `${count(fresh, "match is", "matches are")} new since you last looked.`;
  $("exports").hidden = $("learned").hidden = !final;
  $("trained").hidden = !(saved && final);
  if (saved && final) $("trained").firstChild.src = frame.url;
  if (final) showLearned(kept.id, ranking);
}

function showMarks(kept, marks, verdicts) {
  const places = marks.all, judged = judgedCount(kept), context = { marks, list: "marks" };
  refill($("marks"), places.map((place, n) => card(place, () => openDetail(places, n, context), { facts: [place.note], controls: verdicts(place) })));
  $("marked").hidden = !places.length;
  for (const id of ["collect", "promote"]) enable($(id), !places.some((place) => place.verdict === "right") && "Mark a match Right first.");
  enable($("unmark"), !judged && "There are only notes, and no marks.");
  $("retrain").hidden = !rankingOf(kept) || !hasNewMarks(kept);
  $("retrain").textContent = `Search again ${judged ? `with ${count(judged, "mark")}` : "without marks"}`;
}

function showExports(listed, marks, hindrance) {
  const hasPlate = listed.some((match) => match.convincing || marks.of(match)?.verdict === "right");
  const lacking = {
    "plate.pdf": !hasPlate && "No match is convincing. Mark Right those that the plate should show.",
    "places.geojson": !listed.some((match) => match.position) && "No match has a position. The catalogue can give each a latitude and a longitude.",
  };
  for (const button of $("exports").querySelectorAll("button")) {
    enable(button, hindrance || (!listed.length && "The list is empty.") || lacking[button.dataset.file]);
  }
}

/** A new frame for each list, since a change of a frame's address would be a step for Back. */
function showMap(kept, listed) {
  const isShown = listed.some((match) => match.position && (match.convincing || kept.ranking.place));
  const query = isShown && { searched: kept.ranking.searched, shown: String(listed.map(({ rank }) => rank)) };
  const src = isShown && frameUrl(`queries/${kept.id}/map.html`, query);
  $("placing").hidden = !isShown;
  if (src !== ($("placing").firstChild?.getAttribute("src") ?? false)) refill($("placing"), [src && html("iframe", { title: "Map", loading: "lazy", src })]);
}

function scoreOf({ convincing, score, probability }) {
  const shown = probability == null ? score.toFixed(1) : percent(probability);
  return html("span", { title: `Score ${score.toFixed(1)}; ${convincing ? "" : "not "}convincing` }, `${convincing ? "✓ " : ""}${shown}`);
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
