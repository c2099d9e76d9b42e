"""What each edit does to the runs, and that the saved study gives the same."""

import shutil
import threading

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader
from scipy import sparse

from parcelca import InputError, Study
from parcelca.config.variations import _folder_name
from parcelca.fitted import FittedStudy
from parcelca.report.maps.layers import ResultMap
from parcelca.workshop import ideas
from parcelca.workshop.prints import print_ideas
from parcelca.workshop.scenarios import scenario_names
from parcelca.workshop.summaries import what_moved
from parcelca.workshop.views import Asked, describe_view
from tests import towns
from tests.workshop.town import SIDE, WEST_HALF, sketch, write_town

ROAD = [[900, 600], [900, 1150]]


def results_of(session):
    return {number: outcome.result for number, outcome in session.finished()[1].items()}


def assert_saved_study_agrees(session):
    shown = results_of(session)
    saved = Study.from_file(session.folder.path / "study.toml").run(workers=1, progress=False)
    for own, other in zip(shown.values(), [saved, *saved.scenarios.values()], strict=True):
        pd.testing.assert_frame_equal(own.ensemble.totals, other.ensemble.totals, check_exact=True)
        pd.testing.assert_frame_equal(own.runs, other.runs, check_exact=True)
        assert np.array_equal(own.columns["freq_change"], other.columns["freq_change"])


def is_west(result):
    return result.cells["pixel"] % SIDE < SIDE / 2


def test_each_kind_of_edit_has_its_effect_and_is_saved_as_a_scenario(hold):
    session = hold()
    edits = [
        sketch("protect", WEST_HALF),
        sketch("zone", [[0, 0], [1200, 0], [1200, 600], [0, 600]], zone="south"),
        sketch("road", ROAD),
        sketch("centre", [[1150, 620]]),
        {"do": "grow", "growth": 2},
    ]
    for number, edit in enumerate(edits, 1):
        session.do(edit | {"idea": number}, {"do": "start"})
    base, protected, rezoned, road, centre, doubled, empty = results_of(session).values()
    assert empty is base
    assert base.cells["freq_change"][is_west(base)].sum() > 5
    assert protected.cells["freq_change"][is_west(base)].sum() == 0
    is_new_works = (base.cells["start"] != "works") & (base.cells["freq_works"] > 0)
    assert is_new_works.any()
    assert rezoned.cells["freq_works"][base.cells["start"] != "works"].sum() == 0
    before, after = (case.inputs.conditions.drivers["access"] for case in (base, road))
    assert (after == 0).sum() - (
        before == 0
    ).sum() == 2 * 12  # Both sides of 13 rows, less the street's.
    assert not road.cells["freq_change"].equals(base.cells["freq_change"])
    assert len(centre.inputs.conditions.roads.targets) == 2
    assert not centre.cells["freq_change"].equals(base.cells["freq_change"])
    assert doubled.demand["requested_ha"].clip(lower=0).sum() == pytest.approx(
        2 * base.demand["requested_ha"].clip(lower=0).sum()
    )
    assert_saved_study_agrees(session)


def test_a_density_makes_the_base_count_homes_too_until_it_is_undone(hold, tmp_path):
    session = hold(write_town(tmp_path, model={"name": "learned"}))
    session.do(sketch("density", WEST_HALF, per_ha=40, redevelop=True), sketch("road", ROAD))
    session.do(sketch("protect", [[0, 0], [300, 0], [0, 300]]), {"do": "until", "year": 2035})
    base, dense = results_of(session).values()
    homes = [result.ensemble.totals["new_homes", "homes"].mean() for result in (base, dense)]
    assert homes[1] == pytest.approx(homes[0], abs=1)
    is_free = (
        is_west(base) & (dense.cells["start"] == "field") & (dense.cells["buildable_ha"] == 0.25)
    )
    assert (dense.cells["capacity"] + dense.cells["capacity_landlocked"])[is_free].eq(10).all()
    outcome = session.finished()[1][1]
    assert outcome.homes.mean(axis=0) == pytest.approx(dense.columns["homes_new"], abs=1e-5)
    assert outcome.changed.mean(axis=0) == pytest.approx(dense.columns["freq_change"], abs=1e-5)
    shown = dict(describe_view(session, Asked())["results"]["indicators"])
    room = [result.capacity["capacity_available"].sum() for result in (base, dense)]
    assert [f.mean for f in shown["Room for homes"]] == [
        *(f"{homes:,.0f}" for homes in room),
        f"{room[1] - room[0]:+,.0f}",
    ]
    assert_saved_study_agrees(session)
    session.do(*[{"do": "undo"}] * 4)
    assert results_of(session)[0].capacity is None


