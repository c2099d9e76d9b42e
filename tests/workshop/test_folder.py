"""A workshop loses nothing of its own, and nothing of the user's."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import pytest

from parcelca import InputError, Study
from parcelca.workshop.session import open_workshop
from tests import towns
from tests.workshop.town import WEST_HALF, sketch, write_town


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_restart_has_the_ideas_and_what_can_be_redone(hold):
    session = hold()
    session.do(
        sketch("protect", WEST_HALF), {"do": "start", "like": 1}, {"do": "delete", "idea": 1}
    )
    session.do({"do": "grow", "idea": 2, "growth": 2}, {"do": "undo"})
    (drawing,) = session.folder.path.glob("drawings/*")
    west, south, east, north = gpd.read_file(drawing).to_crs(towns.CRS).total_bounds
    assert (west, east - west, north - south) == (towns.WEST, 600, 1200)
    saved = contents(session.folder.path)
    drawing.unlink()  # As if it had been killed between its files.
    again = hold()
    assert again.history == session.history
    assert contents(again.folder.path) == saved
    again.do({"do": "redo"})
    assert again.history.board.ideas[2].growth == 2


def test_a_project_s_folder_can_be_moved_with_its_workshop(hold, tmp_path):
    (project := tmp_path / "project").mkdir()
    session = hold(write_town(project), project / "meetings" / "first")
    session.do(sketch("road", [[900, 600], [900, 1150]]))
    shown = session.finished()[1][1].result.ensemble.totals
    hold()
    saved = project.rename(tmp_path / "moved") / "meetings" / "first" / "study.toml"
    assert tmp_path.as_posix() not in saved.read_text()
    again = Study.from_file(saved).run(workers=1, progress=False)
    assert again.scenarios["Idea 1"].ensemble.totals.equals(shown)


def test_an_edit_that_cannot_be_saved_is_not_made(hold, monkeypatch):
    session = hold()
    saved = contents(session.folder.path)

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(InputError, match="No space"):
        session.do(sketch("protect", WEST_HALF))
    assert not session.history.done
    assert contents(session.folder.path) == saved


def test_the_study_s_own_folder_can_hold_the_workshop(hold, tmp_path):
    study = write_town(tmp_path)
    (tmp_path / "drawings").mkdir()
    (tmp_path / "drawings" / "idea-1-protected-0123456789.geojson").write_text("mine")
    before = contents(tmp_path)
    hold(study, tmp_path).do(sketch("protect", WEST_HALF), {"do": "undo"})
    assert contents(tmp_path).items() >= before.items()


def test_files_that_were_changed_by_hand_are_set_aside(hold):
    session = hold()
    session.do(sketch("protect", WEST_HALF))
    folder = session.folder.path
    for path in (folder / "study.toml", *folder.glob("drawings/*")):
        path.write_text(path.read_text() + "\n\n")
    edited = {text for path, text in contents(folder).items() if text.endswith(b"\n\n")}
    session.do({"do": "start"}, {"do": "erase", "idea": 1, "drawings": [0]})
    assert {path.read_bytes() for path in folder.rglob("*-edited-1.*")} == edited
    assert len(edited) == 2


def test_folders_in_which_something_would_be_lost_are_refused(hold, study_file, tmp_path):
    def assert_refused(reason, out, study=study_file):
        before = contents(out)
        with (
            pytest.raises(InputError, match=reason),
            open_workshop(Study.from_file(study), study, out),
        ):
            pass
        assert contents(out) == before

    own = write_town(tmp_path).rename(tmp_path / "study.toml")
    assert_refused("would have to replace", tmp_path, own)
    assert_refused("would have to replace", tmp_path)
    running = hold().folder.path
    assert_refused("another workshop is running", running)
    copy = shutil.copytree(running, tmp_path / "copy")
    assert_refused("would have to replace", copy, copy / "study.toml")
    saved = json.loads((copy / "workshop.json").read_text())
    for reason, text in {
        "a later parcelca": json.dumps(saved | {"format": 2}),
        "another town": json.dumps(saved | {"bounds": [0, 0, 1, 1]}),
        "no saved workshop": "[1, 2]",
        "is damaged": json.dumps(saved)[:-9],
    }.items():
        (copy / "workshop.json").write_text(text)
        assert_refused(reason, copy)
