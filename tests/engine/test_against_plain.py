"""Every schedule and selection gives the plain implementation's map, cell for cell."""

from dataclasses import replace

import numpy as np
import pytest

from parcelca import Neighbourhood
from parcelca.engine.inputs import Limits, Schedule, Selection
from parcelca.engine.simulation import Simulation
from parcelca.planning.demand import Demand
from parcelca.planning.limits import limits_for
from tests.engine.cases import demand_of, grid, land_of, lots, rule_of
from tests.engine.plain import PlainRun

CLASSES = 5  # Two that give, two that take, and one that nobody sees.
GAINS = [np.nan, np.nan, 14, 7, 0]
SPACES = {"grid": lambda: grid(11, 12), "parcels": lambda: lots(120)}
SENSIBLE = [
    (schedule, selection)
    for schedule in Schedule
    for selection in Selection
    if schedule != Schedule.FULLY_ASYNCHRONOUS or selection < Selection.RANKED
]


def case(space, seed=0, **fields):
    rng = np.random.default_rng(seed)
    start = rng.choice(CLASSES, space.size, p=[0.4, 0.25, 0.15, 0.15, 0.05])
    convertible = ~np.eye(CLASSES, dtype=bool)
    convertible[4] = convertible[:, 4] = False
    land = land_of(
        space,
        start,
        CLASSES,
        visible=np.arange(CLASSES) < 4,
        convertible=convertible,
        zone=rng.choice(3, space.size, p=[0.7, 0.2, 0.1]),
        admits=np.array([[1, 1, 1, 1, 0], [1, 1, 1, 0, 0], [0, 0, 0, 0, 0]], bool),
        protected=np.array([False, False, True]),
    )
    defaults = {
        "neighbourhood": space.neighbourhood(100),
        "effect": np.eye(CLASSES) * rng.uniform(0.5, 1, (91, 1, 1)),
        "local_weights": rng.uniform(0.5, 1, CLASSES),
        "cost": rng.uniform(0, 0.5, (CLASSES, CLASSES)) * convertible,
        "synchrony": 0.7,
        "steps_per_period": 4,
    }
    return land, rule_of(rng.uniform(0.05, 1, (space.size, CLASSES)), **defaults | fields)


@pytest.fixture(autouse=True)
def without_exchange(monkeypatch):
    """The last exchange of one parcel for another has tests of its own."""
    monkeypatch.setattr("parcelca.engine.simulation.MOST_TO_EXCHANGE", 0)


def assert_same_as_plain(land, rule, demand, seed=3):
    limits = demand if isinstance(demand, Limits) else demand_of(land, rule, demand, years=3)
    changes, plain = (
        Simulation(land, rule, limits).run(seed),
        PlainRun(land, rule, limits, seed).run(),
    )
    assert len(changes.cells) > 10
    np.testing.assert_array_equal(changes.applied_to(land.start), plain.now)
    np.testing.assert_array_equal(changes.years, plain.year[changes.cells])
    return changes, plain


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("schedule", "selection"), SENSIBLE)
def test_under_a_demand(space, schedule, selection):
    assert_same_as_plain(*case(SPACES[space](), schedule=schedule, selection=selection), GAINS)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("schedule", Schedule)
@pytest.mark.parametrize("selection", [Selection.ROULETTE, Selection.HIGHEST])
def test_in_free_competition(space, schedule, selection):
    fields = {"schedule": schedule, "selection": selection, "steps_per_period": 7}
    land, rule = case(SPACES[space](), compete_freely=True, **fields)
    _, plain = assert_same_as_plain(land, rule, [-14, -7, 14, 7, 0])
    assert (plain.inertia != 1).any()


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("schedule", [Schedule.SYNCHRONOUS, Schedule.ACCA])
def test_rescaled_curves_of_either_sign_with_a_disturbance(add, schedule):
    effect = np.random.default_rng(1).normal(size=(91, CLASSES, CLASSES))
    fields = {"rescale_local": True, "disturbance": 0.4, "add_disturbance": add}
    assert_same_as_plain(*case(lots(120), effect=effect, schedule=schedule, **fields), GAINS)


def test_a_rule_stalls_and_the_fallback_takes_over():
    space = grid(11, 12)
    land, rule = case(space, selection=Selection.ROULETTE, effect=np.diag([1.0, 1, 1, 0, 1])[None])
    changes, plain = assert_same_as_plain(land, rule, GAINS)
    assert plain.by_fallback > 0
    assert changes.fallback_share == pytest.approx(plain.by_fallback / 21e4)


def test_a_directed_graph():
    space = lots(120)
    cell, other, distance = space.neighbourhood(90).pairs()
    kept = np.random.default_rng(0).random(len(cell)) < 0.5
    one_way = Neighbourhood.from_pairs(space, cell[kept], other[kept], distance[kept])
    fields = {"schedule": Schedule.ACCA, "selection": Selection.ROULETTE}
    assert_same_as_plain(*case(space, neighbourhood=one_way, **fields), GAINS)


COMMON = [(Schedule.SYNCHRONOUS, s) for s in Selection] + [(Schedule.ACCA, Selection.ROULETTE)]
YEARS = np.arange(2000, 2005)


def halves(space, land):
    return replace(land, region=(np.arange(space.size) >= space.size // 2).astype(np.uint16))


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("schedule", "selection"), COMMON)
def test_flows_both_ways_in_two_regions(space, schedule, selection):
    land, rule = case(space := SPACES[space](), schedule=schedule, selection=selection)
    flows = np.zeros((2, CLASSES, CLASSES))
    flows[0, [0, 2, 1], [2, 0, 3]], flows[1, [0, 1, 3], [3, 2, 1]] = [5, 2, 3], [4, 3, 1]
    changes, _ = assert_same_as_plain(
        halves(space, land), rule, Limits.of_flows(YEARS, flows * 1e4)
    )
    assert {0, 2} <= set(changes.classes) & set(land.start[changes.cells])


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("schedule", "selection"), COMMON)
def test_a_table_by_region_and_year_with_stated_losses(space, schedule, selection):
    land, rule = case(space := SPACES[space](), schedule=schedule, selection=selection)
    first, second = [[-1, -6, 4, 3, 0], [np.nan, 0, 5, 0, 0]], [[0] * 5, [np.nan, 0, 2, 4, 0]]
    change, land = np.array([first, second]) * 1e4, halves(space, land)
    demand = Demand(np.array([2000, 2002, 2004]), change, change, ("north",), is_table=True)
    changes, _ = assert_same_as_plain(land, rule, limits_for(demand, land, rule.ease(land), YEARS))
    assert changes.years[land.region[changes.cells] == 0].max() == 2002


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("schedule", "selection"), COMMON)
def test_land_is_kept_for_a_confined_class(space, schedule, selection):
    land, rule = case(SPACES[space](), schedule=schedule, selection=selection)
    land = replace(land, admits=np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 0], [0] * 5], bool))
    room = land.areas[(land.zone == 1) & (land.start < 2)].sum() / 1e4
    _, plain = assert_same_as_plain(land, rule, [np.nan, np.nan, 35, room - 1, 0])
    assert plain.refusals > 0


@pytest.mark.parametrize("schedule", [Schedule.SYNCHRONOUS, Schedule.ACCA])
def test_a_lottery_with_patches(schedule):
    space = grid(11, 12)
    patch = (np.arange(space.size) // 3).astype(np.int32)
    land, rule = case(space, selection=Selection.LOTTERY, schedule=schedule, tile=patch)
    assert_same_as_plain(land, replace(rule, steps_per_period=1), GAINS)
