"""Demand is met wherever the land exists, nothing changes outside it, and every miss is named."""

import numpy as np
import pandas as pd
import pytest

from parcelca import Study
from parcelca.models import MODELS
from tests.engine.cases import land_of, lots, net_hectares, rule_of
from tests.engine.test_simulation import falling, run, strips
from tests.test_fitted import QUICK, SIDES, SLOPE, WOODED, fitted_of
from tests.towns import CLASSES, FIELD, grid_study, raster, squares

NAN = np.nan


@pytest.mark.parametrize("model", MODELS)
def test_a_confined_class_gets_its_land_though_another_prefers_it(model):
    is_open = np.isin(WOODED[2010], (FIELD, 9))
    liked = fitted_of(model).run({"demand.gain_ha": {"houses": 10}}).cells["freq_change"]
    zone = np.zeros(24 * 24, int)
    zone[(liked + is_open.ravel()).nlargest(20).index] = 1
    changes = {"zoning": {"file": raster(zone.reshape(24, 24)), "only": {"works": [1]}}}
    result = fitted_of(model).run(changes | {"demand.gain_ha": {"houses": 30, "works": 4.5}})
    placed = result.demand.set_index("class").loc[["houses", "works"]]
    assert placed[["allocated_ha", "mean_of_runs_ha"]].values.tolist() == [[30, 30], [4.5, 4.5]]
    assert not result.cells["freq_works"][is_open.ravel() & (zone == 0)].any()


def test_classes_that_share_too_small_a_zone_both_get_part_of_it():
    admits = np.array([[1, 1, 0, 0], [1, 1, 1, 1]], bool)
    land = land_of(
        strips([1] * 40),
        np.zeros(40),
        4,
        zone=(np.arange(40) < 12).astype(np.uint8),
        admits=admits,
        protected=np.zeros(2, bool),
    )
    rule = rule_of(np.outer(np.arange(40, 0, -1), [0, 9, 1, 1]))
    assert net_hectares(land, run(land, rule, [NAN, 10, 16, 8], years=4))[1:].tolist() == [10, 7, 5]


def test_land_is_kept_for_a_class_that_costs_confine():
    land, cost = land_of(strips([1] * 20), np.arange(20) >= 5, 4), np.zeros((4, 4))
    cost[1, 3] = 1
    rule = rule_of(np.outer(np.arange(20, 0, -1), [0, 0, 9, 1]), cost=cost)
    assert net_hectares(land, run(land, rule, [NAN, NAN, 10, 5], years=5))[2:].tolist() == [10, 5]


def test_a_parcel_is_exchanged_where_no_other_fits_the_gap():
    land = land_of(strips([3, 1.5, 2, 7]), np.zeros(4), 2)
    assert list(run(land, rule_of(falling(4)), [NAN, 5]).cells) == [0, 2]


