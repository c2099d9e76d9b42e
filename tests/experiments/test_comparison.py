import re

import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from parcelca import InputError
from parcelca.analysis.validation import middle_95, resampled_figures_of_merit
from parcelca.cli import app
from tests import towns

MUGICA = {"name": "mugica", "radius": 60}


def irregular_lots(seed=3, count=300):
    """Voronoi parcels over the synthetic town, with the classes and slope at their seeds."""
    maps, slope = towns.town()
    xy = np.random.default_rng(seed).uniform(0, [2000, 1800], (count, 2))
    frame = shapely.box(0, -1800, 2000, 0)
    cells = shapely.voronoi_polygons(
        shapely.multipoints(xy * [1, -1]), extend_to=frame, ordered=True
    )
    column, row = (xy // 50).astype(int).T
    uses = {f"use_{year}": values[row, column] for year, values in maps.items()}
    shapes = shapely.intersection(shapely.get_parts(cells), frame)
    return towns.parcels(shapes, pixel=np.arange(count), slope=slope[row, column], **uses)


def pixel_polygons(result):
    """The cells of a result on a grid, as polygons."""
    t, cells = result.space.transform, result.cells
    x, y = t.c + t.a * cells["column"].to_numpy(), t.f + t.e * cells["row"].to_numpy()
    return shapely.box(x, y + t.e, x + t.a, y)


@pytest.fixture(scope="module")
def study():
    drivers = {"slope": {"column": "slope"}, "<b>size": {"shape": "area"}}
    return towns.parcel_study(irregular_lots(), model=MUGICA, drivers=drivers, title="<script>")


@pytest.fixture(scope="module")
def compared(study):
    return study.compare([130, 70, 70.0])


def test_square_parcels_and_the_equal_grid_agree_exactly():
    found = towns.parcel_study(model=MUGICA).compare(50)
    parcels, grid = (row for _, row in found.table.iterrows())
    assert (parcels["space"], grid["space"], grid["cell_size"]) == ("parcels", "grid", 50)
    assert np.isnan(parcels["cell_size"])
    assert 0 < grid["fom_low"] < grid["fom"] < grid["fom_high"] < 1
    same = [name for name in found.table.columns[2:] if not name.startswith("seconds")]
    assert grid[same].tolist() == pytest.approx(parcels[same].tolist(), abs=1e-9, nan_ok=True)
    assert grid[["overlap", "fom_round_trip"]].tolist() == pytest.approx([1, 1])
    assert grid[["misclassified_share", "fom_change_low", "fom_change_high"]].tolist() == [0, 0, 0]
    assert found.grids[50].cells["freq_change"].tolist() == found.own.cells["freq_change"].tolist()


def test_the_own_row_is_the_plain_run(study, compared):
    metrics, own = study.run().metrics, compared.table.iloc[0]
    assert own["fom"] == pytest.approx(metrics["fom"])
    assert own["fom_of_runs"] == pytest.approx(metrics["mean_of_runs"]["fom"])
    patches = metrics["pattern"]["observed"]["houses"]["patch_count"]
    assert own["observed_patch_count_houses"] == patches


def test_every_space_has_the_demand_of_the_parcels(compared):
    assert list(compared.grids) == compared.table["cell_size"].tolist()[1:] == [70, 130]
    asked = compared.own.demand["requested_ha"]
    assert asked.abs().min() > 0
    for grid in compared.grids.values():
        assert grid.demand["requested_ha"].tolist() == asked.tolist()
    row = compared.table.iloc[2]
    assert abs(row["observed_change_ha"] - compared.table["observed_change_ha"][0]) > 0.1


def test_scores_are_those_of_shapelys_overlay(compared):
    lots, grid, row = compared.own.cells, compared.grids[130], compared.table.iloc[2]
    pieces = shapely.intersection(lots.geometry.to_numpy()[:, None], pixel_polygons(grid))
    overlap, is_field = shapely.area(pieces), (lots["start"] == "field").to_numpy()

    def against(reference, column):
        """The grid's change in `column`, against that of the parcels in `reference`."""
        new, truth = grid.cells[column].to_numpy(str), lots[reference].to_numpy(str)
        grew = (new != grid.cells["start"].to_numpy(str)) & np.isin(new, ["houses", "works"])
        changed, really = overlap * is_field[:, None] * grew, truth != lots["start"].to_numpy(str)
        either = lots.area[really].sum() + changed[~really].sum()
        return changed[truth[:, None] == new].sum() / either

    assert 0 < row["fom"] == pytest.approx(against("observed", "simulated"))
    assert row["overlap"] == pytest.approx(against("simulated", "simulated"))
    assert 1 > row["fom_round_trip"] == pytest.approx(against("observed", "observed"))
    start, takes_part = lots["start"].to_numpy(str), (lots["start"] != "road").to_numpy()
    kept = (overlap * (start[:, None] == grid.cells["start"].to_numpy(str)))[takes_part].sum()
    assert row["misclassified_share"] == pytest.approx(1 - kept / lots.area[takes_part].sum())


def test_the_interval_of_blocks_is_the_binomial_one_when_each_is_a_hit_or_a_miss():
    blocks = np.zeros((400, 5))
    blocks[:100, 1], blocks[100:, 3] = 1, 1
    ends = middle_95("fom", resampled_figures_of_merit(blocks, seed=1)).values()
    margin = 1.96 * np.sqrt(0.25 * 0.75 / 400)
    assert list(ends) == pytest.approx([0.25 - margin, 0.25 + margin], abs=0.005)


def test_the_page_names_lost_drivers_and_keeps_text_as_text(compared, tmp_path):
    page = (compared.save(tmp_path) / "report.html").read_text(encoding="utf-8")
    assert "A grid cannot have &#39;&lt;b&gt;size&#39; of its own" in page
    assert "The grids run without &#39;&lt;b&gt;size&#39;." in page
    beaten = compared.table["fom"].max() > max(
        rule["fom"] for rule in compared.own.metrics["baselines"].values()
    )
    assert ("No space beats the best simple rule" in page) != beaten
    assert "Borrowed from the parcels" in page
    assert "<script>" not in page
    assert page.count('<img src="data:image/svg') == 3
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    written = pd.read_csv(tmp_path / "comparison.csv")
    assert list(written.columns[:3]) == ["space", "cell_size", "fom"]
    assert written["fom"].tolist() == pytest.approx(compared.table["fom"].tolist())


def test_a_forecast_on_subdivided_parcels_is_compared_without_scores(capsys):
    layer = irregular_lots()
    found = towns.parcel_study(
        layer,
        cells={"file": layer, "split_above_ha": 1.5},
        model=MUGICA,
        demand={"gain_ha": {"houses": 20}},
        run={"simulate": [2020, 2030], "runs": 3},
    ).compare(50)
    table = found.table
    assert table["fom"].isna().all()
    assert table["cells"][0] == len(found.own.pieces) > len(layer)
    assert table["changed_ha"].tolist() == pytest.approx([20, 20], rel=0.02)
    assert 0 < table["overlap"][1] < 1
    found.summary()
    assert "none can be called more accurate" in capsys.readouterr().out


def test_a_grid_is_compared_with_other_grids():
    table = towns.grid_study(model=MUGICA).compare([50, 100]).table
    assert table["space"].tolist() == ["grid"] * 3
    assert table["cell_size"].tolist() == [50, 50, 100]
    assert table["fom"][1] == pytest.approx(table["fom"][0])
    assert table["fom_round_trip"][2] < table["fom_round_trip"][1] == pytest.approx(1)


def test_without_any_change_the_page_says_so(tmp_path):
    run = {"simulate": [2020, 2030], "runs": 1}
    study = towns.grid_study(model=MUGICA, demand={"gain_ha": {"houses": 0}}, run=run)
    page = study.compare(100).save(tmp_path) / "report.html"
    assert "Nothing changed in any space." in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([], "at least one"),
        ([50, 0], "above 0, not 0"),
        (float("nan"), "above 0"),
        ("50", "not '50'"),
        (1e5, "Grid of 100000 m: .* smaller cells"),
        (1e-4, "Grid of 0.0001 m: .* larger cells"),
    ],
)
def test_impossible_cell_sizes_are_refused(study, sizes, message):
    with pytest.raises(InputError, match=message):
        study.compare(sizes)


