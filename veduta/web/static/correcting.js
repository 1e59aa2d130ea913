// One motif: its impressions through time, and the steps that correct it.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { pickImage } from "./browsing.js";
import { card, exportButtons, pager, titleOf } from "./cards.js";
import { openDetail } from "./detail.js";
import { closeDialogs, showDialog } from "./dialogs.js";
import { $, button, count, enable, html, refill } from "./dom.js";
import { placeOf } from "./marks.js";
import { tell } from "./messages.js";
import { Stage } from "./stage.js";
import { store } from "./store.js";
import { go } from "./views.js";

const GUEST = "As a guest you cannot change the motifs.";

let stage;

/** A button that takes a step, unless there is a reason against it. */
const control = (label, onclick, reason, attributes) => enable(button(label, onclick, { "data-key": label, ...attributes }), store.guest ? GUEST : reason);

export function undoButton({ steps, last_step }, then) {
  return control(steps ? `Undo: ${last_step}` : "Undo", () => api.undoCorrection(steps).then(then), !steps && "There is nothing to undo.", { "data-key": "undo" });
}

export async function promote(places, suggested) {
  if (store.guest) return tell(GUEST);
  const name = prompt("What is the motif called?", suggested);
  if (name === null) return;
  await api.correct({ action: "promote", name, places: places.filter(({ gone }) => !gone) });
  tell(`“${name.trim()}” is now among the motifs.`, "done");
}

/** Lets the user drag a box on an image. `onBox` is given the one that they keep. */
function askForBox(image, onBox) {
  showDialog($("boxing"));
  const show = (sheet) => {
    stage.load(sheet);
    enable($("keep-box"), !sheet.box && "Drag a box first.");
  };
  stage ??= new Stage($("boxed"), show);
  show({ file: image.key, page: null, size: image.image_size, box: image.width ? boxOf(image) : null, strokes: [] });
  $("keep-box").onclick = () => onBox(stage.sheet.box).then(() => closeDialogs());
}

export async function showMotif(key, signal) {
  const view = $("motif-view"), top = html("div", { class: "view" }), bottom = html("div", { class: "view" }), chosen = new Set();
  let motif, offset = 0, isBusy = false, compared;

  async function load() {
    try {
      motif = await api.motif(key, offset);
    } catch (error) {
      if (error.status !== 400 || !motif) throw error;
      return go("#/motifs"); // a step has ended this motif
    }
    signal.throwIfAborted();
    if (offset >= motif.impressions && offset) return turn(0);
    chosen.clear();
    render();
  }
  const turn = (to) => ((offset = to), load());

  /** Keys that are pressed while a step is on its way would judge an impression that nobody has seen. */
  async function step(action, fields) {
    if (isBusy) return;
    isBusy = true;
    try {
      await api.correct({ action, motif: key, ...fields });
      await load();
    } finally {
      isBusy = false;
    }
  }

  function review() {
    const [offered] = motif.offered, picture = (match, caption) => html("figure", {}, html("img", { src: match.crop, alt: "" }), html("figcaption", {}, caption));
    const judge = (action) => () => step(action, { places: [placeOf(offered)] });
    return html("section", { id: "review", class: "view note" },
      html("h3", {}, `${count(motif.offers, "new impression")} to review, the most doubtful first`),
      html("div", { class: "pair" }, picture(motif.matches[0], "The motif"), picture(offered, `${titleOf(offered)} ${offered.shown_date}`)),
      html("div", { class: "row" },
        control("Yes, it belongs (Y)", judge("add"), false, { "aria-keyshortcuts": "y" }),
        control("No (N)", judge("remove"), false, { "aria-keyshortcuts": "n" }),
        button("Show its page", () => openDetail([offered], 0)), html("span", { class: "soft" }, "U undoes.")));
  }

  function impression(match, n) {
    const name = titleOf(match), places = [placeOf(match)], frame = { url: motif.matches[0].crop, box: boxOf(motif.box) };
    const tick = html("input", { type: "checkbox", "data-key": `tick ${n}`, "aria-label": `Choose ${name}`, onchange: () => (chosen.delete(match) || chosen.add(match), render()) });
    tick.checked = chosen.has(match);
    return card(match, () => openDetail(motif.matches, n, { frame }), {
      picture: html("img", { src: match.crop, alt: "", loading: "lazy" }),
      controls: html("div", { class: "verdicts" }, tick,
        control("Box", () => askForBox(match, (box) => step("rebox", { places, box })), false, { "data-key": `box ${n}`, "aria-label": `Move the box: ${name}` }),
        control("Remove", () => step("remove", { places }), false, { "data-key": `remove ${n}`, "aria-label": `Remove ${name}` })),
    });
  }

  function add(image) {
    const [width, height] = image.image_size;
    askForBox(image, (box) => step("add", { places: [placeOf({ x: 0, y: 0, width, height, ...image })], box }));
  }

  function render() {
    const name = html("input", { maxlength: 200, value: motif.label ?? "", "data-key": "name", onchange: () => step("name", { name: name.value }) });
    const other = html("select", { "aria-label": "Another motif" }, ...motif.others.map(([value, title]) => html("option", { value }, title)));
    const canSplit = chosen.size && chosen.size < motif.impressions, undo = undoButton(motif, load);
    name.disabled = store.guest;
    undo.setAttribute("aria-keyshortcuts", "u");
    refill(top, [
      html("div", { class: "top" }, html("h2", {}, motif.title), undo),
      html("label", { class: "field" }, "Name of this motif ", name),
      motif.offers && review(),
      html("ul", { class: "cards" }, ...motif.matches.map(impression)),
      html("div", { class: "row" }, ...pager(offset, motif.size, motif.impressions, turn)),
      html("div", { class: "row" },
        control("Split off the chosen", () => step("split", { places: [...chosen].map(placeOf) }), !canSplit && "Tick some of the impressions, but not all."),
        control("Add an impression", () => pickImage(add)),
        control("Reject this motif", () => step("reject"))),
      motif.others.length && html("div", { class: "row" }, other, control("Merge it into this one", () => step("merge", { other: other.value }))),
    ]);
    const state = String([motif.title, motif.impressions, motif.matches.map(({ crop }) => crop)]);
    if (state === compared) return;
    compared = state;
    refill(bottom, motif.impressions > 1 ? [
      html("iframe", { title: "The motif through time", class: "tall", loading: "lazy", src: api.frameUrl(`motifs/one/${key}/history.html`) }),
      html("div", { class: "row" }, ...exportButtons(() => [`motifs/one/${key}`], { "history.html": "Through time" })),
    ] : []);
  }

  document.addEventListener("keydown", ({ key: pressed, target, ctrlKey, metaKey, altKey, repeat }) => {
    if (ctrlKey || metaKey || altKey || repeat || target.closest("input:not([type=checkbox]), select, dialog") || !/^[ynu]$/i.test(pressed)) return;
    view.querySelector(`[aria-keyshortcuts=${pressed.toLowerCase()}]`)?.click();
  }, { signal });
  refill(view, [top, bottom]);
  await load();
  return () => top.contains(document.activeElement) && document.activeElement.matches("input") ? null : load();
}
