"""Scenarios, and changes in future years."""

import json

import numpy as np
import pytest
import shapely

from parcelca import InputError, Study
from parcelca.models import MODELS
from tests.towns import CLASSES, FIELD, grid_study, parcels, raster, real_study, town

MAPS, SLOPE = town()
SIDES = raster(np.tile(np.where(np.arange(40) < 20, 1, 2), (36, 1)))
GAINS = {"gain_ha": {"houses": 20, "works": 5}}


def study(**changes):
    return grid_study(**{"model": "mugica", "demand": GAINS, "zoning": {"file": SIDES}} | changes)


@pytest.mark.parametrize("model", MODELS)
def test_what_changes_nothing_gives_the_identical_map(model):
    same = {"drivers": {"slope": raster(SLOPE)}, "zoning": {"protected": []}}
    result = study(model=model, scenarios={"same": same, "later": {"changes": {2011: same}}}).run()
    for scenario in result.scenarios.values():
        assert scenario.cells.equals(result.cells)


def test_scenarios_share_the_fit_and_their_luck():
    scenarios = {
        "west": {"zoning": {"protected": [2]}},
        "boom": {"demand": {"gain_ha": {"houses": 22}}},
    }
    result = study(scenarios=scenarios, run={"simulate": [2010, 2020], "runs": 1}).run()
    west, boom = result.scenarios["west"], result.scenarios["boom"]
    assert west.tables["coefficients"].equals(result.tables["coefficients"])
    assert west.cells.query("column >= 20")["freq_change"].sum() == 0
    assert list(boom.demand["allocated_ha"]) == [-27, 22, 5]
    grown, grown_in_boom = (r.cells["freq_change"] == 1 for r in (result, boom))
    other_luck = study(run={"simulate": [2010, 2020], "runs": 1, "seed": 2}).run().cells
    assert (grown & ~grown_in_boom).sum() <= 2 < (grown & (other_luck["freq_change"] == 0)).sum()


@pytest.mark.parametrize("model", MODELS)
def test_zoning_changes_in_its_year(model):
    zoning, changes = {"file": SIDES, "protected": [1]}, {2016: {"zoning": {"protected": [2]}}}
    run = {"simulate": [2010, 2020], "runs": 1}
    new = (
        study(model=model, zoning=zoning, changes=changes, run=run)
        .run()
        .cells.dropna(subset="year")
    )
    assert len(new) == 100
    assert ((new["year"] >= 2016) == (new["column"] < 20)).all()


@pytest.mark.parametrize("model", MODELS)
def test_a_driver_changes_in_its_year(model):
    steep_east = {2016: {"drivers": {"slope": raster(np.where(SIDES.values == 2, 3.0, -3.0))}}}
    steep_west = {2016: {"drivers": {"slope": raster(np.where(SIDES.values == 1, 3.0, -3.0))}}}
    scenarios, run = {"other": {"changes": steep_west}}, {"simulate": [2010, 2020], "runs": 1}
    result = study(model=model, changes=steep_east, scenarios=scenarios, run=run).run()
    one, other = result.cells, result.scenarios["other"].cells
    assert list(one.query("year < 2016").index) == list(other.query("year < 2016").index)
    in_the_west = [len(cells.query("year >= 2016 and column < 20")) for cells in (one, other)]
    assert in_the_west[0] > in_the_west[1]


def test_a_new_road_draws_growth_and_the_distance_to_roads_follows():
    """The old road reaches the east end by a long detour, and the new one at once."""
    start, town_hall = np.full((1, 40), FIELD), parcels([shapely.Point(1900, -500)])
    detour = shapely.LineString([(1900, -500), (0, -500), (0, 0), (2000, 0)])
    old, new = parcels([detour]), parcels([detour, shapely.LineString([(1900, -500), (2000, 0)])])
    planned = grid_study(
        {2010: start},
        model={"name": "mugica", "accessibility": 2, "disturbance": "off"},
        drivers={"to_road": {"distance_to": old}},
        roads={"file": old, "targets": town_hall},
        changes={2013: {"roads": new}},
        demand={"gain_ha": {"houses": 1}},
        run={"simulate": [2010, 2014], "runs": 1},
    )
    assert planned.run().cells["year"].dropna().to_dict() == {0: 2011, 1: 2012, 39: 2013, 38: 2014}
    assert planned.settings.changes[2013].drivers["to_road"].distance_to is new


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"scenarios": {"../up": {}}}, "becomes a folder"),
        ({"scenarios": {"a": {}, "A": {}}}, "differ only in case"),
        ({"scenarios": {"a": {"model": {"radius": 1}}}}, "scenarios.a: unknown key 'model'"),
        ({"scenarios": {"a": {"drivers": {"slop": SIDES}}}}, "Did you mean 'slope'"),
        ({"scenarios": {"a": {"zoning": {"protected": [7]}}}}, "scenarios.a: .*no zone '7'"),
        ({"scenarios": {"a": {"demand": {"gain_ha": {"lake": 1}}}}}, "scenarios.a: .*cannot gain"),
        (
            {"scenarios": {"a": {"drivers": {"slope": {"file": SIDES, "categorical": True}}}}},
            "same kind",
        ),
        (
            {"scenarios": {"a": {"demand": {"source": "none"}}}},
            "scenarios.a: .*Use the selection 'roulette'",
        ),
        ({"changes": {2010: {}}}, "after the start"),
    ],
)
def test_a_bad_variation_is_refused(tables, cause):
    with pytest.raises(InputError, match=cause):
        study(**tables).run()


