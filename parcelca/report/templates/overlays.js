// What is drawn over the cells, as SVG in the pixels of the page.

function drawn(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function drawOverlay({ geometry, stroke = "#0047d6", fill = "none", width, dash = "none", label }, view) {
  const { type, coordinates } = geometry;
  const place = ([x, y]) => [x * view.scale + view.left, y * view.scale + view.top];
  const isPoint = type.endsWith("Point");
  // A point is a line of no length, with round ends.
  const lines = {
    Point: () => [[coordinates, coordinates]],
    MultiPoint: () => coordinates.map((point) => [point, point]),
    LineString: () => [coordinates],
    MultiPolygon: () => coordinates.flat(),
  }[type]?.() ?? coordinates;
  const placed = lines.filter((line) => line.length).map((line) => line.map(place));
  if (!placed.length) return [];
  const isArea = type.endsWith("Polygon");
  const d = placed.map((line) => `M${line.join(" ")}${isArea ? "Z" : ""}`).join("");
  const look = { stroke, fill: isArea ? fill : "none", "stroke-width": width ?? (isPoint ? 12 : 3), "stroke-dasharray": dash };
  const path = drawn("path", { class: "overlay", d, ...look });
  if (!label) return [path];
  const [x, y] = [0, 1].map((axis) => placed[0].reduce((sum, point) => sum + point[axis], 0) / placed[0].length);
  return [path, drawn("text", { class: "label", x, y: isArea ? y : y - 16 }, label)];
}

function drawCross(x, y) {
  const d = `M${x - 14} ${y}h10m8 0h10M${x} ${y - 14}v10m0 8v10`;
  return drawn("g", { class: "cross" }, drawn("path", { d }), drawn("path", { d }));
}

// The scale bar and the north arrow scale with the map, also on paper.
function drawBearings(height, pixelsPerMetre, north) {
  const most = 120 / pixelsPerMetre;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = [5, 2, 1].find((step) => step * power <= most) * power;
  const width = metres * pixelsPerMetre;
  const arrow = [drawn("path", { d: "M0-4 5 12 0 9-5 12z" }), drawn("text", { y: -11 }, "N")];
  return drawn(
    "g",
    { class: "bearings", transform: `translate(4 ${height - 42})` },
    drawn("rect", { class: "plate", width: width + 42, height: 38, rx: 4 }),
    drawn("rect", { class: "scale", x: 8, y: 28, width, height: 3 }),
    drawn("text", { x: 8 + width / 2, y: 17 }, metres >= 1000 ? `${metres / 1000} km` : `${metres} m`),
    ...(north === null ? [] : [drawn("g", { transform: `translate(${width + 26} 21) rotate(${north})` }, ...arrow)]),
  );
}
