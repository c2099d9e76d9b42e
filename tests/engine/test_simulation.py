from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from parcelca import InputError, ParcelSpace
from parcelca.engine.inputs import Limits, Schedule, Selection
from parcelca.engine.simulation import Simulation
from parcelca.runtime.threads import using_workers
from tests.engine.cases import demand_of, grid, land_of, lots, net_hectares, rule_of
from tests.towns import parcels

NAN = np.nan


def run(land, rule, hectares, years=1, seed=1):
    return Simulation(land, rule, demand_of(land, rule, hectares, years)).run(seed)


def strips(hectares):
    """Parcels of given sizes in a row, from west to east."""
    edges = np.cumsum([0, *hectares]) * 100
    return ParcelSpace(parcels(shapely.box(edges[:-1], 0, edges[1:], 100)))


def falling(cells):
    return np.column_stack([np.zeros(cells), np.arange(cells, 0, -1)])


def test_demand_is_released_evenly_and_each_change_has_its_year():
    land = land_of(grid(1, 10), np.zeros(10), 2)
    changes = run(land, rule_of(falling(10)), [NAN, 6], years=3)
    assert list(changes.cells) == [0, 1, 2, 3, 4, 5]
    assert list(changes.years) == [2001, 2001, 2002, 2002, 2003, 2003]


def test_a_parcel_overshoots_a_year_and_the_difference_is_carried_on():
    land = land_of(strips([2.5, 1, 1, 0.5, 1]), np.zeros(5), 2)
    changes = run(land, rule_of(falling(5)), [NAN, 4], years=4)
    # Nothing is due in 2002; the third parcel would exceed the total, so the fourth is taken.
    assert dict(zip(changes.cells, changes.years, strict=True)) == {0: 2001, 1: 2003, 3: 2004}
    assert changes.fallback_share == 0


@pytest.mark.parametrize(("asked", "given"), [(0.4, 0), (0.6, 1), (2.4, 2), (2.6, 3), (9, 5)])
def test_whole_cells_come_as_near_as_they_can(asked, given):
    land = land_of(grid(1, 5), np.zeros(5), 2)
    assert len(run(land, rule_of(falling(5)), [NAN, asked]).cells) == given


def test_a_cell_takes_its_best_class_that_still_has_demand():
    land = land_of(grid(1, 3), np.zeros(3), 3)
    changes = run(land, rule_of([[0, 9, 1], [0, 8, 7], [0, 2, 6]]), [NAN, 1, 1])
    assert list(changes.applied_to(land.start)) == [1, 2, 0]


