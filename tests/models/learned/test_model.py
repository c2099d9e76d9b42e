from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

from parcelca import InputError
from tests.models.fitting import assert_beats_chance_within_demand, bound
from tests.towns import (
    CLASSES,
    FIELD,
    HOUSES,
    WORKS,
    grid_study,
    parcel_study,
    parcels,
    raster,
    town,
    town_parcels,
)

QUICK = {"name": "learned", "learner": "additive"}
GAINS = {"gain_ha": {"houses": 25, "works": 5}}


def run(study, **options):
    return study.run(progress=False, **options)


def frequencies(study, **options):
    cells = run(study, **options).cells
    return (cells.sort_values("pixel") if "pixel" in cells else cells)["freq_change"].to_numpy()


@cache
def planted():
    """Fields become houses independently, with a known chance that falls with the slope."""
    rng = np.random.default_rng(3)
    slope, noise = rng.normal(size=(2, 90, 90)).astype(np.float32)
    chance = expit(-1.5 - 1.5 * slope)
    maps = {2000: np.where(rng.random(slope.shape) < 0.3, HOUSES, FIELD).astype(np.uint8)}
    for year in (2010, 2020):
        maps[year] = np.where(rng.random(slope.shape) < chance, np.uint8(HOUSES), maps[year - 10])
    drivers = {"slope": raster(slope), "noise": raster(noise)}
    study = grid_study(maps, model=QUICK | {"momentum": 0}, drivers=drivers)
    return study, chance.ravel(), maps[2010].ravel() == FIELD


@pytest.mark.parametrize("source", ["observed", "none"])
def test_frequencies_estimate_known_probabilities(source):
    study, chance, is_open = planted()
    found = frequencies(study.with_settings({"run.runs": 30, "demand.source": source}))[is_open]
    table = pd.DataFrame({"true": chance[is_open], "found": found})
    by_bin = table.groupby(np.digitize(table["true"], [0.05, 0.1, 0.2, 0.3, 0.5])).mean()
    np.testing.assert_allclose(by_bin["found"], by_bin["true"], atol=0.04)
    assert table.corr().iloc[0, 1] > 0.85


def test_growth_that_shunned_earlier_growth_gives_no_negative_momentum():
    rng, rows = np.random.default_rng(0), np.arange(60)[:, None]
    maps = {1990: np.where(rng.random((60, 60)) < 0.2, HOUSES, FIELD).astype(np.uint8)}
    for year, is_booming in ((2000, rows % 20 < 10), (2010, rows % 20 >= 10)):
        is_built = is_booming & (rng.random((60, 60)) < 0.2)
        maps[year] = np.where(is_built, np.uint8(HOUSES), maps[year - 10])
    study = grid_study(maps, model=QUICK, demand={"gain_ha": {"houses": 10}})
    assert study.fit(progress=False).model.fit.strengths.momentum == 0


def test_explanations_find_the_planted_driver():
    study, chance, is_open = planted()
    result = study.with_settings({"run.runs": 1}).run()
    importance = result.tables["importance"].set_index("driver")["importance"]
    assert importance["slope"] > 5 * importance.drop("slope").max()
    curve = result.tables["response"].query("driver == 'slope' and -1.5 < value < 1.5")
    truth = expit(-1.5 - 1.5 * curve["value"].astype(float))
    np.testing.assert_allclose(curve["probability"], truth, atol=0.06)
    reasons = result.cells[["raises", "lowers"]]
    assert reasons["raises"][is_open & (chance > 0.5)].str.startswith("low slope").all()
    assert reasons["lowers"][is_open & (chance < 0.05)].str.startswith("high slope").all()
    assert reasons[~is_open].isna().all(axis=None)


def test_the_same_fit_applies_under_other_drivers():
    fitted = planted()[0].fit()
    evidence = fitted.adapter.evidence
    drivers = dict(evidence.conditions.drivers)
    steeper = replace(evidence.conditions, drivers=drivers | {"slope": drivers["slope"] + 1e9})
    fields = np.flatnonzero(planted()[2])
    usual, steep = (
        fitted.bind(c, []).rule.score(fields)[:, 1] for c in (evidence.conditions, steeper)
    )
    assert 0 < steep.mean() < usual.mean() / 4


