import ast
import os
import shutil
import subprocess
import sys

import geopandas as gpd
import numpy as np
import psutil
import pytest
import rasterio

from parcelca import InputError, Study
from parcelca.models import MODELS
from parcelca.runtime import memory
from tests.io.reading.street import USES, street, study_of
from tests.towns import CRS, REPOSITORY, WORKS, grid_study, raster, squares, town

STUDY = """
title = "Zoë's 町"
cells = { file = "lots à bâtir.gpkg", id = "lot" }
land_use = { 2010.column = "old", 2020.column = "use" }
classes = { vacant.role = "open", house.role = "urban", "forêt".role = "fixed" }
drivers = { tax.column = "tax" }
model.name = "mugica"
demand.gain_ha.house = 0.4
run = { simulate = [2020, 2025], runs = 3 }
"""


@pytest.fixture
def path(tmp_path):
    folder = tmp_path / "São Tomé (2) #1!"
    folder.mkdir()
    old = ["vacant", "vacant", *USES[2:]]
    layer = street(old=old, tax=[1, None, 3, 4, 5, 6], typo=["hause", *USES[1:]], owner="private")
    layer.to_file(tmp_path / "lots.gpkg")
    (tmp_path / "lots.gpkg").rename(folder / "lots à bâtir.gpkg")
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    return folder / "study.toml"


def test_a_sound_study_gives_its_areas_and_changes(path):
    found = Study.from_file(path).check()
    assert found.problems == []
    assert list(found.areas[2010]) == pytest.approx([1.6, 0.6, 0.5])
    assert list(found.areas[2020]) == pytest.approx([1.3, 0.9, 0.5])
    assert found.changes.values.tolist() == [[2010, 2020, "vacant", "house", 0.3, 1, True]]
    assert found.features[["row", "id", "problem"]].values.tolist() == [
        [1, "001", "no value of 'tax'"]
    ]
    assert 0.1 < found.memory_gb < 1


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"demand.homes": 5, "homes.class": "house"}, "model: free competition cannot keep"),
        ({"scenarios.more.demand.homes": 5}, "scenarios.more: model: free competition"),
        ({"model.selection": "ranked"}, "selection 'ranked' shares out a demand"),
    ],
)
def test_a_model_that_cannot_keep_to_its_demand_is_refused_as_in_a_run(path, changes, told):
    free = {"model.compete_freely": True, "model.selection": "roulette"}
    assert Study.from_file(path, free).check().problems == []
    study = Study.from_file(path, free | changes)
    with pytest.raises(InputError, match=told) as refused:
        study.run(progress=False)
    assert study.check().problems == list(refused.value.problems)


FAULTS = {
    "land_use.2010.column=typo": "land_use.2010 (lots à bâtir.gpkg): the label 'hause' (1 cell",
    "land_use.2020.column=usage": "no column 'usage'. Did you mean 'use'?",
    "drivers.slope=slope.tif": "drivers.slope (slope.tif): the file",
    "drivers.rent.column=rent": "drivers.rent (lots à bâtir.gpkg): it has no column 'rent'",
    "zoning={column='old', protected=['park']}": "no zone 'park'",
    "demand.gain_ha.huose=1": "demand: there is no class 'huose'",
    "model.weights.lake=1": "model: there is no class 'lake'",
    "scenarios.s.drivers.tax=tax.tif": "scenarios.s.drivers.tax (tax.tif): the file",
}


@pytest.mark.parametrize("command", ["check", "run"])
def test_every_problem_is_told_at_once_and_once_only(parcelca, path, command):
    sets = [part for fault in FAULTS for part in ("--set", fault)]
    status, _, errors = parcelca(command, path, "--out", path.parent / "out", *sets)
    assert status == 2
    assert [errors.count(cause) for cause in FAULTS.values()] == [1] * len(FAULTS)
    assert len(errors.splitlines()) == len(FAULTS)


def test_other_files_are_checked_though_the_cells_cannot_be_read(path):
    changes = {"cells.file": "gone.gpkg", "drivers.slope": "slope.tif"}
    problems = Study.from_file(path, changes).check().problems
    assert [line.split(":")[0] for line in problems] == [
        "cells (gone.gpkg)",
        "drivers.slope (slope.tif)",
    ]


def test_offending_features_are_written_beside_the_results_and_not_over_them(
    parcelca, path, tmp_path
):
    out = path.parent / "out"
    assert parcelca("run", path, "--out", out, "--no-report")[0] == 0
    status, told, _ = parcelca("check", path, "--out", out, "--set", "land_use.2010.column=typo")
    features = gpd.read_file(shutil.copy(out / "check" / "problems.gpkg", tmp_path))
    assert (status, "problems.gpkg" in told, (out / "result.gpkg").exists()) == (2, True, True)
    assert list(features) == ["row", "id", "problem", "geometry"]
    assert features["problem"][0] == "a label in 2010 that no class lists"
    assert features.geometry[0] == street().geometry[0]
    assert parcelca("check", path, "--out", out, "--set", "drivers={}")[0] == 0
    assert not (out / "check" / "problems.gpkg").exists()


def test_offending_pixels_are_points():
    maps, slope = town()
    slope[1, 2] = np.nan
    (point,) = grid_study(maps, slope).check().features.geometry
    assert point == squares(slope.shape).centroid[42]


@pytest.mark.parametrize("name", MODELS)
def test_with_one_map_a_model_runs_or_the_check_says_that_it_needs_two(name):
    study = study_of(street(), model={"name": name})
    if study.settings.model.needs_two_maps:
        assert "needs two maps" in study.check().problems[0]
    else:
        assert study.run().demand["allocated_ha"].max() > 0


