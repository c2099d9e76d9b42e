from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from parcelca.models.learned.boosting import BoostedTrees
from tests.models.fitting import bound
from tests.towns import FIELD, HOUSES, grid_study


def fitted(truth, directions, seed=0, rows=6_000):
    rng = np.random.default_rng(seed)
    columns = rng.integers(64, size=(len(directions), rows), dtype=np.uint8)
    changed = rng.random(rows) < expit(truth(*columns / 63))
    return BoostedTrees.fit(columns, changed, np.ones(rows), np.array(directions), seed), columns


def test_log_odds_are_the_sum_of_the_leaves_that_a_walk_reaches():
    trees, columns = fitted(lambda a, b, c: 3 * a * b - c, [0, 0, 0], rows=1_500)
    total, cells = 0, np.arange(1_500)
    for feature, cut, leaves in zip(trees.feature, trees.cut, trees.leaves, strict=True):
        node = np.zeros(1_500, int)
        for _ in range(3):
            node = 2 * node + 1 + (columns[feature[node], cells] > cut[node])
        total += leaves[node - 7]
    np.testing.assert_allclose(trees.log_odds(columns), total, atol=1e-5)


@pytest.mark.parametrize("directions", [[1, 0, -1, 0], [0, 0, 0, 0]])
def test_planted_log_odds_are_found_about_as_well_as_by_scikit_learn(directions):
    rng = np.random.default_rng(0)
    columns = rng.integers(64, size=(4, 9_000), dtype=np.uint8)
    truth = -2 + 3 * (columns[0] > 31) * (columns[1] > 19) - columns[2] / 63
    changed = rng.random(9_000) < expit(truth)
    trees = BoostedTrees.fit(columns, changed, np.ones(9_000), np.array(directions), 0)
    peer = HistGradientBoostingClassifier(
        learning_rate=0.25, max_iter=40, max_depth=3, l2_regularization=10, monotonic_cst=directions
    ).fit(columns.T, changed)
    own, other = (
        np.abs(found - truth).mean()
        for found in (trees.log_odds(columns), peer.decision_function(columns.T))
    )
    assert own < 1.35 * other < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_effects_keep_their_direction_against_the_data(seed):
    trees, columns = fitted(lambda *x: 2 * np.sin(9 * np.array(x)).sum(axis=0), [1, -1, 0], seed)
    steps = []
    for j in range(3):
        swept = np.repeat(columns[:, :100], 64, axis=1)
        swept[j] = np.tile(np.arange(64), 100)
        steps.append(np.diff(trees.log_odds(swept).reshape(100, 64)))
    assert steps[0].min() > -1e-5 and steps[0].max() > 0.1
    assert steps[1].max() < 1e-5 and steps[1].min() < -0.1
    assert steps[2].min() < -0.1 < 0.1 < steps[2].max()


def test_trees_from_a_file_cannot_read_beyond_the_features():
    trees, columns = fitted(lambda a: a, [0], rows=100)
    with pytest.raises(ValueError):
        replace(trees, feature=trees.feature + 1).log_odds(columns)
    with pytest.raises(ValueError):
        replace(trees, leaves=trees.leaves[:, :4])


def test_a_grids_trees_rise_with_houses_nearby_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    before = np.where(rng.random((50, 50)) < np.linspace(0, 0.7, 50), HOUSES, FIELD)
    after = np.where(rng.random((50, 50)) < np.linspace(0, 0.5, 50), HOUSES, before)
    maps = {2000: before.astype(np.uint8), 2010: after.astype(np.uint8)}
    study = grid_study(maps, model="learned", demand={"gain_ha": {"houses": 5}})
    evidence, fit, rule = bound(study)
    (trees,) = fit.transitions[0].boosted.values()
    columns = np.full((len(fit.binning.edges), 64), 5, np.uint8)
    columns[3:6] = np.arange(64)  # The share of houses in the three discs.
    steps = np.diff(trees.log_odds(columns))
    assert steps.min() > -1e-5 and steps.sum() > 0.3
    file = study.fit().model.save(tmp_path / "town.parcelca")
    loaded = study.with_settings({"model": {"file": str(file)}}).fit()
    fields = np.flatnonzero(evidence.start == 0)
    again = loaded.bind(loaded.inputs.conditions, []).rule
    assert np.array_equal(again.score(fields), rule.score(fields))
