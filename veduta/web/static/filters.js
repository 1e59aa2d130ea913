// A search's options: their fields, and which of them are in force.

import { clamp } from "./boxes.js";
import { $, html, refill } from "./dom.js";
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
}

/** The options that shape what is learned do nothing for a saved query. */
export function lockOptions(reason) {
  for (const input of [intent, mirror, turned]) Object.assign(input, { disabled: Boolean(reason), title: reason || "" });
}

/** A label for each option that is in force, with the change that turns it off. */
export function activeOptions(options) {
  const labelOf = (input) => input.parentElement.firstChild.textContent.trim() || input.parentElement.textContent.trim();
  return [
    ...[include, date, near].map((input) => options[input.name] && [`${labelOf(input)}: ${options[input.name]}`, { [input.name]: null }]),
    options.intent && [`${labelOf(intent)}: ${[...intent.options].find(({ value }) => value === options.intent).text}`, { intent: null }],
    ...[options.where ?? []].flat().map((own, n) => [own.replace("~", ": "), { where: [options.where].flat().toSpliced(n, 1) }]),
    options.mirror && [labelOf(mirror), { mirror: null }],
    options.rotations > 1 && [labelOf(turned), { rotations: 1 }],
    options.exclude_source && [labelOf(exclude_source), { exclude_source: false }],
  ].filter(Boolean);
}
