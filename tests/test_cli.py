import gzip
import json
import shutil
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from tests.towns import SAMPLE, raster, town, town_parcels, write_raster

STUDY = """
title = "A <script>town</script>"
[cells]
{cells}
[land_use]
{land_use}
[classes]
field = {{ role = "open", codes = [1] }}
houses = {{ role = "urban", codes = [2, 20] }}
works = {{ role = "urban", codes = [3] }}
lake = {{ role = "fixed", codes = [4] }}
road = {{ role = "ignored", codes = [5] }}
[drivers]
slope = "slope.tif"
[model]
name = "mugica"
[demand]
source = "observed"
[run]
simulate = [2010, 2020]
runs = 5
"""


@pytest.fixture
def folder(tmp_path):
    """One town, as parcels.toml and as grid.toml."""
    maps, slope = town()
    write_raster(tmp_path / "slope.tif", raster(slope))
    layer = town_parcels(maps, slope).sample(frac=1, random_state=0).assign(owner="private")
    layer.to_crs("EPSG:3857").to_file(tmp_path / "parcels.gpkg")
    columns = "\n".join(f'{year} = {{ column = "use_{year}" }}' for year in maps)
    cells = 'file = "parcels.gpkg"\nid = "pixel"'
    (tmp_path / "parcels.toml").write_text(STUDY.format(cells=cells, land_use=columns))
    for year, values in maps.items():
        values[:3, :3] = 0
        write_raster(tmp_path / f"{year}.tif", raster(values), nodata=0)
    files = "\n".join(f'{year} = "{year}.tif"' for year in maps)
    (tmp_path / "grid.toml").write_text(STUDY.format(cells='file = "2000.tif"', land_use=files))
    return tmp_path


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_the_files_of_a_parcel_study(parcelca, folder):
    status, summary, errors = parcelca("run", folder / "parcels.toml", "--out", folder / "out")
    assert (status, errors) == (0, "")
    given = gpd.read_file(folder / "parcels.gpkg")
    cells = gpd.read_file(folder / "out" / "result.gpkg", layer="cells")
    assert cells.crs == given.crs
    assert cells["pixel"].equals(given["pixel"])
    assert cells.geom_equals_exact(given, 0).all()
    names = {1: "field", 2: "houses", 3: "works", 4: "lake", 5: "road"}
    assert list(cells["start"]) == list(given["use_2010"].map(names))
    assert list(cells["observed"]) == list(given["use_2020"].map(names))
    assert "owner" not in cells

    metrics = read_json(folder / "out" / "metrics.json")
    real, modelled = (cells[column] != cells["start"] for column in ("observed", "simulated"))
    hits = real & (cells["simulated"] == cells["observed"])
    assert metrics["fom"] == pytest.approx(hits.sum() / (real | modelled).sum())
    assert hits.equals(cells["agreement"] == "hit")
    assert f"{metrics['fom']:.3f}" in summary
    assert list(metrics["baselines"]) == ["persistence", "random", "neighbours", "smallest_first"]
    assert len(pd.read_csv(folder / "out" / "runs.csv")) == 5
    demand = pd.read_csv(folder / "out" / "demand.csv", index_col="class")
    assert demand["allocated_ha"]["houses"] == pytest.approx(101 / 4, rel=0.01)

    provenance = read_json(folder / "out" / "provenance.json")
    assert provenance["study"]["run"]["train"] == [2000, 2010]
    assert provenance["study"]["model"]["alpha"] == 0.4
    assert set(provenance["inputs"]) == {"parcels.gpkg", "slope.tif"}
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    assert "A &lt;script&gt;town" in page
    assert "<script>town" not in page


