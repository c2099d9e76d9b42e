import os
import shutil
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from parcelca import InputError
from parcelca.io.writing.folder import MARKER, OLD_SIDECARS, STAGING, check_free, replacing_results
from tests.towns import grid_study, parcel_study, town, town_parcels

OLD = dict.fromkeys(("metrics.json", "result.gpkg", "scenarios/a/metrics.json", "stale.csv"), "old")
NEW = dict.fromkeys(("metrics.json", "result.gpkg", "scenarios/b/metrics.json", "runs.csv"), "new")
MINE = {"notes.txt": "mine"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def save(folder, files, inputs=()):
    with replacing_results(folder, inputs) as staging:
        fill(staging, files)


def visible(folder, read=Path.read_text):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: read(path) for name, path in files.items() if path.is_file() and name[0] != "."}


@pytest.fixture
def out(tmp_path):
    fill(tmp_path / "out", MINE)
    save(tmp_path / "out", OLD)
    return tmp_path / "out"


@contextmanager
def before_each_step(action):
    """Act before each file is moved or removed."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink"):
            step = getattr(Path, name)
            patch.setattr(Path, name, lambda *a, step=step, **k: (action(), step(*a, **k))[1])
        yield


def states_on_the_way(folder, work):
    """Copies of the folder, as a kill would leave it at each step of the work."""
    states = []

    def copy():
        states.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{len(states)}")))

    with before_each_step(copy):
        work()
    return states


def test_new_results_replace_the_old_and_leave_nothing_stale(out):
    save(out, NEW)
    assert visible(out) == NEW | MINE
    assert not (out / "scenarios" / "a").exists()
    assert not (out / STAGING).exists()


def test_a_kill_at_any_step_mixes_nothing_and_the_next_run_restores_a_whole_result(out):
    killed = states_on_the_way(out, lambda: save(out, NEW))
    assert len(killed) > len(OLD) + len(NEW)
    halfway = shutil.copytree(killed[-5], out.with_name("halfway"))
    assert "new" in visible(halfway).values()
    for folder in (*killed, *states_on_the_way(halfway, lambda: check_free(halfway, NEW))):
        files = visible(folder)
        is_marked = files.pop(MARKER, None) is not None
        assert not {"old", "new"} <= set(files.values())
        assert files in (OLD | MINE, NEW | MINE) or (is_marked and "metrics.json" not in files)
        check_free(folder, NEW)
        assert visible(folder) in (OLD | MINE, NEW | MINE)
        assert not (folder / STAGING).exists()
        save(folder, NEW)


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("failing_step", range(1, 12))
def test_an_interruption_or_a_locked_file_leaves_the_earlier_results(out, error, failing_step):
    steps = count()

    def fail_once():
        if next(steps) == failing_step:
            raise error

    with before_each_step(fail_once), pytest.raises((KeyboardInterrupt, InputError)):
        save(out, NEW)
    assert visible(out) == OLD | MINE


@pytest.mark.parametrize("study", [grid_study, parcel_study])
def test_a_full_disk_leaves_the_earlier_results(tmp_path, study):
    resource = pytest.importorskip("resource")
    maps, slope = town(shape=(120, 120) if study is grid_study else (20, 20))
    layers = (maps, slope) if study is grid_study else (town_parcels(maps, slope),)
    result = study(*layers, model={"name": "mugica"}).run()
    before = visible(result.save(tmp_path, report=False), Path.read_bytes)
    largest = max(len(before[name]) for name in before if name.endswith((".tif", ".gpkg")))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, largest // 2, largest - 100):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(InputError, match="Earlier results are kept"):
                result.save(tmp_path, report=False)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert visible(tmp_path, Path.read_bytes) == before
        assert not (tmp_path / STAGING).exists()


@pytest.mark.parametrize("name", ["result.gpkg", "stale.csv", "result.gpkg-wal"])
def test_a_result_that_was_edited_is_not_lost(out, name):
    fill(out, {name: "edited"})
    for attempt in (lambda: check_free(out, ["metrics.json"]), lambda: save(out, NEW)):
        with pytest.raises(InputError, match="changed since parcelca wrote it"):
            attempt()
    assert visible(out) == OLD | MINE | {name: "edited"}


def test_what_a_gis_left_beside_old_results_is_set_aside_and_kept(tmp_path):
    save(tmp_path, dict.fromkeys(("year.tif", "result.gpkg", "scenarios/a/year.tif"), "old"))
    endings = ".tif.OVR", ".tif.aux.xml", ".tif.msk", ".tif.msk.ovr", ".tif.vat.dbf"
    names = [f"year{ending}" for ending in (*endings, ".aux", ".rrd", ".tfw")]
    names += ["result.gpkg-shm", "scenarios/a/year.tif.ovr", "frequency.tif.ovr"]
    sidecars = {name: name for name in names} | {"result.gpkg-wal": ""}
    mine = ["year.tif.txt", "year.tif.bak", "other.tif.ovr", "frequency.img", "frequency.rrd"]
    mine, new = dict.fromkeys(mine, "mine"), dict.fromkeys(("year.tif", "frequency.tif"), "new")
    fill(tmp_path, sidecars | mine)
    save(tmp_path, new)
    kept = {f"{OLD_SIDECARS}/1/{name}": text for name, text in sidecars.items()}
    assert visible(tmp_path) == new | mine | kept
    fill(tmp_path, {"year.aux": "again"})
    save(tmp_path, new)
    assert visible(tmp_path) == new | mine | kept | {f"{OLD_SIDECARS}/2/year.aux": "again"}


def test_a_file_of_the_users_is_not_overwritten(out):
    with pytest.raises(InputError, match=r"'notes\.txt', which parcelca did not write"):
        save(out, NEW | {"notes.txt": "new"})
    assert visible(out) == OLD | MINE


def test_a_result_that_the_study_reads_is_not_lost(tmp_path):
    study = grid_study(model={"name": "mugica"})
    study.run().save(tmp_path, report=False)
    later = study.with_settings({"land_use.2020": tmp_path / "simulated.tif"}).run()
    with pytest.raises(InputError, match=r"'simulated\.tif', which the study reads"):
        later.save(tmp_path, report=False)


def test_a_second_run_into_the_folder_waits_its_turn(out):
    second = threading.Thread(target=save, args=(out, NEW))
    with replacing_results(out) as staging:
        fill(staging, {"first.csv": "first"})
        second.start()
        second.join(0.3)
        assert visible(staging) == {"first.csv": "first"}
    second.join()
    assert visible(out) == NEW | MINE


def test_a_place_that_cannot_take_results_is_refused_before_the_work(out, monkeypatch):
    with pytest.raises(InputError, match="is a file"):
        check_free(out / "notes.txt" / "deeper", NEW)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(InputError, match="read-only"):
        check_free(out / "deeper", NEW)
