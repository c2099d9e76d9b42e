// Writing a view of the workshop into the page. Names and notes enter as text only.

const MAP_NAMES = { homes: "New homes", frequency: "Land built", capacity: "Room for homes" };
const MOST_GROWTH = 10;
const YEARS_ON_SLIDER = 40;
const byId = (id) => document.getElementById(id);
const written = new Map();

// Rebuilding what has not changed would take the focus from it, or close an open list.
function whenChanged(id, content, write) {
  const text = JSON.stringify(content);
  if (written.get(id) === text) return;
  written.set(id, text);
  return write(byId(id), content);
}

function showOptions(id, options, chosen) {
  whenChanged(id, options, (select) => select.replaceChildren(...options.map(([value, text]) => made("option", { value }, text))));
  if (chosen !== undefined) byId(id).value = chosen;
}

function showIdeas({ ideas, asked, canUndo, canRedo }, choose) {
  whenChanged("ideas", ideas, (nav) => nav.replaceChildren(...ideas.map(([number, name]) => made("button", { title: name, onclick: () => choose(number) }, name))));
  ideas.forEach(([number], i) => (byId("ideas").children[i].ariaPressed = number === asked.idea));
  whenChanged("name", ideas.find(([number]) => number === asked.idea), (input, [, name]) => {
    input.value = name;
    byId("ideas").querySelector("[aria-pressed=true]").scrollIntoView({ block: "nearest" });
  });
  const others = ideas.filter(([number]) => number !== asked.idea);
  showOptions("beside", [["moved", "What moved"], [0, "Base"], ...others, ["nothing", "Nothing"]], asked.beside);
  byId("undo").disabled = !canUndo;
  byId("redo").disabled = !canRedo;
  byId("delete").disabled = !others.length;
}

function showStudy({ study, colours, addsHomes }) {
  document.title = byId("title").textContent = study.title;
  Object.assign(byId("verdict"), { className: study.verdict[0], textContent: study.verdict[1] });
  const zones = study.zones.map((zone, i) => [i, `Zone ${zone}`]);
  showOptions("zone", [...(study.whyNot.density ? [] : [["density", "A density"]]), ...zones]);
  byId("redevelop").parentElement.hidden = !study.canRedevelop;
  byId("adds-homes").hidden = !addsHomes;
  byId("count-homes").hidden = study.countsHomes || Boolean(study.whyNot.density);
  for (const button of byId("tools").children) {
    const { tool } = button.dataset;
    button.style.setProperty("--colour", colours[{ pick: "protect", rezone: "zone" }[tool] ?? tool] ?? "");
    button.classList.toggle("unable", Boolean(whyUnable(tool, study)));
    if (tool === "pick") button.lastChild.data = `Protect ${study.unit}s`;
  }
}

function whyUnable(tool, { whyNot }) {
  return tool === "rezone" ? whyNot.zone && whyNot.density : whyNot[tool];
}

function showAmounts({ study, growth, asked }) {
  const [first, until, last] = study.years;
  whenChanged("year", study.years, (year) => {
    Object.assign(year, { min: first, max: last, value: until });
    Object.assign(byId("years"), { min: first, max: Math.max(until, first + YEARS_ON_SLIDER), value: until });
  });
  whenChanged("demand", [asked.idea, growth, study.demand], (demand) => {
    demand.disabled = byId("growth").disabled = !study.demand?.[0];
    byId("demand-unit").textContent = study.demand?.[1] ?? "not set";
    byId("demand-unit").title = study.whyNot.growth;
    demand.max = Math.floor(MOST_GROWTH * study.demand?.[0]);
    byId("growth").value = growth * 100;
    showDemand(study, growth);
  });
}

function showDemand({ demand }, growth) {
  byId("demand").value = demand ? +(demand[0] * growth).toFixed(demand[1] === "ha" ? 1 : 0) : "";
}

function showDrawings({ drawings, colours, asked }, erase) {
  const line = ({ text, kind, drawings }) =>
    made("li", {}, made("i", { style: `background: ${colours[kind]}` }), made("span", {}, text), made("button", { ariaLabel: `Remove: ${text}`, title: "Remove", onclick: () => erase(drawings) }, "×"));
  whenChanged("drawings", [asked.idea, drawings], (list) => list.replaceChildren(...drawings.map(line)));
}

function showResults({ maps, map, title, sentence, legends, columns, indicators, notes }) {
  showOptions("maps", maps.map((name) => [name, MAP_NAMES[name]]), map);
  byId("maps").hidden = maps.length < 2;
  byId("map-title").textContent = title;
  byId("sentence").textContent = sentence;
  showLegend(byId("key"), legends.slice(0, -1));
  showLegend(byId("legend"), legends.slice(-1));
  const figure = ([mean, range]) => made("td", {}, made("b", {}, mean), made("small", {}, range || "\u00a0"));
  byId("indicators").replaceChildren(
    made("tr", {}, made("td", {}), ...columns.map((name) => made("th", { scope: "col", title: name }, name))),
    ...indicators.map(([label, figures]) => made("tr", {}, made("th", { scope: "row" }, label), ...figures.map(figure))),
  );
  whenChanged("notes", notes, (list) => list.replaceChildren(...notes.map((note) => made("li", {}, note))));
}

function showStatus({ runs: [done, all], fault }) {
  const text = done === all ? `${all} runs · saved` : done ? `First ${done} of ${all} runs…` : "Working…";
  byId("status").textContent = fault ? "" : text;
  document.body.ariaBusy = done < all && !fault;
  document.body.classList.toggle("stale", !done);
}
