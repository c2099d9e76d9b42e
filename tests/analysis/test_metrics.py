import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from parcelca.analysis import metrics
from parcelca.analysis.validation import Validation
from parcelca.engine.simulation import Changes
from parcelca.factors.classes import ClassScheme, LandClass

# Two hits, a wrong hit, a miss, a false alarm, and two cells that stay.
START = np.array([0, 0, 0, 0, 0, 0, 1])
OBSERVED = np.array([1, 2, 1, 1, 0, 0, 1])
SIMULATED = np.array([1, 2, 2, 0, 1, 0, 1])
AREAS = np.array([1.0, 2, 3, 4, 5, 15, 10])
TABLE = metrics.tabulate(START, OBSERVED, SIMULATED, classes=3, areas=AREAS)


def test_agreement_by_hand():
    assert metrics.agreement(START, OBSERVED, SIMULATED).tolist() == [1, 1, 2, 3, 4, 0, 0]
    assert metrics.agreement_areas(TABLE).tolist() == [25, 3, 3, 4, 5]
    assert metrics.cross_tabulation(TABLE).tolist() == [[15, 5, 0], [4, 11, 3], [0, 0, 2]]


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (metrics.figure_of_merit, 3 / 15),
        (metrics.growth_simulation_accuracy, 6 / 10),
        (metrics.overall_accuracy, 28 / 40),
        (metrics.producers_accuracy, [np.nan, 1 / 8, 1]),
        (metrics.users_accuracy, [np.nan, 1 / 6, 2 / 5]),
        (metrics.quantity_disagreement, 3 / 40),
        (metrics.allocation_disagreement, 9 / 40),
        # By chance (20 * 19 + 18 * 16 + 2 * 5) / 40 = 16.95 of the 40 agree.
        (metrics.kappa, (28 - 16.95) / (40 - 16.95)),
        # By chance (20 * 19 + 8 * 6 + 2 * 5) / 30 = 14.6 of class 0 agree, and all 10 of class 1.
        (metrics.kappa_simulation, (28 - 24.6) / (40 - 24.6)),
    ],
)
def test_scores_by_hand_alone_and_stacked(score, expected):
    np.testing.assert_allclose(score(TABLE), expected)
    np.testing.assert_allclose(score(np.stack([TABLE[::-1], TABLE]))[1], expected)


def test_doing_nothing_earns_kappa_but_no_kappa_simulation():
    table = metrics.tabulate(START, OBSERVED, START, classes=4, areas=AREAS)
    assert metrics.kappa(table) > 0.4
    assert metrics.kappa_simulation(table) == pytest.approx(0)
    assert metrics.figure_of_merit(table) == 0


@given(st.integers(0, 999))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    (start, observed, simulated), areas = rng.integers(0, 3, (3, 90)), rng.uniform(1, 9, 90)
    table = metrics.tabulate(start, observed, simulated, classes=3, areas=areas)
    for ours, theirs in [
        (metrics.cross_tabulation, sklearn.confusion_matrix),
        (metrics.overall_accuracy, sklearn.accuracy_score),
        (metrics.kappa, sklearn.cohen_kappa_score),
    ]:
        assert ours(table) == pytest.approx(theirs(observed, simulated, sample_weight=areas))
    kappa = sklearn.cohen_kappa_score(observed == 1, simulated == 1, sample_weight=areas)
    assert metrics.kappa_by_class(table)[1] == pytest.approx(kappa)
    wrong = metrics.quantity_disagreement(table) + metrics.allocation_disagreement(table)
    assert wrong == pytest.approx(1 - metrics.overall_accuracy(table))


@given(st.integers(0, 999))
def test_tables_from_changes_equal_those_of_whole_maps_on_scored_cells(seed):
    rng = np.random.default_rng(seed)
    scheme = ClassScheme((LandClass("a"), LandClass("b"), LandClass("road", "ignored")))
    (start, observed), areas = rng.integers(0, 4, (2, 60), np.uint8), rng.integers(1, 9, 60) * 1.0
    changed = [np.flatnonzero((start < 2) & (rng.random(60) < share)) for share in (0.5, 0, 1)]
    runs = [Changes(cells, 1 - start[cells], cells, 0) for cells in changed]
    validation = Validation(start, observed, areas, scheme)
    scored = (start < 2) & (observed < 2)
    for run, table in zip(runs, validation.tables(runs), strict=True):
        maps = start[scored], observed[scored], run.applied_to(start)[scored]
        assert (table == metrics.tabulate(*maps, classes=4, areas=areas[scored])).all()
        assert (validation.agreement(run).notna() == scored).all()
