// Mouse, touch and keys on a map. A click, a tap, and Enter at the cross are the same thing.
// With a tool, they go to its `click`. If it has `drag`, one finger draws and two move the map.
// Its `key` sees each key first, and returns true to keep it from the map.

const CLICK_WITHIN_PX = { mouse: 4, pen: 8, touch: 10 };
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STEP_PX = 60;
const FINE_STEP_PX = 6;

function clickAt(map, point, pane) {
  const cell = map.cellAt(point, pane);
  if (map.tool) map.tool.click?.(point, cell);
  else map.onPick(cell);
}

function listenToPointers(map) {
  const { element } = map;
  const pointers = new Map();
  const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const paneOf = (event) => map.panes.findIndex(({ canvas }) => canvas === event.target);
  const pointOf = (event) => map.toMap([event.clientX, event.clientY], paneOf(event));
  const isDrag = (event) => travelled > (CLICK_WITHIN_PX[event.pointerType] ?? 4);
  let travelled = 0;
  let stroke = null;
  const dropStroke = () => {
    if (stroke) map.tool?.drag?.([], false);
    stroke = null;
  };
  element.onpointerdown = (event) => {
    if (event.button || paneOf(event) < 0) return;
    event.target.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    travelled = pointers.size > 1 ? Infinity : 0;
    dropStroke();
    if (map.tool?.drag && pointers.size === 1) stroke = [pointOf(event)];
  };
  element.onpointermove = (event) => {
    if (paneOf(event) < 0) return;
    const last = pointers.get(event.pointerId);
    if (!last) return map.tool?.hover?.(pointOf(event));
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const before = pointers.size === 2 && spread(pointers.values());
    pointers.set(event.pointerId, event);
    if (before) map.zoomBy(spread(pointers.values()) / before, pointOf(event));
    travelled += Math.hypot(dx, dy);
    stroke?.push(pointOf(event));
    if (!isDrag(event)) return;
    if (stroke) map.tool?.drag?.(stroke, false);
    else map.panBy(dx / pointers.size, dy / pointers.size);
  };
  element.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    dropStroke();
  };
  element.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || paneOf(event) < 0) return;
    if (!isDrag(event)) clickAt(map, pointOf(event), paneOf(event));
    else if (stroke) map.tool?.drag?.(stroke, true);
    stroke = null;
  };
  element.onwheel = (event) => {
    if (paneOf(event) < 0) return;
    event.preventDefault();
    map.zoomBy(2 ** ((-event.deltaY * (event.deltaMode ? 30 : 1)) / 300), pointOf(event));
  };
}

function listenToKeys(map) {
  const actions = {
    "+": () => map.zoomBy(2),
    "=": () => map.zoomBy(2),
    "-": () => map.zoomBy(0.5),
    Home: () => map.showAll(),
    Enter: () => clickAt(map, map.centre, 0),
    " ": () => clickAt(map, map.centre, 0),
    Escape: () => map.tool || map.onPick(-1),
  };
  for (const [key, way] of Object.entries(ARROWS)) {
    actions[key] = ({ shiftKey }) => {
      map.panBy(...way.map((sign) => sign * (shiftKey ? FINE_STEP_PX : STEP_PX)));
      map.tool?.hover?.(map.centre);
    };
  }
  map.element.onkeydown = (event) => {
    if (map.tool?.key?.(event)) return event.preventDefault();
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key](event);
  };
}
