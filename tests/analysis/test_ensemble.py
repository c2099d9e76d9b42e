import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from parcelca.analysis.consensus import consensus, ranks_of_changes
from parcelca.analysis.ensemble import run_ensemble
from parcelca.engine.inputs import Selection
from parcelca.engine.simulation import Simulation
from parcelca.runtime.threads import using_workers
from tests.engine.cases import demand_of, grid, land_of, lots, net_hectares, rule_of

NAN = np.nan


def simulation_on(space, hectares=(NAN, NAN, 12, 5)):
    rng = np.random.default_rng(0)
    land = land_of(space, rng.choice(4, space.size, p=[0.5, 0.3, 0.1, 0.1]), 4)
    rule = rule_of(rng.random((space.size, 4)) ** 4, selection=Selection.ROULETTE)
    return Simulation(land, rule, demand_of(land, rule, hectares, years=5))


def agreed_on(ensemble, simulation, seed):
    ranks = ranks_of_changes(ensemble, simulation)
    return consensus(ensemble, ranks, simulation.land, simulation.limits, seed)


@pytest.mark.parametrize(("losses", "is_pooled"), [((NAN, NAN), True), ((-6, -6), False)])
def test_classes_that_are_alike_give_as_one_unless_their_losses_are_stated(losses, is_pooled):
    simulation = simulation_on(lots(300), (*losses, 12, 0))
    land, ensemble = simulation.land, run_ensemble(simulation, 30, seed=2)
    ranks = ranks_of_changes(ensemble, simulation)
    ranks.data += 1_000 * (land.start[ranks.tocoo().row] == 1)
    chosen = consensus(ensemble, ranks, land, simulation.limits, 2, alike=(0, 1))
    given = np.bincount(land.start[chosen.cells], land.areas[chosen.cells]) / 10_000
    assert given.sum() == pytest.approx(12, rel=0.03)
    assert given[0] == pytest.approx(0 if is_pooled else 6, abs=0.5)


def test_sums_equal_those_of_the_runs_kept_whole():
    simulation, done = simulation_on(lots(300)), []
    ensemble = run_ensemble(simulation, 300, seed=2, advance=done.append)
    runs, start = [simulation.run(2, number) for number in range(300)], simulation.land.start
    maps, years = np.array([run.applied_to(start) for run in runs]), np.zeros((300, 300))
    for number, run in enumerate(runs):
        years[number, run.cells] = run.years
    np.testing.assert_array_equal(ensemble.frequency_of_change(), (maps != start).mean(axis=0))
    for k in range(4):
        np.testing.assert_array_equal(ensemble.frequency_of(k), (maps == k).mean(axis=0))
    mean_year = np.ma.masked_equal(years, 0).mean(axis=0).filled(np.nan)
    np.testing.assert_allclose(ensemble.year_of_change(), mean_year)
    assert sum(done) == 300
    assert list(ensemble.runs["run"]) == list(range(1, 301))


@pytest.mark.parametrize(("room", "count"), [(100, 4), (1, 1), (0, 0)])
def test_interim_frequencies_count_the_runs_up_to_each_year(room, count, monkeypatch):
    simulation = simulation_on(lots(300))
    slots = np.arange(len(simulation.cells))
    monkeypatch.setattr("parcelca.analysis.ensemble.MOST_INTERIM_BYTES", room * len(slots))
    ensemble, years = run_ensemble(simulation, 30, seed=2), np.full((30, 300), np.inf)
    for number in range(30):
        run = simulation.run(2, number)
        years[number, run.cells] = run.years
    assert len(ensemble.interim_years) == count
    for year, found in zip(
        ensemble.interim_years, ensemble.interim_frequencies(slots), strict=True
    ):
        assert found.any()
        np.testing.assert_array_equal(found, (years <= year).mean(axis=0)[ensemble.cells])