@pytest.mark.parametrize("name", MODELS)
def test_idle_drivers_are_named_and_every_model_still_fits(name):
    maps, slope = town(shape=(20, 20))
    maps[2010] = np.where(maps[2010] == WORKS, maps[2000], maps[2010])
    is_quiet = (maps[2000] == maps[2010]) & (np.arange(20) < 6)
    drivers = {"slope": raster(slope), "flat": raster(slope * 0), "twin": raster(2 * slope + 1)}
    far = {"drivers": {"slope": raster(np.where(is_quiet, 1e20, slope))}}
    drivers["zone"] = {"file": raster(np.where(is_quiet, "quiet", "busy")), "categorical": True}
    study = grid_study(maps, slope, drivers=drivers, model=name, scenarios={"far": far})
    result = study.run().scenarios["far"]
    assert {
        "Drivers that are the same on every cell: 'flat'.",
        "Drivers that only repeat what others say: 'twin'.",
        "No land changed in training where 'zone' is 'quiet'.",
    } <= set(result.notes)
    assert sum("far outside the range" in note for note in result.notes) == 1
    assert list(result.demand["missing_ha"]) == [0] * len(result.demand)


def test_spaces_accents_and_a_console_that_is_not_utf_8(path):
    ascii_only = {"PYTHONIOENCODING": "cp437", "PYTHONPATH": str(REPOSITORY)}
    command = [sys.executable, "-m", "parcelca", "run", "study.toml", "--out", "résultats 1"]
    done = subprocess.run(
        [*command, "--no-report"], cwd=path.parent, env=os.environ | ascii_only, capture_output=True
    )
    assert (done.returncode, b"Warning" in done.stderr) == (0, False)
    assert "Zoë's ?" in done.stdout.decode("cp437")
    assert (path.parent / "résultats 1" / "result.gpkg").exists()


def test_the_package_neither_forks_nor_leaves_text_to_the_locale():
    for source in (REPOSITORY / "parcelca").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = {getattr(node, "module", None), *(alias.name for alias in node.names)}
                assert not names & {"multiprocessing", "fcntl", "resource", "pwd"}, source
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "").endswith("_text"):
                is_file = node.func.attr in ("read_text", "write_text")
                assert not is_file or "encoding" in {k.arg for k in node.keywords}, source


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"model.radius": 5_000}, "Lower the radius"),
        ({"run.runs": 1_000_000}, "Lower run.runs"),
        ({"run.runs": 1_000_001}, "run.runs: .* 1000000"),
        ({"classes": {f"c{n}": {} for n in range(65)}}, "the limit is 64 classes"),
    ],
)
def test_too_much_is_refused_with_the_setting_to_lower(monkeypatch, changes, remedy):
    monkeypatch.setattr(memory, "spare_bytes", lambda: 500e6)
    layer = squares((80, 80), 10).assign(use="vacant")
    with pytest.raises(InputError, match=remedy):
        study_of(layer).with_settings({"model.radius": 0} | changes).run()


def test_too_many_pairs_are_refused_whatever_the_memory():
    with pytest.raises(InputError, match="the limit is 1,000,000,000"):
        study_of(squares((180, 180), 10)).space.neighbourhood(5_000)
    with pytest.raises(InputError, match="the limit is 20,000,000,000"):
        study_of(raster(np.ones((800, 800)))).space.neighbourhood(window="moore", size=201)


@pytest.mark.parametrize(("side", "cause"), [(100_000, "the limit is"), (20_000, "GB of memory")])
def test_a_vast_raster_is_refused_unread(tmp_path, monkeypatch, side, cause):
    monkeypatch.setattr(memory, "spare_bytes", lambda: 2e9)
    where = {"crs": CRS, "transform": raster(np.ones((1, 1)), 1).transform, "dtype": "uint8"}
    sparse = {"tiled": True, "sparse_ok": True, "blockxsize": 2048, "blockysize": 2048}
    rasterio.open(tmp_path / "vast.tif", "w", "GTiff", side, side, 1, **where, **sparse).close()
    with pytest.raises(InputError, match=f"{side**2:,} pixels.*{cause}"):
        study_of("vast.tif", tmp_path, land_use={2020: "vast.tif"}).run()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_a_cap_on_address_space_counts():
    process = psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 300_000_000, limits[1]))
    try:
        assert memory.spare_bytes() == pytest.approx(300e6, 0.1)
        with pytest.raises(InputError, match="ran out of memory"), memory.refusing_excess():
            np.ones(10**9)
    finally:
        process.rlimit(psutil.RLIMIT_AS, limits)


@pytest.mark.parametrize("where", ["scenarios.a", "changes.2022", "scenarios.a.changes.2022"])
def test_a_missing_file_of_a_scenario_or_a_change_is_told_once(path, where):
    changes = {f"{where}.zoning": {"file": "gone.gpkg", "column": "zone"}}
    [problem] = Study.from_file(path, changes).check().problems
    assert problem.startswith(f"{where.replace('a.changes', 'a: changes')}: zoning (gone.gpkg)")


def test_a_driver_that_follows_a_scenarios_zoning_does_not_repeat_its_fault(path):
    zones = {"file": "lots à bâtir.gpkg", "column": "old"}
    changes = {"zoning": zones, "drivers.zone": zones, "scenarios.a.zoning.file": "gone.gpkg"}
    [problem] = Study.from_file(path, changes).check().problems
    assert problem.startswith("scenarios.a: zoning (gone.gpkg)")
