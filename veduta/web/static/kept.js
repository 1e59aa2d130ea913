// A query or a set that saves itself in the project. What cannot be saved stays here until it can.

import * as api from "./api.js";
import { $ } from "./dom.js";
import { tell } from "./messages.js";

const VIEWS = { queries: "search", sets: "set" };
const unsaved = new Set();

const newId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");

export const addressOf = (kind, id) => `#/${VIEWS[kind]}/${id}`;
export const saveAll = () => Promise.all([...unsaved].map((kept) => kept.saved()));

export class Kept {
  #queue = Promise.resolve();
  changes = 0;

  constructor(kind, body, id = newId(), revision = 0) {
    Object.assign(this, { kind, body, id, revision });
  }

  /** A query also gets its last `ranking`, and whether that is `outdated`. */
  static async open(kind, id) {
    await saveAll().catch(() => {});
    const waiting = [...unsaved].find((kept) => kept.id === id);
    if (waiting) return Object.assign(waiting, { outdated: true });
    const { body, revision, ...rest } = await api.read(kind, id);
    return Object.assign(new Kept(kind, body, id, revision), rest);
  }

  get address() {
    return addressOf(this.kind, this.id);
  }

  change(fields = {}) {
    Object.assign(this.body, fields);
    this.changes++;
    unsaved.add(this);
    $("saving").textContent = "Saving…";
    return this.saved();
  }

  /** Resolves when every change so far is in the project. */
  saved() {
    return (this.#queue = this.#queue.catch(() => {}).then(() => this.#write()));
  }

  async #write() {
    while (unsaved.has(this)) {
      const sent = this.changes;
      try {
        this.revision = await api.write(this.kind, this.id, this.revision, this.body);
        if (sent === this.changes) unsaved.delete(this);
      } catch (error) {
        $("saving").textContent = "Not saved yet";
        if (error.status !== 409) throw error;
        this.#becomeCopy();
      }
    }
    if (!unsaved.size) $("saving").textContent = "Saved";
  }

  #becomeCopy() {
    const shown = location.hash === this.address, { name } = this.body;
    Object.assign(this, { id: newId(), revision: 0 });
    this.body.name = `${name.slice(0, 190)} (copy)`;
    if (shown) history.replaceState(null, "", this.address);
    tell(`Another tab changed “${name}”, so this tab's version is now kept as “${this.body.name}”. Project lists both.`);
    this.onCopy?.();
  }
}

window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
