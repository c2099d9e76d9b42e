"""Homes, capacity and constraints: what is drawn and said, against the files."""

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from pypdf import PdfReader

from parcelca import InputError
from parcelca.io.writing import palette
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.plan_lines import HATCH
from parcelca.report.verdict import warning
from tests import towns
from tests.report.test_browser import Reader

MARSH = shapely.box(0, -1800, 625, -1000)
MAIN_ROAD, BYPASS = (
    shapely.LineString([(0, -925), (2000, -925)]),
    shapely.LineString([(1500, -925), (1500, 0)]),
)
CLASSES = pd.IntervalIndex.from_breaks([0, 0.5, 2, 5, 20])
LABELS = ["Up to 0.5", "0.5 to 2", "2 to 5", "5 to 20"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    centre = towns.parcels([shapely.Point(1000, -925)])
    scenario = {
        "constraints": {"marsh": False},
        "homes": {"zones": {"*": {"per_ha": 40}}},
        "roads": {"file": towns.parcels([MAIN_ROAD, BYPASS])},
    }
    result = towns.grid_study(
        model="mugica",
        roads={"file": towns.parcels([MAIN_ROAD]), "targets": centre},
        constraints={"marsh": towns.parcels([MARSH])},
        homes={"class": "houses", "zones": {"*": {"per_ha": 16}}},
        demand={"homes": 1800},
        scenarios={"dense": scenario},
        output={"formats": ["a3"]},
    ).run()
    return result, result.save(tmp_path_factory.mktemp("homes"))


def table_under(page, title):
    table = page.locator(f"h3:text-is('{title}') ~ .scroll").first
    names, *rows = table.locator("tr").evaluate_all(
        "all => all.map(r => [...r.cells].map(c => c.textContent))"
    )
    return pd.DataFrame(rows, columns=names).replace(",", "", regex=True)


def is_hatched(image):
    return (np.array(image.convert("RGB")) == palette.rgb(HATCH)).all(axis=2)


def test_the_maps_show_the_columns_and_hatch_the_constraint(visit, saved):
    result, folder = saved
    cells, reader = result.cells, Reader(page := visit(folder / "report.html"))
    row, column = np.divmod(np.arange(36 * 40), 40)
    is_plain = (row < 18) | (row > 18) & (column > 12)
    for name, heading, values in (
        ("New homes", "New homes on each", cells["homes_new"]),
        ("Room for homes", "Room for more", cells["capacity_available"]),
    ):
        reader.choose(name, heading)
        expected = pd.cut(values, CLASSES).cat.rename_categories(LABELS).astype(object).fillna("")
        found = reader.labels()
        assert (
            np.where(np.isin(found, LABELS), found, "")[is_plain].tolist()
            == expected[is_plain].tolist()
        )
        amounts = [
            text.replace(",", "") for text in page.locator("#legend div small").all_inner_texts()
        ]
        assert sum(map(float, filter(None, amounts))) == pytest.approx(values.sum(), abs=1.5)
    image = reader.image()
    (left, top, right, _), (y, x) = image.getbbox(), np.nonzero(is_hatched(image))
    corners = np.array([x.min() - left, x.max() - left, y.min() - top]) * 2000 / (right - left)
    assert corners == pytest.approx([0, 625, 1000], abs=8)

    reader.choose("Dense: homes moved", "Where homes move")
    assert page.inner_text("#sentence").startswith(
        "It lifts the constraint marsh, sets the rule for all other zones to 40 homes a hectare"
    )
    assert not is_hatched(reader.image()).any()
    assert (
        page.locator(".overlay").bounding_box()["width"]
        < 10
        < page.locator(".overlay").bounding_box()["height"]
    )

    reader.choose("All change", "How often")
    page.locator("#year").fill("2015")
    homes, hectares = result.by_year.set_index("year").loc[2015, ["homes_new", "changed_ha"]]
    page.get_by_text(f"By 2015: {homes:.0f} new homes, {hectares:.1f} ha built").wait_for()


def test_the_tables_hold_the_numbers_of_the_files(visit, saved):
    _, folder = saved
    page = visit(folder / "report.html", java_script_enabled=False)
    indicators = pd.read_csv(folder / "indicators.csv").query("indicator == 'hectares_built'")
    shown = table_under(page, "The scenarios side by side").query("Indicator == 'Hectares built'")
    assert shown["Mean"].astype(float).tolist() == pytest.approx(
        indicators["mean"].tolist(), abs=0.5
    )
    assert float(shown["Against the base"].iloc[1]) == pytest.approx(
        indicators["difference"].iloc[1], abs=0.05
    )
    room = pd.read_csv(folder / "capacity.csv")["capacity_available"].item()
    assert float(table_under(page, "How much room is left?")["Room for"].item()) == room
    assert table_under(page, "What cannot be built on?")["Covers, ha"].tolist() == ["50.0"] * 2
    assert f"asks for 1,800 homes, and there is room for {room:,.0f}." in page.inner_text(
        "#standing"
    )
    assert not warning(saved[0].scenarios["dense"])


def test_prints_draw_constraints_and_new_roads(saved, tmp_path):
    result, folder = saved
    text = {path.name: PdfReader(path).pages[0].extract_text() for path in folder.glob("*.pdf")}
    assert all(words in text["homes_a3.pdf"] for words in ("New homes on each cell", "Marsh"))
    assert all(words in text["scenarios_a3.pdf"] for words in ("1,800 new homes", "New road"))
    base = ResultMap(result)
    new = ResultMap(result.scenarios["dense"], base.geometry).new_roads
    assert [*new.min(axis=(0, 1)), *new.max(axis=(0, 1))] == pytest.approx([1500, 0, 1500, 925])
    with Image.open(result.print_map(tmp_path / "map.png", paper="a4")) as image:
        red, green, blue = np.array(image, int)[200:, : image.width * 3 // 4].transpose(2, 0, 1)
    x, town = np.nonzero(green > np.maximum(red, blue) + 30)[1], np.flatnonzero(blue[100] < 250)
    assert (x.max() - town.min()) / np.ptp(town) == pytest.approx(625 / 2000, abs=0.01)


def test_a_map_of_homes_needs_homes():
    with pytest.raises(InputError, match=r"needs the table \[homes\]"):
        towns.grid_study(output={"maps": ["capacity"]})
