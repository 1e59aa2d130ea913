// A search's options: their fields, and a chip for each that is active.

import { clamp } from "./boxes.js";
import { $, button, html, refill } from "./dom.js";
import { store } from "./store.js";

const { include, date, near, top, intent, mirror, turned, exclude_source } = $("query").elements;
const columns = () => [...$("columns").querySelectorAll("input")];

export function readOptions() {
  top.value = clamp(Math.round(top.value || top.defaultValue), top.min, top.max);
  return {
    ...Object.fromEntries([include, date, near, intent].map((input) => [input.name, input.value.trim() || null])),
    where: columns().filter((input) => input.value.trim()).map((input) => `${input.dataset.column}~${input.value.trim()}`),
    top: Number(top.value),
    mirror: mirror.checked || null,
    rotations: turned.checked ? 4 : 1,
    exclude_source: exclude_source.checked,
  };
}

/** The column that holds the dates gets no field, since Dates filters it. */
export function showOptions(options) {
  const names = store.columns.filter((column) => !store.date_columns.includes(column));
  if (String(names) !== String(columns().map((input) => input.dataset.column))) {
    refill($("columns"), names.map((column) =>
      html("label", {}, column, html("input", { "data-column": column, maxlength: Math.max(199 - column.length, 0), placeholder: "contains" }))));
  }
  for (const input of [include, date, near, top]) input.value = options[input.name] ?? input.defaultValue;
  intent.value = options.intent ?? "";
  for (const input of columns()) {
    const start = `${input.dataset.column}~`;
    input.value = options.where?.find((own) => own.startsWith(start))?.slice(start.length) ?? "";
  }
  [mirror.checked, turned.checked, exclude_source.checked] = [options.mirror, options.rotations > 1, options.exclude_source];
  showChips();
}

export function showChips() {
  const active = [include, date, near, intent, ...columns(), mirror, turned, exclude_source].filter((input) =>
    input.type === "checkbox" ? input.checked : input.value.trim());
  refill($("chips"), active.map((input) => {
    const value = input === intent ? intent.selectedOptions[0].text : input.value.trim();
    const label = input.type === "checkbox" ? input.parentElement.textContent.trim() : `${input.previousSibling.textContent.trim()}: ${value}`;
    return button(`${label} ✕`, () => {
      input[input.type === "checkbox" ? "checked" : "value"] = "";
      $("filters").onchange();
    }, { class: "chip", "data-key": label, "aria-label": `Remove ${label}` });
  }));
}
