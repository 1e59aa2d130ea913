// The server's routes.

const AWAY = "The server does not answer. Start veduta serve again, and carry on in this tab: nothing is lost.";

export const connection = { wasLost: false };

function unreached(error) {
  if (error.name === "AbortError") throw error;
  connection.wasLost = true;
  throw new Error(AWAY);
}

async function call(path, query = {}, { json, ...options } = {}) {
  if (json) Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const response = await fetch(address(path, query), options).catch(unreached);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})), { status } = response;
  const message = status === 401 ? "The server needs its token. Open the address that it printed in another tab, and try again here." : error;
  throw Object.assign(new Error(message ?? `The server failed, with the status ${status}. Its terminal says why.`), { status });
}

function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)).toString();
  return given ? `${path}?${given}` : path;
}

const json = async (...given) => (await call(...given)).json().catch(unreached);
const blob = async (...given) => (await call(...given)).blob().catch(unreached);

export const collection = () => json("api/collection");
export const refresh = (after) => json("page/refresh", { after }, { method: "POST" });
export const images = (text, offset, limit) => json("api/images", { text, offset, limit });
export const figures = (query) => json("page/figures", query);
export const motifs = (offset) => json("page/motifs", { offset });
export const motif = (key, offset) => json(`page/motifs/one/${encodeURIComponent(key)}`, { offset });
export const correct = (step) => json("page/motifs/steps", {}, { method: "POST", json: step });
export const undoCorrection = (steps) => json("page/motifs/steps", { steps }, { method: "DELETE" });
export const crop = (impression) => blob(impression.crop);
export const picture = (source, page) => json(`page/tiles/${source}`, { page });
export const addFile = (body, query) => json("page/files", query, { method: "POST", body });
export const drawn = (sheet) => blob("page/sheets", {}, { method: "POST", json: sheet });

export const list = (kind) => json(`page/${kind}`);
export const read = (kind, id) => json(`page/${kind}/${encodeURIComponent(id)}`);
export const write = (kind, id, revision, body) => json(`page/${kind}/${id}`, { revision }, { method: "PUT", json: body });
export const merge = (kind, id, base, mine) => json(`page/${kind}/${id}/merged`, {}, { method: "PUT", json: { base, mine } });
export const remove = (kind, id, revision) => json(`page/${kind}/${id}`, { revision }, { method: "DELETE" });

export const imageUrl = (key) => `api/images/${key}`;
export const frameUrl = (path, query) => address(`page/${path}`, { ...query, frame: true });
export const resultUrl = (id, file, searched) => address(`page/queries/${id}/${file}`, { searched });
export const tileUrl = (source, page, ...tile) => address(`page/tiles/${source}/${tile.join("/")}`, { page });

/** Returns a file's content, and anything that the server has to say about it. */
export async function exported(path, query) {
  const response = await call(`page/${path}`, query);
  return [await response.blob().catch(unreached), decodeURIComponent(response.headers.get("Veduta-Note") ?? "")];
}

/** Yields each ranking of a kept query as it arrives. Aborting the signal stops the search on the server too. */
export async function* rankings(id, signal) {
  const response = await call(`page/queries/${id}/search`, {}, { method: "POST", signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(unreached);
    if (done) unreached({});
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const ranking of lines.map((line) => JSON.parse(line))) {
      if (ranking.error) throw new Error(ranking.error);
      signal.throwIfAborted();
      yield ranking;
      if (ranking.final) return;
    }
  }
}