@pytest.mark.parametrize("selection", Selection)
def test_equal_cells_are_not_taken_in_scan_order(selection):
    land = land_of(grid(40, 40), np.zeros(1600), 2)
    changes = run(land, rule_of(np.tile([0, 1], (1600, 1)), selection=selection), [NAN, 400])
    assert np.bincount(changes.cells // 400) == pytest.approx([100] * 4, abs=30)


def test_roulette_draws_in_proportion_to_the_potentials():
    land = land_of(grid(200, 200), np.zeros(40_000), 3)
    rule = rule_of(np.tile([0.5, 0.3, 0.4], (40_000, 1)), selection=Selection.ROULETTE)
    cost = np.zeros((3, 3))
    cost[0, 2] = 0.5
    end = run(land, replace(rule, cost=cost), None).applied_to(land.start)
    assert np.bincount(end) / 40_000 == pytest.approx([0.5, 0.3, 0.2], abs=0.01)


def test_without_demand_a_short_last_period_changes_in_proportion():
    one_way = np.array([[0, 1], [0, 0]], bool)
    land = land_of(grid(200, 200), np.zeros(40_000), 2, convertible=one_way)
    rule = rule_of(np.tile([0.8, 0.2], (40_000, 1)), selection=Selection.ROULETTE, period_years=10)
    years = run(land, rule, None, years=15).years
    assert (years == 2010).sum() / 40_000 == pytest.approx(0.2, abs=0.01)
    assert (years == 2015).sum() / 40_000 == pytest.approx(0.8 * 0.1, abs=0.005)


def test_a_class_with_no_cell_is_seeded_by_the_fallback_and_then_spreads():
    space = grid(30, 30)
    land = land_of(space, np.zeros(900), 2)
    fields = {"schedule": Schedule.ACCA, "selection": Selection.ROULETTE, "steps_per_period": 10}
    rule = rule_of(
        np.ones((900, 2)), neighbourhood=space.neighbourhood(), effect=np.eye(2)[None], **fields
    )
    changes = run(land, rule, [NAN, 200], years=20)
    assert len(changes.cells) == 200
    assert changes.fallback_share == pytest.approx(1 / 20)


def test_scores_are_refreshed_each_period_from_the_map_as_it_stands():
    land, seen = land_of(grid(1, 6), [1, 0, 0, 0, 0, 0], 2), []

    def rescorer(cells, _number):
        def rescore(year, land_use, score):
            seen.append((year, land_use.sum()))
            score[:, 1] = land_use[cells - 1]

        return rescore

    changes = run(land, rule_of(np.zeros((6, 2)), rescorer=rescorer), [NAN, 3], years=3)
    assert seen == [(2000, 1), (2001, 2), (2002, 3)]
    assert (list(changes.cells), list(changes.years)) == ([1, 2, 3], [2001, 2002, 2003])


def test_a_rule_may_be_rescored_less_often_and_from_nothing():
    land, seen = land_of(grid(1, 8), [1, 0, 0, 0, 0, 0, 0, 0], 2), []

    def rescorer(cells, _number):
        def rescore(year, land_use, score):
            seen.append((year, land_use.sum()))
            score[:] = cells[:, None] if year == 2000 else 1 / cells[:, None]
            return slice(None)

        return rescore

    rule = rule_of(np.ones((8, 2)), rescorer=rescorer, periods_per_rescore=3, rescores_all=True)
    changes = run(land, rule, [NAN, 5], years=5)
    assert seen == [(2000, 1), (2003, 4)]
    assert list(changes.cells[np.argsort(changes.years)]) == [7, 6, 5, 1, 2]


def test_flows_let_a_class_both_gain_and_lose():
    land = land_of(grid(10, 10), np.arange(100) % 2, 2)
    demand = Limits.of_flows(np.arange(2000, 2004), np.array([[0, 12], [5, 0]]) * 1e4)
    changes = Simulation(land, rule_of(np.ones((100, 2))), demand).run(1)
    assert list(np.bincount(changes.classes)) == [5, 12]


def test_protected_land_opens_at_random_up_to_its_share():
    zones = {"admits": np.array([[1, 1], [0, 0]], bool), "protected": np.array([False, True])}
    zone = (np.arange(200) < 100).astype(np.uint8)
    land = land_of(grid(1, 200), np.zeros(200), 2, zone=zone, **zones)
    rule = rule_of(falling(200))
    assert run(land, rule, [NAN, 50]).cells.min() == 100
    land = replace(land, protected_share=np.array([0, 0.14]))
    built = [set(run(land, rule, [NAN, 50], seed=s).cells) - set(range(100, 200)) for s in (1, 2)]
    assert [len(cells) for cells in built] == [7, 7]
    assert built[0] != built[1]


def test_a_forbidden_conversion_is_routed_round():
    """Class 1 may only become 2, so class 0 must leave 2 to it and fill 3."""
    land = land_of(grid(1, 40), np.arange(40) % 2, 4)
    cost = np.zeros((4, 4))
    cost[1, 3] = cost[1, 0] = cost[2, 3] = 1
    rule = rule_of(np.where(land.start[:, None] == 0, [0, 0, 9, 1], [0, 0, 2, 2]), cost=cost)
    changes = run(land, rule, [-10, -10, 10, 10])
    assert net_hectares(land, changes) == pytest.approx([-10, -10, 10, 10])
    assert changes.fallback_share == 0


def test_ranking_needs_a_demand():
    land = land_of(grid(1, 5), np.zeros(5), 2)
    with pytest.raises(InputError, match="roulette"):
        run(land, rule_of(falling(5)), None)


LOTS, GRID = lots(400), grid(20, 20, 50)


@given(
    seed=st.integers(0, 10**6),
    space=st.sampled_from([LOTS, GRID]),
    schedule=st.sampled_from([Schedule.SYNCHRONOUS, Schedule.ALPHA_ASYNCHRONOUS, Schedule.ACCA]),
    selection=st.sampled_from(Selection),
    gains=st.tuples(st.floats(0, 12), st.floats(0, 12)),
    split=st.floats(0.2, 0.8),
    years=st.integers(1, 6),
)
def test_constraints_hold_and_demand_is_met(seed, space, schedule, selection, gains, split, years):
    rng = np.random.default_rng(seed)
    convertible = np.zeros((5, 5), bool)
    convertible[:2, 2:4] = True
    land = land_of(
        space,
        rng.choice(5, space.size, p=[0.4, 0.4, 0.1, 0.02, 0.08]),
        5,
        convertible=convertible,
        zone=rng.choice(3, space.size, p=[0.8, 0.1, 0.1]),
        admits=np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 1], [0] * 5], bool),
        protected=np.array([False, False, True]),
    )
    fields = {"schedule": schedule, "selection": selection, "synchrony": 0.6, "steps_per_period": 3}
    local = {"neighbourhood": space.neighbourhood(0), "effect": np.eye(5)[None]}
    asked = np.array([-split * sum(gains), -(1 - split) * sum(gains), *gains, 0])
    changes = run(land, rule_of(rng.random((space.size, 5)), **fields, **local), asked, years, seed)
    assert convertible[land.start[changes.cells], changes.classes].all()
    assert land.admits[land.zone[changes.cells], changes.classes].all()
    assert ((changes.years > 2000) & (changes.years <= 2000 + years)).all()
    error, cell = np.abs(net_hectares(land, changes) - asked), np.median(space.areas) / 10_000
    assert (error[2:4] <= np.maximum(0.01 * asked[2:4], cell / 2 + 1e-9)).all()
    assert (error[:2] <= np.maximum(0.01 * -asked[:2], 2 * cell)).all()


@pytest.mark.parametrize("selection", [Selection.ROULETTE, Selection.RANKED])
def test_one_run_on_many_threads_is_the_same_run(selection, monkeypatch):
    monkeypatch.setattr("parcelca.engine.simulation.LEAST_SLOTS_PER_THREAD", 10)
    rng = np.random.default_rng(0)
    land = land_of(LOTS, rng.choice(4, LOTS.size), 4)
    local = {"neighbourhood": LOTS.neighbourhood(0), "effect": np.eye(4)[None]}
    fields = {"schedule": Schedule.ACCA, "selection": selection, "steps_per_period": 3}
    rule = rule_of(rng.random((LOTS.size, 4)), **local, **fields)
    runs = []
    for workers, large in ((1, 10**6), (3, 10)):
        monkeypatch.setattr("parcelca.engine.simulation.LARGE", large)
        with using_workers(workers):
            runs.append(run(land, rule, [-12, -8, 15, 5], years=3))
    assert len(runs[0].cells) > 50
    for name in ("cells", "classes", "years"):
        np.testing.assert_array_equal(getattr(runs[0], name), getattr(runs[1], name))
