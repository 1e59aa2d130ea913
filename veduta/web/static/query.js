// The form of a query, and a chip for each of its parts, which one click removes.

import * as api from "./api.js";
import { $, button, enable, html, refill } from "./dom.js";
import { activeOptions, lockOptions, showOptions } from "./filters.js";
import { hasStrokes, isAskable, isDrawn } from "./standing.js";
import { store } from "./store.js";

const shown = {};

/** Only what has changed is written to the form, since the user may be typing in the rest. */
function onChange(part, values, show) {
  if (!shown[part] || values.some((value, n) => value !== shown[part][n])) show();
  shown[part] = values;
}

/** `edit` is given the fields that a chip or a button changes. */
export function showQuery(kept, editor, edit) {
  const { sheet, examples, saved, text, options } = kept.body, worded = store.features.includes("siglip");
  for (const [id, value] of [["name", kept.body.name], ["note", kept.body.note], ["words", text]]) {
    onChange(id, [kept, value], () => ($(id).value = value));
  }
  onChange("options", [options, store.columns], () => showOptions(options));
  onChange("examples", [examples], () => showExamples(examples, edit));
  onChange("sheet", [sheet], () => editor.show(sheet));
  lockOptions(saved && "A saved query is trained already, so this does not apply.");
  [$("wording").hidden, $("wordless").hidden] = [!worded || Boolean(saved), worded];
  $("about").hidden = $("history").hidden = !sheet && !isAskable(kept.body) && !kept.history.past.length;
  $("drop").hidden = Boolean(sheet || saved);
  $("drop").textContent = examples.length
    ? "Now open, draw or pick another picture of the same thing."
    : "Drop or paste a sketch, painting, photo, map or saved query here.";
  const isFull = examples.length >= store.most_examples && `A search takes ${store.most_examples} examples at most. Remove one to keep another.`;
  enable($("keep"), isDrawn(sheet) ? isFull : "There is nothing to keep yet. Draw something first.");
  refill($("chips"), partsOf(kept.body).map(([label, fields]) =>
    button(`${label} ✕`, () => edit(fields), { class: "chip", "data-key": label, "aria-label": `Remove ${label}` })));
}

/** Each part's label, and the fields of the query without it. */
function partsOf({ sheet, examples, text, options }) {
  return [
    isDrawn(sheet) && [sheet.file ? "Picture" : "Drawing", { sheet: null }],
    hasStrokes(sheet, "ignore") && ["Ignored area", { sheet: { ...sheet, strokes: sheet.strokes.filter(({ tool }) => tool !== "ignore") } }],
    ...examples.map((_, n) => [`Example ${n + 1}`, { examples: examples.toSpliced(n, 1) }]),
    text && [`Words: ${text}`, { text: "" }],
    ...activeOptions(options).map(([label, changes]) => [label, { options: { ...options, ...changes } }]),
  ].filter(Boolean);
}

function showExamples(examples, edit) {
  refill($("examples"), examples.map((example, n) => {
    const picture = html("img", { alt: `Example ${n + 1}`, onload: () => URL.revokeObjectURL(picture.src) });
    api.drawn(example).then((content) => (picture.src = URL.createObjectURL(content)));
    const remove = () => edit({ examples: examples.toSpliced(n, 1) });
    return html("li", {}, picture, button("Remove", remove, { "data-key": `example ${n}`, "aria-label": `Remove example ${n + 1}` }));
  }));
}
