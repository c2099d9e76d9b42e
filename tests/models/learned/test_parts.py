import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from parcelca.models.learned.additive import best_regression
from parcelca.models.learned.bins import Binning
from parcelca.models.learned.history import expected_flows
from parcelca.models.learned.odds import chances
from parcelca.models.learned.training import FOLDS


def test_bins_keep_the_order_of_numbers_and_set_unknown_categories_apart():
    numbers, kinds = np.random.default_rng(0).lognormal(size=6400), ["b", "a", "a", "a"] * 1600
    binning = Binning.fit([numbers, pd.Categorical(kinds)])
    bins = binning.of_columns([numbers, pd.Categorical(kinds)])
    assert (bins[:, 0] == (stats.rankdata(numbers) - 1) // 100).mean() > 0.99
    unseen = binning.of_columns([np.array([-1e30, 1e30]), pd.Categorical(["b", "new"])])
    assert unseen.tolist() == [[0, 1], [63, 2]]


def test_the_regression_and_its_cross_validation_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1500, 30)), rng.uniform(0.5, 1.5, 1500)
    changed, fold = rng.random(1500) < expit(x[:, 0] / 2 - 1), np.arange(1500) % FOLDS
    chosen, tried = best_regression(np.column_stack([np.ones(1500), x]), changed, weights, fold)

    def refitted(rows):
        return LogisticRegression(alpha=chosen.penalty).fit(x[rows], changed[rows], weights[rows])

    np.testing.assert_allclose(chosen.coefficients[1:], refitted(fold >= 0).coef_[0], atol=2e-3)
    held_out = np.empty(1500)
    for f in range(FOLDS):
        held_out[fold == f] = refitted(fold != f).predict_proba(x[fold == f])[:, 1]
    assert chosen.loss == pytest.approx(log_loss(changed, held_out, sample_weight=weights), 1e-3)
    assert chosen.penalty == 2 * min(tried, key=lambda fit: fit.loss).penalty


@pytest.mark.parametrize("periods", [0.01, 1, 30])
def test_chances_follow_a_constant_hazard_for_small_odds_and_large(periods):
    odds = np.geomspace(1e-9, 1e3, 400)[:, None] * [0.25, 0.75]
    expected = -np.expm1(-periods * np.log1p(odds.sum(axis=1, keepdims=True))) * [0.25, 0.75]
    np.testing.assert_allclose(chances(np.log(odds), periods), expected, rtol=1e-5)


def test_net_flows_grow_with_time_and_exchange_with_its_root():
    supply = np.array([1e6, 1e6])
    one_way, exchange = np.array([[50.0, 50], [0, 100]]), np.array([[50.0, 50], [50, 50]])
    np.testing.assert_allclose(expected_flows(one_way, supply, 1), [[0, 5e5], [0, 0]])
    np.testing.assert_allclose(expected_flows(one_way, supply, 2), [[0, 7.5e5], [0, 0]])
    np.testing.assert_allclose(expected_flows(exchange, supply, 4), [[0, 7.5e5], [7.5e5, 0]])
