"""The map on a page that is no report, in a real browser."""

import json

import numpy as np
import pytest
import shapely
from rasterio.transform import Affine

from parcelca import Raster
from parcelca.io.loading import read_inputs
from parcelca.report.maps.geometry import lay_out
from parcelca.report.maps.layers import Layer
from parcelca.report.maps.packing import map_script, map_style, pack_geometry, pack_layer
from tests import towns

HOST = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<style>{style} div[id] {{ width: 600px; height: 540px; float: left }}</style>
<div id="left"></div><div id="right"></div>
<script>{script}
const seen = [];
const ready = loadGeometry({geometry}).then((geometry) => {{
  [a, b] = [left, right].map((element) => new CellMap(element, geometry));
  a.link(b);
  return Promise.all([a, b].map((map) => map.show([{layer}])));
}});
</script>"""
COLOUR_AT = """([map, point]) => {
  const {canvas} = window[map].panes[0], box = canvas.getBoundingClientRect();
  const [x, y] = window[map].toScreen(point), density = canvas.width / box.width;
  const at = [(x - box.x) * density, (y - box.y) * density];
  return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
}"""
RED, BLUE = [255, 0, 0, 255], [0, 0, 255, 255]


def red_at(cell):
    codes = (np.arange(36 * 40) == cell).astype(int)
    return pack_layer(Layer(codes, [("", "#0000ff"), ("", "#ff0000")], ""))


@pytest.fixture
def page(visit, tmp_path):
    geometry = pack_geometry(lay_out(read_inputs(towns.grid_study().settings)))
    parts = {"geometry": json.dumps(geometry), "layer": json.dumps(red_at(0))}
    text = HOST.format(style=map_style(), script=map_script(), **parts)
    (tmp_path / "host.html").write_text(text, encoding="utf-8")
    page = visit(tmp_path / "host.html", has_touch=True)
    page.evaluate("ready")
    return page


def test_linked_maps_move_as_one_and_take_new_values_and_overlays(page):
    page.evaluate("layer => b.show([layer])", red_at(10 * 40 + 20))
    page.evaluate("a.goTo([1000, 500, 1050, 550], 4)")
    page.wait_for_selector("#right [aria-busy=false]")
    assert page.evaluate("b.centre") == [1025, 525]
    assert [page.evaluate(COLOUR_AT, [map, [1025, 525]]) for map in "ab"] == [BLUE, RED]
    square = shapely.box(1000, 500, 1050, 550).__geo_interface__
    page.evaluate("geometry => b.setOverlays([{geometry, width: 0, label: '<b>'}])", square)
    box = page.locator("#right .overlay").bounding_box()
    corner = page.evaluate("point => b.toMap(point)", [box["x"], box["y"] + box["height"]])
    assert corner == pytest.approx([1000, 550], abs=0.1)
    assert page.text_content("#right .label") == "<b>"


def test_a_tool_takes_clicks_taps_keys_and_strokes(page):
    page.evaluate("""() => { a.tool = {
        click: (point, cell) => seen.push(cell),
        drag: (points, isDone) => isDone && seen.push(points.map((point) => a.cellAt(point))),
        key: (event) => event.key === "+" && seen.push("kept"),
    } }""")
    first, second = (page.evaluate("p => a.toScreen(p)", p) for p in ([75, 25], [25, 75]))
    page.mouse.click(*first)
    page.touchscreen.tap(*second)
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*second)
    page.mouse.up()
    page.evaluate("a.view = {centre: [25, 25], zoom: 1}")
    for key in ("+", "ArrowRight", "Enter"):  # A step is four cells at this scale.
        page.locator("#left .panes").press(key)
    assert page.evaluate("seen") == [1, 40, [1, 40], "kept", 4]
    assert page.evaluate("a.zoom") == 1


@pytest.mark.parametrize(
    "crs", ["+proj=utm +zone=31 +datum=WGS84 +units=ft", "EPSG:4326", "flipped grid"]
)
def test_the_page_leads_back_to_the_cells_crs(crs):
    if crs == "flipped grid":
        corner = Affine(-50, 0, towns.WEST + 2000, 0, 50, towns.NORTH - 1800)
        maps = {y: Raster(use[::-1, ::-1], corner, towns.CRS) for y, use in towns.town()[0].items()}
        study = towns.grid_study(cells=maps[2010], land_use=maps)
    else:
        study = towns.parcel_study(towns.town_parcels().to_crs(crs))
    inputs = read_inputs(study.settings)
    frame = lay_out(inputs).frame
    layer = frame.from_page([shapely.Point(125, 75)])
    assert layer.crs == inputs.space.projection.crs
    place = layer.to_crs(towns.CRS).get_coordinates().to_numpy()[0]
    assert place == pytest.approx([towns.WEST + 125, towns.NORTH - 75], abs=5)
    assert shapely.get_coordinates(frame.to_page(layer))[0] == pytest.approx([125, 75], abs=0.01)
