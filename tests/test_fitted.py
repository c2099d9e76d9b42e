"""A fitted study under changes gives what the changed study gives, and works out no more."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from parcelca import InputError, Study
from parcelca.models import MODELS
from tests.towns import (
    CLASSES,
    FIELD,
    grid_study,
    parcel_study,
    parcels,
    raster,
    town,
    town_parcels,
)

MAPS, SLOPE = town(shape=(24, 24))
SIDES = np.tile(np.where(np.arange(24) < 12, 1, 2), (24, 1))
WOODED = {year: np.where((m == FIELD) & (SLOPE > 0), 9, m) for year, m in MAPS.items()}
TABLE = pd.DataFrame(
    {
        "year": [2013, 2013, 2018],
        "region": [1, 2, 2],
        "houses": ["2 to 4", 1, 3],
        "works": [1, 0, 1],
    }
)
DEMANDS = {
    "observed": {},
    "trend": {"source": "trend"},
    "markov": {"source": "markov"},
    "flows": {"source": "trend", "flows": True},
    "stated": {"gain_ha": {"houses": [5, 9], "works": 2, "wood": -1}},
    "people": {"population_gain": {"houses": 200}, "people_per_ha": {"houses": 25}},
    "table": {"file": TABLE, "holds": "gain_ha"},
    "none": {"source": "none"},
}
QUICK = {"learned": {"learner": "additive"}, "classifier": {"generations": 10, "population": 20}}


@cache
def study_of(model):
    return grid_study(
        WOODED,
        SLOPE,
        classes=CLASSES | {"wood": {"codes": [9], "role": "open"}},
        model={"name": model, **QUICK.get(model, {})},
        zoning={"file": raster(SIDES), "only": {"works": [1, 2]}},
        regions=raster(SIDES),
    )


@cache
def fitted_of(model):
    return study_of(model).fit(progress=False)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.cells, other.cells, check_exact=True)
    pd.testing.assert_frame_equal(one.demand, other.demand)
    pd.testing.assert_frame_equal(one.runs, other.runs)


@pytest.mark.parametrize("model", MODELS)
def test_changes_give_the_fresh_run_of_the_changed_study(model):
    fitted, study = fitted_of(model), study_of(model)
    changes = {
        "demand.gain_ha.houses": 12,
        "zoning.protected": [2],
        "changes.2015.zoning.protected": [],
        "model.cost.wood.houses": 0.5,
        "run.simulate": [2010, 2024],
        "run.seed": 5,
        "run.runs": 3,
        "scenarios.flat.drivers.slope": raster(SLOPE / 2),
    }
    before, changed, fresh = fitted.run(), fitted.run(changes), study.with_settings(changes).run()
    assert_same(changed, fresh)
    assert_same(changed.scenarios["flat"], fresh.scenarios["flat"])
    assert (changed.notes, changed.metrics) == (fresh.notes, fresh.metrics)
    assert not changed.cells["freq_change"].equals(before.cells["freq_change"])
    assert_same(fitted.run(), before)
    assert_same(study.run(), before)


def test_a_run_neither_reads_nor_fits_again(tmp_path, monkeypatch):
    town_parcels(MAPS, SLOPE).assign(zone=SIDES.ravel()).to_file(tmp_path / "lots.gpkg")
    TABLE.to_csv(tmp_path / "demand.csv", index=False)
    files = {"cells.file": tmp_path / "lots.gpkg", "demand.file": tmp_path / "demand.csv"}
    study = parcel_study(model="mugica", zoning={"column": "zone"}, regions={"column": "zone"})
    study = study.with_settings(files | {"demand.holds": "gain_ha"})
    changes = {"demand.gain_ha.houses": 3, "model.alpha": 0.9}
    fresh, fitted = study.with_settings(changes).run(), study.fit()
    for path in files.values():
        path.unlink()
    monkeypatch.delattr(MODELS["mugica"], "fit")
    assert_same(fitted.run(changes), fresh)


def test_cells_that_changed_on_disk_are_not_mixed_with_those_that_were_fitted(tmp_path):
    lots = town_parcels(MAPS, SLOPE).assign(zone=SIDES.ravel())
    lots.to_file(tmp_path / "lots.gpkg")
    fitted = parcel_study(model="acca").with_settings({"cells.file": tmp_path / "lots.gpkg"}).fit()
    lots[::-1].to_file(tmp_path / "lots.gpkg")
    with pytest.raises(InputError, match="has changed since the study was fitted"):
        fitted.run({"zoning": {"column": "zone", "protected": [1]}})


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("model.radius", 200, "model.radius"),
        ("model.seed", 2, "model.seed"),
        ("model", "acca", "model.name"),
        ("drivers.slope", raster(SLOPE / 2), "drivers.*run_scenario"),
        ("run.simulate", [2000, 2010], "run.simulate"),
        ("run.train", [2000, 2020], "run.train"),
        ("classes.lake.role", "open", "classes"),
        ("land_use.2000", raster(MAPS[2010]), "land_use"),
        ("zoning.protected_in_training", [1], "protected_in_training"),
    ],
)
def test_a_key_that_needs_a_new_fit_is_refused(key, value, named):
    with pytest.raises(InputError, match="needs a new fit") as refusal:
        fitted_of("mugica").run({key: value})
    assert refusal.match(named)


def test_a_scenario_alone_is_that_scenario_of_the_study():
    scenario = {"drivers": {"slope": raster(-SLOPE)}, "demand": {"gain_ha": {"works": 4}}}
    alone = fitted_of("lnca").run_scenario(
        {"drivers.slope": raster(-SLOPE), "demand.gain_ha.works": 4}
    )
    assert_same(
        alone, study_of("lnca").with_settings({"scenarios.a": scenario}).run().scenarios["a"]
    )


def test_only_zones_protected_in_training_are_left_out_of_the_fit():
    closed = {year: np.where(SIDES == 2, MAPS[2000], m) for year, m in MAPS.items()}

    def intercept(**zoning):
        study = grid_study(
            closed, SLOPE * 0, model="mugica", zoning={"file": raster(SIDES), **zoning}
        )
        return study.fit().model.fit.tables["coefficients"]["coefficient"][0]

    was_field, grew = closed[2000] == FIELD, closed[2010] != closed[2000]
    for zoning, seen in (
        ({"protected": [2]}, SIDES > 0),
        ({"protected_in_training": [2]}, SIDES == 1),
    ):
        odds = grew.sum() / (was_field & seen & ~grew).sum()
        assert intercept(**zoning) == pytest.approx(np.log(odds))


@pytest.mark.parametrize("model", MODELS)
def test_features_are_what_the_model_sees_of_each_row(model):
    lots = town_parcels(MAPS, SLOPE).sample(frac=1, random_state=0)
    features = (
        parcel_study(lots, model={"name": model, "radius": 0, **QUICK.get(model, {})})
        .fit()
        .features
    )
    assert list(features["pixel"]) == list(lots["pixel"])
    assert list(features["slope"]) == list(lots["slope"])
    row, column = 5, 7
    around = np.delete(MAPS[2010][row - 1 : row + 2, column - 1 : column + 2], 4)
    seen = features.set_index("pixel").loc[24 * row + column]
    assert seen["field nearby"] == pytest.approx((around == FIELD).mean())
    assert features.columns.is_unique
    assert "geometry" not in features


def restated(demand, result, classes):
    """The totals that a result shows to be asked of some classes."""
    if demand.get("source") == "none":
        return demand
    asked = result.demand_by_class.set_index("class").dropna(subset="requested_ha")
    ends = (
        ["requested_low_ha", "requested_high_ha"]
        if "requested_low_ha" in asked
        else ["requested_ha"] * 2
    )
    exact = result.inputs.demand.total / 1e4
    totals = {
        name: list(row) if row.iloc[0] != row.iloc[1] else exact[result.inputs.scheme.number(name)]
        for name, row in asked[ends].iterrows()
    }
    return {"gain_ha": {name: totals[name] for name in classes if name in totals}}


@pytest.mark.parametrize("kind", DEMANDS)
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=4)
@given(
    tables=st.sets(st.sampled_from(["zoning", "drivers", "demand"])),
    classes=st.sets(st.sampled_from(["houses", "works", "wood", "field"])),
    year=st.none() | st.integers(2011, 2020),
)
def test_a_scenario_that_restates_the_study_gives_its_result(model, kind, tables, classes, year):
    changes = {"demand": DEMANDS[kind], "run.runs": 2}
    if kind == "none":
        changes["model.selection"] = "roulette"
    base = fitted_of(model).run(changes)
    layers = {"zoning": {"file": raster(SIDES.copy()), "protected": []}}
    layers["drivers"] = {"slope": raster(SLOPE.copy())}
    scenario = {name: layers[name] for name in tables - {"demand"}}
    scenario = {"changes": {year: scenario}} if year else scenario
    scenario["demand"] = (
        DEMANDS[kind] if "demand" in tables else restated(DEMANDS[kind], base, classes)
    )
    same = fitted_of(model).run(changes | {"scenarios.same": scenario}).scenarios["same"]
    assert_same(same, base)
    assert any("no effect" in note for note in same.notes)


def hectares(result, name):
    rows = result.demand[result.demand["class"] == name].set_index(["year", "region"])
    return rows["requested_low_ha"].to_dict(), rows["requested_high_ha"].to_dict()


def test_a_class_that_is_named_keeps_its_years_and_regions_and_others_keep_everything():
    base = fitted_of("mugica").run({"demand": DEMANDS["table"]})
    more = fitted_of("mugica").run({"demand": DEMANDS["table"], "demand.gain_ha.works": 6})
    assert hectares(more, "houses") == hectares(base, "houses")
    assert {key: ha for key, ha in hectares(more, "works")[0].items() if ha} == {
        (2013, "1"): 3,
        (2018, "2"): 3,
    }


def test_a_new_class_grows_where_and_when_the_table_has_growth():
    table = {"file": TABLE.drop(columns="works").assign(houses=[1, 1, 2]), "holds": "gain_ha"}
    demand = fitted_of("mugica").run({"demand": table, "demand.gain_ha.works": 8}).demand
    works = demand[(demand["class"] == "works") & (demand["allocated_ha"] > 0)]
    assert works[["year", "region", "allocated_ha"]].values.tolist() == [
        [2013, "1", 2],
        [2013, "2", 2],
        [2018, "2", 4],
    ]


def test_losses_keep_their_proportions_under_another_gain():
    base, more = (
        fitted_of("mugica").run(changes).demand.set_index("class")["requested_ha"]
        for changes in ({}, {"demand.gain_ha.houses": 30})
    )
    assert (more["houses"], more["works"]) == (30, base["works"])
    assert more["field"] / more["wood"] == pytest.approx(base["field"] / base["wood"], rel=1e-3)
    assert more.sum() == pytest.approx(0, abs=1e-3)


def test_a_scenarios_table_keeps_the_classes_that_it_leaves_out():
    own = {"file": pd.DataFrame({"year": [2015], "houses": [6]}), "holds": "gain_ha"}
    changes = {"demand": {"gain_ha": {"houses": 9, "works": 2}}, "scenarios.a.demand": own}
    demand = fitted_of("mugica").run(changes).scenarios["a"].demand.dropna(subset="requested_ha")
    assert demand[["class", "year", "allocated_ha"]].values.tolist() == [
        ["houses", 2015, 6],
        ["works", 2015, 1],
        ["houses", 2020, 0],
        ["works", 2020, 1],
    ]
    with pytest.raises(InputError, match="leaves out 'works'"):
        fitted_of("mugica").run(changes | {"scenarios.a.demand.file": TABLE.drop(columns="works")})


@pytest.mark.parametrize("model", MODELS)
def test_a_change_far_away_leaves_the_luck_of_the_rest(model):
    lake = raster(1 + (np.arange(24 * 24).reshape(24, 24) == np.flatnonzero(WOODED[2010] == 9)[0]))
    changes = {"zoning": {"file": lake}, "demand": {"gain_ha": {"houses": 15}}, "run.runs": 1}
    base = fitted_of(model).run(changes).cells["freq_change"]
    changed = (
        fitted_of(model).run(changes | {"changes.2016.zoning.protected": [2]}).cells["freq_change"]
    )
    assert (changed > base).sum() <= 2 + 60 * base[np.flatnonzero(lake.values == 2)[0]]


def test_what_can_have_no_effect_says_so(tmp_path):
    road = shapely.LineString([(0, -600), (1200, -600)])
    for name, shapes in {
        "old": [road],
        "new": [road, shapely.LineString([(0, 0), (0, -600)])],
    }.items():
        parcels(shapes).to_file(tmp_path / f"{name}.gpkg")
    roads = {"file": "old.gpkg", "targets": parcels([shapely.Point(0, -600)])}
    tables = grid_study(MAPS, SLOPE, model="acca", roads=roads).settings.tables
    study = Study(folder=tmp_path, **tables)
    notes = study.with_settings({"changes.2015.roads": "new.gpkg", "changes.2030": {}}).run().notes
    assert "The change of 2015 has other roads, but 'acca' does not use [roads]" in notes[-2]
    assert notes[-1] == "The change of 2030 comes after the last year, and does nothing."
    driver = {"drivers.to_road.distance_to": tmp_path / "." / "old.gpkg"}
    result = study.with_settings(driver | {"scenarios.bypass.roads": "./new.gpkg"}).run()
    assert not result.scenarios["bypass"].cells["freq_change"].equals(result.cells["freq_change"])
    assert not any("road" in note for note in result.scenarios["bypass"].notes)
    flat = {
        "model": "mugica",
        "drivers.flat": raster(SLOPE * 0),
        "scenarios.a.drivers.flat": raster(SLOPE),
    }
    assert any("does not react" in n for n in study.with_settings(flat).run().scenarios["a"].notes)


def test_studies_display_with_their_text_as_text():
    study = study_of("acca").with_settings({"title": "<b>Town"})
    for shown in (study, study.fit()):
        assert "&lt;b&gt;Town" in shown._repr_html_()
        assert "houses (urban)" in shown._repr_html_()
