// Which cell lies under each pixel of the screen. That array is kept until the view moves,
// so a change of layer or year costs no geometry, and nothing needs a graphics card.
// A view puts the point (x, y), in metres, at the pixel (x * scale + left, y * scale + top).

async function unpacked({ width, deflated }) {
  const text = atob(deflated);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  if (width === 1) return planes;
  const values = new (width === 2 ? Uint16Array : Uint32Array)(planes.length / width);
  for (let plane = 0; plane < width; plane++) {
    const first = plane * values.length;
    for (let i = 0; i < values.length; i++) values[i] |= planes[first + i] << (8 * plane);
  }
  return values;
}

// Plain arrays pass as they are.
function unpackedOnce(packed) {
  return packed.deflated ? (packed.values ??= unpacked(packed)) : packed;
}

async function unpackedPoints(packed, step) {
  const moves = await unpacked(packed);
  const points = new Float32Array(moves.length);
  const at = [0, 0];
  for (let i = 0; i < moves.length; i++) {
    at[i & 1] += (moves[i] >>> 1) ^ -(moves[i] & 1);
    points[i] = at[i & 1] * step;
  }
  return points;
}

function startsOf(counts) {
  const starts = new Uint32Array(counts.length + 1);
  counts.forEach((count, i) => (starts[i + 1] = starts[i] + count));
  return starts;
}

async function loadGeometry(packed) {
  const shapes = await (packed.points ? Outlines : Pixels).of(packed);
  const points = await unpackedPoints(packed.roads, packed.step);
  const roads = new Path2D();
  for (let p = 0; p < points.length; p += 4) {
    if (points[p] !== points[p - 2] || points[p + 1] !== points[p - 1]) roads.moveTo(points[p], points[p + 1]);
    roads.lineTo(points[p + 2], points[p + 3]);
  }
  return new Geometry(shapes, roads, packed);
}

class Geometry {
  // `origin` is where its top left corner lies on a map that is laid out for another geometry.
  constructor(shapes, roads, { size, north, names, labels, aerial, origin = [0, 0] }) {
    Object.assign(this, { shapes, roads, size, north, names, labels, aerial, origin });
  }

  paint(width, height, { scale, left, top }, colours, borderStrength) {
    if (this.image?.width !== width || this.image.height !== height) this.image = new ImageData(width, height);
    const { image, origin } = this;
    const cells = located(this.shapes, width, height, { scale, left: left + origin[0] * scale, top: top + origin[1] * scale });
    const pixels = new Uint32Array(image.data.buffer);
    const kept = Math.round(256 * (1 - borderStrength));
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i];
      const isBorder = kept < 256 && i >= width && (cell !== cells[i - 1] || cell !== cells[i - width]);
      if (cell < 0 || !colours[cell]) pixels[i] = isBorder ? (256 - kept) << 24 : 0;
      else pixels[i] = isBorder ? darkened(colours[cell], kept) : colours[cell];
    }
    return image;
  }
}

function located(shapes, width, height, view) {
  const key = [width, height, view.scale, view.left, view.top].join();
  if (shapes.found?.length !== width * height) shapes.found = new Int32Array(width * height);
  if (key !== shapes.key) shapes.locate(shapes.found, width, height, view);
  shapes.key = key;
  return shapes.found;
}

// Stripes on all that the outlines cover together, and a line around it.
function drawHatch({ data, width, height }, outlines, view, density) {
  const COLOUR = 0xff4b7d3f;
  const [pixels, under] = [new Uint32Array(data.buffer), located(outlines, width, height, view)];
  const period = Math.round(7 * density);
  for (let y = 1; y < height; y++) {
    for (let x = 1, i = y * width + 1; x < width; x++, i++) {
      const isEdge = (under[i] ^ under[i - 1]) < 0 || (under[i] ^ under[i - width]) < 0;
      if (isEdge || (under[i] >= 0 && (x + y) % period < density * 0.9)) pixels[i] = COLOUR;
    }
  }
}

function darkened(pixel, kept) {
  const redAndBlue = (((pixel & 0xff00ff) * kept) >>> 8) & 0xff00ff;
  return (pixel & 0xff000000) | redAndBlue | ((((pixel & 0xff00) * kept) >>> 8) & 0xff00);
}

class Outlines {
  static async of(geometry) {
    const points = await unpackedPoints(geometry.points, geometry.step);
    return new Outlines(points, await unpacked(geometry.ringSizes), await unpacked(geometry.ringCounts));
  }