def test_the_files_of_a_grid_study(parcelca, folder):
    arguments = "--model", "acca", "--set", "run.runs=4", "--set", "model.schedule=synchronous"
    assert parcelca("run", folder / "grid.toml", "--out", folder, "--quiet", *arguments) == (
        0,
        "",
        "",
    )
    with (
        rasterio.open(folder / "2010.tif") as given,
        rasterio.open(folder / "simulated.tif") as file,
    ):
        assert (file.transform, file.crs) == (given.transform, given.crs)
        start, end = given.read(1, masked=True), file.read(1, masked=True)
    with rasterio.open(folder / "2020.tif") as file:
        assert list(np.bincount(end.filled(0).ravel())) == list(np.bincount(file.read(1).ravel()))
    assert (end.mask == start.mask).all()
    with rasterio.open(folder / "frequency.tif") as file:
        assert file.descriptions[:3] == ("freq_change", "freq_field", "freq_houses")
        frequency = file.read(masked=True)
    assert set(np.unique(frequency.compressed())) == {0, 0.25, 0.5, 0.75, 1}
    assert (frequency[1:].sum(axis=0) == 1).all()
    assert (frequency[0][start == 1] == 1 - frequency[1][start == 1]).all()
    assert read_json(folder / "provenance.json")["study"]["model"]["schedule"] == "synchronous"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("cells.file=parcel.gpkg", "parcel.gpkg does not exist. Did you mean 'parcels.gpkg'?"),
        ("drivers.slope=dem.tif", "dem.tif does not exist"),
        ("cells.file=grid.toml", "cannot be read"),
        ("cells.id=pixle", "no column 'pixle'. Did you mean 'pixel'?"),
        ("land_use.2010.column=use2010", "(parcels.gpkg): it has no column 'use2010'"),
        ("model.raduis=100", "unknown key 'raduis'. Did you mean 'radius'?"),
        ("zonning.column=a", "unknown key 'zonning'. Did you mean 'zoning'?"),
        ("model.name=mugika", "Did you mean 'mugica'?"),
        ("classes.lake.codes=[44]", "the label '4' ("),
        ("classes.lake.role=wet", "classes.lake.role: Input should be"),
        ("demand.gain_ha={huoses=1}", "no class 'huoses'"),
        ("demand.gain_ha={lake=1}", "'lake' cannot gain land"),
        ("zoning={column='owner', protected=['park']}", "no zone 'park'"),
        ("run.simulate=[2005, 2020]", "needs a map of 2005"),
        ("run.runs=0", "run.runs"),
        ("model.radius=-1", "model.radius"),
        ("model.window=moore", "needs a grid"),
        ("runs", "KEY=VALUE"),
    ],
)
def test_bad_input_exits_with_status_2_and_names_the_cause(parcelca, folder, setting, cause):
    status, _, errors = parcelca(
        "run", folder / "parcels.toml", "--out", folder / "out", "--set", setting
    )
    assert status == 2
    assert cause in errors
    assert not (folder / "out").exists()


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_layer_without_a_crs_is_refused_unless_the_study_names_it(parcelca, folder):
    layer = gpd.read_file(folder / "parcels.gpkg").set_crs(None, allow_override=True)
    layer.to_file(folder / "parcels.gpkg")
    command = "run", folder / "parcels.toml", "--out", folder / "out"
    status, _, errors = parcelca(*command)
    assert status == 2
    assert "parcels.gpkg): it has no CRS" in errors
    assert parcelca(*command, "--set", "crs=EPSG:3857")[0] == 0


def test_a_missing_or_broken_study_file_is_named(parcelca, tmp_path):
    status, _, errors = parcelca("run", tmp_path / "study.toml")
    assert (status, "study.toml: there is no such file" in errors) == (2, True)
    (tmp_path / "study.toml").write_text("[cells]\nfile = parcels.gpkg")
    status, _, errors = parcelca("run", tmp_path / "study.toml")
    assert (status, "line 2" in errors) == (2, True)


def test_results_replace_earlier_ones_and_nothing_else(parcelca, folder):
    out = folder / "out"
    out.mkdir()
    (out / "demand.csv").write_text("mine")
    status, _, errors = parcelca("run", folder / "grid.toml", "--out", out)
    assert (status, "'demand.csv'" in errors, (out / "demand.csv").read_text()) == (2, True, "mine")
    (out / "demand.csv").rename(out / "mine.csv")
    assert parcelca("run", folder / "grid.toml", "--out", out)[0] == 0
    assert parcelca("run", folder / "parcels.toml", "--out", out)[0] == 0
    assert not list(out.glob("*.tif"))
    assert (out / "mine.csv").read_text() == "mine"


def test_the_demo_runs_a_town_that_is_there_and_overwrites_nothing(parcelca, tmp_path):
    shutil.copytree(SAMPLE.parent, tmp_path / "town")
    status, printed, _ = parcelca("demo", tmp_path / "town", "--set", "run.runs=10")
    assert status == 0
    assert f"parcelca workshop {tmp_path / 'town' / 'homes.toml'}" in printed
    metrics = read_json(tmp_path / "town" / "out" / "metrics.json")
    assert metrics["fom"] > 3 * metrics["baselines"]["random"]["fom"]
    (tmp_path / "study.toml").write_text("mine")
    assert parcelca("demo", tmp_path)[0] == 2
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "parcelca", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr


def test_a_file_that_ends_early_is_not_taken_for_the_user_giving_up(parcelca, monkeypatch):
    monkeypatch.setattr("parcelca.Study.from_file", lambda *_: gzip.decompress(b"\x1f\x8b\x08"))
    status, _, errors = parcelca("run", "study.toml")
    assert status == 2
    assert "a file is cut short (Compressed file ended" in errors
