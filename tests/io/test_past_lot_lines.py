"""Each period on the lot lines of its own start."""

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import box

from parcelca import Study
from parcelca.io.periods import past_periods
from parcelca.sample import make_sample_town
from tests.towns import parcels

QUIET = {"progress": False, "workers": 1}
BY_YEAR_BUILT = {"column": "use", "year_built": "year_built"}
ROLES = {"vacant": "open", "residential": "urban", "productive": "urban"}
ROLES |= {"public": "fixed", "water": "fixed", "road": "ignored"}


def village(first_year=2001):
    """Old houses, four farms, and twelve lots along a new street that 2001 to 2006 built on."""
    old = [box(40 * n, -70, 40 * n + 40, -30) for n in range(30)]
    farms = [box(250 * n, 0, 250 * n + 240, 240) for n in range(1, 5)]
    new = [box(40 * n, y, 40 * n + 40, y + 40) for n in range(6) for y in (0, 55)]
    return parcels(
        [*old, *farms, *new],
        lot=range(46),
        use=["residential"] * 30 + ["vacant"] * 4 + ["residential"] * 12,
        year_built=[1970] * 30 + [np.nan] * 4 + [first_year + n // 2 for n in range(12)],
    )


def village_study(layer, changes=None):
    return Study(
        cells={"file": layer, "id": "lot"},
        land_use={2000: BY_YEAR_BUILT, 2010: BY_YEAR_BUILT},
        classes={name: {"role": ROLES[name]} for name in ("vacant", "residential")},
        run={"simulate": [2000, 2010], "runs": 20},
    ).with_settings(changes or {})


def tracts_of(study):
    return study.fit(**QUIET).inputs.tracts_in(2000)


def test_a_subdivision_is_one_plain_tract_with_its_street_and_the_area_of_its_lots():
    tracts = tracts_of(village_study(village()))
    merged = np.bincount(tracts.tract).argmax()
    assert tracts.size == 30 + 4 + 1
    assert tracts.areas[merged] == pytest.approx(12 * 40 * 40, rel=0.01)
    assert tracts.polygons[merged].area == pytest.approx(240 * 95, rel=0.01)
    assert shapely.get_num_coordinates(tracts.polygons[merged]) == 5


def test_lots_beside_one_just_built_had_been_cut_already():
    assert tracts_of(village_study(village(first_year=2000))).size == 30 + 4 + 2 + 2 + 1


def with_lots(layer, shapes, year_built):
    use = "vacant" if np.isnan(year_built) else "residential"
    more = parcels(shapes, lot=len(layer) + np.arange(len(shapes)), use=use, year_built=year_built)
    return pd.concat([layer, more], ignore_index=True)


def tract_of_each_row(layer):
    return tracts_of(village_study(layer)).cell_of_row


def test_a_lot_above_the_usual_size_belongs_to_its_subdivision():
    tract = tract_of_each_row(with_lots(village(), [box(0, 95, 100, 150)], 2003))
    assert tract[46] == tract[34]


def test_subdivisions_that_were_built_in_turn_stay_apart():
    behind = [box(40 * n, 95, 40 * n + 40, 135) for n in range(6)]
    for year, is_one in ((2007, True), (2018, False)):
        tract = tract_of_each_row(with_lots(village(), behind, year))
        assert len(set(tract[46:])) == 1
        assert (tract[46] == tract[34]) == is_one


def test_a_subdivision_goes_back_into_the_farm_round_it_and_not_into_one_beside_it():
    beside = box(0, 95, 240, 240)
    for farm, is_one in ((beside, False), (beside | box(-60, 0, 0, 240), True)):
        tract = tract_of_each_row(with_lots(village(), [farm], np.nan))
        assert (tract[46] == tract[34]) == is_one


def test_tracts_have_the_joined_columns_and_only_the_streets_of_their_time(tmp_path):
    """A new street runs through the subdivision and ends at a field. An old one lies 200 m west."""
    new = [box(40 * n, y, 40 * n + 40, y + 40) for n in range(6) for y in (0, 55)]
    others = [box(-200, 0, -100, 95), box(-100, 0, 0, 95)]
    streets = [box(-215, 0, -200, 95), box(0, 40, 240, 55)]
    layer = parcels(
        [*new, *others, *streets],
        lot=range(16),
        use=["residential"] * 13 + ["public", "road", "road"],
        year_built=[2003] * 12 + [1950] + [np.nan] * 3,
    )
    roll = pd.DataFrame({"lot": range(16), "value": [10.5] * 6 + [29.5] * 6 + [1.0] * 4})
    roll.to_csv(tmp_path / "roll.csv", index=False)
    changes = {
        "cells.join": {"file": tmp_path / "roll.csv", "on": "lot"},
        "classes": {name: {"role": ROLES[name]} for name in (*layer["use"], "vacant")},
        "drivers": {"value": {"column": "value"}, "to_street": {"distance_to_streets": True}},
        "model.name": "acca",
    }
    simulated = village_study(layer, changes).fit(**QUIET).on_past_lines[0]
    drivers, (tract, field) = simulated.conditions.drivers, simulated.space.cell_of_row[[0, 13]]
    assert drivers["value"][tract] == pytest.approx(20)
    assert drivers["to_street"][[tract, field]] == pytest.approx([200, 100], rel=0.01)


def test_the_fitted_years_reach_back_to_the_earliest_period():
    changes = {"land_use.1990": BY_YEAR_BUILT, "model.periods": 3}
    assert village_study(village(), changes).fit(**QUIET).model.years == (1970, 2000)


def test_a_trend_that_outruns_the_land_is_put_down_to_rebuilt_houses():
    for demand, is_told in (({"source": "trend"}, True), ({"gain_ha": {"residential": 40}}, False)):
        changes = {"demand": demand, "run.simulate": [2010, 2110]}
        notes = " ".join(village_study(village(), changes).check().notes)
        assert "open to it" in notes
        assert ("rebuilt houses" in notes) == is_told


def test_todays_lines_can_be_asked_for():
    assert tracts_of(village_study(village(), {"cells.lot_lines": "today"})) is None


def test_results_are_for_todays_lots_and_those_of_a_tract_change_together():
    result = village_study(village(), {"demand": {"gain_ha": {"residential": 8}}}).run(**QUIET)
    cells = result.cells.set_index("lot")
    assert len(cells) == 46
    assert cells.loc[34:45, "freq_change"].nunique() == 1
    assert cells.loc[34, "freq_change"] > 0
    written = result.demand.set_index("class").loc["residential", "allocated_ha"]
    assert cells["freq_change"] @ cells.area / 10_000 == pytest.approx(written, rel=0.01)


def test_a_tract_is_no_larger_than_a_piece():
    tracts = tracts_of(village_study(village(), {"cells.split_above_ha": 1}))
    is_merged = np.bincount(tracts.tract) > 1
    assert is_merged.sum() == 2
    assert tracts.areas[is_merged].max() <= 10_000


def test_a_past_cadastre_gives_its_own_lines():
    today = village()
    farm = parcels([box(0, 0, 240, 200)]).geometry[0]
    past = today[:35].assign(use=["residential"] * 30 + ["vacant"] * 5)
    past.loc[34, "geometry"] = farm
    tracts = tracts_of(village_study(today, {"land_use.2000": {"file": past, "column": "use"}}))
    assert tracts.polygons[np.bincount(tracts.tract).argmax()].area == pytest.approx(farm.area)


def town_study(town, lines="rebuilt"):
    maps = dict.fromkeys((2000, 2010, 2020), BY_YEAR_BUILT)
    if lines == "true":
        maps |= {year: {"file": past, "column": "use"} for year, past in town.past_parcels.items()}
    return Study(
        cells={"file": town.parcels, "lot_lines": "today" if lines == "today" else "past"},
        land_use=maps,
        classes={name: {"role": role} for name, role in ROLES.items()},
        drivers={"to_centre": {"distance_to": town.centres}},
        run={"train": [2000, 2010], "simulate": [2010, 2020], "runs": 20},
    )


def test_rebuilt_lines_score_near_the_true_ones_and_momentum_is_estimated():
    town = make_sample_town(seed=2)
    rebuilt, true = (town_study(town, lines).run(**QUIET) for lines in ("rebuilt", "true"))
    assert 3 * rebuilt.metrics["baselines"]["random"]["fom"] < rebuilt.metrics["fom"]
    assert rebuilt.metrics["fom"] < true.metrics["fom"] + 0.02
    assert rebuilt.metrics["brier_skill"] == pytest.approx(true.metrics["brier_skill"], abs=0.05)
    assert set(rebuilt.tables["history"]["source"]) == {"estimated"}


def test_growth_by_chance_looks_foreseeable_only_on_todays_lines():
    town = make_sample_town(seed=2, by_chance=True)
    fitted = town_study(town).fit(**QUIET)
    rebuilt = fitted.run(**QUIET).metrics
    assert town_study(town, "today").run(**QUIET).metrics["fom"] > 0.25
    # One lucky tract in a consensus is worth 0.02.
    others = [fitted.run({"run.seed": seed}, **QUIET).figure_of_merit for seed in (2, 3)]
    assert np.mean([rebuilt["fom"], *others]) < rebuilt["baselines"]["random"]["fom"] + 0.025
    assert abs(rebuilt["brier_skill"]) < 0.05


def test_no_size_of_tract_foretells_growth_by_chance():
    inputs, tables = town_study(make_sample_town(seed=1, by_chance=True)).fit(**QUIET).inputs, []
    for period in past_periods(inputs, 4, None):
        then = period.evidence
        is_open = then.scheme.gives[then.start]
        tables.append(np.array([then.space.areas, then.space.areas * period.share])[:, is_open])
    areas, built = np.hstack(tables)
    size = np.digitize(areas, [10_000, 50_000])
    assert max(np.bincount(size, built) / np.bincount(size, areas)) < 2 * built.sum() / areas.sum()


def test_runs_differ_in_whether_large_parcels_or_small_ones_meet_the_demand():
    fitted = town_study(make_sample_town(seed=2), "today").fit(**QUIET)
    rule, inputs = fitted.bind(None, []).rule, fitted.inputs
    cells = np.flatnonzero(inputs.scheme.gives[inputs.start])
    is_large, ratios = inputs.space.areas[cells] > 40_000, []
    for run in range(20):
        scores = np.zeros((len(cells), inputs.scheme.size), np.float32)
        rule.rescorer(cells, run)(2010, inputs.start, scores)
        ratios.append(np.log(np.median(scores[is_large, 1]) / np.median(scores[~is_large, 1])))
    assert np.std(ratios) > 0.7
