// The server's routes.

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is veduta serve still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server failed, with the status ${response.status}.`);
}

export const collection = async () => (await call("collection")).json();
export const images = async (name, offset) => (await call(`images?${new URLSearchParams({ name, offset })}`)).json();
export const imageUrl = (id, large) => `api/images/${id}${large ? "?large=true" : ""}`;
export const largeImage = async (id) => (await call(`images/${id}?large=true`)).blob();
export const rendered = async (file) => (await call("pictures", { method: "POST", body: file })).blob();
export const resultUrl = (id, file) => `api/results/${id}/${file}`;

export const titleOf = ({ image, page }) => (page ? `${image}, page ${page}` : image);

/** Yields each ranking as it arrives. Aborting the signal stops the search on the server too. */
export async function* rankings(search, signal) {
  const body = JSON.stringify({ ...search, drafts: true });
  const response = await call("search", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error("The server broke off the search.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const ranking of lines.map((line) => JSON.parse(line))) {
      if (ranking.error) throw new Error(ranking.error);
      yield ranking;
      if (ranking.final) return;
    }
  }
}
