// Where a query's picture comes from: a file, the clipboard, the collection or a motif.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { titleOf } from "./cards.js";
import { $ } from "./dom.js";
import { tell } from "./messages.js";
import { store } from "./store.js";

const sheetOf = ({ file, size }, box = null) => ({ file, size, page: null, box, strokes: [] });

// Each of these returns the fields of a new query.

export const fromPaper = () => ({ name: "drawing", sheet: sheetOf({ file: null, size: [800, 600] }) });

export async function fromFile(file) {
  const saved = /\.npz$/i.test(file.name);
  if (file.size > store.upload_bytes) {
    const limit = `the limit of ${store.upload_bytes / 1e6} MB`;
    throw new Error(`${file.name} is over ${limit}. Open a smaller copy, or start the server with a larger --max-upload.`);
  }
  const kept = await api.addFile(file, { saved }).catch((error) => {
    if (error.status !== 400) throw error;
    let advice = saved ? "Export the trained query again." : "Save it as a JPEG, PNG, TIFF or PDF, and open that.";
    if (/too (small|large)/.test(error.message)) advice = "Open a copy of another size.";
    throw new Error(`${file.name} could not be opened. ${error.message} ${advice}`);
  });
  return saved ? { name: kept.name, saved: kept.file } : { name: file.name, sheet: sheetOf(kept) };
}

export async function fromImage(image) {
  const { file } = await api.addFile(null, { image: image.key });
  return { name: titleOf(image), sheet: sheetOf({ file, size: image.image_size }, image.width ? boxOf(image) : null) };
}

export async function fromMotif({ motif, label, matches }) {
  const best = [...matches.keys()].sort((a, b) => matches[b].score - matches[a].score), sheets = [];
  for (const n of best.slice(0, store.most_examples)) sheets.push(sheetOf(await api.addFile(await api.crop(matches[n]))));
  return { name: label ?? `motif ${motif}`, sheet: sheets[0], examples: sheets.slice(1) };
}

/** Calls `onFile` for a file that is chosen, dropped, or pasted anywhere but into a text field. */
export function listenForFiles(onFile) {
  const isText = (element) => element.matches?.("textarea, input:not([type=radio], [type=checkbox], [type=range])");
  const take = (event, { files, types }) => {
    if (isText(event.target) && (event.type === "paste" || !files.length)) return;
    event.preventDefault();
    if (files.length > 1) tell(`Only the first file, ${files[0].name}, was opened. To add another, press Keep as example.`);
    if (files.length) onFile(files[0]);
    else if (event.type === "drop" || types.includes("text/uri-list")) {
      tell("That was a link or text, and Veduta fetches nothing from the web. Save the picture, and drop its file here.");
    }
  };
  $("open").onclick = () => $("file").click();
  $("file").onchange = ({ target }) => {
    if (target.files.length) onFile(target.files[0]);
    target.value = "";
  };
  document.onpaste = (event) => take(event, event.clipboardData);
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    document.body.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") take(event, event.dataTransfer);
    else event.preventDefault();
  };
}
