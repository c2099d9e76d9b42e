import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from parcelca import InputError
from parcelca.models.learned.forest import (
    CELLS_PER_BLOCK,
    FEWEST_IN_LEAF,
    LEVELS,
    Forest,
    grow_trees,
)
from parcelca.models.learned.voters import Learner
from tests.towns import grid_study


@pytest.mark.parametrize(
    "learner", [ExtraTreesClassifier(7), DecisionTreeClassifier(max_depth=4), ExtraTreeClassifier()]
)
def test_trees_as_arrays_vote_as_in_scikit_learn(learner):
    rng, cells = np.random.default_rng(0), 2 * CELLS_PER_BLOCK + 5
    x = rng.integers(0, 64, (cells, 5)).astype(np.float32) / 63
    outcome = np.where(x[:, 0] + rng.normal(0, 0.3, cells) > x[:, 1], 3, rng.integers(0, 2, cells))
    cases = x[:500], outcome[:500], rng.random(500)
    votes = Forest.of_trees(Learner.of(learner).fit(*cases, 4, 0)).probabilities(x)
    expected = clone(learner).set_params(random_state=0).fit(*cases).predict_proba(x)
    np.testing.assert_allclose(votes[:, [0, 1, 3]], expected, atol=1e-6)
    assert not votes[:, 2].any()


def test_a_classifier_that_cannot_predict_is_refused_by_name():
    study = grid_study(model={"learner": KNeighborsClassifier(10**6)})
    with pytest.raises(InputError, match="KNeighborsClassifier could not be applied"):
        study.fit()


def test_grown_trees_learn_what_those_of_scikit_learn_do():
    rng = np.random.default_rng(0)
    x = rng.random((12_000, 40), np.float32)
    x[:, 5:12] = x[:, 5:12] > 0.9
    chance = expit(4 * x[:, 0] * x[:, 1] + 2 * x[:, 5] - 3 * (x[:, 2] > 0.5) - 1)
    outcome = (rng.random(len(x)) < chance) * (1 + (x[:, 3] > 0.8))
    cases = x[:2000], outcome[:2000], rng.uniform(0.1, 1, 2000)
    forest = Forest.of_trees(grow_trees(100, *cases, 3, 0))
    peer = ExtraTreesClassifier(
        100, min_samples_leaf=FEWEST_IN_LEAF, max_features=0.5, random_state=0
    ).fit(*cases)
    own, other = forest.probabilities(x[2000:]), peer.predict_proba(x[2000:])
    assert abs(own - other).mean() < 0.025
    losses = [log_loss(outcome[2000:], p / p.sum(axis=1, keepdims=True)) for p in (own, other)]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)
    nodes = sum(tree.tree_.node_count for tree in peer.estimators_)
    assert len(forest.right) == pytest.approx(nodes, rel=0.05)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 35), st.integers(1, 5), st.integers(0, 1000))
def test_each_leaf_votes_as_its_rows_weigh(rows, features, steps, seed):
    rng = np.random.default_rng(seed)
    x = np.rint(rng.integers(0, steps + 1, (rows, features)) / steps * LEVELS) / LEVELS
    outcome, weights = rng.integers(0, 3, rows), rng.lognormal(0, 2, rows)
    [(feature, threshold, right, votes)] = grow_trees(1, x, outcome, weights, 3, seed)

    def leaf_of(row, node=0):
        if feature[node] < 0:
            return node
        return leaf_of(row, right[node] if row[feature[node]] > threshold[node] else node + 1)

    leaves = np.array([leaf_of(row) for row in x])
    for leaf in np.flatnonzero(feature < 0):
        own = leaves == leaf
        assert own.sum() >= min(FEWEST_IN_LEAF, rows)
        shares = np.bincount(outcome[own], weights[own], 3) / weights[own].sum()
        np.testing.assert_allclose(votes[leaf], shares, atol=1e-5)
