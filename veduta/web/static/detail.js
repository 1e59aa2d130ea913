// One match in its whole image, with the query laid over it.

import { titleOf } from "./api.js";
import { $, html, svg } from "./dom.js";
import { boxOf, imageOf } from "./results.js";

/** `query` has the `url` of the query's crop. `onReuse` is given a match to search with. */
export function openDetail(matches, n, query, onReuse) {
  const match = matches[n], { x, y, width, height, image_size } = match, overlay = overlayOf(match, query);
  $("detail-name").textContent = `${match.rank}. ${titleOf(match)}`;
  $("whole").replaceChildren(imageOf(match, true), overlay, svg("rect", { x, y, width, height }), svg("rect", { x, y, width, height }));
  $("blend").oninput = $("zoom").oninput = () => {
    const near = [x - width / 4, y - height / 4, 1.5 * width, 1.5 * height];
    $("whole").setAttribute("viewBox", ($("zoom").checked ? near : [0, 0, ...image_size]).join(" "));
    overlay.setAttribute("opacity", $("blend").value / 100);
  };
  $("blend").oninput();
  const facts = [
    ["Box", boxOf(match).join(", ")],
    ["Score", `${match.score.toFixed(2)}, ${match.convincing ? "" : "not "}convincing`],
    ["Match", [match.mirrored && "mirrored", match.angle && `turned ${match.angle}°`].filter(Boolean).join(", ")],
    ["Date", Object.keys(match.metadata).some((name) => name.toLowerCase() === "date") ? null : match.date],
    ["Position", match.position?.join(", ")],
    ["Copies", match.copies.join("; ")],
    ...Object.entries(match.metadata),
  ];
  $("facts").replaceChildren(...facts.flatMap(([name, text]) => (text ? [html("dt", {}, name), html("dd", {}, text)] : [])));
  $("previous").onclick = () => openDetail(matches, (n || matches.length) - 1, query, onReuse);
  $("next").onclick = () => openDetail(matches, (n + 1) % matches.length, query, onReuse);
  $("reuse").onclick = () => {
    $("detail").close();
    onReuse(match);
  };
  if (!$("detail").open) $("detail").showModal();
}

/** The query is laid on the match's corners, as nearly as a map without perspective can. */
function overlayOf({ corners: [a, b, c, d] }, { url }) {
  const across = [0, 1].map((n) => (b[n] - a[n] + c[n] - d[n]) / 2), down = [0, 1].map((n) => (d[n] - a[n] + c[n] - b[n]) / 2);
  const transform = `matrix(${[...across, ...down, ...[0, 1].map((n) => (a[n] + b[n] + c[n] + d[n]) / 4)]})`;
  return svg("image", { id: "overlay", href: url, x: -0.5, y: -0.5, width: 1, height: 1, transform, preserveAspectRatio: "none" });
}
