import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from parcelca.analysis import frequencies


@given(st.integers(0, 999))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    frequency, areas = rng.integers(0, 21, 300) / 20, rng.uniform(1, 900, 300)
    changed, among = rng.random(300) < frequency**2, rng.random(300) < 0.7
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frequencies, "CELLS_AT_ONCE", 70)
        table = frequencies.tabulate_frequencies(frequency, changed, areas=areas, among=among)
    y, p, weight = changed[among], frequency[among], {"sample_weight": areas[among]}
    assert frequencies.roc_auc(table) == pytest.approx(sklearn.roc_auc_score(y, p, **weight))
    assert frequencies.brier_score(table) == pytest.approx(sklearn.brier_score_loss(y, p, **weight))
    assert frequencies.brier_skill(table) == pytest.approx(sklearn.r2_score(y, p, **weight))
    false, true, levels = sklearn.roc_curve(y, p, drop_intermediate=False, **weight)
    expected = np.column_stack([[np.nan, *levels[1:]], false, true])
    np.testing.assert_allclose(frequencies.roc_curve(table), expected)


def test_reliability_by_hand():
    frequency, changed = np.array([0, 0.08, 0.3, 0.9, 1]), np.array([0, 1, 0, 0, 1])
    areas = 1e4 * np.array([3, 1, 2, 1, 4])
    table = frequencies.tabulate_frequencies(frequency, changed, areas=areas)
    expected = [[0, 0.1, 4, 0.02, 0.25], [0.3, 0.4, 2, 0.3, 0], [0.9, 1, 5, 0.98, 0.8]]
    np.testing.assert_allclose(frequencies.reliability(table), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("among", [[True, True], [False, False]])
def test_without_real_change_there_is_no_skill_to_measure(among):
    table = frequencies.tabulate_frequencies(np.ones(2), np.zeros(2), among=np.array(among))
    assert np.isnan([frequencies.roc_auc(table), frequencies.brier_skill(table)]).all()
    assert frequencies.roc_curve(table)["true_positive_rate"].isna().all()
