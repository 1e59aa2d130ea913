// The grid of matches with their marks, and what the search learned.

import { imageUrl, resultUrl, titleOf } from "./api.js";
import { $, count, html, svg } from "./dom.js";

export const boxOf = ({ x, y, width, height }) => [x, y, width, height];

export function imageOf(match, large) {
  const [width, height] = match.image_size;
  return svg("image", { href: imageUrl(match.id, large), width, height, preserveAspectRatio: "none" });
}

export class Results {
  marks = new Map();

  /** `onOpen` is given the matches, and the number of the one that was chosen. */
  constructor(onOpen) {
    this.onOpen = onOpen;
  }

  marked(verdict) {
    return [...this.marks.values()].filter((mark) => mark.verdict === verdict).map(({ mark }) => mark);
  }

  clearMarks() {
    this.marks.clear();
    this.#showMarks();
  }

  /** Shows a ranking, or with null nothing. The focus stays on the same button of the same image. */
  show(ranking) {
    const focused = document.activeElement?.dataset.key, matches = ranking?.matches ?? [];
    $("matches").replaceChildren(...matches.map((match, n) => this.#card(match, () => this.onOpen(matches, n))));
    if (focused) (document.querySelector(`[data-key="${focused}"]`) ?? $("results")).focus({ preventScroll: true });
    $("notes").replaceChildren(...(ranking?.final ? ranking.notes : []).map((note) => html("li", {}, note)));
    $("exports").hidden = $("learned").hidden = !ranking?.final;
    if (ranking?.final) showLearned(ranking);
    this.#showMarks();
  }

  #card(match, onclick) {
    const { id, width, height, mirrored, angle } = match, name = titleOf(match);
    const clipped = svg("svg", { width, height, viewBox: boxOf(match).join(" ") }, imageOf(match));
    const verdicts = Object.entries({ right: "Right", wrong: "Wrong" }).map(([verdict, label]) => {
      const toggle = () => {
        if (this.marks.get(id)?.verdict === verdict) this.marks.delete(id);
        else this.marks.set(id, { verdict, mark: { id, box: boxOf(match), mirrored, angle } });
        this.#showMarks();
      };
      return html("button", { "data-key": `${id} ${verdict}`, "aria-label": `${label}: ${name}`, onclick: toggle }, label);
    });
    return html("li", {},
      html("button", { class: "crop", "data-key": id, "aria-label": `Open ${name}`, onclick },
        svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, clipped)),
      html("div", { class: "caption" },
        html("b", {}, match.rank),
        html("span", { class: "name", title: name }, name),
        html("span", { title: `Score; ${match.convincing ? "" : "not "}convincing` }, `${match.convincing ? "✓ " : ""}${match.score.toFixed(1)}`)),
      html("div", { class: "verdicts" }, ...verdicts));
  }

  #showMarks() {
    for (const button of document.querySelectorAll(".verdicts button")) {
      const [id, verdict] = button.dataset.key.split(" ");
      button.setAttribute("aria-pressed", this.marks.get(id)?.verdict === verdict);
    }
    $("steer").hidden = !this.marks.size;
    $("retrain").textContent = `Search again with ${count(this.marks.size, "mark", "marks")}`;
  }
}

function showLearned({ id, edges, feature_weights }) {
  for (const link of $("exports").querySelectorAll("a")) link.href = resultUrl(id, link.dataset.file);
  $("heat").src = resultUrl(id, "template.jpg");
  $("weights").replaceChildren(...Object.entries(feature_weights).map(([name, value]) =>
    html("label", {}, `${name} ${Math.round(100 * value)}%`, html("meter", { value }))));
  $("edges").parentElement.hidden = !edges;
  if (!edges) return;
  $("edges").setAttribute("viewBox", `0 0 ${edges.columns} ${edges.rows}`);
  $("edges").replaceChildren(
    svg("rect", { width: edges.columns, height: edges.rows }),
    ...Object.entries(edges.paths).map(([opacity, d]) => svg("path", { opacity, d })));
}
