// The verdicts and notes that a query or a set keeps for its matches.

import { boxOf } from "./boxes.js";
import { titleOf } from "./cards.js";
import { button, enable } from "./dom.js";

const FIELDS = ["key", "picture", "image", "title", "shown_date", "page", "image_size", "x", "y", "width", "height", "score", "convincing", "mirrored", "angle"];

export const placeOf = (match) => ({ ...Object.fromEntries(FIELDS.map((name) => [name, match[name]])), verdict: null, note: "" });

export class Marks {
  /** `onChange` is called after each change. */
  constructor(kept, onChange) {
    Object.assign(this, { kept, onChange });
  }

  get all() {
    return this.kept.body.places;
  }

  /**
   * A query has one mark for an image. A set may hold several of its boxes, which tell them apart.
   * A match that has been on the screen since before an update has an old key, and is known by its picture.
   */
  of(match) {
    const isSame = (place) => place.key === match.key && (this.kept.kind === "queries" || String(boxOf(place)) === String(boxOf(match)));
    const known = this.all.find(isSame);
    const isListed = this.kept.ranking?.matches.some(({ key }) => key === match.key);
    return known ?? (isListed || !match.picture ? undefined : this.all.find((place) => place.picture === match.picture));
  }

  update(match, changes) {
    let place = this.of(match);
    if (!place) this.all.push((place = placeOf(match)));
    Object.assign(place, changes.verdict && { ...placeOf(match), note: place.note }, changes); // a verdict is on the box in view
    const empty = this.kept.kind === "queries" && !place.verdict && !place.note;
    this.kept.change({ places: this.all.filter((own) => !(empty && own === place)) });
    this.onChange();
  }

  clearVerdicts() {
    this.kept.change({ places: this.all.filter(({ note }) => note).map((place) => ({ ...place, verdict: null })) });
    this.onChange();
  }

  buttons(match) {
    return Object.entries({ right: "Right", wrong: "Wrong" }).map(([verdict, label]) => {
      const pressed = this.of(match)?.verdict === verdict;
      const own = button(label, () => this.update(match, { verdict: pressed ? null : verdict }),
        { "data-key": `${match.key} ${verdict}`, "aria-label": `${label}: ${titleOf(match)}`, "aria-pressed": pressed });
      return enable(own, this.kept.body.saved && !pressed && "A saved query learns nothing from marks. Open the match, and search with its image.");
    });
  }
}
