// Puts the points of a page on its map, and lists them.

function drawMap({ features, tiles }) {
  const map = L.map("map", { maxZoom: 19, attributionControl: false }), bounds = L.latLngBounds();
  if (tiles) L.tileLayer(tiles, { maxZoom: 19 }).addTo(map);
  L.control.scale().addTo(map);
  map.setView([0, 0], 2);
  for (const { geometry, properties: { query, radius_m, image, title, date, credit, probability, crop } } of features) {
    const point = L.latLng(...geometry.coordinates.toReversed()), where = `${point.lat.toFixed(5)}, ${point.lng.toFixed(5)}`;
    const likely = probability && `probability ${Math.min(Math.round(100 * probability), 99)}%`;
    const text = (image ? [title, date, where, likely, credit] : [`${query} was made within ${radius_m.toLocaleString("en")} m of ${where}`, likely]).filter(Boolean).join(", ");
    const shape = image ? L.circleMarker(point, { radius: 8, color: "#fff", fillColor: "#25221d", fillOpacity: 1, weight: 2 }) : L.circle(point, { radius: radius_m, color: "#b0431c" });
    shape.addTo(map).bindPopup(html("div", {}, crop && html("img", { src: crop, alt: "" }), text));
    bounds.extend(point.toBounds(3 * (radius_m ?? 100)));
    $("points").append(html("li", {}, html("button", { onclick: () => (shape.openPopup(), $("map").scrollIntoView({ block: "nearest" })) }, text)));
  }
  map.fitBounds(bounds, { animate: false });
}

if (content.features.length) drawMap(content);
