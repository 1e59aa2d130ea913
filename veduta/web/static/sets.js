// Named sets of matches: adding to one, and the view of one.

import * as api from "./api.js";
import { boxOf } from "./boxes.js";
import { card, exportButtons, titleOf } from "./cards.js";
import { openDetail } from "./detail.js";
import { showDialog } from "./dialogs.js";
import { $, button, count, html, refill } from "./dom.js";
import { Kept } from "./kept.js";
import { Marks, placeOf } from "./marks.js";
import { tell } from "./messages.js";
import { store } from "./store.js";

const UNTITLED = "Untitled";

const isSame = (one, other) => one.key === other.key && String(boxOf(one)) === String(boxOf(other));

/** Asks for the set. An image without a box is added whole. */
export async function addToSet(matches) {
  if (store.guest) return tell("As a guest you cannot change the project's sets.");
  const sets = await api.list("sets"), places = matches.map((match) => {
    const [width, height] = match.image_size;
    return { ...placeOf({ x: 0, y: 0, width, height, ...match }), note: match.note ?? "" };
  });
  const add = async (kept) => {
    const fresh = places.filter((place) => !kept.body.places.some((own) => isSame(own, place)));
    $("adding").close();
    await kept.change({ places: [...kept.body.places, ...fresh] });
    tell(`“${kept.body.name}” now has ${count(kept.body.places.length, "match", "matches")}. Project lists your sets.`, "done");
  };
  refill($("sets"), sets.map(({ id, body }) => button(body.name || UNTITLED, async () => add(await Kept.open("sets", id)))));
  $("naming").onsubmit = async (event) => {
    event.preventDefault();
    const name = $("set-name").value.trim(), known = sets.find(({ body }) => body.name === name);
    await add(known ? await Kept.open("sets", known.id) : new Kept("sets", { name, note: "", places: [] }));
  };
  $("set-name").value = "";
  showDialog($("adding"));
}

export async function showSet(id, signal) {
  const kept = await Kept.open("sets", id), marks = new Marks(kept, showCards), cards = html("ul", { class: "cards" });
  signal.throwIfAborted();
  const field = (tag, name, maxlength) => html(tag, { maxlength, oninput: ({ target }) => kept.change({ [name]: name === "name" ? target.value.trim() || UNTITLED : target.value }) });
  const name = field("input", "name", 200), note = field("textarea", "note", 20_000);
  function remove(place) {
    if (!confirm(`Remove ${titleOf(place)} from this set${place.note ? ", with its note" : ""}?`)) return;
    kept.change({ places: marks.all.filter((own) => !isSame(own, place)) });
    showCards();
  }
  function showCards() {
    refill(cards, marks.all.map((place, n) => card(place, () => openDetail(marks.all, n, { marks }), {
      facts: [place.note],
      controls: html("div", { class: "verdicts" }, button("Remove", () => remove(place), { "data-key": `${n}`, "aria-label": `Remove ${titleOf(place)}` })),
    })));
  }
  function render() {
    if (name.value.trim() !== kept.body.name) name.value = kept.body.name;
    note.value = kept.body.note;
    showCards();
  }
  kept.onReplace = render;
  render();
  refill($("set-view"), [
    html("label", { class: "field" }, "Name of this set ", name),
    html("label", { class: "field" }, "Notes on this set ", note),
    cards,
    html("div", { class: "row" }, ...exportButtons(() => [`sets/${kept.id}`], 4)),
  ]);
  return () => kept.sync().then(render);
}
