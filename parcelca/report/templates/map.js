// One or more canvases that show the same geometry, and pan and zoom together.

const MOST_SCREEN_PIXELS = 6e6;
const SHARPEN_AFTER_MS = 140;
const CLICK_WITHIN_PX = 4;

class MapPanes {
  constructor(element, geometry, size, roads, { onPick, onMove }) {
    Object.assign(this, { element, geometry, size, roads, onPick, onMove });
    this.zoom = 1;
    this.centre = [size[0] / 2, size[1] / 2];
    this.canvases = [];
    this.listenToPointers();
    this.listenToKeys();
    new ResizeObserver(() => this.canvases.length && this.moved()).observe(element);
  }

  // For each pane, a caption and a colour for each cell.
  show(panes) {
    const keepsLayout = panes.length === this.canvases.length;
    if (!keepsLayout) this.layOut(panes.length);
    this.colours = panes.map((pane) => pane.colours);
    this.canvases.forEach((canvas, i) => (canvas.nextSibling.textContent = panes[i].caption));
    if (keepsLayout) this.paint();
    else this.draw(2);
  }

  // As many columns as make the maps largest.
  layOut(count) {
    const { clientWidth, clientHeight } = this.element;
    const scaleWith = (columns) =>
      Math.min(clientWidth / columns / this.size[0], clientHeight / Math.ceil(count / columns) / this.size[1]);
    const choices = Array.from({ length: count }, (_, i) => i + 1);
    const columns = choices.reduce((best, n) => (scaleWith(n) > scaleWith(best) ? n : best));
    this.element.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
    this.element.innerHTML = "<figure><canvas></canvas><figcaption></figcaption></figure>".repeat(count);
    this.canvases = [...this.element.querySelectorAll("canvas")];
  }

  select(cell) {
    this.selected = cell >= 0 ? this.geometry.outline(cell) : null;
    this.paint();
  }

  get pixelsPerMetre() {
    const { clientWidth, clientHeight } = this.canvases[0];
    return 0.98 * this.zoom * Math.min(clientWidth / this.size[0], clientHeight / this.size[1]);
  }

  showAll() {
    this.goTo([0, 0, ...this.size], 1);
  }

  goTo([x0, y0, x1, y1], room) {
    this.centre = [(x0 + x1) / 2, (y0 + y1) / 2];
    this.zoom = Math.max(1, Math.min(this.size[0] / (x1 - x0), this.size[1] / (y1 - y0)) / room);
    this.moved();
  }

  // The point at (dx, dy) pixels from the middle stays where it is.
  zoomBy(factor, dx = 0, dy = 0) {
    const before = this.pixelsPerMetre;
    const most = Math.max(4, Math.max(...this.size) / this.geometry.cellMetres / 2);
    this.zoom = Math.max(0.8, Math.min(most, this.zoom * factor));
    const shift = this.pixelsPerMetre / before - 1;
    this.panBy(-dx * shift, -dy * shift);
  }

  panBy(dx, dy) {
    const moved = [dx, dy].map((pixels, i) => this.centre[i] - pixels / this.pixelsPerMetre);
    this.centre = moved.map((metres, i) => Math.max(0, Math.min(this.size[i], metres)));
    this.moved();
  }

  // Coarse at once, and sharp when the hand rests.
  moved() {
    cancelAnimationFrame(this.nextFrame);
    clearTimeout(this.sharpening);
    this.element.ariaBusy = "true";
    this.nextFrame = requestAnimationFrame(() => {
      this.draw(1);
      this.sharpening = setTimeout(() => {
        this.draw(2);
        this.element.ariaBusy = "false";
      }, SHARPEN_AFTER_MS);
    });
  }

  draw(sharpness) {
    const { clientWidth, clientHeight } = this.canvases[0];
    if (!clientWidth || !clientHeight) return;
    const area = clientWidth * clientHeight * this.canvases.length;
    this.density = Math.min(sharpness, Math.sqrt(MOST_SCREEN_PIXELS / area));
    const [width, height] = [clientWidth, clientHeight].map((css) => Math.round(css * this.density));
    const scale = this.pixelsPerMetre * this.density;
    this.view = { scale, left: width / 2 - this.centre[0] * scale, top: height / 2 - this.centre[1] * scale };
    if (this.image?.width !== width || this.image.height !== height) {
      this.image = new ImageData(width, height);
      this.cells = new Int32Array(width * height);
    }
    this.geometry.locate(this.cells, width, height, this.view);
    this.paint();
    this.onMove(this.pixelsPerMetre);
  }

