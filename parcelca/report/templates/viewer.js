// The menu, legend, year slider, search and details around the map. The study's words enter as text only.

const PLAY_MS = 6000;
const MOST_NAMED = 3;
const MOST_CANDIDATES = 12;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const lastYear = data.years.at(-1);
const map = new CellMap(byId("frame"), await loadGeometry(data.geometry));
const { shapes } = map.geometry;
const state = { view: 0, year: lastYear, cell: -1 };
let entries;

// The address holds the state, so that a reload or a link gives the same view.
function remember() {
  const at = [...map.centre, map.zoom].map((number) => number.toFixed(2)).join("_");
  const hash = new URLSearchParams({ map: nameOfView(data.views[state.view]), year: state.year, cell: state.cell, at });
  history.replaceState(null, "", `#${hash}`);
}

function recall() {
  const saved = new URLSearchParams(location.hash.slice(1));
  if (!saved.has("at")) return;
  const [x, y, zoom] = saved.get("at").split("_").map(Number);
  const [year, cell] = ["year", "cell"].map((key) => parseInt(saved.get(key)));
  state.view = Math.max(0, data.views.findIndex((view) => nameOfView(view) === saved.get("map")));
  state.year = data.years.includes(year) ? year : lastYear;
  state.cell = cell < shapes.count ? cell : -1;
  if (Number.isFinite(x + y + zoom)) map.view = { centre: [x, y], zoom };
}

function nameOfView({ group, name }) {
  return `${group}: ${name}`;
}

// A layer holds its earlier years cell after cell, for the cells that have a colour in the end.
async function codesIn(layer, year) {
  const codes = await unpackedOnce(layer.codes);
  if (year === lastYear) return codes;
  const [frames, frame] = [await unpackedOnce(layer.frames), layer.years.indexOf(year)];
  let coloured = 0;
  return codes.map((code) => (code && frame >= 0 ? frames[coloured++ * layer.years.length + frame] : 0));
}

async function showView(changes = {}) {
  const { view: number, year: asked } = Object.assign(state, changes);
  const view = data.views[number];
  const isTimed = "frames" in data.layers[view.panes[0].layer];
  const year = isTimed ? asked : lastYear;
  const withTotals = (text, study) => (view.hasTotals ? `${text}: ${data.studies[study].totals[year]}` : text);
  const panes = await Promise.all(
    view.panes.map(async ({ study, caption, layer }) => ({
      caption: caption && withTotals(caption, study),
      codes: await codesIn(data.layers[layer], year),
      colours: data.layers[layer].colours,
      backdrop: data.studies[study].backdrop,
      hatch: view.hasPlans && data.hatches[data.studies[study].hatch],
      newRoads: view.hasPlans && data.studies[study].newRoads,
    })),
  );
  if (state.view !== number || state.year !== asked) return;
  byId("menu").elements.view.value = byId("choice").value = number;
  byId("year").value = asked;
  byId("heading").textContent = year < lastYear ? view.title.replace(`to ${lastYear}`, `to ${year}`).replace(`for ${lastYear}`, `up to ${year}`) : view.title;
  byId("sentence").textContent = view.sentence;
  byId("timeline").classList.toggle("idle", !isTimed);
  byId("year-shown").textContent = panes.length > 1 ? `By ${year}` : withTotals(`By ${year}`, view.study);
  showLegend(byId("legend"), view.legends);
  byId("legend").classList.toggle("partial", year < lastYear);
  byId("viewer").classList.add("ready");
  await Promise.all([map.show(panes), "year" in changes || showDetails()]);
}

function nameOfCell(cell) {
  const some = (texts) => texts.slice(0, MOST_NAMED).join(", ") + (texts.length > MOST_NAMED ? ` and ${texts.length - MOST_NAMED} more` : "");
  if (data.ids) {
    const address = some([...new Set(data.addresses?.[cell])]);
    return [...(address ? [address] : []), `${data.unit} ${some(data.ids[cell])}`];
  }
  if (!data.geometry.onGrid) return [data.unit];
  const [row, column] = shapes.rowAndColumn(cell).map((at, axis) => {
    const [first, step] = data.geometry.onGrid[axis];
    return first + at * step;
  });
  return [`Row ${row}, column ${column}`];
}

function pick(cell) {
  state.cell = cell;
  return showDetails().then(remember);
}

async function showDetails() {
  const facts = data.facts.filter((fact) => (fact.study ?? data.views[state.view].study) === data.views[state.view].study);
  const { cell, view } = state;
  map.select([cell]);
  if (cell < 0) return showHint(`Click a ${data.unit.toLowerCase()} to see how often it changes, when, and why. By keys: tab to the map, move it with the arrows, and press Enter.`);
  const codes = await Promise.all(facts.map((fact) => unpackedOnce(fact.codes)));
  if (state.cell !== cell || state.view !== view) return;
  const [name, ...more] = nameOfCell(cell);
  const close = made("button", { id: "close", ariaLabel: "Close", onclick: () => pick(-1) }, "×");
  const blocks = [close, made("h2", {}, name), ...more.map((text) => made("p", {}, text))];
  let heading;
  facts.forEach((fact, i) => {
    const text = fact.texts[codes[i][cell]];
    if (!text) return;
    if (fact.heading !== heading) {
      heading = fact.heading;
      blocks.push(...(heading ? [made("h3", {}, heading)] : []), made("dl", {}));
    }
    blocks.at(-1).append(made("div", {}, made("dt", {}, fact.name), made("dd", {}, text)));
  });
  byId("details").replaceChildren(...blocks);
  uncover(cell);
}

