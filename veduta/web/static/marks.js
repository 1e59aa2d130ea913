// The verdicts and notes that a query or a set keeps for its matches.

import { titleOf } from "./cards.js";
import { button } from "./dom.js";

const FIELDS = ["key", "picture", "image", "page", "image_size", "x", "y", "width", "height", "score", "convincing", "mirrored", "angle"];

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
   * A query has one mark for an image. A set may hold several of its boxes, and is given those themselves.
   * A match that has been on the screen since before an update has an old key, and is known by its picture.
   */
  of(match) {
    const known = this.all.find((place) => place === match) ?? this.all.find((place) => place.key === match.key);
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
      return button(label, () => this.update(match, { verdict: pressed ? null : verdict }),
        { "data-key": `${match.key} ${verdict}`, "aria-label": `${label}: ${titleOf(match)}`, "aria-pressed": pressed });
    });
  }
}