def test_homes_are_counted_in_a_study_whose_classes_are_dynamic(hold, tmp_path):
    roles = {"urban": "dynamic"}
    classes = {n: c | {"role": roles.get(c["role"], c["role"])} for n, c in towns.CLASSES.items()}
    session = hold(write_town(tmp_path, classes=classes))
    session.do(sketch("density", WEST_HALF, per_ha=40))
    inputs = results_of(session)[1].inputs
    assert inputs.scheme.names[inputs.homes.k] == "houses"


def test_an_idea_outlasts_the_study_s_later_changes(hold, tmp_path):
    (tmp_path / "rules.csv").write_text("zone,per_ha\nnorth,8\nsouth,8\n")
    change = {"roads": "later.gpkg", "homes": {"zones": {"north": {"per_ha": 12}}}}
    study = write_town(tmp_path, homes={"zones": "rules.csv"}, changes={"2025": change})
    shutil.copy(tmp_path / "roads.gpkg", tmp_path / "later.gpkg")
    session = hold(study)
    session.do(sketch("density", WEST_HALF, per_ha=40), sketch("road", ROAD))
    first = results_of(session)[1].inputs
    later = first.later[2025]
    assert later.homes.rules["40 homes per ha"].per_ha == 40
    assert np.array_equal(later.conditions.drivers["access"], first.conditions.drivers["access"])
    assert_saved_study_agrees(session)


def test_a_road_that_the_fit_gives_no_weight_is_said_to_move_nothing(hold, tmp_path):
    everywhere = towns.parcels([shapely.box(0, -1200, 1200, 0)])
    everywhere.to_file(tmp_path / "paved.gpkg")
    session = hold(
        write_town(tmp_path, roads=None, drivers={"to_road": {"distance_to": "paved.gpkg"}})
    )
    session.do(sketch("road", ROAD))
    session.finished()
    assert describe_view(session, Asked())["results"]["sentence"].startswith("Nothing moves")


@pytest.mark.parametrize(
    ("start", "demand"),
    [
        (2010, {"source": "observed"}),
        (2020, {"gain_ha": {"houses": [4, 6]}}),
    ],
)
def test_the_demand_keeps_its_yearly_pace_to_another_end_year(hold, tmp_path, start, demand):
    run = {"simulate": [start, start + 10], "runs": 2, "test": False}
    session = hold(write_town(tmp_path, demand=demand, run=run))

    def asked_by_base():
        return results_of(session)[0].demand_by_class.set_index("class")["requested_ha"]["houses"]

    before = asked_by_base()
    session.do({"do": "until", "year": start + 25})
    assert asked_by_base() == pytest.approx(2.5 * before, rel=0.15 if "gain_ha" in demand else 1e-3)
    assert_saved_study_agrees(session)


