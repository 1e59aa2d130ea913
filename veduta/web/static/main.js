// Ties the page together: where a query comes from, when it is sent, and what state the page shows.

import * as api from "./api.js";
import { openDetail } from "./detail.js";
import { $, count, html } from "./dom.js";
import { openPicker } from "./picker.js";
import { boxOf, Results } from "./results.js";
import { Stage } from "./stage.js";

const PAUSES = { box: 150, pen: 700, ignore: 700 }; // milliseconds from an edit to its search
const HINTS = {
  box: "Drag a box. By keyboard, arrows move it, and Shift with arrows sizes it.",
  pen: "Draw outlines. By keyboard, arrows move the pen, and Space lowers and lifts it.",
  ignore: "Paint over what to ignore. By keyboard, arrows move the brush, and Space lowers and lifts it.",
};

const form = $("query"), fields = [...$("box").querySelectorAll("input")], examples = new Set();
const session = crypto.getRandomValues(new Uint32Array(4)).join("-");
const stage = new Stage($("stage"), edited);
const results = new Results((matches, n) => openDetail(matches, n, shown, (match) => pick(match, boxOf(match))));
let running = new AbortController(), timer, name, shown, uploadBytes = Infinity;

function say(status, { busy = false, stale = false, error = "" } = {}) {
  $("status").textContent = status;
  $("error").textContent = error;
  $("error").hidden = !error;
  $("empty").hidden = Boolean(status || error);
  $("results").setAttribute("aria-busy", busy);
  $("results").classList.toggle("stale", stale);
}

function stop() {
  clearTimeout(timer);
  running.abort();
  return (running = new AbortController()).signal;
}

/** Runs one job in place of any other, and shows its failure. */
async function attempt(status, job) {
  const signal = stop();
  say(status, { busy: true, stale: true });
  $("exports").hidden = true;
  try {
    await job(signal);
  } catch (error) {
    if (signal.aborted) return;
    results.show(null);
    say("", { error: error.message });
    $("error").scrollIntoView({ block: "nearest" });
  }
}

function options() {
  const { include, date, near, top, mirror, turned, exclude_source } = form.elements;
  const columns = [...$("columns").querySelectorAll("input")].filter((input) => input.value.trim());
  return {
    ...Object.fromEntries([include, date, near].map((input) => [input.name, input.value.trim() || null])),
    where: columns.map((input) => `${input.dataset.column}=${input.value}`),
    top: Number(top.value || top.defaultValue),
    mirror: mirror.checked,
    rotations: turned.checked ? 4 : 1,
    exclude_source: exclude_source.checked,
  };
}

function search() {
  if (stage.isBlank) {
    stop();
    results.show(null);
    return say("");
  }
  attempt("Searching…", async (signal) => {
    const crop = { url: stage.cropUrl() }, [right, wrong] = ["right", "wrong"].map((v) => results.marked(v));
    const asked = { query: stage.query(), mask: stage.mask(), examples: [...examples], right, wrong };
    for await (const ranking of api.rankings({ ...asked, name, session, options: options() }, signal)) {
      shown = crop;
      results.show(ranking);
      if (ranking.final) say(`${count(ranking.matches.length, "match", "matches")} in ${ranking.seconds.toFixed(1)} s`);
      else say(ranking.rounds.length ? `Refining, after round ${ranking.rounds.length}…` : "A first ranking. Refining…", { busy: true });
    }
  });
}

function edited() {
  stage.area.forEach((value, n) => (fields[n].value = value));
  stop();
  if (!stage.isBlank) say("Searching…", { busy: true, stale: true });
  timer = setTimeout(search, PAUSES[stage.tool]);
}

function choose(tool) {
  form.elements.tool.value = stage.tool = tool;
  $("keys").textContent = HINTS[tool];
}

/** Marks carry over only while there are examples, which say that the same thing is still sought. */
function load(title, picture, tool) {
  name = title.slice(-200);
  [$("drop").hidden, $("editor").hidden] = [true, false];
  if (!examples.size) results.clearMarks();
  stage.load(picture);
  choose(tool);
  edited();
}

function fetchPicture(title, request, facts = {}) {
  attempt("Reading the picture…", async (signal) => {
    const bitmap = await createImageBitmap(await request());
    if (!signal.aborted) load(title, { bitmap, ...facts }, "box");
  });
}

function upload(file) {
  if (!file) return;
  fetchPicture(file.name, () => {
    if (file.size > uploadBytes) throw new Error(`${file.name} is over the limit of ${uploadBytes / 1e6} MB.`);
    return api.rendered(file);
  });
}

function pick({ id, image, image_size }, box) {
  fetchPicture(image, () => api.largeImage(id), { id, size: image_size, box });
}

function keepExample() {
  if (stage.isBlank) return;
  const example = stage.query(), onclick = () => {
    examples.delete(example);
    item.remove();
    $("open").focus();
    search();
  };
  const picture = html("img", { src: stage.cropUrl(), alt: `Example from ${name}` });
  const item = html("li", {}, html("button", { type: "button", onclick }, picture, "Remove"));
  examples.add(example);
  $("examples").append(item);
  $("status").textContent = "Kept. Now open, draw or pick another picture of the same thing.";
}

$("open").onclick = () => $("file").click();
$("draw").onclick = () => load("drawing", { size: [800, 600] }, "pen");
$("browse").onclick = () => openPicker(pick);
$("undo").onclick = () => stage.undo();
$("keep").onclick = keepExample;
$("retrain").onclick = $("filters").onchange = search;
$("box").onchange = () => stage.setBox(fields.map((field) => Number(field.value)));
$("unmark").onclick = () => {
  results.clearMarks();
  $("results").focus();
  search();
};
$("file").onchange = ({ target }) => {
  upload(target.files[0]);
  target.value = "";
};
form.onchange = ({ target }) => target.name === "tool" && choose(target.value);
form.onsubmit = (event) => {
  event.preventDefault();
  search();
  if ($("results").offsetTop > form.offsetTop) $("results").scrollIntoView(); // on a phone they are below
};
document.onpaste = (event) => upload(event.clipboardData.files[0]);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") upload(event.dataTransfer.files[0]);
};

try {
  const { images, features, columns, upload_bytes } = await api.collection();
  uploadBytes = upload_bytes;
  $("holdings").textContent = `${count(images, "image", "images")} · ${features.join(", ")}`;
  $("columns").append(...columns.map((column) => html("label", {}, column, html("input", { "data-column": column }))));
} catch (error) {
  say("", { error: error.message });
}
