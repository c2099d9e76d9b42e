// The map of every page. `map_script()` and `map_style()` in maps/packing.py give its code.
//
//   const map = new CellMap(element, await loadGeometry(packed));   any element that has a size
//   await map.show([{ caption, codes, colours, backdrop, hatch, newRoads }]);   a pane for each
//   showLegend(element, legends);
//   map.link(other);                       two maps then pan and zoom as one, as panes always do
//   map.setOverlays([{ geometry, stroke, fill, width, dash, label, pane }]);      GeoJSON geometry
//   map.select(cells);  map.goTo(box, room);  map.showAll();  map.view = { centre, zoom };
//   map.toMap([clientX, clientY], pane);  map.toScreen(point, pane);  map.cellAt(point, pane);
//   map.onPick = (cell) => {};  map.onMove = () => {};
//   map.tool = { click(point, cell), hover(point), drag(points, isDone), key(event) };  or null
//
// A point is [x, y], in metres to the right of and below the map's top left corner. A cell is a
// position among the cells that are drawn, or -1. gestures.js says how a tool is driven.

const MOST_SCREEN_PIXELS = 6e6;
const SHARPEN_AFTER_MS = 140;
const VEIL = 0x70; // How far the backdrop hides an aerial image.
const SELECTED = [{ stroke: "white", width: 6 }, { stroke: "#0047d6", width: 3 }];
const CONTROLS = `
  <div class="panes" tabindex="0" role="application"
    aria-label="Map. Arrows move it, plus and minus zoom, and Enter picks what is under the cross."></div>
  <div class="zoom">
    <button type="button" aria-label="Zoom in">+</button>
    <button type="button" aria-label="Zoom out">−</button>
    <button type="button" aria-label="Show all">All</button>
    <button type="button" aria-label="Aerial image" aria-pressed="true">Photo</button>
  </div>`;

class CellMap {
  tool = null;
  onPick = (cell) => this.select([cell]);
  onMove = () => {};
  panes = [];
  overlays = [];
  selected = [];
  linked = [];

  constructor(element, geometry) {
    element.classList.add("cell-map");
    element.innerHTML = CONTROLS;
    Object.assign(this, { element: element.firstElementChild, geometry, size: geometry.size });
    this.zoom = 1;
    this.centre = this.size.map((metres) => metres / 2);
    const actions = [() => this.zoomBy(2), () => this.zoomBy(0.5), () => this.showAll(), () => this.toggleAerial()];
    this.aerialButton = element.querySelector("[aria-pressed]");
    this.aerialButton.hidden = !geometry.aerial;
    this.hasAerial = Boolean(geometry.aerial);
    element.querySelectorAll("button").forEach((button, i) => (button.onclick = actions[i]));
    listenToPointers(this);
    listenToKeys(this);
    new ResizeObserver(() => this.redraw()).observe(this.element);
  }

  // A pane may bring a `geometry` of its own. Of calls that overlap, the last one wins.
  async show(layers) {
    this.asked = layers;
    const colours = await Promise.all(layers.map((layer) => colourCells(layer, this.hasAerial ? VEIL : 0xff)));
    const hatches = await Promise.all(layers.map(({ hatch }) => hatch && (hatch.outlines ??= Outlines.of(hatch))));
    if (this.asked !== layers) return;
    if (layers.length !== this.panes.length) {
      this.element.innerHTML = "<figure><svg></svg><canvas></canvas><svg></svg><figcaption></figcaption></figure>".repeat(layers.length);
    }
    this.panes = layers.map(({ caption = "", newRoads, geometry = this.geometry }, i) => {
      const [under, canvas, svg, label] = this.element.children[i].children;
      label.textContent = caption;
      return { under, canvas, svg, geometry, colours: colours[i], hatch: hatches[i], newRoads };
    });
    this.draw(2);
  }

  toggleAerial() {
    this.aerialButton.ariaPressed = this.hasAerial = !this.hasAerial;
    return this.show([...this.asked]);
  }