// On a phone the details lie over the foot of the map.
function uncover(cell) {
  const [x0, y0, x1, y1] = shapes.box(cell);
  if (!map.panes.length || getComputedStyle(byId("details")).position !== "fixed") return;
  const below = map.toScreen([(x0 + x1) / 2, (y0 + y1) / 2])[1] + 40 - byId("details").getBoundingClientRect().top;
  if (below > 0) scrollBy(0, below);
}

function showHint(text) {
  byId("details").replaceChildren(made("p", {}, text));
}

function cellsAtRowAndColumn(text) {
  const numbers = /^(?:row )?(\d+) (?:column )?(\d+)$/.exec(searchable(text))?.slice(1);
  if (!numbers || !data.geometry.onGrid) return [];
  const [row, column] = data.geometry.onGrid.map(([first, step], axis) => Math.round((numbers[axis] - first) / step));
  const cell = column >= 0 && column < shapes.columns ? shapes.cellAt[row * shapes.columns + column] : -1;
  return cell >= 0 ? [{ text: nameOfCell(cell)[0], kind: "cell", cell, isEqual: true }] : [];
}

// Candidates are listed while one types. Enter takes the only one, or the only one that is equal.
function find(isFinal) {
  const text = byId("find").elements[0].value;
  entries ??= searchEntries(map.geometry, data.ids ?? [], data.addresses ?? []);
  const found = [...cellsAtRowAndColumn(text), ...search(entries, text)];
  const choose = (entry) => {
    byId("found").replaceChildren();
    map.setOverlays(goToEntry(map, entry));
    map.element.focus();
    pick(entry.cell ?? -1);
  };
  if (isFinal && (found.length === 1 || (found[0]?.isEqual && !found[1].isEqual))) return choose(found[0]);
  const row = (entry) => made("button", { type: "button", onclick: () => choose(entry) }, entry.text, made("small", {}, entry.kind));
  const rest = found.length - MOST_CANDIDATES;
  const note = rest > 0 ? `And ${rest.toLocaleString("en")} more. Type on to narrow them down.` : !found.length && text.trim() && "Nothing matches.";
  byId("found").replaceChildren(...found.slice(0, MOST_CANDIDATES).map(row), ...(note ? [made("p", {}, note)] : []));
  if (!text) map.setOverlays([]);
}

function buildSearch() {
  const offered = { street: data.geometry.labels.some((label) => label[5]), place: data.geometry.labels.some((label) => !label[5]), address: data.addresses, "parcel id": data.ids, "row, column": data.geometry.onGrid };
  const kinds = Object.keys(offered).filter((kind) => offered[kind]);
  const [input] = byId("find").elements;
  input.placeholder = input.ariaLabel = `Find: ${kinds.join(" · ")}`;
  input.oninput = () => find(false);
  byId("find").hidden = !kinds.length;
  byId("find").onsubmit = (event) => {
    event.preventDefault();
    find(true);
  };
  byId("find").onkeydown = (event) => {
    const stops = [...byId("find").elements];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  };
}

// A wide screen lists the maps, and a narrow one has them in a select.
function buildMenu() {
  const choose = (view) => showView({ view: Number(view) }).then(remember);
  data.views.forEach(({ group, name }, i) => {
    if (group !== data.views[i - 1]?.group) {
      byId("menu").append(made("h3", {}, group));
      byId("choice").append(made("optgroup", { label: group }));
    }
    byId("menu").append(made("label", {}, made("input", { type: "radio", name: "view", value: i }), name));
    byId("choice").lastChild.append(made("option", { value: i }, name));
  });
  byId("menu").onchange = byId("choice").onchange = (event) => choose(event.target.value);
  for (const button of document.querySelectorAll(".to-map")) {
    button.hidden = false;
    button.onclick = () => {
      choose(data.views.findIndex((view) => nameOfView(view) === button.dataset.view));
      scrollTo(0, 0);
    };
  }
}

function buildTimeline() {
  const slider = byId("year");
  let playing;
  const stop = () => {
    playing = clearInterval(playing);
    byId("play").textContent = "Play";
    remember();
  };
  const goTo = (year) => {
    showView({ year });
    if (year === lastYear) stop();
  };
  slider.onchange = stop;
  slider.oninput = () => {
    playing = clearInterval(playing);
    const asked = slider.valueAsNumber;
    goTo(asked > state.year ? data.years.find((year) => year >= asked) : data.years.findLast((year) => year <= asked));
  };
  byId("play").onclick = () => {
    if (playing) return stop();
    if (state.year === lastYear) goTo(data.years[0]);
    playing = setInterval(() => goTo(data.years.find((year) => year > state.year)), PLAY_MS / (data.years.length - 1));
    byId("play").textContent = "Pause";
  };
}

buildMenu();
buildTimeline();
buildSearch();
recall();
await showView();
map.onPick = pick;
// A link to a section keeps its address until the reader comes back to the map.
map.onMove = () => byId("viewer").getBoundingClientRect().bottom > innerHeight / 2 && remember();
onhashchange = () => {
  recall();
  showView().then(remember);
};