def test_the_command_writes_a_row_for_each_space(tmp_path):
    options = ["--cell-size", "200", "--cell-size", "100", "--set", "run.runs=2", "--out"]
    done = CliRunner().invoke(
        app, ["compare", str(towns.SAMPLE), "--model", "mugica", *options, str(tmp_path)]
    )
    assert done.exit_code == 0
    assert "Figure of merit on the same ground" in done.output
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert table["space"].tolist() == ["parcels", "grid", "grid"]
    assert table["cell_size"].tolist()[1:] == [100, 200]
    assert table["fom_round_trip"].is_monotonic_decreasing


def test_a_result_moves_to_a_grid_and_back_by_shapelys_overlap(compared):
    lots, moved = compared.own.cells, compared.own.on_grid(100)
    overlap = shapely.area(
        shapely.intersection(pixel_polygons(moved)[:, None], lots.geometry.to_numpy())
    )
    expected = overlap @ lots["freq_change"].to_numpy() / 100**2
    assert expected.any()
    assert moved.cells["freq_change"].to_numpy() == pytest.approx(expected, abs=1e-6)
    by_class = pd.DataFrame(overlap.T).groupby(lots["simulated"].to_numpy(str)).sum()
    assert moved.cells["simulated"].tolist() == by_class.idxmax().tolist()
    assert moved.raster().values.ravel().tolist() == moved.cells["freq_change"].tolist()
    is_houses = moved.raster("simulated").values.ravel() == towns.HOUSES
    assert is_houses.tolist() == (moved.cells["simulated"] == "houses").tolist()

    shuffled = lots[["pixel", "geometry"]].sample(frac=1, random_state=0)
    back = moved.on(shuffled.to_crs("EPSG:4326"), id="pixel").cells
    assert back["pixel"].tolist() == shuffled["pixel"].tolist()
    expected = expected @ overlap / lots.area
    assert back["freq_change"].to_numpy() == pytest.approx(expected[shuffled.index], abs=1e-3)


def test_a_district_gets_the_changed_hectares_and_their_mean_year(compared):
    grid = compared.grids[70]
    around = towns.parcels([shapely.box(-500, -2500, 2500, 500), shapely.box(3e3, 0, 4e3, 100)])
    whole, beside = (row for _, row in grid.on(around).cells.iterrows())
    assert whole["freq_change"] * 900 == pytest.approx(grid.runs["changed_ha"].mean())
    assert whole["simulated_share"] * 900 == pytest.approx(compared.table["changed_ha"][1])
    assert whole["covered_share"] * 900 == pytest.approx(len(grid.cells) * 0.49)
    assert 2014 <= whole["year"] <= 2017
    assert beside[["start", "year"]].isna().all()
    assert beside["covered_share"] == 0
    with pytest.raises(InputError, match="none of them overlaps"):
        grid.on(around.iloc[1:])
    with pytest.raises(InputError, match="not a str"):
        grid.on("parcels.gpkg")