  link(other) {
    this.linked.push(other);
    other.linked.push(this);
    other.view = this.view;
  }

  setOverlays(overlays) {
    this.overlays = overlays;
    this.annotate();
  }

  select(cells) {
    this.selected = cells.filter((cell) => cell >= 0);
    this.annotate();
  }

  get view() {
    return { centre: this.centre, zoom: this.zoom };
  }

  set view({ centre, zoom }) {
    for (const map of [this, ...this.linked]) {
      map.centre = centre.map((metres, i) => clamped(metres, 0, this.size[i]));
      map.zoom = this.allowedZoom(zoom);
      map.redraw();
    }
  }

  allowedZoom(zoom) {
    return clamped(zoom, 0.8, Math.max(4, Math.max(...this.size) / this.geometry.shapes.cellMetres / 2));
  }

  get pixelsPerMetre() {
    const { clientWidth, clientHeight } = this.panes[0].canvas;
    return 0.98 * this.zoom * Math.min(clientWidth / this.size[0], clientHeight / this.size[1]);
  }

  toMap(onScreen, pane = 0) {
    const middle = middleOf(this.panes[pane].canvas);
    return onScreen.map((pixels, i) => this.centre[i] + (pixels - middle[i]) / this.pixelsPerMetre);
  }

  toScreen(point, pane = 0) {
    const middle = middleOf(this.panes[pane].canvas);
    return point.map((metres, i) => middle[i] + (metres - this.centre[i]) * this.pixelsPerMetre);
  }

  // A picture of one pixel, so the answer does not wait for the next drawing.
  cellAt([x, y], pane = 0) {
    const found = new Int32Array(1);
    const { shapes, origin } = this.panes[pane].geometry;
    shapes.locate(found, 1, 1, { scale: 1, left: 0.5 - x + origin[0], top: 0.5 - y + origin[1] });
    return found[0];
  }

  showAll() {
    this.goTo([0, 0, ...this.size]);
  }

  // The box takes one part in `room` of the map's width or height, which is `least` metres or more.
  goTo([x0, y0, x1, y1], room = 1, least = 0) {
    const zoom = Math.min(...[x1 - x0, y1 - y0].map((metres, i) => this.size[i] / Math.max(metres * room, least)));
    this.view = { centre: [(x0 + x1) / 2, (y0 + y1) / 2], zoom: Math.max(1, zoom) };
  }

  zoomBy(factor, around = this.centre) {
    const zoom = this.allowedZoom(this.zoom * factor);
    this.view = { centre: around.map((at, i) => at + ((this.centre[i] - at) * this.zoom) / zoom), zoom };
  }

  panBy(...pixels) {
    this.view = { centre: this.centre.map((at, i) => at - pixels[i] / this.pixelsPerMetre), zoom: this.zoom };
  }

  // Coarse at once, and sharp when the hand rests.
  redraw() {
    cancelAnimationFrame(this.nextFrame);
    clearTimeout(this.sharpening);
    this.element.ariaBusy = "true";
    this.nextFrame = requestAnimationFrame(() => {
      this.draw(1);
      this.sharpening = setTimeout(() => {
        this.draw(2);
        this.element.ariaBusy = "false";
        this.onMove();
      }, SHARPEN_AFTER_MS);
    });
  }

  draw(sharpness) {
    if (!this.panes.length) return;
    this.layOut();
    const { clientWidth, clientHeight } = this.panes[0].canvas;
    if (!clientWidth || !clientHeight) return;
    const density = Math.min(sharpness, Math.sqrt(MOST_SCREEN_PIXELS / (clientWidth * clientHeight * this.panes.length)));
    const [width, height] = [clientWidth, clientHeight].map((css) => Math.round(css * density));
    const view = this.viewOf(width, height, density);
    for (const { canvas, geometry, colours, hatch } of this.panes) {
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      const context = canvas.getContext("2d");
      const borders = (geometry.shapes.borderStrength(this.pixelsPerMetre) * density) / 2;
      const image = geometry.paint(width, height, view, colours, borders);
      if (hatch) drawHatch(image, hatch, view, density);
      context.putImageData(image, 0, 0);
      context.setTransform(view.scale, 0, 0, view.scale, view.left, view.top);
      // Lines of up to one pixel of the canvas are drawn many times faster than wider ones.
      context.lineWidth = (this.zoom < 3 ? 0.99 : 1.2 * density) / view.scale;
      context.strokeStyle = this.panes.length > 1 && this.zoom < 3 ? "#8d8a86" : "#3d3a36";
      context.lineJoin = "round";
      context.stroke(this.geometry.roads);
    }
    this.annotate();
  }

