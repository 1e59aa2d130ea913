// What follows from a kept query and its ranking. Nothing here changes either, or the page.

import { boxOf } from "./boxes.js";

export const hasStrokes = (sheet, tool) => Boolean(sheet?.strokes.some((stroke) => stroke.tool === tool));
export const isDrawn = (sheet) => Boolean(sheet?.file) || hasStrokes(sheet, "pen");
export const isAskable = ({ sheet, examples, text, saved }) => Boolean(isDrawn(sheet) || examples.length || text || saved);

const judged = (places) => places.filter(({ verdict }) => verdict);
const signature = (places) => String(judged(places).map((place) => [place.key, place.verdict, boxOf(place)]).sort());

export const judgedCount = (kept) => judged(kept.body.places).length;

/** A query that asks nothing has no results, whatever it found before. */
export const rankingOf = (kept) => (isAskable(kept.body) && kept.ranking) || null;

/** Why a query must be searched again: the `query` or the `store` has changed since its ranking. Else null. */
export function outdatedBy(kept, store) {
  if (!isAskable(kept.body)) return null;
  if (!kept.ranking?.final || kept.ranking.question !== kept.question) return "query";
  return kept.ranking.state === store.state ? null : "store";
}

/** Marks do not start a search, so that several can be made on one list. */
export const hasNewMarks = (kept) => !kept.body.saved && signature(rankingOf(kept)?.marks ?? []) !== signature(kept.body.places);

/** The cards, in order. One that is marked wrong keeps its place, but has no `number`, and is not exported. */
export function listOf(kept, marks) {
  const matches = [...(rankingOf(kept)?.matches ?? [])];
  if (kept.body.order === "date") matches.sort(byDate);
  let listed = 0;
  return matches.map((match) => ({ ...match, number: marks.of(match)?.verdict === "wrong" ? null : ++listed }));
}

/** Dates are in EDTF. A span stands at its first end, and the undated come last. */
function byDate(...pair) {
  const [a, b] = pair.map(({ date }) => {
    const [, year = Infinity, month = 0, day = 0] = date?.replaceAll("X", "0").match(/(-?\d{4,})(?:-(\d\d))?(?:-(\d\d))?/) ?? [];
    return year * 10_000 + month * 100 + Number(day);
  });
  return a === b ? 0 : a - b;
}
