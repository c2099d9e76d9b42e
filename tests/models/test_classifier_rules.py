import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from parcelca import GridSpace
from parcelca.factors.classes import ClassScheme, LandClass
from parcelca.factors.composition import ChangeWatch
from parcelca.models.classifier.book import RuleBook, fill_chances
from parcelca.models.classifier.rules import (
    ANY,
    Breeding,
    Cases,
    Rules,
    generalise,
    learn_rules,
    matches,
    try_rules,
)
from parcelca.models.classifier.situations import Facts, Surroundings, situations
from tests.towns import raster

LEGEND = ClassScheme((LandClass("field"), LandClass("town"), LandClass("road", "ignored")))


def surroundings_of(shape, drivers, classes=4):
    space = GridSpace(raster(np.ones(shape)))
    touching, nowhere = space.neighbourhood(0).adjacency, np.zeros(space.size, bool)
    facts = Facts.fit(LEGEND, drivers, np.arange(space.size), classes, {})
    bits = facts.attribute_bits(drivers, nowhere, touching, ~nowhere)
    return facts, Surroundings(bits, touching, space.areas, LEGEND.visible)


def test_a_situation_by_hand():
    drivers = {
        "height": np.array([101.26, 203.5, 307.1, 411.9, 502.2, 600]),
        "zone": pd.Categorical(list("aaaaba")),
        "flat": np.ones(6),
    }
    facts, surroundings = surroundings_of((2, 3), drivers, classes=3)
    land_use = np.array([0, 1, 0, 2, 0, 0], np.uint8)
    bits = situations(surroundings, land_use, np.array([0]), len(facts.wording()))[:, 0]
    said = [words[bit] for words, bit in zip(facts.wording(), bits, strict=True)]
    assert said[4:9] == [
        "a neighbour is town",
        "over a quarter of the land around is town",
        "at most half of the land around is town",
        "at most three quarters of the land around is town",
        "no neighbour is road",
    ]
    assert said[12:] == [
        "height is at most 200",
        "height is at most 410",
        "zone is not b",
        "it touches land whose zone is b",
        "it touches no protected land",
    ]


def test_strengths_are_those_of_a_lasso_regression():
    rng = np.random.default_rng(0)
    facts = rng.integers(0, 2, (3, 2_000), np.uint8)
    outcome = (rng.logistic(size=2_000) < 2.0 * facts[0] + 0.7 * facts[1] - 2).astype(int)
    condition = np.vstack([np.full((2, 3), ANY), np.where(np.eye(3), 1, ANY)]).astype(np.uint8)
    rules = Rules(condition, np.array([0, 1, 1, 1, 1]), np.zeros(5))
    try_rules(rules, np.array([0, 0, 25.0, 25, 25]), Cases(facts, outcome, np.ones(2_000)), 200)
    lasso = {"l1_ratio": 1, "solver": "saga", "random_state": 0, "tol": 1e-9}
    expected = LogisticRegression(alpha=25, max_iter=9_999, **lasso).fit(facts.T, outcome)
    assert rules.strength[2:] == pytest.approx(expected.coef_[0], abs=0.01)
    assert rules.strength[4] == 0


def test_implied_facts_are_dropped():
    facts = np.array([[0, 1, 1, 1], [0, 0, 1, 1], [0, 1, 0, 1]], np.uint8)
    condition = np.array([[1, 1, 1], [1, 0, ANY]], np.uint8)
    generalise(condition, facts)
    assert condition.tolist() == [[ANY, 1, 1], [1, 0, ANY]]


def test_breeding_finds_a_rule_of_four_facts():
    rng = np.random.default_rng(0)
    facts = rng.integers(0, 2, (60, 3_000), np.uint8)
    planted = np.full(60, ANY, np.uint8)
    planted[[3, 17, 40, 55]] = 1, 0, 1, 1
    outcome = rng.random(3_000) < np.where(matches(planted[None], facts)[0], 0.7, 0.02)
    examples = Cases(facts, outcome.astype(int), np.ones(3_000))
    rules = learn_rules(examples, Breeding(100, 80, 0.5, 0.8, 4, 0.5), rng)
    bred = rules.at(rules.specificity > 0)
    assert bred.condition[0].tolist() == planted.tolist()
    assert bred.action[0] == 1


def test_chances_follow_the_formula_beyond_64_facts_and_as_the_map_changes():
    rng = np.random.default_rng(0)
    drivers = {name: rng.random(400) for name in "ab"}
    facts, surroundings = surroundings_of((20, 20), drivers, classes=40)
    count, cells = len(facts.wording()), np.arange(400)
    condition = rng.choice(3, (30, count), p=[0.01, 0.01, 0.98]).astype(np.uint8)
    rules = Rules(condition, np.arange(30) % 2, rng.random(30))
    book = RuleBook.of({0: rules, 1: rules}, LEGEND.size)
    before, chances = rng.integers(0, 2, 400, np.uint8), np.zeros((400, 4), np.float32)
    now = before ^ (rng.random(400) < 0.05)
    rows = ChangeWatch(before, surroundings.adjacency, cells).rows_affected(now)
    fill_chances(book, surroundings, before, cells, cells, chances)
    fill_chances(book, surroundings, now, cells, rows, chances)
    bits = situations(surroundings, now, cells, count)
    matched = ((condition[:, :, None] == bits) | (condition[:, :, None] == ANY)).all(axis=1)
    odds = np.exp((matched.T * rules.strength) @ np.eye(2)[rules.action])
    assert count > 64 and len(rows) < 250
    np.testing.assert_allclose(chances[:, :2], odds / odds.sum(axis=1, keepdims=True), 1e-5)
