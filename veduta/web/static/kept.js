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
  #base; // the body as the project last had it
  changes = 0;

  /** `onReplace` is called when another tab's work has come in, or this has become a copy. */
  constructor(kind, body, id = newId()) {
    Object.assign(this, { kind, body, id, revision: 0 });
  }

  /** A query also gets its `question`, which is a digest, and its last `ranking`. */
  static async open(kind, id) {
    await saveAll().catch(() => {});
    const waiting = [...unsaved].find((kept) => kept.id === id), kept = waiting ?? new Kept(kind, {}, id);
    if (!waiting) kept.#take(await api.read(kind, id));
    return kept;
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
    return this.#inTurn(() => this.#write());
  }

  /** Saves, and then takes up the document as the project has it, with its images' present names. */
  sync() {
    return this.#inTurn(async () => {
      do {
        await this.#write();
        if (!this.revision) return;
        const stored = await api.read(this.kind, this.id).catch((error) => {
          if (error.status !== 404) throw error;
          this.#becomeCopy(`Another tab deleted “${this.body.name}”`);
        });
        if (!unsaved.has(this)) this.#take(stored);
      } while (unsaved.has(this));
    });
  }

  #inTurn(work) {
    return (this.#queue = this.#queue.catch(() => {}).then(work));
  }

  #take({ body, revision, question, ranking }) {
    Object.assign(this.body, revision === this.revision ? { places: body.places } : body);
    Object.assign(this, { revision, question });
    if (ranking && this.ranking?.final !== false) this.ranking = ranking;
    this.#base = structuredClone(this.body);
  }

  async #write() {
    while (unsaved.has(this)) {
      const sent = this.changes, mine = structuredClone(this.body);
      try {
        const merged = await this.#send(mine);
        this.#base = mine;
        if (sent !== this.changes) continue;
        unsaved.delete(this);
        if (merged) {
          this.#take(merged);
          this.onReplace?.();
        }
      } catch (error) {
        $("saving").textContent = "Not saved yet";
        if (error.status === 403 && this.kind === "queries" && this.revision) this.#becomeCopy(`As a guest you cannot change “${mine.name}”`);
        else if ([404, 409].includes(error.status)) this.#becomeCopy(`Another tab changed “${mine.name}”`);
        else throw error;
      }
    }
    if (!unsaved.size) $("saving").textContent = "Saved";
  }

  /** If another tab has saved meanwhile, returns the document with the changes of both. */
  async #send(mine) {
    try {
      this.revision = await api.write(this.kind, this.id, this.revision, mine);
    } catch (error) {
      if (error.status !== 409 || !this.#base) throw error;
      return api.merge(this.kind, this.id, this.#base, mine);
    }
  }

  #becomeCopy(cause) {
    const shown = location.hash === this.address;
    Object.assign(this, { id: newId(), revision: 0, question: null, ranking: null });
    this.body.name = `${this.body.name.slice(0, 190)} (copy)`;
    unsaved.add(this);
    if (shown) history.replaceState(history.state, "", this.address);
    tell(`${cause}, so this tab's version is now kept as “${this.body.name}”.`);
    this.onReplace?.();
  }
}

window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