  paint() {
    const { cells, image } = this;
    const { width, height } = image;
    const pixels = new Uint32Array(image.data.buffer);
    const strength = (this.geometry.borderStrength(this.pixelsPerMetre) * this.density) / 2;
    const kept = Math.round(256 * (1 - strength));
    this.canvases.forEach((canvas, pane) => {
      const colours = this.colours[pane];
      for (let i = 0; i < cells.length; i++) {
        const cell = cells[i];
        const isBorder = kept < 256 && i >= width && (cell !== cells[i - 1] || cell !== cells[i - width]);
        if (cell < 0) pixels[i] = isBorder ? (256 - kept) << 24 : 0;
        else pixels[i] = isBorder ? darkened(colours[cell], kept) : colours[cell];
      }
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      const context = canvas.getContext("2d");
      context.putImageData(image, 0, 0);
      this.drawLines(context);
    });
  }

  drawLines(context) {
    const { scale, left, top } = this.view;
    const stroke = (path, colour, pixels) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: (pixels * this.density) / scale });
      context.stroke(path);
    };
    context.setTransform(scale, 0, 0, scale, left, top);
    context.lineJoin = "round";
    // Lines of up to one pixel of the canvas are drawn many times faster than wider ones.
    const isSmall = this.canvases.length > 1 && this.zoom < 3;
    stroke(this.roads, isSmall ? "#8d8a86" : "#3d3a36", this.zoom < 3 ? 0.99 / this.density : 1.2);
    if (this.selected) {
      stroke(this.selected, "white", 6);
      stroke(this.selected, "#0047d6", 3);
    }
  }

  listenToPointers() {
    const { element } = this;
    const pointers = new Map();
    const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const fromMiddle = ({ clientX, clientY }, canvas) => {
      const { x, y, width, height } = canvas.getBoundingClientRect();
      return [clientX - x - width / 2, clientY - y - height / 2];
    };
    let travelled = 0;
    element.onpointerdown = (event) => {
      if (event.button || event.target.tagName !== "CANVAS") return;
      event.target.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      travelled = pointers.size > 1 ? Infinity : 0;
    };
    element.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      const before = pointers.size === 2 && spread(pointers.values());
      pointers.set(event.pointerId, event);
      if (before) this.zoomBy(spread(pointers.values()) / before, ...fromMiddle(event, event.target));
      travelled += Math.hypot(dx, dy);
      if (travelled > CLICK_WITHIN_PX) this.panBy(dx / pointers.size, dy / pointers.size);
    };
    element.onpointercancel = (event) => pointers.delete(event.pointerId);
    element.onpointerup = (event) => {
      if (!pointers.delete(event.pointerId) || travelled > CLICK_WITHIN_PX) return;
      const [x, y] = [event.offsetX, event.offsetY].map((css) => Math.floor(css * this.density));
      this.onPick(this.cells[y * this.image.width + x] ?? -1);
    };
    element.onwheel = (event) => {
      if (event.target.tagName !== "CANVAS") return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoomBy(2 ** (-pixels / 300), ...fromMiddle(event, event.target));
    };
  }

  listenToKeys() {
    const actions = {
      ArrowLeft: () => this.panBy(80, 0),
      ArrowRight: () => this.panBy(-80, 0),
      ArrowUp: () => this.panBy(0, 80),
      ArrowDown: () => this.panBy(0, -80),
      "+": () => this.zoomBy(2),
      "-": () => this.zoomBy(0.5),
      Escape: () => this.onPick(-1),
    };
    this.element.onkeydown = (event) => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions[event.key]();
    };
  }
}

// A colour as the four bytes of a pixel, red lowest.
function asPixel(hex) {
  const rgb = parseInt(hex.slice(1), 16);
  return (0xff000000 | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

function darkened(pixel, kept) {
  const redAndBlue = (((pixel & 0xff00ff) * kept) >>> 8) & 0xff00ff;
  return 0xff000000 | redAndBlue | ((((pixel & 0xff00) * kept) >>> 8) & 0xff00);
}