def test_runs_differ_in_their_draw_of_the_fit_and_follow_the_map():
    evidence, _, rule = bound(grid_study(model=QUICK | {"selection": "ranked"}))
    fields = np.flatnonzero(evidence.start == 0)

    def scores(number, year, land_use):
        found = rule.score(fields)
        rule.rescorer(fields, number)(year, land_use, found)
        return np.log(found[:, 1])

    first, mirrored = (scores(number, 2010, evidence.start) for number in (0, 1))
    best = np.log(rule.score(fields)[:, 1])
    assert np.std(first - best) > 0.1
    assert np.corrcoef(first - best, mirrored - best)[0, 1] < -0.9
    lonely, built_up = np.argmin(best), np.ones_like(evidence.start)
    built_up[fields[lonely]] = 0
    soon, later = (scores(0, year, built_up)[lonely] for year in (2011, 2050))
    assert scores(0, 2011, evidence.start)[lonely] == first[lonely] < soon - 0.5 < later - 0.5


@pytest.mark.parametrize("learner", ["auto", "forest"])
def test_trees_find_an_interaction(learner):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 36, 40)).astype(np.float32)
    before = np.full(a.shape, FIELD, np.uint8)
    after = np.where((a * b > 0) & (rng.random(a.shape) < 0.7), np.uint8(HOUSES), before)
    drivers = {"a": raster(a), "b": raster(b)}
    study = grid_study({2000: before, 2010: after}, model="learned", drivers=drivers, demand=GAINS)
    _, _, rule = bound(study.with_settings({"model.learner": learner}))
    fields = np.flatnonzero(after == FIELD)
    chance = rule.score(fields)[:, 1]
    is_apt = (a * b > 0).ravel()[fields]
    assert chance[is_apt].mean() > 3 * chance[~is_apt].mean()


def test_without_form_square_parcels_are_the_equal_grid_whatever_the_workers_and_row_order():
    model = {"name": "learned", "form": False, "radius": 100}
    on_grid = run(grid_study(model=model), workers=1)
    assert_beats_chance_within_demand(on_grid)
    shuffled = parcel_study(town_parcels().sample(frac=1, random_state=0), model=model)
    assert np.array_equal(on_grid.cells["freq_change"], frequencies(shuffled, workers=3))


def test_neither_the_later_map_nor_names_and_codes_matter_but_the_seed_does():
    maps, slope = town()
    study = grid_study(maps, slope, model=QUICK, demand=GAINS)
    first = frequencies(study)
    assert not np.array_equal(first, frequencies(study.with_settings({"run.seed": 2})))
    maps[2020] = np.random.default_rng(0).permuted(maps[2020])
    renamed = {
        f"{name[::-1]}": entry | {"codes": [99 - entry["codes"][0]]}
        for name, entry in CLASSES.items()
    }
    recoded = {year: 99 - values for year, values in maps.items()}
    demand = {"gain_ha": {"sesuoh": 25, "skrow": 5}}
    other = grid_study(recoded, slope, model=QUICK, classes=renamed, demand=demand)
    assert np.array_equal(first, frequencies(other))


def test_form_finds_the_lots_that_get_built_and_can_be_turned_off():
    rng = np.random.default_rng(0)
    row, column = np.divmod(np.arange(600), 30)
    side = rng.uniform(15, 45, 600)
    shapes = shapely.box(column * 50, row * 50, column * 50 + side, row * 50 + side)
    is_apt = (side > 25) & (side < 32)
    year = np.where(is_apt, rng.choice([2000, 2010, 2020], 600), 9999)
    uses = {f"use_{y}": np.where(year <= y, HOUSES, FIELD) for y in (2000, 2010, 2020)}
    layer = parcels(shapes, pixel=np.arange(600), **uses)
    study = parcel_study(layer, model=QUICK, drivers={"size": {"shape": "area"}})
    with_form, without = (run(study.with_settings({"model.form": on})) for on in (True, False))
    assert with_form.metrics["fom"] > 3 * without.metrics["fom"]
    assert without.tables["importance"]["driver"].str.contains("nearby|farther|recent").all()


def test_a_users_graph_says_who_the_neighbours_are():
    rng = np.random.default_rng(0)
    partner, use = rng.permutation(1440), np.where(rng.random(1440) < 0.15, HOUSES, FIELD)
    maps = {2000: use}
    for year in (2010, 2020):
        use = maps[year] = np.where(use[partner] == HOUSES, HOUSES, use)
    study = grid_study({y: m.reshape(36, 40) for y, m in maps.items()}, model=QUICK)
    graph = nx.DiGraph(list(enumerate(partner.tolist())))
    assert run(study, neighbourhood=graph).metrics["fom"] > 0.8 > 0.2 > run(study).metrics["fom"]


