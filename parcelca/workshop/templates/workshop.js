// The workshop's page. The server holds the ideas; a page holds only what it looks at, in its address.

const REFUSAL_MS = 7000;
const RETRY_MS = 1000;
const MOST_CANDIDATES = 8;
const AREA = "Drag around it, or click its corners and then the first again.";
const HINTS = {
  move: "Choose a tool to try an idea. Drag to move the map, and scroll or pinch to zoom.",
  protect: `Which area is never to be built on? ${AREA}`,
  pick: "Click the land that is never to be built on. A second click frees it again.",
  rezone: AREA,
  road: "Drag along the new road, or click its bends and then the last again. Begin at a street.",
  centre: "Click where the new centre is to be.",
};

const token = new URLSearchParams(location.search).get("token");
const kept = new URLSearchParams(location.hash.slice(1));
const request = (path, query, options) => fetch(`${path}?${new URLSearchParams({ token, ...query })}`, options);
const town = await (await request("town")).json();
const map = new CellMap(byId("map"), await loadGeometry(town.geometry));
const places = searchEntries(map.geometry, [], town.addresses);

let asked = { idea: kept.get("idea") ?? 1, beside: kept.get("beside") ?? "moved", map: kept.get("map") ?? "" };
let view = null;
let tool = "move";
let pen = null;
let watching = null;
let sending = Promise.resolve();
let unanswered = 0;
let unsaved = []; // Drawings that are shown before the server has them.
let found = []; // The overlays of a street that was searched for.
let refusalTimer;

// Shows some ideas, and then each later version of them.
async function watch(changes) {
  asked = { ...asked, ...changes };
  watching?.abort();
  const { signal } = (watching = new AbortController());
  document.body.ariaBusy = true;
  for (let after = {}; !signal.aborted; ) {
    const answer = await request("view", { ...asked, ...after }, { signal }).catch(() => null);
    const news = answer?.status === 200 && (await answer.json().catch(() => null));
    if (signal.aborted) return;
    if (answer?.status === 400 && !view) asked = {}; // The address was mistyped.
    else showStopped(!answer?.ok);
    if (!answer?.ok) await new Promise((resume) => setTimeout(resume, RETRY_MS));
    if (!news) continue;
    after = { after: news.version };
    await show(news);
  }
}

async function show(news) {
  const isFirst = !view;
  ({ asked } = view = news);
  if (!unanswered) unsaved = [];
  showStudy(view);
  showIdeas(view, (idea) => (sending = sending.then(() => void watch({ idea }))));
  if (!unanswered) showAmounts(view);
  showDrawings(view, (drawings) => onIdea({ do: "erase", drawings }));
  if (view.results) {
    showResults(view.results);
    await whenChanged("map", view.results.panes, (_, panes) => map.show(panes.map((pane) => ({ ...pane, hatch: town.hatch }))));
  }
  if (view.fault) refuse(`This cannot be simulated: ${view.fault} Undo the last edit, or remove a drawing.`, true);
  else if (refusalTimer === null) refuse("");
  if (isFirst) chooseTool(tool);
  showOverlays();
  if (!unanswered) showStatus(view);
  keepInAddress();
}

function keepInAddress() {
  const at = [...map.view.centre, map.view.zoom].map((number) => +number.toFixed(2));
  history.replaceState(null, "", `#${new URLSearchParams({ ...asked, at })}`);
}

function showStopped(isStopped) {
  byId("stopped").hidden = !isStopped;
  for (const part of document.querySelectorAll("header, #tools, #guide, #heading, aside section:first-child")) part.inert = isStopped;
  if (isStopped && tool !== "move") chooseTool("move");
}

function refuse(text, isLasting) {
  byId("refusal").textContent = text;
  clearTimeout(refusalTimer);
  refusalTimer = isLasting ? null : setTimeout(() => byId("refusal").replaceChildren(), REFUSAL_MS);
}

// Actions go to the server one after the other, in the order in which they were made.
function act(action, isOnIdea) {
  unanswered++;
  refuse("");
  document.body.ariaBusy = true;
  byId("status").textContent = "Working…";
  sending = sending.then(async () => {
    const body = JSON.stringify(isOnIdea ? { ...action, idea: +asked.idea } : action);
    const answer = await request("actions", {}, { method: "POST", body }).catch(() => null);
    const isMoving = ["start", "undo", "redo"].includes(action.do);
    const { idea } = answer?.ok ? await answer.json() : {};
    if (!answer?.ok) {
      refuse(answer ? await answer.text() : "That was not saved, because the workshop has stopped.");
      written.clear(); // So that the fields go back to what is saved.
      unsaved = [];
      showOverlays();
    }
    unanswered--;
    watch(isMoving && idea ? { idea } : {});
  });
}

// On the idea that is in view once all earlier actions are through.
function onIdea(action) {
  act(action, true);
}

// A field that holds nothing usable goes back to what is saved.
function isValid(field) {
  if (field.id === "name") field.value = field.value.trim();
  if (field.validity.valid) return true;
  refuse(field.validationMessage);
  written.delete(field.id);
  watch();
  return false;
}

