// The search view. Its state is one kept query and what is under way, and `render` derives the rest.

import * as api from "./api.js";
import { pickImage } from "./browsing.js";
import { download, exportButtons } from "./cards.js";
import { promote } from "./correcting.js";
import { $, count, enable, refill } from "./dom.js";
import { Editor } from "./editor.js";
import { readOptions, showOptions } from "./filters.js";
import { Kept } from "./kept.js";
import { Marks } from "./marks.js";
import { dismissFailure, fail, tell } from "./messages.js";
import { showQuery } from "./query.js";
import { showResults } from "./results.js";
import { addToSet } from "./sets.js";
import { fromImage, fromPaper } from "./sources.js";
import { hasNewMarks, isAskable, isDrawn, listOf, outdatedBy, rankingOf } from "./standing.js";
import { look, store } from "./store.js";
import { currentView, go, visit } from "./views.js";

const PAUSES = { box: 150, pan: 150, pen: 700, eraser: 700, ignore: 700 }; // milliseconds from an edit to its search
const SOUGHT = { same: "the same thing", kind: "things of its kind", sketch: "what the sketch shows", words: "what the words say" };

const editor = new Editor((sheet, tool) => edit({ sheet }, PAUSES[tool]), turnPage);
const histories = new Map(); // by query, the fields that Undo and Redo put back
let kept, marks, timer, running = new AbortController();
let activity = null; // "reading", "searching", "failed" or null

function blank(fields = {}) {
  const content = { name: "", note: "", places: [], sheet: null, saved: null, text: "", examples: [], order: "score" };
  return new Kept("queries", { ...content, options: readOptions(), seen: store.update, ...fields });
}

export async function showSearch(id, signal) {
  const opened = id ? await Kept.open("queries", id) : blank();
  signal.throwIfAborted();
  show(opened);
  return catchUp;
}

/** Takes up an update of the store, another tab's work, or a server that has come back. */
async function catchUp() {
  editor.stage.viewer.retry();
  const mine = kept;
  await kept.sync();
  if (mine === kept) searchIfOutdated();
}

function show(opened) {
  stop();
  [kept, marks] = [opened, new Marks(opened, render)];
  kept.onReplace = () => kept === opened && searchIfOutdated();
  if (!histories.has(kept.id)) histories.set(kept.id, { past: [], future: [] });
  kept.history = histories.get(kept.id);
  searchIfOutdated();
}

function searchIfOutdated() {
  if (outdatedBy(kept, store) && [null, "failed"].includes(activity)) search();
  else render();
}

function render() {
  const isBusy = ["reading", "searching"].includes(activity), isOutdated = Boolean(outdatedBy(kept, store)), text = status();
  showQuery(kept, editor, edit);
  showResults(kept, marks, isBusy ? "Wait for the search to end." : isOutdated && "These matches are from before the last change. Press Search first.");
  $("status").textContent = text;
  Object.assign($("jump"), { hidden: !text, textContent: `↓ ${text}` });
  $("empty").hidden = Boolean(text);
  $("results").ariaBusy = isBusy;
  $("results").classList.toggle("stale", isOutdated && Boolean(kept.ranking?.final));
  enable($("undo"), !kept.history.past.length && "There is nothing to undo.");
  enable($("redo"), !kept.history.future.length && "There is nothing to redo.");
}

function status() {
  const ranking = rankingOf(kept);
  if (activity === "reading") return "Reading the picture…";
  if (activity === "searching") return ranking && !ranking.final ? "A first ranking. Refining…" : "Searching…";
  if (activity === "failed") return `The search failed.${ranking ? " These matches are from the one before." : ""}`;
  if (!ranking) return "";
  const listed = listOf(kept, marks).filter(({ number }) => number), convincing = listed.filter((match) => match.convincing).length;
  const found = `${count(listed.length, "match", "matches")}, ${convincing || "none"} convincing, in ${ranking.seconds.toFixed(1)} s.`;
  const sought = SOUGHT[ranking.intent] && `Looked for ${SOUGHT[ranking.intent]}.`;
  return [found, hasNewMarks(kept) ? "Your marks have changed since." : sought].filter(Boolean).join(" ");
}

export function stop() {
  clearTimeout(timer);
  running.abort();
  activity = null;
  return (running = new AbortController()).signal;
}

const fieldsOf = (names) => Object.fromEntries(names.map((name) => [name, kept.body[name]]));

/** Changes what is sought, so that Undo can take it back. */
function edit(fields, pause = 0) {
  kept.history.past.push(fieldsOf(Object.keys(fields)));
  kept.history.future.length = 0;
  ask(fields, pause);
}

function step(from, to) {
  if (!from.length || editor.stage.isInUse) return;
  const fields = from.pop();
  to.push(fieldsOf(Object.keys(fields)));
  ask(fields, PAUSES.box);
}

function ask(fields, pause) {
  if (kept.revision || kept.body.sheet || isAskable(kept.body)) kept.change(fields);
  else Object.assign(kept.body, fields);
  kept.question = null;
  if (activity !== "reading") {
    stop();
    activity = isAskable(kept.body) ? "searching" : null;
    timer = setTimeout(search, pause);
  }
  render();
}

