// The search view: which kept query it shows, when that is searched, and what state the view is in.

import * as api from "./api.js";
import { pickImage } from "./browsing.js";
import { exportButtons } from "./cards.js";
import { $, button, count, html, refill } from "./dom.js";
import { Editor } from "./editor.js";
import { readOptions, showChips, showOptions } from "./filters.js";
import { Kept } from "./kept.js";
import { Marks } from "./marks.js";
import { dismissFailure, fail, tell } from "./messages.js";
import { showResults } from "./results.js";
import { addToSet } from "./sets.js";
import { fromImage, fromPaper } from "./sources.js";
import { store } from "./store.js";
import { go, visit } from "./views.js";

const PAUSES = { box: 150, pan: 150, pen: 700, eraser: 700, ignore: 700 }; // milliseconds from an edit to its search

const editor = new Editor((sheet, tool) => edit({ sheet }, PAUSES[tool]), turnPage);
let kept, marks, opening, timer, running = new AbortController();

const isDrawn = (sheet) => Boolean(sheet?.file || sheet?.strokes.some(({ tool }) => tool === "pen"));
const isAskable = ({ sheet, examples, text, saved }) => Boolean(isDrawn(sheet) || examples.length || text || saved);

function blank(fields = {}) {
  const content = { name: "", note: "", places: [], sheet: null, saved: null, text: "", examples: [], order: "score" };
  return new Kept("queries", { ...content, options: readOptions(), seen: store.update, ...fields });
}

export async function showSearch(id, signal) {
  const opened = id ? await Kept.open("queries", id) : blank();
  signal.throwIfAborted();
  show(opened);
  if (opened.outdated) search();
}

/** Takes up new names and new images, and leaves the stage as it is. */
export async function updateSearch() {
  const mine = kept, { changes } = kept;
  showOptions(kept.body.options);
  const { body, revision, ranking, outdated } = kept.revision ? await Kept.open("queries", kept.id) : {};
  if (mine !== kept || revision !== kept.revision) return;
  if (changes !== kept.changes) return updateSearch();
  Object.assign(kept, { ranking }).body.places = body.places;
  showResults(kept, marks);
  if (outdated) search();
}

function show(opened) {
  stop();
  [kept, marks] = [opened, new Marks(opened, () => kept === opened && showResults(kept, marks))];
  kept.onCopy = () => {
    if (kept !== opened) return;
    $("name").value = kept.body.name;
    search();
  };
  const { name, note, text, options } = kept.body, worded = store.features.includes("siglip");
  [$("name").value, $("note").value, $("words").value] = [name, note, text];
  [$("wording").hidden, $("wordless").hidden] = [!worded || Boolean(kept.body.saved), worded];
  showOptions(options);
  showSheets();
  showResults(kept, marks);
  settle();
}

function showSheets() {
  const { sheet, examples, saved } = kept.body;
  editor.load(sheet);
  $("about").hidden = !sheet && !isAskable(kept.body);
  $("drop").hidden = Boolean(sheet || saved);
  $("drop").textContent = examples.length
    ? "Now open, draw or pick another picture of the same thing."
    : "Drop or paste a sketch, painting, photo, map or saved query here.";
  showExamples();
}

function showExamples() {
  refill($("examples"), kept.body.examples.map((example, n) => {
    const picture = html("img", { alt: `Example ${n + 1}`, onload: () => URL.revokeObjectURL(picture.src) });
    api.drawn(example).then((content) => (picture.src = URL.createObjectURL(content)));
    return html("li", {}, picture, button("Remove", () => {
      if (!confirm("Remove this example, with its box and anything drawn on it?")) return;
      edit({ examples: kept.body.examples.filter((own) => own !== example) });
      showExamples();
    }, { "data-key": `example ${n}`, "aria-label": `Remove example ${n + 1}` }));
  }));
}

function say(status, { busy = false, stale = false } = {}) {
  $("status").textContent = status;
  $("empty").hidden = Boolean(status);
  $("results").setAttribute("aria-busy", busy);
  $("results").classList.toggle("stale", stale);
}

function settle() {
  const { matches, seconds, intent } = kept.ranking ?? {}, convincing = matches?.filter((match) => match.convincing).length;
  const sought = { same: "the same thing", kind: "things of its kind", sketch: "what the sketch shows", words: "what the words say" }[intent];
  const found = matches && `${count(matches.length, "match", "matches")}, ${convincing || "none"} convincing, in ${seconds.toFixed(1)} s`;
  say(matches ? found + (sought ? `. Looked for ${sought}.` : "") : "");
}

export function stop() {
  clearTimeout(timer);
  running.abort();
  opening = null;
  return (running = new AbortController()).signal;
}

function edit(fields, pause = 0) {
  if (kept.revision || kept.body.sheet || isAskable(kept.body)) kept.change(fields);
  else Object.assign(kept.body, fields);
  if (opening) return;
  stop();
  if (isAskable(kept.body)) say("Searching…", { busy: true, stale: true });
  timer = setTimeout(search, pause);
}