@pytest.mark.parametrize(
    "learner", [RandomForestClassifier(5), KNeighborsClassifier(25), RidgeClassifier()]
)
def test_any_classifier_can_learn(learner):
    study = grid_study(model={"name": "learned", "learner": learner})
    result, name = run(study), type(learner).__name__
    assert_beats_chance_within_demand(result)
    assert result.tables["cross_validation"]["learner"].iloc[-1] == name
    assert study.settings.model_dump(mode="json")["model"]["learner"] == f"<{name}>"
    assert not hasattr(learner, "classes_")


@pytest.mark.parametrize("learner", ["os.system", LinearRegression(), {"a": 1}])
def test_other_learners_are_refused(learner):
    with pytest.raises(InputError, match="scikit-learn classifier"):
        grid_study(model={"name": "learned", "learner": learner})


def test_one_map_falls_back_on_where_the_classes_stand():
    maps, slope = town()
    years = {"simulate": [2010, 2020], "runs": 4}
    study = grid_study({y: maps[y] for y in (2010, 2020)}, slope, model=QUICK, run=years)
    result = run(study)
    assert_beats_chance_within_demand(result)
    assert any("one map" in note for note in result.notes)
    with pytest.raises(InputError, match="how fast"):
        run(study.with_settings({"demand.source": "none"}))


def test_a_class_that_never_grew_or_never_stood_is_still_placed():
    maps, slope = town()
    maps[2010][(maps[2010] == WORKS) & (maps[2000] != WORKS)] = FIELD
    classes = CLASSES | {"solar": {"codes": [9], "role": "urban"}}
    demand = {"gain_ha": {"works": 5, "solar": 5}}
    result = run(grid_study(maps, slope, model=QUICK, classes=classes, demand=demand))
    assert result.demand["allocated_ha"].tolist() == [-10, 5, 5]
    notes = " ".join(result.notes)
    assert "Too little growth of 'works'" in notes and "too little of 'solar'" in notes


def test_a_class_both_gains_and_loses_while_its_total_meets_the_demand():
    rng = np.random.default_rng(0)
    maps = {2000: rng.integers(1, 3, (36, 40))}
    maps[2010] = np.where(rng.random((36, 40)) < 0.1, 3 - maps[2000], maps[2000])
    result = run(grid_study(maps, model=QUICK, classes={}, demand={"gain_ha": {"2": 10}}))
    changed = result.cells.query("start != simulated")["simulated"].value_counts()
    assert changed["2"] - changed["1"] == 40
    assert changed.sum() == pytest.approx((maps[2000] != maps[2010]).sum(), rel=0.1)


def test_a_graph_gives_the_same_result_as_its_radius():
    study = parcel_study(model=QUICK)
    by_graph = frequencies(study, neighbourhood=study.space.neighbourhood(0).to_networkx())
    assert np.array_equal(by_graph, frequencies(study.with_settings({"model.radius": 0})))


def test_a_town_without_open_land_reports_its_shortfall():
    maps = {year: np.where(use == FIELD, HOUSES, use) for year, use in town()[0].items()}
    result = run(grid_study(maps, model="learned", demand=GAINS))
    assert result.demand["missing_ha"].tolist() == [25, 5]


def test_land_that_zoning_opens_later_has_no_head_start():
    is_east = np.tile(np.arange(40) >= 20, (36, 1))
    fields = {2020: np.full(is_east.shape, FIELD)}
    study = grid_study(
        fields,
        model=QUICK,
        zoning={"file": raster(is_east.astype(np.uint8)), "protected": [1]},
        changes={2026: {"zoning": {"protected": []}}},
        demand={"gain_ha": {"houses": 50}},
        run={"simulate": [2020, 2030], "runs": 10},
    )
    # After 100 cells in the west, 100 more are drawn from 720 in the east and 620 in the west.
    assert frequencies(study)[is_east.ravel()].sum() == pytest.approx(54, abs=6)


def test_rare_open_classes_learn_from_the_change_on_all_land():
    study, chance, is_open = planted()
    kinds = np.random.default_rng(0).integers(10, 60, (90, 90))
    kinds[:83] = 10  # One class is large, and the others have some ten cells each.
    maps = {year: source.file.values for year, source in study.settings.land_use.items()}
    tables = {
        "land_use": {year: raster(np.where(m == FIELD, kinds, m)) for year, m in maps.items()},
        "classes": {f"open {k}": {"role": "open", "codes": [k]} for k in range(10, 60)}
        | {"houses": {"role": "urban", "codes": [HOUSES]}},
    }
    _, fit, rule = bound(study.with_settings(tables))
    assert [len(transition.sources) > 40 for transition in fit.transitions] == [False, True]
    rare = np.flatnonzero(is_open & (kinds > 10).ravel())
    assert np.corrcoef(rule.score(rare)[:, 50], chance[rare])[0, 1] > 0.7