def test_a_driver_far_outside_the_fitted_range_stays_finite_and_is_noted_once():
    scenarios = {"cliffs": {"drivers": {"slope": raster(SLOPE * 1e6)}}}
    cliffs = study(scenarios=scenarios).run().scenarios["cliffs"]
    assert list(cliffs.demand["allocated_ha"]) == [-25, 20, 5]
    assert sum("far outside" in note for note in cliffs.notes) == 1


def test_northampton_runs_as_it_stands_and_saves_each_scenario(tmp_path):
    Study.from_file(real_study("northampton"), {"run.runs": 20}).run().save(tmp_path, report=False)
    for name, hectares in (("protect_water_supply", "150"), ("boom", "300")):
        folder = tmp_path / "scenarios" / name
        assert f"residential,{hectares}" in (folder / "demand.csv").read_text()
        assert json.loads((folder / "metrics.json").read_text())["validation"] == "not_validated"
        assert (folder / "result.gpkg").exists()


@pytest.mark.parametrize("classes", [CLASSES, {}], ids=["roles", "all dynamic"])
def test_the_fit_serves_a_scenario_that_grows_what_the_study_does_not(classes):
    houses = "houses" if classes else "2"
    none, growth = ({"gain_ha": {houses: hectares}} for hectares in (0, 20))
    varied = study(classes=classes, demand=none, scenarios={"growth": {"demand": growth}})
    assert (
        varied.run()
        .scenarios["growth"]
        .cells.equals(study(classes=classes, demand=growth).run().cells)
    )


def test_a_scenarios_change_joins_the_studys_change_of_the_same_year():
    changes = {2011: {"zoning": {"protected": [1]}}}
    scenarios = {"flat": {"changes": {2011: {"drivers": {"slope": raster(SLOPE / 2)}}}}}
    cells = study(changes=changes, scenarios=scenarios).run().scenarios["flat"].cells
    assert cells.query("column < 20")["freq_change"].sum() == 0


def test_a_key_that_a_scenario_and_a_later_change_both_set_is_refused():
    closed, opened = ({"zoning": {"protected": zones}} for zones in ([1], []))
    with pytest.raises(InputError, match=r"own changes\.2015\.zoning\.protected"):
        study(changes={2015: opened}, scenarios={"belt": closed})
    assert study(changes={2015: opened}, scenarios={"belt": closed | {"changes": {2015: closed}}})


def test_classes_that_a_scenario_does_not_name_keep_the_studys_trend(capsys):
    scenarios = {"boom": {"demand": {"gain_ha": {"houses": 900}}}}
    result = study(demand={"source": "trend"}, scenarios=scenarios).run()
    assert list(result.scenarios["boom"].demand["requested_ha"]) == [-905.5, 900, 22 / 4]
    result.summary()
    assert "ha short of +900" in capsys.readouterr().out.split("Scenario boom")[1]


def test_a_driver_that_reads_the_zones_follows_a_rezoning():
    rezoned = raster(3 - SIDES.values)
    drivers = {"zone": {"file": SIDES, "categorical": True}, "slope": raster(SLOPE)}
    settings = study(drivers=drivers, scenarios={"new": {"zoning": rezoned}}).settings
    followers = settings.scenarios["new"].drivers
    assert list(followers) == ["zone"]
    assert followers["zone"].file is rezoned
    assert followers["zone"].categorical
