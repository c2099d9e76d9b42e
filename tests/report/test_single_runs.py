"""Single runs: their files against the sums of all runs, and their patches against SciPy's."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from scipy import ndimage

from parcelca import InputError
from tests import towns
from tests.io.test_past_lot_lines import village, village_study
from tests.report.mosaic import assert_shows
from tests.report.test_browser import Reader

RUNS = 12
SAVED = {"run.runs": RUNS, "output.runs": RUNS + 1, "output.formats": [], "model": "mugica"}
HOMES = {
    "constraints": {"marsh": towns.parcels([shapely.box(0, -1800, 625, -1010)])},
    "homes": {"class": "houses", "zones": {"*": {"per_ha": 16}}},
    "demand": {"homes": 777},
}


@pytest.fixture(scope="module")
def hindcast():
    return towns.grid_study().with_settings(SAVED).run()


def bands(path):
    with rasterio.open(path) as file:
        assert file.descriptions == tuple(f"run_{n + 1}" for n in range(RUNS))
        return file.read().reshape(RUNS, -1)


def test_a_grids_bands_give_the_scores_of_each_run_and_the_frequencies(hindcast, tmp_path):
    folder, (maps, _) = hindcast.save(tmp_path, report=False), towns.town()
    ends, years = (bands(folder / f"runs_{name}.tif") for name in ("simulated", "year"))
    start, observed = maps[2010].ravel(), maps[2020].ravel()
    changed, rows = ends != start, pd.read_csv(folder / "runs.csv")
    fom = (changed & (ends == observed)).sum(axis=1) / (changed | (observed != start)).sum(axis=1)
    assert fom == pytest.approx(rows["fom"])
    assert bands(folder / "runs_changed_ha.tif").sum(axis=1) == pytest.approx(rows["changed_ha"])
    assert changed.mean(axis=0) == pytest.approx(hindcast.cells["freq_change"])
    assert ((years > 2010) & (years <= 2020)).tolist() == changed.tolist()
    assert hindcast.single_run(RUNS)["year"].fillna(0).tolist() == years[-1].tolist()
    assert "houses" in (folder / "runs_simulated.qml").read_text()


def saved_rows(result, folder):
    path = result.save(folder, report=False) / "runs.gpkg"
    layers = {n: gpd.read_file(path, layer=f"run_{n}") for n in range(1, RUNS + 1)}
    styled = pyogrio.read_dataframe(path, "layer_styles").query("useAsDefault")
    assert styled["f_table_name"].tolist() == [f"run_{n}" for n in layers]
    return pd.concat(layers, names=["run"])


def assert_adds_up(rows, cells, key):
    means = rows.groupby(key)[["changed_ha", "homes_new"]].sum() / RUNS
    cells = cells.groupby(key)
    expected = cells.apply(lambda own: (own["freq_change"] * own["buildable_ha"]).sum())
    means = means.reindex(expected.index, fill_value=0)
    assert means["changed_ha"].to_numpy() == pytest.approx(expected)
    assert means["homes_new"].to_numpy() == pytest.approx(cells["homes_new"].sum())
    assert (means.sum() > 0).all()


def test_layers_of_stacked_and_partly_built_parcels_add_up(tmp_path):
    layer = towns.town_parcels()
    layer = pd.concat([layer, layer[::3]], ignore_index=True)
    result = towns.parcel_study(layer, **HOMES).with_settings(SAVED).run()
    rows = saved_rows(result, tmp_path)
    by_run = rows.groupby("run")[["changed_ha", "homes_new"]].sum()
    assert by_run["changed_ha"].to_numpy() == pytest.approx(result.runs["changed_ha"])
    assert by_run["homes_new"].to_numpy() == pytest.approx(777)
    assert_adds_up(rows, result.cells, "pixel")
    patches = result.metrics["growth_patches"]
    assert patches["example"]["area_ha"] == pytest.approx(by_run["changed_ha"][1])


def test_runs_on_past_tracts_are_saved_on_todays_lots(tmp_path):
    homes = {"class": "residential", "zones": {"*": {"per_ha": 6}}}
    changes = {"homes": homes, "demand": {"homes": 40}, "model": "learned"}
    result = village_study(village(), SAVED | changes).run()
    rows = saved_rows(result, tmp_path)
    assert (rows["lot"] >= 34).any()
    assert_adds_up(rows, result.cells, "lot")


def test_a_run_without_change_is_an_empty_layer(tmp_path):
    nothing = {"demand": {"gain_ha": {"houses": 0}}}
    result = towns.parcel_study().with_settings(SAVED | nothing).run()
    assert saved_rows(result, tmp_path).empty
    assert result.metrics["growth_patches"]["example"]["mean_patch_ha"] is None


def test_only_the_first_runs_are_kept_unless_more_are_asked_for(hindcast, tmp_path):
    result = towns.grid_study().with_settings(SAVED | {"output.runs": 0}).run(workers=1)
    assert result.single_run(10).equals(hindcast.single_run(10))
    assert result.metrics["growth_patches"] == hindcast.metrics["growth_patches"]
    assert not list(result.save(tmp_path, report=False).glob("runs_*"))
    for number in (0, 11):
        with pytest.raises(InputError, match=r"1 to 10 were kept. Set output.runs"):
            result.single_run(number)


def patches_of(before, after):
    is_new = (before == towns.FIELD) & np.isin(after, [towns.HOUSES, towns.WORKS])
    sizes = np.bincount(ndimage.label(is_new, np.ones((3, 3)))[0].ravel())[1:] / 4
    return {
        "area_ha": sizes.sum(),
        "patch_count": len(sizes),
        "mean_patch_ha": sizes.mean(),
        "largest_patch_ha": sizes.max(),
        "share_under_1_ha": sizes[sizes < 1].sum() / sizes.sum(),
        "share_1_to_10_ha": sizes[(sizes >= 1) & (sizes < 10)].sum() / sizes.sum(),
        "share_10_to_100_ha": sizes[sizes >= 10].sum() / sizes.sum(),
        "share_from_100_ha": 0,
    }


def test_patches_of_growth_are_those_that_scipy_finds(hindcast):
    maps, found = towns.town()[0], hindcast.metrics["growth_patches"]
    ends = (hindcast.single_run(n + 1)["simulated"].cat.codes.to_numpy() + 1 for n in range(10))
    runs = pd.DataFrame([patches_of(maps[2010], end.reshape(36, 40)) for end in ends])
    assert found["observed"] == pytest.approx(patches_of(maps[2010], maps[2020]))
    assert found["example"] == pytest.approx(runs.iloc[0].to_dict())
    assert found["mean_of_runs"] == pytest.approx(runs.mean().to_dict())
    assert (found["classes"], found["training"]) == (["houses", "works"], None)


def test_a_forecast_shows_its_first_run_and_the_patches_of_training(visit, tmp_path):
    forecast = {"run.simulate": [2020, 2030], "run.test": False, "demand.source": "trend"}
    result, (maps, _) = towns.grid_study().with_settings(SAVED | forecast).run(), towns.town()
    found = result.metrics["growth_patches"]
    real = patches_of(maps[2000], maps[2010])
    assert found["observed"] is None
    assert {key: found["training"][key] for key in real} == pytest.approx(real)
    reader = Reader(page := visit(result.save(tmp_path) / "report.html"))
    section = page.locator("h3:text-is('Does a run look like real growth?')").locator("..")
    assert "those of the training period, 2000 to 2010" in section.inner_text()
    row = section.locator("tr", has_text="Observed, 2000 to 2010").locator("td, th")
    assert row.nth(2).inner_text() == str(real["patch_count"])
    section.get_by_text("Show on the map").click()
    page.locator("#heading").get_by_text("One possible future for 2030").wait_for()
    assert page.locator(".panes").get_by_text("Run 1", exact=True).count() == 1  # No mean totals.
    for pane, cells in enumerate([result.single_run(), result.cells]):
        expected = cells["simulated"].astype(object).where(cells["simulated"] != cells["start"])
        assert_shows(reader.labels(pane), expected)


def test_the_terminals_demand_in_homes_fits_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name, classes = "detached_and_terraced_houses", dict(towns.CLASSES)
    classes[name] = classes.pop("houses")
    tables = HOMES | {"homes": HOMES["homes"] | {"class": name}, "classes": classes}
    towns.grid_study(model="mugica", **tables).run().summary()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [name, "777", "777", "0"] in lines
    assert not any(word.endswith("…") for line in lines for word in line)