def test_memory_does_not_grow_by_a_map_for_each_run():
    simulation = simulation_on(grid(200, 200), (NAN, NAN, 4000, 500))

    def peak(runs):
        tracemalloc.start()
        with using_workers(1):
            run_ensemble(simulation, runs, seed=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(110) - peak(10) < 100 * 40_000 / 10


@pytest.mark.parametrize("hectares", [(NAN, NAN, 12, 5), None])
def test_the_consensus_of_one_run_is_that_run(hectares):
    simulation = simulation_on(lots(300), hectares)
    agreed, run = agreed_on(run_ensemble(simulation, 1, 7), simulation, 7), simulation.run(7)
    for name in ("cells", "classes", "years"):
        np.testing.assert_array_equal(getattr(agreed, name), getattr(run, name))


@pytest.mark.parametrize("space", [lots(600), grid(25, 25, 40)], ids=["parcels", "grid"])
def test_the_consensus_meets_the_demand(space):
    simulation = simulation_on(space, (-14.4, -5.6, 15.2, 4.8))
    agreed = agreed_on(run_ensemble(simulation, 50, 1), simulation, 1)
    assert net_hectares(simulation.land, agreed)[2:] == pytest.approx([15.2, 4.8], rel=0.01)
    assert net_hectares(simulation.land, agreed)[:2] == pytest.approx([-14.4, -5.6], abs=0.17)


def test_the_consensus_goes_by_frequency_and_then_by_potential():
    land = land_of(grid(1, 5), np.zeros(5), 2)
    rule = rule_of([[0, 9], [0, 1], [0, 3], [0, 2], [0, 0.5]])
    simulation = Simulation(land, rule, demand_of(land, rule, [NAN, 2]))
    counts = np.array([[0, 0], [0, 1], [0, 1], [0, 1], [0, 3]])
    one_run = run_ensemble(simulation, 1, 1)
    ensemble = replace(one_run, counts=counts, year_sums=counts[:, 1] * 2001)
    assert list(agreed_on(ensemble, simulation, 1).cells) == [2, 4]


@pytest.mark.parametrize("seed", range(6))
def test_the_consensus_meets_a_demand_of_a_few_parcels(seed):
    simulation = simulation_on(lots(300), (NAN, NAN, 1.5, 1))
    agreed = agreed_on(run_ensemble(simulation, 40, seed), simulation, seed)
    assert net_hectares(simulation.land, agreed)[2:] == pytest.approx([1.5, 1], rel=0.01)


def park(**zoning):
    """Twelve cells that the rule much prefers, and that are closed at the start."""
    zones = {"admits": np.array([[1, 1], [0, 0]], bool), "protected": np.array([False, True])}
    zone = (np.arange(400) < 12).astype(np.uint8)
    land = land_of(grid(20, 20), np.zeros(400), 2, zone=zone, **zones, **zoning)
    rule = rule_of(np.column_stack([np.zeros(400), 1 + 1e4 * zone]), selection=Selection.LOTTERY)
    simulation = Simulation(land, rule, demand_of(land, rule, [NAN, 80], years=10))
    return agreed_on(run_ensemble(simulation, 50, 1), simulation, 1)


def test_the_consensus_keeps_to_the_share_of_protected_land():
    assert (park(protected_share=np.array([0, 0.1])).cells < 12).sum() == 8


def test_the_consensus_dates_no_change_before_its_zone_opens():
    agreed = park(later_admits={2003: np.ones((2, 2), bool)})
    assert (agreed.cells < 12).sum() == 12
    assert agreed.years[agreed.cells < 12].min() == 2003


def test_where_change_is_rare_the_luck_of_a_hundred_runs_does_not_outrank_the_potentials():
    land, is_likelier = land_of(grid(40, 50), np.zeros(2_000, int), 2), np.arange(2_000) % 2
    potentials = np.column_stack([np.zeros(2_000), 1e-3 * (1 + 0.2 * is_likelier)])
    rule = rule_of(potentials, selection=Selection.LOTTERY)
    hectares = 0.01 * land.areas.sum() / 10_000
    simulation = Simulation(land, rule, demand_of(land, rule, [NAN, hectares], years=1))
    ensemble = run_ensemble(simulation, 100, 1)
    ensemble.counts[0, 1] = ensemble.counts[:, 1].max() + 1
    assert is_likelier[agreed_on(ensemble, simulation, 1).cells].all()


def rare_change(runs, **zoning):
    """A hundred of 10,000 cells change. The first hundred are a little likelier than the rest."""
    land = land_of(grid(100, 100), np.zeros(10_000, int), 2, **zoning)
    potentials = np.column_stack([np.zeros(10_000), np.where(np.arange(10_000) < 100, 2e-3, 1e-3)])
    rule = rule_of(potentials, selection=Selection.LOTTERY)
    hectares = 0.01 * land.areas.sum() / 10_000
    simulation = Simulation(land, rule, demand_of(land, rule, [NAN, hectares], years=4))
    ensemble = run_ensemble(simulation, runs, 1, keep=1)
    return ensemble, agreed_on(ensemble, simulation, 1)


def test_the_consensus_of_too_few_runs_takes_likely_cells_that_none_changed():
    ensemble, agreed = rare_change(5)
    assert np.count_nonzero(ensemble.counts[:100]) < 30
    assert sorted(agreed.cells) == list(range(100))
    assert np.bincount(agreed.years - 2001).tolist() == [25] * 4


def test_the_consensus_of_one_run_takes_no_other_cells():
    ensemble, agreed = rare_change(1)
    assert sorted(agreed.cells) == sorted(ensemble.first_runs[0].cells)


@pytest.mark.parametrize("runs", [5, 100])
@pytest.mark.parametrize(("opens", "taken"), [(2002, 1), (2004, 0)])
def test_the_consensus_counts_the_years_in_which_land_is_open(runs, opens, taken):
    admits, zone = np.array([[1, 1], [0, 0]], bool), (np.arange(10_000) < 100).astype(np.uint8)
    zoning = {"zone": zone, "admits": admits, "protected": np.zeros(2, bool)}
    _, agreed = rare_change(runs, **zoning, later_admits={opens: np.ones((2, 2), bool)})
    assert len(agreed.cells) == 100
    assert (agreed.cells < 100).mean() == pytest.approx(taken, abs=0.1)


def test_the_consensus_follows_a_later_rule_by_its_share_of_the_growth():
    land, cells = land_of(grid(100, 100), np.zeros(10_000, int), 2), np.arange(10_000)
    early, late = (
        rule_of(np.column_stack([0 * cells, level * (1 + liked)]), selection=Selection.LOTTERY)
        for level, liked in ((1e-3, cells < 100), (1e-6, cells >= 9_900))
    )
    rule, hectares = replace(early, later={2002: late}), 0.01 * land.areas.sum() / 10_000
    simulation = Simulation(land, rule, demand_of(land, rule, [NAN, hectares], years=4))
    assert agreed_on(run_ensemble(simulation, 20, 1), simulation, 1).cells.min() >= 9_900