async function search() {
  if (activity === "reading") return; // the picture that is being read will be searched
  const signal = stop(), mine = kept;
  if (!isAskable(kept.body)) return render();
  dismissFailure();
  activity = "searching";
  render();
  let last = kept.ranking?.final ? kept.ranking : null;
  const dropDraft = (signal.onabort = () => mine.ranking?.final || (mine.ranking = last));
  try {
    await kept.sync();
    last = mine.ranking;
    for await (const ranking of api.rankings(mine.id, signal)) {
      kept.ranking = ranking;
      if (ranking.final && ranking.state !== store.state) await look();
      if (ranking.final && !signal.aborted) activity = null;
      render();
    }
    if (!signal.aborted && outdatedBy(kept, store)) await catchUp(); // another tab or an update came between
  } catch (error) {
    if (signal.aborted) return;
    dropDraft();
    activity = "failed";
    render();
    fail(error);
  }
}

/** A new picture starts a new search, and Back returns to the old. Only one that waits for a picture takes it. */
function begin(fields) {
  stop();
  if (location.hash === kept?.address && kept.body.examples.length && !isDrawn(kept.body.sheet) && fields.sheet && !fields.examples) {
    visit(undefined, catchUp);
    return edit({ sheet: fields.sheet });
  }
  const next = blank({ ...fields, name: fields.name.slice(-200).toWellFormed(), text: (!fields.saved && fields.text) || "" });
  next.change();
  visit(next.address, catchUp);
  show(next);
}

const typedWords = () => (currentView() === "search" && !$("wording").hidden ? $("words").value.trim() : "");

/** `source` promises the fields of a new query. Until it has, the open search stays as it is. */
export async function open(source, text = "") {
  if (currentView() !== "search") {
    visit("#/search", catchUp);
    show(blank());
  }
  const signal = stop();
  dismissFailure();
  activity = "reading";
  render();
  try {
    const fields = await source;
    if (!signal.aborted) begin({ text, ...fields });
  } catch (error) {
    if (signal.aborted) return;
    stop();
    searchIfOutdated();
    fail(error);
  }
}

export const openWithWords = (source) => open(source, typedWords());

/** Once there is work on a page, another page is another search. */
function turnPage(next) {
  const { name, sheet, examples, places } = kept.body, stem = name.replace(/, page \d+$/, ""), paged = `${stem}, page ${next.page}`.slice(-200);
  if (!examples.length && (sheet.box || sheet.strokes.length || places.length)) begin({ name: paged, sheet: next, text: typedWords() });
  else edit({ sheet: next, name: stem === name ? name : paged });
}

/** Other words are another search, unless they go with a picture. */
function submit() {
  const text = $("words").value.trim(), pictured = kept.body.sheet || kept.body.examples.length;
  if (activity === "reading") return;
  if (text && text !== kept.body.text && !pictured) begin({ name: text, text });
  else if (text !== kept.body.text) edit({ text });
  else if (isAskable(kept.body)) search();
  else return tell(`There is nothing to search for yet. Open, draw or pick a picture${$("wording").hidden ? "" : ", or type some words"}.`);
  if ($("results").offsetTop > $("query").offsetTop) $("results").scrollIntoView(); // on a phone they are below
}

function change(fields) {
  kept.change(fields);
  render();
}

/** The list on the screen. A plate has those of it that are marked right, or else the convincing ones. */
async function exported(file) {
  if (file === "query.npz" && hasNewMarks(kept)) await search();
  let listed = listOf(kept, marks).filter(({ number }) => number);
  if (file === "plate.pdf") {
    const right = listed.filter((match) => marks.of(match)?.verdict === "right");
    listed = right.length ? right : listed.filter((match) => match.convincing).slice(0, 7);
  }
  return [`queries/${kept.id}`, { searched: kept.ranking.searched, shown: String(listed.map(({ rank }) => rank)) }];
}

$("query").onsubmit = (event) => {
  event.preventDefault();
  submit();
};
$("query").onkeydown = (event) => {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.target.matches("textarea, input:not([type=radio])") || !["z", "y"].includes(key)) return;
  event.preventDefault();
  $(key === "y" || event.shiftKey ? "redo" : "undo").onclick();
};
$("undo").onclick = () => step(kept.history.past, kept.history.future);
$("redo").onclick = () => step(kept.history.future, kept.history.past);
$("filters").onchange = () => edit({ options: readOptions() });
$("draw").onclick = () => (kept.body.sheet && !kept.body.sheet.file ? editor.choose("pen") : begin({ ...fromPaper(), text: typedWords() }));
$("browse").onclick = () => pickImage((image) => openWithWords(fromImage(image)));
$("new").onclick = () => {
  showOptions({});
  go("#/search");
};
$("words").onchange = () => (kept.body.sheet || kept.body.examples.length) && edit({ text: $("words").value.trim() });
$("skip").onclick = $("jump").onclick = () => {
  $("results").focus();
  $("results").scrollIntoView();
};
$("keep").onclick = () => {
  edit({ sheet: null, examples: [...kept.body.examples, kept.body.sheet] });
  $("open").focus();
};
$("retrain").onclick = search;
$("order").onchange = () => change({ order: $("order").value });
$("seen").onclick = () => change({ seen: store.update });
$("collect").onclick = () => addToSet(marks.all.filter((place) => place.verdict === "right"));
$("promote").onclick = () => promote(marks.all.filter((place) => place.verdict === "right"), kept.body.name);
$("unmark").onclick = () => {
  if (!confirm("Clear every mark of right and wrong in this search? Notes stay.")) return;
  marks.clearVerdicts();
  $("results").focus();
  search();
};
$("export-marks").onclick = () => download(() => [`queries/${kept.id}`], "marks.csv");
for (const field of ["name", "note"]) $(field).oninput = () => kept.change({ [field]: $(field).value });
refill($("exports"), exportButtons(exported));
