from itertools import combinations

import numpy as np

from parcelca.models.monte_carlo.training import natural_breaks, scaled_encoding


def encoded(fitted_on, values, scaling, breaks):
    encoding = scaled_encoding(
        {"x": np.array(fitted_on)}, np.arange(len(fitted_on)), scaling, breaks
    )
    return encoding.matrix({"x": np.array(values)}, np.arange(len(values)))[:, 0].tolist()


def test_natural_breaks_leave_the_least_variance_even_far_from_zero():
    values = 5e6 + np.sort(np.random.default_rng(0).exponential(size=16))
    best = min(
        combinations(range(1, 16), 3),
        key=lambda cuts: sum(len(part) * part.var() for part in np.split(values, cuts)),
    )
    assert natural_breaks(values, 4).tolist() == [part[-1] for part in np.split(values, best)]


def test_breaks_are_steps_and_a_break_belongs_to_the_class_below():
    steps = encoded([1.0, 2, 3, 10, 11, 30], [0, 3, 3.01, 11, 12, 99], "rank", 3)
    assert steps == [-1, -1, 0, 0, 1, 1]


def test_a_range_is_linear_and_level_beyond_its_ends():
    assert encoded([2.0, 3, 10], [0, 2, 4, 10, 12], "range", 0) == [-1, -1, -0.5, 1, 1]


def test_a_constant_driver_stays_constant():
    assert (
        encoded([7.0, 7], [6, 8], "range", 0) == encoded([7.0, 7], [6, 8], "range", 9) == [-1, -1]
    )