  viewOf(width, height, density) {
    const scale = this.pixelsPerMetre * density;
    return { scale, left: width / 2 - this.centre[0] * scale, top: height / 2 - this.centre[1] * scale };
  }

  // As many columns as make the maps largest.
  layOut() {
    const { clientWidth, clientHeight } = this.element;
    const count = this.panes.length;
    const scaleWith = (columns) =>
      Math.min(clientWidth / columns / this.size[0], clientHeight / Math.ceil(count / columns) / this.size[1]);
    const choices = Array.from({ length: count }, (_, i) => i + 1);
    const columns = choices.reduce((best, n) => (scaleWith(n) > scaleWith(best) ? n : best));
    this.element.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
  }

  // All that lies over the cells. It costs no pixels, so a tool may call for it at every move.
  annotate() {
    const outlines = this.selected.map((cell) => this.geometry.shapes.outline(cell));
    const selection = SELECTED.map((look) => ({ ...look, geometry: { type: "MultiPolygon", coordinates: outlines } }));
    this.panes.forEach(({ canvas: { clientWidth, clientHeight }, svg, under, newRoads }, pane) => {
      if (!clientWidth || !clientHeight) return;
      const view = this.viewOf(clientWidth, clientHeight, 1);
      const roads = { geometry: { type: "MultiLineString", coordinates: newRoads || [] }, stroke: "#005fcc" };
      const overlays = [roads, ...this.overlays.filter((overlay) => (overlay.pane ?? pane) === pane), ...selection];
      for (const each of [svg, under]) each.setAttribute("viewBox", `0 0 ${clientWidth} ${clientHeight}`);
      if (this.hasAerial) drawAerial(this.geometry, view, under);
      else under.replaceChildren();
      svg.replaceChildren(
        ...overlays.flatMap((overlay) => drawOverlay(overlay, view)),
        ...drawNames(this.geometry, view, clientWidth, clientHeight),
        drawCross(clientWidth / 2, clientHeight / 2),
        ...(pane ? [] : [drawBearings(clientHeight, view.scale, this.geometry.north)]),
      );
    });
  }
}

function showLegend(element, legends) {
  const row = ([label, colour, amount = ""]) =>
    made("div", {}, made("i", { style: `background: ${colour}` }), label, made("small", {}, amount));
  const sections = legends.filter(([, rows]) => rows.length);
  element.classList.add("map-legend");
  element.replaceChildren(...sections.map(([title, rows, amounts = ""]) => made("section", {}, made("h3", {}, title, made("small", {}, amounts)), ...rows.map(row))));
}

// A pixel's colour for each cell. Where a layer has the code 0, its backdrop shows.
async function colourCells({ codes, colours, backdrop }, opacityOfBackdrop, opacity = 0xff) {
  const own = await unpackedOnce(codes);
  const pixels = Uint32Array.of(0, ...colours.map((colour) => asPixel(colour, opacity)));
  const found = backdrop ? await colourCells(backdrop, 0, opacityOfBackdrop) : new Uint32Array(own.length);
  for (let cell = 0; cell < own.length; cell++) if (own[cell]) found[cell] = pixels[own[cell]];
  return found;
}

// A colour as the four bytes of a pixel, red lowest.
function asPixel(hex, opacity) {
  const rgb = parseInt(hex.slice(1), 16);
  return ((opacity << 24) | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

// Children that are text stay text.
function made(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function middleOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

function clamped(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
