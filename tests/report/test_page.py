"""What the page holds and says, without a browser."""

import base64
import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.figure import Figure
from rasterio.transform import Affine

from parcelca import Raster
from parcelca.report import wording
from parcelca.report.maps.geometry import MOST_PIXELS, lay_out
from parcelca.report.maps.layers import ResultMap
from parcelca.report.pages.model import model_sections
from parcelca.report.sections import draw_charts
from tests import towns

NO_PRINTS = {"formats": []}


@pytest.fixture(scope="module")
def result():
    return towns.grid_study(model="mugica").run()


def page_and_data(result, folder):
    page = (result.save(folder) / "report.html").read_text(encoding="utf-8")
    return page, json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_columns_that_the_study_does_not_use_reach_no_output(tmp_path):
    layer = towns.town_parcels().assign(owner_column="Private Person")
    page, data = page_and_data(towns.parcel_study(layer, model="mugica").run(), tmp_path)
    assert ["17"] in data["ids"]
    packed = re.findall(r'"deflated":"(.*?)"', page)
    contents = [zlib.decompress(base64.b64decode(text)) for text in packed]
    contents += [path.read_bytes() for path in tmp_path.iterdir()]
    assert {"frequency.png", "frequency_a3.pdf"} < {path.name for path in tmp_path.iterdir()}
    assert not [c for c in contents if b"Private Person" in c or b"owner_column" in c]


def test_pieces_carry_their_parents_id(tmp_path):
    boxes = shapely.box(0, -100, 100, 0), shapely.box(100, -100, 500, 0)
    layer = towns.parcels(boxes, pixel=["007", "farm"], use_2010=[2, 1], slope=[0.0, 1.0])
    study = towns.parcel_study(
        layer,
        cells={"file": layer, "id": "pixel", "split_above_ha": 1},
        run={"simulate": [2010, 2020], "runs": 2},
        demand={"gain_ha": {"houses": 1}},
        model="mugica",
        output=NO_PRINTS,
    )
    page, data = page_and_data(study.run(), tmp_path)
    assert data["ids"] == [["007"], *[["farm (one of 4 pieces)"]] * 4]
    assert "These maps have not been tested" in page
    listed = pd.read_csv(tmp_path / "parcels.csv", dtype={"pixel": str})
    assert listed[["pixel", "area_ha"]].to_numpy().tolist() == [["farm", 4], ["007", 1]]


@pytest.mark.parametrize(
    ("observed", "skill", "train", "are_probabilities"),
    [
        ([0.02, 0.75], 0.3, (2000, 2010), True),
        ([0.02, 0.40], 0.1, (2000, 2010), False),
        ([0.02, 0.75], -0.1, (2000, 2010), False),
        ([0.02, 0.75], 0.3, (2010, 2020), False),
    ],
)
def test_frequencies_are_probabilities_only_where_they_held(
    result, observed, skill, train, are_probabilities
):
    # The large bin of low frequencies is right in all cases, and must not hide the other.
    table = {"area_ha": [1000, 50], "mean_frequency": [0.02, 0.8], "observed_share": observed}
    study = result.study.model_copy(
        update={"run": result.study.run.model_copy(update={"train": train})}
    )
    scores = result.score() | {"reliability": table, "brier_skill": skill}
    sentence = wording.frequency_or_probability(replace(result, score=lambda: scores, study=study))
    assert ("can be read as probabilities" in sentence) == are_probabilities


def test_a_large_grid_shows_true_cells_at_even_steps(result):
    geometry = lay_out(result.inputs, detail=200 / MOST_PIXELS)
    assert geometry.coarsened == "The map shows one cell of every 3 by 3."
    assert geometry.cells.tolist() == np.arange(36 * 40).reshape(36, 40)[::3, ::3].ravel().tolist()
    whole = result.ensemble.frequency_of_change()[geometry.cells]
    assert whole.any()
    assert ResultMap(result, geometry).column("freq_change").tolist() == whole.tolist()


