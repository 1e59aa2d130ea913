// Choosing one of the collection's images.

import { images, imageUrl, titleOf } from "./api.js";
import { $, count, html } from "./dom.js";

let latest = 0;

export function openPicker(onPick) {
  const choice = (image) => {
    const onclick = () => {
      $("picker").close();
      onPick(image);
    };
    return html("li", {}, html("button", { class: "crop", onclick },
      html("img", { src: imageUrl(image.id), alt: "", loading: "lazy" }),
      html("span", { class: "caption" }, html("span", { class: "name" }, titleOf(image)))));
  };
  const list = async (offset) => {
    const mine = ++latest;
    try {
      const found = await images($("named").value, offset);
      if (mine !== latest) return;
      $("choices")[offset ? "append" : "replaceChildren"](...found.images.map(choice));
      if (offset) $("choices").children[offset].firstChild.focus();
      $("more").hidden = $("choices").children.length >= found.total;
      $("found").textContent = count(found.total, "image", "images");
    } catch (error) {
      $("found").textContent = error.message;
    }
  };
  $("named").oninput = () => list(0);
  $("more").onclick = () => list($("choices").children.length);
  $("picker").showModal();
  list(0);
}
