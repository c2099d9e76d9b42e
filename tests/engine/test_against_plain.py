"""Every schedule and selection gives the plain implementation's map, cell for cell."""

import numpy as np
import pytest

from parcelca import Neighbourhood
from parcelca.engine.inputs import Schedule, Selection
from parcelca.engine.simulation import Simulation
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


def assert_same_as_plain(land, rule, hectares, seed=3):
    changes = Simulation(land, rule, demand_of(land, rule, hectares, years=3)).run(seed)
    plain = PlainRun(land, rule, np.nan_to_num(hectares) * 1e4, range(2000, 2004), seed).run()
    by_plain = np.flatnonzero(plain.now != land.start)
    assert len(by_plain) > 10
    np.testing.assert_array_equal(changes.applied_to(land.start)[by_plain], plain.now[by_plain])
    years = dict(zip(changes.cells, changes.years, strict=True))
    assert [years[cell] for cell in by_plain] == list(plain.year[by_plain])
    # Only where parcels differ in size may the last resort add one to each class.
    is_exact = rule.compete_freely or np.ptp(land.areas) == 0
    assert len(changes.cells) - len(by_plain) <= (0 if is_exact else 2)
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


def test_a_threshold_stalls_the_rule_and_the_fallback_takes_over():
    land, rule = case(grid(11, 12), selection=Selection.ROULETTE, threshold=0.1)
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
