import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from parcelca import InputError, Study
from tests import towns
from tests.towns import FIELD, HOUSES, LAKE, WORKS, grid_study, parcel_study, raster, real_study

QUICK = {"name": "classifier", "generations": 30}
MOORE = np.ones((3, 3), bool)


def landscape(seed=0, shape=(70, 70)):
    """Scattered classes, a driver with the values 0 to 3, and a few stations."""
    rng = np.random.default_rng(seed)
    use = rng.choice([FIELD, HOUSES, WORKS, LAKE], shape, p=[0.89, 0.05, 0.03, 0.03])
    drivers = {"slope": rng.integers(0, 4, shape), "station": rng.random(shape) < 0.04}
    return use, {name: values.astype(float) for name, values in drivers.items()}


def learnt(use, drivers, where, model=QUICK, **changes):
    """The result on a synthetic town where fields mostly become houses in `where`."""
    builds = np.random.default_rng(9).random(use.shape) < np.where(where, 0.8, 0.01)
    maps = {2000: use, 2010: np.where(builds & (use == FIELD), HOUSES, use)}
    drivers = {name: raster(values) for name, values in drivers.items()}
    changes = {"demand": {"gain_ha": {"houses": 5}}} | changes
    return grid_study(maps, drivers=drivers, model=model, **changes).run(progress=False)


