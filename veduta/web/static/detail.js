// One image at full resolution, with the query warped onto its match.

import { boxOf } from "./boxes.js";
import { nameOf, titleOf } from "./cards.js";
import { showDialog } from "./dialogs.js";
import { $, enable, html, percent, refill, svg } from "./dom.js";
import { tell } from "./messages.js";
import { store } from "./store.js";
import { Viewer } from "./viewer.js";

const SIDE = 1000; // the overlay's width and height in the style sheet, before it is warped

const EVIDENCE = [
  ["like_best_grid", "Its edges are like those of the best matches"],
  ["like_best_patches", "Its parts are like those of the best matches"],
  ["like_best_details", "It has the details that the best matches share"],
  ["like_best_vector", "As a whole it is like the best matches"],
  ["like_best_fit", "It lines up with the best matches"],
  ["grid", "Its edges and textures are like the query's"],
  ["patches", "Its parts are like the query's"],
  ["vector", "As a whole it is like the query"],
  ["fit", "Its parts line up with the query's"],
  ["keypoints", "Its fine details line up with the query's"],
  ["lines", "Its lines lie on the query's"],
  ["sketch", "Its shape is like the sketch"],
  ["words", "It fits the words"],
];

const outline = svg("svg", { class: "layer" }, svg("polygon"), svg("polygon"));
let viewer, shown;

/** The page sets these. Each is given the match that is shown. */
export const actions = { search: null, collect: null };

/** `frame` has the `url` and the `box` of the query's crop, and `marks` keeps verdicts and notes. Both are optional. */
export async function openDetail(matches, n, context = {}) {
  const match = matches[n], { frame, marks } = context, step = (by) => () => openDetail(matches, (n + by + matches.length) % matches.length, context);
  const compared = Boolean(frame && match.transform && !match.gone);
  const isAnother = !$("detail").open || shown.match.key !== match.key;
  shown = { match, list: context.list, warp: compared && warpOf(match, frame.box) };
  refill($("detail-name"), [nameOf(`${match.number === null ? "" : `${match.number ?? n + 1}. `}${titleOf(match)}`)]);
  [$("previous").onclick, $("next").onclick] = [step(-1), step(1)];
  $("comparing").hidden = $("warped").hidden = !compared;
  if (compared) $("overlay").src = frame.url;
  $("zoom").hidden = !match.width;
  for (const id of ["zoom", "reuse"]) enable($(id), match.gone && "This image has left the collection.");
  for (const id of ["previous", "next"]) enable($(id), matches.length < 2 && "There is no other.");
  $("zoom").onclick = () => viewer.size && viewer.fit(boxOf(match));
  $("add").onclick = () => actions.collect({ ...match, note: marks?.of(match)?.note });
  $("reuse").onclick = () => actions.search(match);
  showMarks(match, marks);
  showFacts(match);
  showDialog($("detail"));
  if (!viewer) {
    viewer = new Viewer($("whole"), place);
    $("whole").append(outline);
  }
  compare();
  if (!isAnother) return place();
  $("missing").hidden = true;
  const opened = viewer.open(match.gone ? null : match.key, null, match.gone ? [1, 1] : match.image_size);
  place();
  $("missing").hidden = !(await opened).missing || shown.match.key !== match.key;
}

/** If the open match came from a `list` that has changed, shows it as it is there now. */
export function followDetail(matches, context) {
  if (!$("detail").open || shown.list !== context.list) return;
  const { match } = shown, n = ["key", "picture"].map((name) => matches.findIndex((own) => own[name] === match[name])).find((n) => n >= 0);
  if (n !== undefined) return openDetail(matches, n, context);
  $("detail").close();
  tell(`${titleOf(match)} is no longer among the matches.`);
}

/** From the overlay's pixels to the image's, with any perspective. */
function warpOf({ transform: [[a, b, c], [d, e, f], [g, h, i]] }, [x, y, width, height]) {
  const w = g * (x + width / 2) + h * (y + height / 2) + i;
  const values = [a, d, 0, g, b, e, 0, h, 0, 0, w, 0, c, f, 0, i].map((value) => value / w);
  return new DOMMatrix(values).translate(x, y).scale(width / SIDE, height / SIDE);
}

function place() {
  const { match, warp } = shown, ready = Boolean(viewer.size) && !match.gone;
  outline.style.visibility = $("overlay").style.visibility = ready ? "" : "hidden";
  if (!ready) return;
  const { matrix } = viewer, [x, y, width, height] = boxOf(match);
  const corners = match.corners ?? (width ? [[x, y], [x + width, y], [x + width, y + height], [x, y + height]] : []);
  const points = corners.map(([x, y]) => matrix.transformPoint({ x, y })).map(({ x, y }) => `${x},${y}`).join(" ");
  for (const polygon of outline.children) polygon.setAttribute("points", points);
  if (warp) $("overlay").style.transform = matrix.multiply(warp);
}

function compare() {
  const mode = ($("panes").dataset.mode = shown.warp ? $("modes").querySelector(":checked").value : "");
  $("blend").disabled = mode !== "fade";
  $("warped").style.opacity = mode === "fade" ? $("blend").value / 100 : 1;
}

function showMarks(match, marks) {
  const showVerdicts = () => refill($("judging"), marks?.kept.kind === "queries" ? marks.buttons(match) : []);
  showVerdicts();
  $("judging").onclick = showVerdicts;
  $("noting").hidden = !marks;
  $("remark").value = marks?.of(match)?.note ?? "";
  $("remark").oninput = () => marks.update(match, { note: $("remark").value });
}

function showFacts(match) {
  const metadata = Object.entries(match.metadata ?? {}), angle = Math.round(match.angle ?? 0) % 360;
  const facts = [
    ["Image", match.gone ? `${match.image}, which has left the collection` : match.image],
    ["Box", match.width && boxOf(match).join(", ")],
    ["Score", match.score && `${match.score.toFixed(2)}, ${match.convincing ? "" : "not "}convincing`],
    ["Probability", match.probability != null && percent(match.probability)],
    ["Why", reasons(match.evidence ?? {})],
    ["Pose", [match.mirrored && "mirrored", angle && `turned ${angle}°`].filter(Boolean).join(", ")],
    ["Date", !match.written_date && match.shown_date],
    ["Position", match.position?.join(", ")],
    ["Copies", match.copies?.join("; ")],
    ...metadata.map(([name, text]) => [name, text === match.link ? html("a", { href: text, target: "_blank", rel: "noreferrer" }, text) : text]),
    ["Resolution", !store.originals && "This is the store's small copy. Start the server with --folder to see the file itself."],
  ];
  refill($("facts"), facts.flatMap(([name, text]) => (text ? [html("dt", {}, name), html("dd", {}, text)] : [])));
}

/** The points that each piece of evidence adds to the score, the most first. */
function reasons(evidence) {
  const counted = Object.entries(evidence).filter(([, points]) => Math.abs(points) >= 0.05).sort((a, b) => b[1] - a[1]);
  const meaning = (column) => EVIDENCE.find(([ending]) => column.endsWith(ending))?.[1] ?? column;
  return counted.length && html("ul", { id: "reasons" }, ...counted.map(([column, points]) =>
    html("li", { title: column }, html("b", {}, `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)} `), meaning(column))));
}

$("comparing").oninput = compare;
