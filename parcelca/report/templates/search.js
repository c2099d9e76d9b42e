// Finding parcels by id or address, streets and places by name, and grid cells by row and column.

const MOST_SORTED = 2000;

// Case, accents and punctuation do not matter.
function searchable(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();
}

// Each entry is { text, kind } with a `cell`, or with the `stretches` of a street or place.
function searchEntries(geometry, ids = [], addresses = []) {
  const byName = geometry.names.map((text) => ({ text, kind: "place", stretches: [] }));
  for (const [name, x0, y0, x1, y1, room] of geometry.labels) {
    byName[name].stretches.push([[x0, y0], [x1, y1]]);
    if (room) byName[name].kind = "street";
  }
  const ofCells = (texts, kind) => texts.flatMap((own, cell) => [...new Set(own)].map((text) => ({ text, kind, cell })));
  const entries = [...byName, ...ofCells(addresses, "address"), ...ofCells(ids, "id")];
  return entries.map((entry) => Object.assign(entry, { key: ` ${searchable(entry.text)} ` }));
}

// Equal texts come first, then those whose words begin with the words asked, then the rest.
function search(entries, text) {
  const asked = searchable(text);
  if (!asked) return [];
  const words = asked.split(" ");
  const tests = [
    ({ key }) => key === ` ${asked} `,
    ({ key }) => words.every((word) => key.includes(` ${word} `)),
    ({ key }) => words.every((word) => key.includes(` ${word}`)),
    ({ key }) => key.includes(asked),
  ];
  const ranked = tests.map(() => []);
  for (const entry of entries) ranked[tests.findIndex((test) => test(entry))]?.push(entry);
  const { compare } = new Intl.Collator("en", { numeric: true });
  const inOrder = (a, b) => Boolean(b.stretches) - Boolean(a.stretches) || compare(a.text, b.text);
  return ranked.flatMap((found, rank) => (found.length < MOST_SORTED ? found.sort(inOrder) : found).map((entry) => ({ ...entry, isEqual: rank === 0 })));
}

// Brings an entry into view, and returns the overlays that mark a street or place.
function goToEntry(map, { cell, stretches, kind }) {
  if (!stretches) {
    map.goTo(map.geometry.shapes.box(cell), 8, 200);
    return [];
  }
  const ends = (pick) => [0, 1].map((axis) => stretches.flat().reduce((end, point) => pick(end, point[axis]), stretches[0][0][axis]));
  map.goTo([...ends(Math.min), ...ends(Math.max)], 1.3, kind === "place" ? 1500 : 500);
  return [{ geometry: { type: "MultiLineString", coordinates: stretches }, stroke: "#0047d680", width: kind === "place" ? 16 : 7 }];
}
