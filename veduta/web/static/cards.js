// An image or a match as a card, and the buttons that go under a list of them.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { button, enable, html, svg } from "./dom.js";
import { saveAll } from "./kept.js";
import { tell } from "./messages.js";
import { look } from "./store.js";
import { renewView } from "./views.js";

const TAIL = 13; // characters at a name's end that always show
const EXPORTS = {
  "results.csv": "CSV", "coco.json": "COCO", "annotations.json": "Annotations", "crops.zip": "Crops",
  "results.html": "Web page", "plate.pdf": "Plate", "query.npz": "Trained query",
  "places.geojson": "GeoJSON", "then-and-now.html": "Then and now",
};

/** A library's canvas is named by its address, which says less than its title. */
export function titleOf({ image, page, title }) {
  const name = /^https?:/.test(image) && title ? title : image;
  return page ? `${name}, page ${page}` : name;
}

/** A name that is too long loses its middle. */
export function nameOf(text) {
  const letters = [...text.normalize()];
  return html("span", { class: "name", title: text }, ...[letters.slice(0, -TAIL), letters.slice(-TAIL)].map((own) => html("span", {}, own.join(""))));
}

function pictureOf(image) {
  if (image.gone) return html("span", { class: "soft" }, "It has left the collection");
  const [width, height] = image.image_size, href = api.imageUrl(image.key);
  if (!image.width) return html("img", { src: `${href}?small=true`, alt: "", loading: "lazy" });
  const whole = svg("image", { href, width, height, preserveAspectRatio: "none" });
  return svg("svg", { viewBox: `0 0 ${image.width} ${image.height}`, "aria-hidden": true },
    svg("svg", { width: image.width, height: image.height, viewBox: boxOf(image).join(" ") }, whole));
}

/** The catalogue's title comes before the file's name. `facts` go on a line under those, and `controls` under that. */
export function card(image, onOpen, { picture = pictureOf(image), facts = [], controls, label, kind = "" } = {}) {
  const name = titleOf(image), about = [...facts, image.shown_date].filter(Boolean), isTitled = image.title && !name.startsWith(image.title);
  return html("li", { class: kind },
    button(picture, onOpen, { class: "crop", "data-key": `${image.key} ${image.x}`, "aria-label": label ?? `Open ${name}` }),
    html("div", { class: "caption" },
      isTitled && html("span", { class: "title", title: image.title }, image.title),
      nameOf(name),
      html("span", { class: "about" }, ...about.map((own) => html("span", {}, own)))),
    controls);
}

/**
 * `source` is given the file's name, and returns its folder and query. A download goes through a script, so that a
 * failure is a message and does not replace the page.
 */
export async function download(source, file) {
  await saveAll();
  if (await look()) {
    tell("The collection has just been updated. Look at the list as it is now, and export again.");
    return renewView();
  }
  const [path, query] = await source(file), [content, note] = await api.exported(`${path}/${file}`, query), href = URL.createObjectURL(content);
  html("a", { href, download: `veduta-${file}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  if (note) tell(note);
}

/** `files` has the label of each file, or is how many of the usual ones there are. */
export function exportButtons(source, files = Infinity) {
  const labels = typeof files === "number" ? Object.entries(EXPORTS).slice(0, files) : Object.entries(files);
  return [html("b", {}, "Export"), ...labels.map(([file, label]) => button(label, () => download(source, file), { "data-file": file }))];
}

/** `onTurn` is given the offset of another page. */
export function pager(offset, size, total, onTurn) {
  const turn = (label, to) => enable(button(label, () => onTurn(to), { "data-key": label }), (to < 0 || to >= total) && "There is no such page.");
  const where = `Page ${(Math.floor(offset / size) + 1).toLocaleString("en")} of ${Math.ceil(total / size).toLocaleString("en")}`;
  return total > size ? [turn("Previous page", offset - size), turn("Next page", offset + size), html("span", { class: "soft" }, where)] : [];
}