@pytest.mark.parametrize("seed", range(10))
def test_the_consensus_takes_only_changes_that_a_run_made(seed):
    layer = lots(150, seed).rows.assign(use=np.where(np.arange(150) % 7, "field", "houses"))
    classes = {"field": {"role": "open"}, "houses": {"role": "urban"}, "works": {"role": "urban"}}
    result = Study(
        cells=layer,
        land_use={2020: {"column": "use"}},
        classes=classes,
        model="mugica",
        demand={"gain_ha": {"houses": 9, "works": 4}},
        run={"simulate": [2020, 2030], "runs": 3, "seed": seed},
    ).run()
    for name in ("houses", "works"):
        assert result.cells.query("simulated == @name")[f"freq_{name}"].min() > 0
    assert list(result.demand["allocated_ha"][1:]) == pytest.approx([9, 4], rel=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("flows", [None, True])
def test_nothing_changes_outside_a_tables_regions_and_years(model, flows):
    rng = np.random.default_rng(0)
    swapped = np.where(
        np.isin(WOODED[2010], (1, 9)) & (rng.random((24, 24)) < 0.2),
        10 - WOODED[2010],
        WOODED[2010],
    )
    table = pd.DataFrame({"year": [2012, 2014, 2016], "region": 1, "houses": [2, 0, 3]})
    result = grid_study(
        WOODED | {2010: swapped},
        SLOPE,
        classes=CLASSES | {"field": {"codes": [1]}, "wood": {"codes": [9]}},
        model={"name": model, **QUICK.get(model, {})},
        regions=raster(SIDES),
        demand={"file": table, "holds": "gain_ha", "flows": flows},
        run={"simulate": [2010, 2020], "runs": 1},
    ).run()
    changed = result.cells.query("freq_change > 0")
    assert changed["column"].max() < 12
    assert set(changed["year"]) <= {2011, 2012, 2015, 2016}
    assert (changed["simulated"] == "houses").sum() == 20


def test_a_shortfall_is_not_made_up_for_after_the_tables_last_year():
    table = pd.DataFrame({"year": [2013, 2013], "region": [1, 2], "houses": [20, 0.25]})
    changes = {"demand": {"file": table, "holds": "gain_ha"}, "zoning.protected": [2]}
    result = fitted_of("mugica").run(changes | {"changes.2016.zoning.protected": []})
    assert not result.cells.query("column >= 12")["freq_change"].any()
    assert [note for note in result.notes if "short" in note] == [
        "'houses' is 0.25 ha short of +0.25 ha in '2' by 2013: no more cells are both allowed to "
        "change and small enough."
    ]


def test_the_table_lists_every_class_that_loses_and_can_be_summed():
    table = pd.DataFrame({"year": [2013, 2016, 2020], "houses": [4, 500, 6]})
    result = fitted_of("mugica").run({"demand": {"file": table, "holds": "gain_ha"}})
    sums, land = result.demand.groupby("class").sum(), np.isin(WOODED[2010], (1, 9)).sum() / 4
    assert sums["allocated_ha"].to_dict() == {
        "field": -(WOODED[2010] == 1).sum() / 4,
        "houses": land,
        "wood": -(WOODED[2010] == 9).sum() / 4,
    }
    assert result.demand["missing_ha"].sum() == 510 - land


def built_at_random(model, **tables):
    """Farms and vacant lots alike are built on by pure chance, and then read 'houses'."""
    rng = np.random.default_rng(1)
    built = rng.choice([0, 1970, 2005, 2015], (30, 30), p=[0.6, 0.24, 0.08, 0.08])
    use = np.where(
        built > 0, "houses", rng.choice(["vacant", "farm", "wood"], (30, 30), p=[0.1, 0.5, 0.4])
    )
    dated = {"column": "use", "year_built": "built", "before": "vacant"}
    return Study(
        cells=squares((30, 30), use=use, built=built),
        land_use=dict.fromkeys((2000, 2010, 2020), dated),
        classes={name: {"role": "open"} for name in ("vacant", "farm", "wood")}
        | {"houses": {"role": "urban"}},
        model={"name": model, **QUICK.get(model, {})},
        **tables,
    )


@pytest.mark.parametrize("demand", [{}, {"source": "markov"}, {"source": "trend", "flows": True}])
@pytest.mark.parametrize("model", MODELS)
def test_maps_from_a_year_built_do_not_tell_which_open_land_is_built_on(model, demand):
    result = built_at_random(model, demand=demand, run={"simulate": [2010, 2020], "runs": 10}).run()
    # The label alone would give 0.55: that share of the lots called vacant in 2010 is built on.
    for scores in (result.metrics, *result.metrics["baselines"].values()):
        assert scores["fom"] < 0.13
    by_class = result.cells.groupby("start", observed=True)["freq_change"].mean()
    assert by_class["farm"] == pytest.approx(by_class["vacant"], rel=0.5)
    assert set(result.demand["class"]) == {"vacant", "farm", "wood", "houses"}
    assert not any("short" in note for note in result.notes)


def test_a_cost_still_tells_such_classes_apart():
    study = built_at_random(
        "learned", demand={"source": "trend"}, run={"simulate": [2020, 2030], "runs": 5}
    )
    cells = study.with_settings({"model.cost.wood.houses": 1}).run().cells
    built = cells.groupby("start", observed=True)["freq_change"].sum()
    assert built["wood"] == 0 < built["farm"]
