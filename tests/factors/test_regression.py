import numpy as np
import pytest

from parcelca.factors.regression import sample_outcomes


@pytest.mark.parametrize(
    ("events", "others", "sampled"),
    [(20_000, 50_000, [4_000, 10_000]), (30, 500_000, [30, 15_000]), (3_000, 900, [2_000, 900])],
)
def test_a_fifth_of_each_outcome_is_sampled_within_bounds(events, others, sampled):
    outcome = np.arange(events + others) < events
    rows, oversampling = sample_outcomes(outcome, 0.2, 0)
    assert [outcome[rows].sum(), (~outcome[rows]).sum()] == sampled
    assert sampled[0] / sampled[1] / np.exp(oversampling) == pytest.approx(events / others)