async function search() {
  if (opening) return; // the picture that is being read will be searched
  const signal = stop();
  if (!isAskable(kept.body)) return settle();
  dismissFailure();
  say("Searching…", { busy: true, stale: true });
  const last = kept.ranking?.final ? kept.ranking : null, mine = kept;
  signal.onabort = () => mine.ranking?.final || (mine.ranking = last);
  try {
    await kept.saved();
    for await (const ranking of api.rankings(kept.id, signal)) {
      kept.ranking = ranking;
      showResults(kept, marks);
      if (ranking.final) settle();
      else say(ranking.rounds.length ? `Refining, after round ${ranking.rounds.length}…` : "A first ranking. Refining…", { busy: true });
    }
  } catch (error) {
    if (signal.aborted) return;
    kept.ranking = last;
    showResults(kept, marks);
    say(`The search failed.${last ? " These matches are from the one before." : ""}`, { stale: true });
    fail(error);
  }
}

/** A new picture starts a new search, and Back returns to the old. Only one that waits for a picture takes it. */
function begin(fields) {
  const waiting = isWaiting() && fields.sheet && !fields.examples;
  const next = waiting ? kept : blank({ ...fields, name: fields.name.slice(-200).toWellFormed() });
  next.change(waiting ? { sheet: fields.sheet } : {});
  if (!waiting) visit(next.address);
  show(next);
  search();
}

const isWaiting = () => location.hash === kept?.address && kept.body.examples.length && !isDrawn(kept.body.sheet);

/** `source` promises the fields of a new query. */
export async function open(source) {
  if (!isWaiting()) {
    visit("#/search");
    show(blank());
  }
  const signal = stop();
  opening = source;
  dismissFailure();
  say("Reading the picture…", { busy: true, stale: true });
  try {
    const fields = await source;
    if (!signal.aborted) begin(fields);
  } catch (error) {
    if (signal.aborted) return;
    stop();
    settle();
    fail(error);
  }
}

/** Once there is work on a page, another page is another search. Among examples it cannot be, so the user is asked. */
function turnPage(next) {
  const { name, sheet, examples, places } = kept.body, drawn = sheet.box || sheet.strokes.length;
  if (!examples.length && (drawn || places.length)) begin({ name: `${name.replace(/, page \d+$/, "")}, page ${next.page}`, sheet: next });
  else if (!drawn || confirm("Turn the page, and drop its box and anything drawn on it?")) editor.stage.set(next);
}

function keepExample() {
  const { sheet, examples } = kept.body;
  if (!isDrawn(sheet)) return tell("There is nothing to keep yet. Draw something first.");
  if (examples.length >= store.most_examples) return tell(`A search takes ${store.most_examples} examples at most. Remove one to keep another.`);
  edit({ sheet: null, examples: [...examples, sheet] });
  showSheets();
  $("open").focus();
}

/** Other words are another search, unless they go with a picture. */
function submit() {
  const text = $("words").value.trim(), pictured = kept.body.sheet || kept.body.examples.length;
  if (opening) return;
  if (text && text !== kept.body.text && !pictured) begin({ name: text, text });
  else if (isAskable({ ...kept.body, text })) edit({ text });
  else return tell(`There is nothing to search for yet. Open, draw or pick a picture${$("wording").hidden ? "" : ", or type some words"}.`);
  if ($("results").offsetTop > $("query").offsetTop) $("results").scrollIntoView(); // on a phone they are below
}

function change(fields) {
  kept.change(fields);
  showResults(kept, marks);
}

$("query").onsubmit = (event) => {
  event.preventDefault();
  submit();
};
$("filters").onchange = () => {
  edit({ options: readOptions() });
  showChips();
};
$("draw").onclick = () => (kept.body.sheet && !kept.body.sheet.file ? editor.choose("pen") : begin(fromPaper()));
$("browse").onclick = () => pickImage((image) => open(fromImage(image)));
$("new").onclick = () => {
  showOptions({});
  go("#/search");
};
$("words").onchange = () => (kept.body.sheet || kept.body.examples.length) && edit({ text: $("words").value.trim() });
$("skip").onclick = () => $("results").focus();
$("keep").onclick = keepExample;
$("retrain").onclick = search;
$("order").onchange = () => change({ order: $("order").value });
$("seen").onclick = () => change({ seen: store.update });
$("collect").onclick = () => addToSet(marks.all.filter((place) => place.verdict === "right"));
$("unmark").onclick = () => {
  if (!confirm("Clear every mark of right and wrong in this search? Notes stay.")) return;
  marks.clearVerdicts();
  $("results").focus();
  search();
};
for (const field of ["name", "note"]) $(field).oninput = () => kept.change({ [field]: $(field).value });
refill($("exports"), exportButtons(() => [`queries/${kept.id}`, { searched: kept.ranking.searched }]));
