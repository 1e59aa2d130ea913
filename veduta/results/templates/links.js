// Draws the links of a page. Values are known by their numbers.

const MOST_ROWS = 60; // of the timeline, and of the cards of one motif

const { values, nodes, edges, drawnEdges } = content;
const motifs = content.motifs.map(({ title, impressions }) => ({
  title,
  impressions: impressions.map(([owners, image, caption, years, crop]) => ({ owners, image, caption, years, crop })),
}));
const heaviest = edges[0]?.[3] ?? 1;

const shortened = (text, most = 26) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
const counted = (n) => `${n} motif${n === 1 ? "" : "s"}`;
const ownedBy = (motif, value) => motif.impressions.filter(({ owners }) => owners.includes(value));

/** Two values that have a motif only in one and the same image do not share it. */
const areApart = (own, other) => own.length && other.length && [...own, ...other].some(({ image }) => image !== own[0].image);

function pressable(tag, attributes, label, onclick, ...children) {
  const onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), onclick());
  return svg(tag, { ...attributes, role: "button", tabindex: 0, onclick, onkeydown }, svg("title", {}, label), ...children);
}

const linkShape = (tag, attributes, [source, target, count]) =>
  pressable(tag, attributes, `${values[source]} and ${values[target]}: ${counted(count)}`, () => showLink(source, target));

function card({ owners, image, caption, crop }) {
  return html("figure", { class: "card" }, crop && html("img", { src: crop, alt: "" }),
    html("figcaption", { class: "soft" }, html("b", {}, owners.map((value) => values[value]).join("; ")), image, html("br"), caption));
}

function showImpressions(heading, groups) {
  $("impressions").replaceChildren(html("h2", {}, heading), ...groups.slice(0, MOST_ROWS).flatMap(([title, impressions]) => [
    html("h3", {}, title),
    html("div", { class: "cards" }, ...impressions.slice(0, MOST_ROWS).map(card)),
    impressions.length > MOST_ROWS ? html("p", { class: "soft" }, `And ${impressions.length - MOST_ROWS} more.`) : "",
  ]), groups.length > MOST_ROWS ? html("p", { class: "soft" }, `And ${counted(groups.length - MOST_ROWS)} more.`) : "");
  $("behind").showModal();
}

function showLink(source, target) {
  const sides = motifs.map((motif) => [motif.title, ownedBy(motif, source), ownedBy(motif, target)]);
  const shared = sides.filter(([, own, other]) => areApart(own, other));
  const turns = (own, other) => [...new Set([own[0], other[0], ...own, ...other])];
  showImpressions(`${values[source]} and ${values[target]}`, shared.map(([title, own, other]) => [title, turns(own, other)]));
}

function showPartners() {
  const value = Number($("value").value), partners = new Map();
  for (const motif of motifs) {
    const own = ownedBy(motif, value);
    if (!own.length) continue;
    const others = Map.groupBy(motif.impressions.flatMap((each) => each.owners.map((owner) => ({ ...each, owner }))), ({ owner }) => owner);
    for (const [other, impressions] of others) {
      const [count, weight] = partners.get(other) ?? [0, 0];
      if (other !== value && areApart(own, impressions)) partners.set(other, [count + 1, weight + 1 / (others.size - 1)]);
    }
  }
  $("partners").replaceChildren(...[...partners].sort((a, b) => b[1][1] - a[1][1]).map(([other, [count, weight]]) =>
    html("li", {}, html("button", { onclick: () => showLink(value, other) }, `${values[other]}: ${counted(count)}, weight ${weight.toFixed(2)}`))));
}

