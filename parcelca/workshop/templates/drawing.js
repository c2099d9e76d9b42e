// Drawing on the map. A shape is made in one stroke, or point by point with clicks, taps or Enter.

const SAME_POINT_PX = 12;
const STROKE_STEP_PX = 3;
const MOST_POINTS = 2000;

// A tool of the map. `onDone` is given the points, and `onChange` is called when `sketch` differs.
class Pen {
  points = [];
  pointer = null;
  stroke = [];

  constructor(map, isArea, onChange, onDone) {
    Object.assign(this, { map, isArea, onChange, onDone });
  }

  get canFinish() {
    return this.points.length >= (this.isArea ? 3 : 2);
  }

  // What is being drawn, as GeoJSON geometries.
  get sketch() {
    const line = [...this.points, ...(this.stroke.length ? this.stroke : this.points.length && this.pointer ? [this.pointer] : [])];
    return [shapeOf(line, this.isArea), { type: "MultiPoint", coordinates: this.points }];
  }

  // A second click on the last point finishes, and so does one on an area's first.
  click(point) {
    const isAt = (other) => other && this.pixelsBetween(point, other) < SAME_POINT_PX;
    if (this.canFinish && (isAt(this.points.at(-1)) || (this.isArea && isAt(this.points[0])))) return this.finish();
    if (!isAt(this.points.at(-1))) this.points.push(point);
    this.onChange();
  }

  hover(point) {
    this.pointer = point;
    if (this.points.length) this.onChange();
  }

  // A stroke too short to be a shape is a click by an unsteady hand. After clicks, it goes on from them.
  drag(stroke, isDone) {
    this.stroke = isDone ? [] : stroke;
    if (!isDone) return this.onChange();
    if (stroke.every((point) => this.pixelsBetween(point, stroke[0]) < 2 * SAME_POINT_PX)) return this.click(stroke[0]);
    const isWhole = !this.points.length;
    const kept = [stroke[0]];
    for (const point of stroke) if (this.pixelsBetween(point, kept.at(-1)) >= STROKE_STEP_PX) kept.push(point);
    this.points.push(...kept);
    if (isWhole) this.finish();
    else this.onChange();
  }

  key({ key }) {
    if (!this.points.length || !["Escape", "Backspace"].includes(key)) return false;
    this.points = key === "Escape" ? [] : this.points.slice(0, -1);
    this.onChange();
    return true;
  }

  finish() {
    const every = Math.ceil(this.points.length / MOST_POINTS);
    const points = this.points.filter((_, i) => i % every === 0);
    this.points = [];
    this.onDone(points);
  }

  pixelsBetween([x0, y0], [x1, y1]) {
    return Math.hypot(x1 - x0, y1 - y0) * this.map.pixelsPerMetre;
  }
}

function shapeOf(points, isArea) {
  return isArea ? { type: "Polygon", coordinates: [points] } : { type: "LineString", coordinates: points };
}

// A drawing as overlays of the map, on a white edge that sets it off from any colour below.
function overlaysOf({ kind, geometry, label, pane, dash }, colours) {
  const width = kind === "centre" ? 18 : geometry.type === "MultiPoint" ? 9 : kind === "road" ? 4 : 2.5;
  const own = { geometry, pane, label, dash, width, stroke: colours[kind], fill: kind === "protect" ? "url(#stripes)" : "none" };
  return [{ geometry, pane, stroke: "white", width: width + 3 }, own];
}