def test_a_grid_in_degrees_takes_drawings_and_picks(hold, tmp_path):
    maps, _ = towns.town(3, (SIDE, SIDE))
    for year, values in maps.items():
        grid = towns.Raster(values, towns.Affine(5e-4, 0, 3, 0, -5e-4, 45), "EPSG:4326")
        towns.write_raster(tmp_path / f"{year}.tif", grid)
    files = {"cells": "2000.tif", "land_use": {str(year): f"{year}.tif" for year in maps}}
    bare = dict.fromkeys(["drivers", "roads", "zoning"])
    session = hold(write_town(tmp_path, **files, **bare, model={"name": "acca"}))
    width, height = session.geometry.size
    likeliest = int(ResultMap(results_of(session)[0]).column("freq_change").argmax())
    session.do({"do": "pick", "idea": 1, "cell": likeliest}, {"do": "start"})
    session.do(sketch("protect", [[0, 0], [width, 0], [width, height / 2], [0, height / 2]], 2))
    base, picked, north = (ResultMap(r).column("freq_change") for r in results_of(session).values())
    assert picked[likeliest] == 0 < base[likeliest]
    assert north[: SIDE**2 // 2].sum() == 0 < north.sum()
    assert_saved_study_agrees(session)
    for kind in ("road", "centre"):
        with pytest.raises(InputError, match=f"cannot react to a new {kind}"):
            session.do(sketch(kind, ROAD))


def test_drawings_are_repaired_or_refused_with_the_reason(hold):
    session = hold()
    square = [[0, 0], [100, 0], [100, 100], [0, 100]]
    bow_tie, twice_around = [[0, 0], [100, 100], [100, 0], [0, 100]], square * 2
    over_the_edge = [[-1e7, -1e7], [100, -1e7], [100, 100], [-1e7, 100]]
    session.do(*(sketch("protect", points) for points in (bow_tie, twice_around, over_the_edge)))
    drawings = session.history.board.ideas[1].drawings.values()
    assert [drawing.size for drawing in drawings] == pytest.approx([5_000, 10_000, 10_000])
    assert all(shapely.from_wkt(drawing.shape).is_valid for drawing in drawings)
    refused = {
        "not in one line": sketch("protect", [[0, 0], [5, 5], [9, 9]]),
        "outside the map": sketch("centre", [[5_000, 0]]),
        "two points": sketch("road", [[1, 1], [1, 1]]),
        "study's zones": sketch("zone", square, zone="../elsewhere"),
        "how many homes": sketch("density", square),
        "has been deleted": sketch("protect", square, idea=7),
        "no such parcel": {"do": "pick", "idea": 1, "cell": SIDE**2},
        "from 2021 to 2120": {"do": "until", "year": 2020},
        "only idea": {"do": "delete", "idea": 1},
    }
    for reason, action in refused.items():
        with pytest.raises(InputError, match=reason):
            session.do(action)
    session.do(*[{"do": "start"}] * (ideas.MOST_IDEAS - 1))
    with pytest.raises(InputError, match="Delete one first"):
        session.do({"do": "start"})
    assert len(session.history.done) == 3 + ideas.MOST_IDEAS - 1


def test_a_new_edit_cancels_the_runs_of_the_last_and_a_few_runs_come_first(hold, monkeypatch):
    session, simulate, finished = hold(), FittedStudy.simulate, []
    has_begun, may_go_on = threading.Event(), threading.Event()

    def held_up(fitted, *arguments, **options):
        has_begun.set()
        may_go_on.wait(60)
        finished.append(result := simulate(fitted, *arguments, **options))
        return result

    monkeypatch.setattr(FittedStudy, "simulate", held_up)
    session.do(sketch("protect", WEST_HALF))
    assert has_begun.wait(60)
    session.do({"do": "undo"}, {"do": "grow", "idea": 1, "growth": 0.5})
    may_go_on.set()
    session.finished()
    assert [(len(r.runs), r.inputs.constraints) for r in finished] == [(10, {}), (20, {})]
    assert finished[0].ensemble.totals.equals(finished[1].ensemble.totals[:10])


def test_a_difference_is_drawn_only_if_the_runs_that_disagree_lean_one_way(hold):
    session = hold()
    session.do(sketch("protect", WEST_HALF))
    base, idea = session.finished()[1].values()
    mapped = ResultMap(idea.result, session.geometry)
    runs_lost = 20 * (base.result.columns["freq_change"] - idea.result.columns["freq_change"])
    is_closed = idea.result.inputs.buildable.is_closed
    is_drawn = what_moved(base, idea, mapped, "frequency").codes >= 0
    # Four runs that all fall one way do so by chance in one case of eight.
    assert {*runs_lost[is_closed].round()} > {2, 5}
    assert np.array_equal(is_drawn[is_closed], runs_lost[is_closed].round() >= 5)
    for more, fewer, is_beyond_chance in ((8, 2, False), (9, 1, True)):
        pairs = np.repeat([1, -1, 0], [more, fewer, 10])[:, None]
        planted = idea._replace(changed=sparse.csr_array(base.changed.toarray() + pairs))
        assert (what_moved(base, planted, mapped, "frequency").codes >= 0).any() == is_beyond_chance


def test_the_prints_have_each_idea_with_the_figures_of_the_page(hold, tmp_path):
    session, name = hold(), r"<b>$\alpha$ & =1+1"
    session.do(sketch("protect", WEST_HALF), sketch("road", ROAD), sketch("centre", [[9, 9]]))
    session.do({"do": "rename", "idea": 1, "name": name}, {"do": "start"})
    session.do({"do": "grow", "idea": 2, "growth": 1.5})
    (path := tmp_path / "ideas.pdf").write_bytes(print_ideas(session, "a4"))
    first, second, both = (page.extract_text() for page in PdfReader(path).pages)
    assert all(name in text and "Protect 72.0 ha" in text for text in (first, both))
    assert name not in second
    base, more, change = describe_view(session, Asked(idea=2))["results"]["indicators"][0][1]
    assert all(figure.mean in second for figure in (base, more, change))
    assert more.mean in both


@given(st.lists(st.text(max_size=60) | st.sampled_from(["nul", "A", "a", "a (2)"]), max_size=5))
def test_any_names_become_distinct_names_of_scenarios(names):
    found = scenario_names(dict(enumerate(names, 1))).values()
    assert len({_folder_name(name).casefold() for name in found}) == len(names)