function drawGraph() {
  const points = new Map(nodes.map(([value, x, y]) => [value, [500 + 400 * x, 320 + 280 * y]]));
  const lines = edges.slice(0, drawnEdges).reverse().map((edge) => {
    const [[x1, y1], [x2, y2]] = edge.slice(0, 2).map((value) => points.get(value));
    return linkShape("line", { x1, y1, x2, y2, "stroke-width": 2.5 + (8 * edge[3]) / heaviest }, edge);
  });
  const choose = (value) => {
    $("value").value = value;
    showPartners();
    $("value").focus();
  };
  const dots = [...points].map(([value, [x, y]]) => pressable("g", {}, values[value], () => choose(value),
    svg("circle", { cx: x, cy: y, r: 6 }), svg("text", { x, y: y - 11 }, shortened(values[value]))));
  $("graph").append(svg("svg", { viewBox: "0 0 1000 630" }, ...lines, ...dots));
}

function drawMatrix() {
  const [cell, margin] = [20, 190], places = new Map(nodes.map(([value], n) => [value, margin + cell * n])), side = margin + cell * nodes.length;
  const labels = [...places].flatMap(([value, at]) => [
    svg("text", { x: margin - 6, y: at + 14, "text-anchor": "end" }, shortened(values[value])),
    svg("text", { transform: `translate(${at + 14} ${margin - 6}) rotate(-90)` }, shortened(values[value])),
  ]);
  const squares = edges.flatMap((edge) => [edge.slice(0, 2), [edge[1], edge[0]]].map(([row, column]) =>
    linkShape("rect", { x: places.get(column), y: places.get(row), width: cell - 1, height: cell - 1, opacity: 0.2 + (0.8 * edge[3]) / heaviest }, edge)));
  for (const square of squares) square.tabIndex = -1; // the list of one value serves the keyboard
  $("matrix").append(svg("svg", { width: side, height: side }, ...labels, ...squares));
}

function drawTimeline() {
  const dated = motifs.map((motif) => [motif, Map.groupBy(motif.impressions.filter(({ years }) => years.length), ({ years }) => years[0])])
    .filter(([, byYear]) => byYear.size);
  const rows = dated.slice(0, MOST_ROWS).sort((a, b) => Math.min(...a[1].keys()) - Math.min(...b[1].keys()));
  const part = dated.length > rows.length ? `The first ${rows.length} of ${dated.length} motifs. ` : "";
  $("timeline-note").textContent = rows.length ? `${part}A dot is a year in which a motif was used.` : "No impression of these motifs has a date.";
  if (!rows.length) return;
  const years = rows.flatMap(([, byYear]) => [...byYear.keys()]), [first, last] = [Math.min, Math.max].map((end) => years.reduce((a, b) => end(a, b)));
  const at = (year) => 210 + (760 * (year - first)) / (last - first || 1), height = 24 * rows.length + 24;
  const ticks = [...new Set([0, 1, 2, 3, 4].map((n) => Math.round(first + ((last - first) * n) / 4)))].flatMap((year) => [
    svg("line", { x1: at(year), x2: at(year), y1: 0, y2: height - 20 }),
    svg("text", { x: at(year), y: height - 5, "text-anchor": "middle" }, String(year)),
  ]);
  const marks = rows.flatMap(([motif, byYear], n) => [
    svg("text", { x: 0, y: 24 * n + 16 }, shortened(motif.title)),
    svg("line", { class: "span", x1: at(Math.min(...byYear.keys())), x2: at(Math.max(...byYear.keys())), y1: 24 * n + 12, y2: 24 * n + 12 }),
    ...[...byYear].map(([year, impressions]) =>
      pressable("circle", { cx: at(year), cy: 24 * n + 12, r: 6 }, `${motif.title}, ${year}`, () => showImpressions(String(year), [[motif.title, impressions]]))),
  ]);
  $("timeline").append(svg("svg", { viewBox: `0 0 1000 ${height}` }, ...ticks, ...marks));
}

if (nodes.length) {
  $("value").append(...values.map((text, value) => html("option", { value }, shortened(text, 80))));
  $("value").value = edges[0][0];
  $("value").onchange = showPartners;
  for (const draw of [drawGraph, showPartners, drawMatrix, drawTimeline]) draw();
}
