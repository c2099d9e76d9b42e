// Live maps in place of the still ones in a page's sections.

for (const holder of document.querySelectorAll(".maps")) {
  const { geometries, panes, legends } = JSON.parse(holder.querySelector("script").textContent);
  const loaded = await Promise.all(geometries.map(loadGeometry));
  const [frame, legend] = holder.querySelectorAll("div");
  holder.hidden = false;
  holder.nextElementSibling.hidden = true;
  showLegend(legend, legends);
  const map = new CellMap(frame, loaded[0]);
  map.onPick = () => {};
  await map.show(panes.map((pane) => ({ ...pane, geometry: loaded[pane.geometry] })));
}
