// The menu, legend, year slider and details around the map. The study's words enter as text only.

const PLAY_MS = 6000;
const MOST_IDS_NAMED = 3;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

async function paneUpTo(pane, lastYear) {
  const { backdrop, years } = data.studies[pane.study];
  const [codes, year] = await Promise.all([pane.codes, years].map(unpackedOnce));
  return { ...pane, backdrop, codes: codes.map((code, cell) => (year[cell] <= lastYear ? code : 0)) };
}

async function showView() {
  const choice = () => [byId("menu").elements.view.value, byId("year").value].join();
  const asked = choice();
  const view = data.views[byId("menu").elements.view.value];
  const year = byId("year").valueAsNumber;
  const isPartial = view.isTimed && year < data.last;
  const lastYear = isPartial ? year - data.first : Infinity;
  const panes = await Promise.all(view.panes.map((pane) => paneUpTo(pane, lastYear)));
  if (choice() !== asked) return;
  byId("heading").textContent = view.title;
  byId("sentence").textContent = view.sentence;
  byId("timeline").classList.toggle("idle", !view.isTimed);
  byId("year-shown").textContent = isPartial ? `Likely year up to ${year}` : `All years to ${year}`;
  showLegend(byId("legend"), view.legends);
  byId("legend").classList.toggle("partial", isPartial);
  byId("viewer").classList.add("ready");
  await map.show(panes);
}

function nameOf(cell) {
  if (data.ids) {
    const ids = data.ids[cell];
    const more = ids.length > MOST_IDS_NAMED ? ` and ${ids.length - MOST_IDS_NAMED} more` : "";
    return `${data.unit} ${ids.slice(0, MOST_IDS_NAMED).join(", ")}${more}`;
  }
  if (!data.geometry.onGrid) return data.unit;
  const [row, column] = shapes.rowAndColumn(cell).map((at, axis) => {
    const [first, step] = data.geometry.onGrid[axis];
    return first + at * step;
  });
  return `Row ${row}, column ${column}`;
}

function showHint(text = `Click a ${data.unit.toLowerCase()} to see how often it changes, when, and why.`) {
  byId("details").replaceChildren(made("p", {}, text));
}

async function showDetails(cell) {
  map.select([cell]);
  const codes = await Promise.all(data.facts.map((fact) => unpackedOnce(fact.codes)));
  if (cell < 0) return showHint();
  const blocks = [made("h2", {}, nameOf(cell))];
  let heading;
  data.facts.forEach((fact, i) => {
    const text = fact.texts[codes[i][cell]];
    if (!text) return;
    if (fact.heading !== heading) {
      heading = fact.heading;
      blocks.push(...(heading ? [made("h3", {}, heading)] : []), made("dl", {}));
    }
    blocks.at(-1).append(made("div", {}, made("dt", {}, fact.name), made("dd", {}, text)));
  });
  byId("details").replaceChildren(...blocks);
}

function find(event) {
  event.preventDefault();
  const asked = event.target.elements[0].value.trim().toLowerCase();
  const where = (test) => data.ids.findIndex((ids) => ids.some((id) => test(id.toLowerCase())));
  const tests = [(id) => id === asked, (id) => id.startsWith(`${asked} (`), (id) => id.includes(asked)];
  const cell = asked ? tests.map(where).find((found) => found >= 0) : -1;
  if (cell === undefined) return showHint("No parcel has such an id.");
  if (cell >= 0) map.goTo(shapes.box(cell), 8);
  showDetails(cell);
}

function buildMenu() {
  data.views.forEach((view, i) => {
    if (view.group !== data.views[i - 1]?.group) byId("menu").append(made("h3", {}, view.group));
    const input = made("input", { type: "radio", name: "view", value: i, checked: i === 0 });
    byId("menu").append(made("label", {}, input, view.name));
  });
  byId("menu").onchange = showView;
  for (const button of document.querySelectorAll(".to-map")) {
    const isMeant = (view) => view.group === "Scenarios" && view.name === button.dataset.view;
    button.hidden = false;
    button.onclick = () => {
      byId("menu").elements.view.value = data.views.findIndex(isMeant);
      showView();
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
  };
  const goTo = (year) => {
    slider.value = year;
    showView();
    if (year >= data.last) stop();
  };
  slider.oninput = () => {
    stop();
    showView();
  };
  byId("play").onclick = () => {
    if (playing) return stop();
    if (slider.valueAsNumber === data.last) goTo(data.first);
    playing = setInterval(() => goTo(slider.valueAsNumber + 1), PLAY_MS / (data.last - data.first));
    byId("play").textContent = "Pause";
  };
}

const map = new CellMap(byId("frame"), await loadGeometry(data.geometry));
const { shapes } = map.geometry;
map.onPick = showDetails;
buildMenu();
buildTimeline();
showHint();
byId("find").hidden = !data.ids;
byId("find").onsubmit = find;
await showView();