  constructor(points, ringSizes, ringCounts) {
    this.points = points;
    this.firstPoint = startsOf(ringSizes);
    this.firstRing = startsOf(ringCounts);
    this.count = ringCounts.length;
    this.boxes = new Float32Array(4 * this.count);
    const sizes = new Float32Array(this.count);
    for (let cell = 0; cell < this.count; cell++) {
      let [x0, y0, x1, y1] = [Infinity, Infinity, -Infinity, -Infinity];
      const end = this.firstPoint[this.firstRing[cell + 1]];
      for (let p = this.firstPoint[this.firstRing[cell]]; p < end; p++) {
        x0 = Math.min(x0, points[2 * p]);
        x1 = Math.max(x1, points[2 * p]);
        y0 = Math.min(y0, points[2 * p + 1]);
        y1 = Math.max(y1, points[2 * p + 1]);
      }
      this.boxes.set([x0, y0, x1, y1], 4 * cell);
      sizes[cell] = Math.min(x1 - x0, y1 - y0);
    }
    this.cellMetres = sizes.sort()[this.count >> 1];
  }

  box(cell) {
    return this.boxes.subarray(4 * cell, 4 * cell + 4);
  }

  // Each edge toggles the pixel where it crosses a row. Between toggles a row is inside.
  locate(cells, width, height, { scale, left, top }) {
    const { points, boxes, firstPoint, firstRing } = this;
    const toggles = new Uint8Array((width + 1) * height);
    const pixel = (at, limit) => Math.max(0, Math.min(limit, Math.ceil(at - 0.5)));
    cells.fill(-1);
    for (let cell = 0; cell < this.count; cell++) {
      const x0 = pixel(boxes[4 * cell] * scale + left, width);
      const y0 = pixel(boxes[4 * cell + 1] * scale + top, height);
      const x1 = pixel(boxes[4 * cell + 2] * scale + left, width);
      const y1 = pixel(boxes[4 * cell + 3] * scale + top, height);
      if (x0 === x1 || y0 === y1) continue;
      for (let ring = firstRing[cell]; ring < firstRing[cell + 1]; ring++) {
        for (let p = 2 * firstPoint[ring]; p < 2 * firstPoint[ring + 1] - 2; p += 2) {
          const [xa, ya] = [points[p] * scale + left, points[p + 1] * scale + top];
          const [xb, yb] = [points[p + 2] * scale + left, points[p + 3] * scale + top];
          const end = pixel(Math.max(ya, yb), height);
          for (let y = pixel(Math.min(ya, yb), height); y < end; y++) {
            const x = pixel(xa + ((y + 0.5 - ya) * (xb - xa)) / (yb - ya), x1);
            toggles[y * (width + 1) + Math.max(x, x0)] ^= 1;
          }
        }
      }
      for (let y = y0; y < y1; y++) {
        for (let x = x0, at = y * (width + 1) + x0, inside = 0; x <= x1; x++, at++) {
          inside ^= toggles[at];
          toggles[at] = 0;
          if (inside) cells[y * width + x] = cell;
        }
      }
    }
  }

  // Its rings, as in GeoJSON.
  outline(cell) {
    const { points, firstPoint, firstRing } = this;
    const each = (starts, i, make) => Array.from({ length: starts[i + 1] - starts[i] }, (_, n) => make(starts[i] + n));
    return each(firstRing, cell, (ring) => each(firstPoint, ring, (p) => [points[2 * p], points[2 * p + 1]]));
  }

  // How dark borders are: faint where parcels are so small that borders would hide them.
  borderStrength(pixelsPerMetre) {
    return Math.min(0.42, 0.1 + (this.cellMetres * pixelsPerMetre) / 40);
  }
}

class Pixels {
  static async of(geometry) {
    return new Pixels(await unpacked(geometry.filled), geometry);
  }

  constructor(filled, { shape, size }) {
    [this.rows, this.columns] = shape;
    [this.width, this.height] = [size[0] / this.columns, size[1] / this.rows];
    this.cellMetres = this.width;
    this.count = 0;
    this.cellAt = new Int32Array(filled.length);
    for (let i = 0; i < filled.length; i++) this.cellAt[i] = filled[i] ? this.count++ : -1;
  }

  rowAndColumn(cell) {
    const pixel = this.cellAt.indexOf(cell);
    return [Math.floor(pixel / this.columns), pixel % this.columns];
  }

  locate(cells, width, height, { scale, left, top }) {
    const columnAt = new Int32Array(width).map((_, x) =>
      Math.floor((x + 0.5 - left) / scale / this.width),
    );
    cells.fill(-1);
    for (let y = 0; y < height; y++) {
      const row = Math.floor((y + 0.5 - top) / scale / this.height);
      if (row < 0 || row >= this.rows) continue;
      for (let x = 0; x < width; x++) {
        const column = columnAt[x];
        if (column < 0 || column >= this.columns) continue;
        cells[y * width + x] = this.cellAt[row * this.columns + column];
      }
    }
  }

  box(cell) {
    const [row, column] = this.rowAndColumn(cell);
    return [column * this.width, row * this.height, (column + 1) * this.width, (row + 1) * this.height];
  }

  outline(cell) {
    const [x0, y0, x1, y1] = this.box(cell);
    return [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]];
  }

  borderStrength(pixelsPerMetre) {
    return this.width * pixelsPerMetre > 12 ? 0.15 : 0;
  }
}