def strongest_change(result):
    rules = result.tables["rules"]
    assert rules["strength"].is_monotonic_decreasing
    assert (rules["to"].head(2) != "field").any()
    return rules[rules["to"] != "field"].iloc[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_rule_is_the_strongest(seed):
    use, drivers = landscape(seed)
    where = ndimage.binary_dilation(use == WORKS, MOORE) & (drivers["slope"] <= 1)
    rule = strongest_change(learnt(use, drivers, where))
    assert rule["rule"] == (
        "Land that is field becomes houses where a neighbour is works and slope is at most 1."
    )
    assert rule["cells"] == (where & (use == FIELD)).sum()
    assert rule["confirmed"] == pytest.approx(0.8, abs=0.06)


def test_adjacency_to_an_attribute_and_to_an_external_zone_is_learnt():
    use, drivers = landscape()
    ring = MOORE.copy()
    ring[1, 1] = False
    station, lake = (
        ndimage.binary_dilation(m, ring) for m in (drivers["station"] > 0, use == LAKE)
    )
    result = learnt(use, drivers, station & lake)
    assert strongest_change(result)["rule"].endswith(
        "where a neighbour is lake and it touches land whose station is above 0."
    )
    assert not result.cells.query("start == 'lake'")["freq_change"].any()


def test_a_rule_on_protected_land_follows_the_protection_that_is_simulated():
    use, drivers = landscape()
    zone = np.random.default_rng(1).choice(3, use.shape, p=[0.94, 0.03, 0.03])
    by_former, by_present = (ndimage.binary_dilation(zone == z, MOORE) for z in (1, 2))
    zoning = {"file": raster(zone), "protected_in_training": [1], "protected": [2]}
    result = learnt(use, drivers, by_former & (zone != 1), zoning=zoning)
    assert strongest_change(result)["rule"].endswith("where it touches protected land.")
    frequency = result.cells["freq_change"].to_numpy()
    assert frequency[by_present.ravel()].sum() > 0.7 * frequency.sum()


def test_enlarged_adjacency_finds_what_touching_cannot():
    use, drivers = landscape()
    use[use == WORKS] = FIELD
    use[5::14, 5::14] = WORKS
    where = ndimage.binary_dilation(use == WORKS, np.ones((5, 5)))
    wide = strongest_change(learnt(use, drivers, where, QUICK | {"radius": 75}))
    assert wide["rule"].endswith("where a neighbour is works.")
    assert wide["cells"] == (where & (use == FIELD)).sum()
    assert strongest_change(learnt(use, drivers, where))["cells"] < wide["cells"] / 2


@pytest.mark.parametrize(("last", "periods"), [(2020, 1), (2015, 0.5)])
def test_without_demand_the_pace_is_that_of_training(last, periods):
    use, drivers = landscape()
    drivers["slope"] = np.random.default_rng(1).integers(0, 2, use.shape) * 1.0
    builds = np.random.default_rng(2).random(use.shape) < 0.02 + 0.08 * drivers["slope"]
    maps = {2000: use, 2010: np.where(builds & (use == FIELD), HOUSES, use)}
    run = {"train": [2000, 2010], "simulate": [2010, last], "runs": 20}
    # So few samples that the weights matter.
    model, demand = QUICK | {"samples": 200}, {"source": "none"}
    result = grid_study(maps, drivers["slope"], model=model, demand=demand, run=run).run()
    trained = (maps[2010] != use).sum()
    assert result.cells["freq_change"].sum() == pytest.approx(periods * trained, rel=0.15)
    assert "No land became 'works' in training, so none does now." in result.notes
    assert (result.cells["simulated"] == "works").sum() == (use == WORKS).sum()


def test_growth_spreads_from_what_the_run_has_built():
    use = np.full((40, 60), FIELD)
    use[:, 0] = HOUSES
    later = use.copy()
    later[:, 1] = HOUSES
    run = {"train": [2000, 2010], "simulate": [2010, 2050], "runs": 1}
    study = grid_study({2000: use, 2010: later}, model=QUICK, demand={"source": "none"}, run=run)
    built = study.run(progress=False).cells.query("simulated == 'houses'")["column"]
    # With the scores of the start, growth would stop at column 2.
    assert (built == 4).sum() > 20
    assert (built > 5).sum() < 100


def test_grid_and_parcels_and_any_number_of_workers_agree():
    model = QUICK | {"radius": 0}
    grid = grid_study(model=model).run(progress=False, workers=1)
    shuffled = towns.town_parcels().sample(frac=1, random_state=0)
    lots = parcel_study(shuffled, model=model).run(progress=False, workers=2)
    pd.testing.assert_frame_equal(grid.tables["rules"], lots.tables["rules"])
    assert grid.cells["freq_change"].tolist() == lots.cells.sort_index()["freq_change"].tolist()


def test_limits_for_a_class_that_never_grew_is_met():
    use, drivers = landscape()
    result = learnt(use, drivers, drivers["slope"] == 0, demand={"gain_ha": {"works": 10}})
    chosen = result.cells["freq_change"].to_numpy()
    assert chosen.sum() == pytest.approx(40)
    assert chosen[drivers["slope"].ravel() == 0].sum() > 25
    assert any("change of any kind" in note for note in result.notes)


def test_maps_without_change_or_drivers_still_run():
    use, _ = landscape()
    study = grid_study({2000: use, 2010: use}, model=QUICK, demand={"gain_ha": {"houses": 5}})
    result = study.run(progress=False)
    assert result.tables["rules"]["rule"].tolist() == ["Land that is field stays so by default."]
    assert result.demand["missing_ha"].sum() == 0
    assert any("No rule did better than chance" in note for note in result.notes)


def test_one_map_is_refused():
    run, demand = {"simulate": [2010, 2020]}, {"gain_ha": {"houses": 5}}
    with pytest.raises(InputError, match="needs two maps"):
        grid_study({2010: landscape()[0]}, model=QUICK, demand=demand, run=run).run(progress=False)


def test_cuts_by_hand_are_used_and_checked():
    rules = grid_study(model=QUICK | {"cuts": {"slope": [-0.25]}}).run().tables["rules"]["rule"]
    assert set(rules.str.extract(r"slope is \D*?(-?[\d.]*\d)")[0].dropna()) == {"-0.25"}
    with pytest.raises(InputError, match="Did you mean 'slope'"):
        grid_study(model=QUICK | {"cuts": {"slop": [1]}}).run(progress=False)


@pytest.mark.parametrize("name", ["easthampton", "plum_island"])
def test_real_studies_meet_demand_and_beat_chance(name):
    changes = {"model": {"name": "classifier"}, "run.runs": 20}
    result = Study.from_file(real_study(name), changes).run(progress=False)
    demand, metrics = result.demand, result.metrics
    assert demand["allocated_ha"].tolist() == pytest.approx(demand["requested_ha"], rel=0.01)
    assert metrics["fallback_share"] < 0.1
    assert metrics["fom"] >= 1.3 * metrics["baselines"]["random"]["fom"]