function purposeOf() {
  if (tool !== "rezone") return { kind: tool };
  const zone = view.study.zones[byId("zone").value];
  return zone === undefined ? { kind: "density", per_ha: +byId("density").value, redevelop: byId("redevelop").checked } : { kind: "zone", zone };
}

function sendSketch(points, geometry) {
  const purpose = purposeOf();
  if (purpose.kind === "density" && !isValid(byId("density"))) return;
  unsaved.push({ kind: purpose.kind, geometry });
  showOverlays();
  onIdea({ do: "sketch", purpose, points });
}

function chooseTool(name) {
  tool = name;
  const reason = whyUnable(tool, view.study);
  const isArea = tool !== "road";
  const hasPen = !reason && ["protect", "rezone", "road"].includes(tool);
  pen = hasPen ? new Pen(map, isArea, showOverlays, (points) => sendSketch(points, shapeOf(points, isArea))) : null;
  const clicks = {
    pick: (_, cell) => cell >= 0 && onIdea({ do: "pick", cell }),
    centre: (point) => sendSketch([point], { type: "Point", coordinates: point }),
  };
  map.tool = pen ?? { click: reason ? undefined : clicks[tool] };
  for (const button of byId("tools").children) button.ariaPressed = button.dataset.tool === tool;
  byId("hint").textContent = reason || HINTS[tool];
  byId("map").classList.toggle("drawing", tool !== "move" && !reason);
  byId("rezoning").hidden = tool !== "rezone" || Boolean(reason);
  byId("find").hidden = tool !== "move" || !places.length;
  byId("dense").hidden = byId("zone").value !== "density";
  showOverlays();
}

function showOverlays() {
  const sketch = pen?.sketch.map((geometry) => ({ kind: purposeOf().kind, geometry, dash: geometry.type === "MultiPoint" ? undefined : "7 6" })) ?? [];
  const drawings = [...view.overlays, ...unsaved, ...sketch].flatMap((drawing) => overlaysOf(drawing, view.colours));
  map.setOverlays([...found, ...drawings]);
  byId("drawing").hidden = !pen?.points.length;
  byId("finish").disabled = !pen?.canFinish;
}

async function printIdeas({ target }) {
  Object.assign(target, { disabled: true, textContent: "Preparing…" });
  await sending;
  const answer = await request("ideas.pdf", { paper: byId("paper").value }).catch(() => null);
  if (answer?.ok) made("a", { href: URL.createObjectURL(await answer.blob()), download: "ideas.pdf" }).click();
  else if (answer) refuse(await answer.text());
  Object.assign(target, { disabled: false, textContent: "Print" });
}

function undo() {
  if (!pen?.key({ key: "Backspace" })) act({ do: "undo" });
}

// Candidates are listed while one types, and choosing one or pressing Enter goes there.
function find(text, isFinal) {
  const matches = search(places, text).slice(0, MOST_CANDIDATES);
  showOptions("found", matches.map((match) => [match.text, match.kind]));
  const isChosen = matches.length && (isFinal || matches[0].isEqual);
  found = isChosen ? goToEntry(map, matches[0]).map((street) => ({ ...street, stroke: "#ffe100b0" })) : [];
  map.select(isChosen ? [matches[0].cell ?? -1] : []);
  showOverlays();
}

const clicks = {
  start: () => act({ do: "start" }),
  copy: () => act({ do: "start", like: asked.idea }),
  delete: () => onIdea({ do: "delete" }),
  undo,
  redo: () => act({ do: "redo" }),
  print: printIdeas,
  finish: () => pen.finish(),
  cancel: () => pen.key({ key: "Escape" }),
  "count-homes": () => act({ do: "count_homes" }),
};
const changes = {
  name: (name) => onIdea({ do: "rename", name }),
  growth: (percent) => onIdea({ do: "grow", growth: percent / 100 }),
  demand: (amount) => onIdea({ do: "grow", growth: amount / view.study.demand[0] }),
  year: (year) => act({ do: "until", year: +year }),
  years: (year) => act({ do: "until", year: +year }),
  find: (text) => find(text, true),
  beside: (beside) => watch({ beside }),
  maps: (name) => watch({ map: name }),
  zone: (zone) => (byId("dense").hidden = zone !== "density"),
};
for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
for (const [id, action] of Object.entries(changes)) byId(id).onchange = ({ target }) => void (isValid(target) && action(target.value));
byId("find").oninput = ({ target }) => find(target.value, false);
byId("growth").oninput = ({ target }) => showDemand(view.study, target.value / 100);
byId("years").oninput = ({ target }) => void (byId("year").value = target.value);
for (const button of byId("tools").children) {
  button.onclick = ({ detail }) => {
    chooseTool(button.dataset.tool);
    if (!detail && tool !== "rezone") map.element.focus(); // It was chosen by a key.
  };
}
document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target.matches("[type=number], #name")) return;
  event.preventDefault();
  clicks[key === "z" && !event.shiftKey ? "undo" : "redo"]();
};

const [x, y, zoom] = (kept.get("at") ?? "").split(",").map(Number);
if (Number.isFinite(x + y + zoom)) map.view = { centre: [x, y], zoom };
map.onMove = keepInAddress;
watch();
