import numba
import numpy as np
import pytest

from parcelca.engine.buffers import hears
from parcelca.engine.chance import run_key, uniform
from parcelca.engine.inputs import Limits, Schedule, Selection
from parcelca.engine.layout import options_of
from parcelca.engine.simulation import Simulation
from tests.engine.cases import demand_of, grid, land_of, rule_of


@numba.njit
def steps_with_news(options, key, neighbours, steps):
    count = 0
    for step in range(1, steps + 1):
        heard = False
        for speaker in range(1, neighbours + 1):
            heard |= hears(options, key, step, 0, speaker)
        count += heard
    return count


@pytest.mark.parametrize(("n", "alpha"), [(8, 1.0), (8, 0.5), (4, 0.9), (1, 0.3)])
def test_the_measured_delay_matches_the_formula(n, alpha):
    options = options_of(
        rule_of([], schedule=Schedule.ACCA, synchrony=alpha),
        Limits.of_flows(np.arange(2), np.zeros((2, 2))),
    )
    delay = 2_000_000 / steps_with_news(options, run_key(1, 0), n, 2_000_000)
    assert delay == pytest.approx(3 ** (n + 1) / (alpha * (3**n - 2**n)), rel=0.01)


@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_a_front_advances_at_the_pace_of_one_message_and_one_update(alpha):
    """Along a row a cell waits 9 / alpha steps to hear its neighbour, then 3 / alpha to update."""
    space, steps = grid(1, 400), 3_000
    land = land_of(space, np.arange(400) == 0, 2)
    fields = {"schedule": Schedule.ACCA, "selection": Selection.HIGHEST, "synchrony": alpha}
    rule = rule_of(
        np.tile([0, 1], (400, 1)),
        neighbourhood=space.neighbourhood(),
        effect=np.eye(2)[None],
        steps_per_period=steps,
        **fields,
    )
    simulation = Simulation(land, rule, demand_of(land, rule, None))
    reached = np.mean([len(simulation.run(1, run).cells) for run in range(20)])
    assert steps / reached == pytest.approx(12 / alpha, rel=0.04)


@numba.njit
def draws(key):
    found = np.empty((4, 50_000))
    for row in range(4):
        for cell in range(50_000):
            found[row, cell] = uniform(key, row // 2, row % 2, cell)
    return found


def test_random_numbers_are_uniform_and_unrelated():
    u = np.vstack([draws(run_key(1, 0)), draws(run_key(1, 1)), draws(run_key(2, 0))])
    counts = np.histogram(u, bins=20, range=(0, 1))[0]
    assert counts == pytest.approx(u.size / 20, rel=0.025)
    correlation = np.corrcoef(np.vstack([u, np.roll(u[0], 1)]))
    assert np.abs(correlation - np.eye(13)).max() < 0.02
