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

// The names that fit. Each takes the squares that it runs through and those around them.
function drawNames({ names, labels }, { scale, left, top }, pageWidth, pageHeight) {
  const [LETTER, SQUARE, REPEATED_AFTER] = [0.6 * 12, 1.6 * 12, 40 * 12];
  const [taken, placed, texts] = [new Set(), names.map(() => []), []];
  for (const [name, x0, y0, x1, y1, room] of labels) {
    const [x, y] = [((x0 + x1) / 2) * scale + left, ((y0 + y1) / 2) * scale + top];
    const { length } = names[name];
    if (x < 0 || y < 0 || x > pageWidth || y > pageHeight || (room && room * scale < 0.7 * LETTER * length)) continue;
    if (placed[name].some(([a, b]) => Math.hypot(a - x, b - y) < REPEATED_AFTER)) continue;
    const angle = Math.atan((y1 - y0) / (x1 - x0 || 1e-9));
    const squares = Array.from({ length: length + 1 }, (_, i) => (i - length / 2) * LETTER).map(
      (along) => Math.floor((x + along * Math.cos(angle)) / SQUARE) * 1000 + Math.floor((y + along * Math.sin(angle)) / SQUARE),
    );
    if (squares.some((square) => taken.has(square))) continue;
    for (const square of squares) for (const dx of [-1000, 0, 1000]) for (const dy of [-1, 0, 1]) taken.add(square + dx + dy);
    placed[name].push([x, y]);
    const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
    texts.push(drawn("text", { class: room ? "street" : "place", transform }, names[name]));
  }
  return texts;
}

function drawAerial({ aerial, size }, { scale, left, top }, svg) {
  const image = svg.firstChild ?? svg.appendChild(drawn("image", { href: aerial, preserveAspectRatio: "none" }));
  for (const [name, value] of Object.entries({ x: left, y: top, width: size[0] * scale, height: size[1] * scale })) image.setAttribute(name, value);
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