@pytest.mark.parametrize(("down", "across"), [(-1, 1), (1, -1), (-1, -1)])
def test_a_flipped_grid_is_drawn_with_north_up_and_its_roads_in_place(down, across):
    x, y = towns.WEST + (2000 if across < 0 else 0), towns.NORTH - (1800 if down < 0 else 0)
    flipped = Affine(50 * across, 0, x, 0, -50 * down, y)
    layer = Raster(towns.town()[0][2010][::down, ::across], flipped, towns.CRS)
    roads = {
        "file": towns.parcels([shapely.LineString([(100, -200), (900, -300)])]),
        "targets": towns.parcels([shapely.Point(100, -200)]),
    }
    run, demand = {"simulate": [2010, 2020], "runs": 1}, {"gain_ha": {"houses": 1}}
    study = towns.grid_study(
        {2010: layer.values},
        cells=layer,
        land_use={2010: layer},
        roads=roads,
        run=run,
        demand=demand,
    ).with_settings({"model": {"name": "mugica"}})
    result = study.run()
    geometry = lay_out(result.inputs)
    names = result.inputs.scheme.named(result.start[geometry.cells]).reshape(36, 40)
    assert ((names == "houses") == (towns.town()[0][2010] == towns.HOUSES)).all()
    assert geometry.roads.ravel() == pytest.approx([100, 200, 900, 300])
    assert geometry.north == pytest.approx(0, abs=0.1)


def test_losses_are_listed_and_do_not_water_down_a_shortfall(result, tmp_path, capsys):
    rows = [("houses", 10, 8, 2), ("field", np.nan, -5, 0), ("works", -3, -3, 0)]
    demand = pd.DataFrame(rows, columns=["class", "requested_ha", "allocated_ha", "missing_ha"])
    page, _ = page_and_data(changed := replace(result, demand=demand), tmp_path)
    assert "places 80.0% of the growth" in page
    assert re.search(r">as needed</td><td[^>]*>-5\.0</td>", page)
    changed.summary()
    assert re.search(r"field +as needed +-5\.0", capsys.readouterr().out)


def test_cells_plots_and_the_notebooks_display_need_no_metrics(result):
    lazy = replace(result, score=lambda: pytest.fail("the scores were worked out"))
    caption = lazy.plot("agreement", ax=Figure().add_subplot()).texts[-1].get_text()
    assert f"figure of merit {result.metrics['fom']:.3f}" in caption
    assert len(lazy.cells) == 36 * 40
    assert "houses" in lazy._repr_html_()


def test_known_tables_are_charted_and_others_are_shown():
    response = {"driver": ["slope"] * 2 + ["soil"] * 2, "value": [0, 9, "clay", "sand"]}
    tables = {
        "odd_one": pd.DataFrame({"n": [123456], "p": [0.123456], "kept": [True], "x": [np.nan]}),
        "importance": pd.DataFrame({"driver": ["soil", "slope"], "importance": [0.2, 0.8]}),
        "response": pd.DataFrame(response | {"probability": [0.4, 0.1, 0.1, 0.2]}),
        "rules": pd.DataFrame({"rule": ["weak", "strong"], "strength": [1.0, 2.0]}),
    }
    importance, numeric, categorical, rules, odd = model_sections(tables)
    assert list(importance.bars.values.items()) == [("Slope", 0.8), ("Soil", 0.2)]
    (ax,) = draw_charts(Figure(), [("", numeric.chart)]).axes
    assert ax.get_title("left") == "Slope"
    assert ax.lines[-1].get_xydata().tolist() == [[0, 0.4], [9, 0.1]]
    assert categorical.bars.values == {"clay": 0.1, "sand": 0.2}
    assert rules.table["Rule"].tolist() == ["strong", "weak"]
    assert odd.table.to_numpy().tolist() == [["123,456", "0.123", "yes", ""]]


def test_a_study_with_zones_in_which_nothing_grows_has_a_report(tmp_path):
    layer = towns.town_parcels(*towns.town(shape=(12, 12)))
    zoning, demand = {"column": "use_2000"}, {"gain_ha": {"houses": 0}}
    study = towns.parcel_study(layer, zoning=zoning, demand=demand, model={"name": "mugica"})
    study.with_settings({"output.maps": []}).run(progress=False).save(tmp_path)
    assert "Where does it go?" not in (tmp_path / "report.html").read_text("utf-8")
