"""Learning rules. The rules that match a cell add up their strengths for their actions:

    P(k) = exp(the strength for k) / the sum of that over all actions

A rule gains where its action happened against the odds, loses where it was expected and did not,
and pays a tax. That is coordinate ascent on the likelihood with a lasso penalty. In the genetic
algorithm strong rules breed, and rules that cannot pay their tax die.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner, kernel

ANY = 2
LONGEST_STEP = 1.0
# Each further fact raises a rule's tax by this part, so of two equal rules the shorter survives.
TAX_PER_FACT = 0.25
SETTLING_ROUNDS = 60


class Cases(NamedTuple):
    """Cells of one starting class."""

    facts: np.ndarray  # [fact, example]: 0 or 1.
    outcome: np.ndarray  # Its class at the later date.
    weight: np.ndarray


class Rules(NamedTuple):
    """IF the condition matches THEN the action, for cells of one starting class."""

    condition: np.ndarray  # [rule, fact]: 0, 1 or ANY.
    action: np.ndarray
    strength: np.ndarray

    def at(self, which: np.ndarray) -> Rules:
        return Rules(*(column[which] for column in self))

    @property
    def specificity(self) -> np.ndarray:
        """How many facts each rule asks for. A default rule asks for none."""
        return np.count_nonzero(self.condition != ANY, axis=1)


@kernel
def try_rules(rules: Rules, tax: np.ndarray, examples: Cases, rounds: int) -> None:
    """Update the first rules, one for each tax, in place. Only untaxed ones may fall below 0."""
    matched = matches(rules.condition, examples.facts)
    odds = np.zeros((rules.action.max() + 1, len(examples.outcome)))
    for action in rules.action:
        odds[action] = 1
    total = odds.sum(axis=0)
    for rule, action in enumerate(rules.action):
        _strengthen(odds[action], total, matched[rule], rules.strength[rule])
    for _ in range(rounds):
        for rule, action in enumerate(rules.action[: len(tax)]):
            reward, variance = _reward(odds[action], total, matched[rule], examples, action)
            step = (reward - tax[rule]) / (variance + 1e-12)
            step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
            if tax[rule] > 0:
                step = max(step, -rules.strength[rule])
            rules.strength[rule] += step
            _strengthen(odds[action], total, matched[rule], step)


@inner
def _reward(
    odds: np.ndarray, total: np.ndarray, matched: np.ndarray, examples: Cases, action: int
) -> tuple[float, float]:
    """How much more often than expected the action happened, and the variance of that."""
    reward, variance = 0.0, 0.0
    for at in range(len(odds)):
        chance, weight = odds[at] / total[at], matched[at] * examples.weight[at]
        reward += weight * ((examples.outcome[at] == action) - chance)
        variance += weight * chance * (1 - chance)
    return reward, variance


@inner
def _strengthen(odds: np.ndarray, total: np.ndarray, matched: np.ndarray, step: float) -> None:
    if step != 0:
        growth = np.expm1(step)
        for at in range(len(odds)):
            gain = matched[at] * growth * odds[at]
            odds[at] += gain
            total[at] += gain


@kernel
def matches(conditions: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """[rule, example]"""
    matched = np.empty((len(conditions), facts.shape[1]), np.bool_)
    for rule in range(len(conditions)):
        _match(conditions[rule], facts, matched[rule])
    return matched


@kernel
def generalise(conditions: np.ndarray, facts: np.ndarray) -> None:
    """Turn into ANY whatever excludes no example, such as "above 2" beside "above 5"."""
    matched = np.empty(facts.shape[1], np.bool_)
    for condition in conditions:
        count = _match(condition, facts, matched)
        for fact in range(len(condition)):
            asked, condition[fact] = condition[fact], ANY
            if asked != ANY and _match(condition, facts, matched) > count:
                condition[fact] = asked


@inner
def _match(condition: np.ndarray, facts: np.ndarray, matched: np.ndarray) -> int:
    for at in range(len(matched)):
        matched[at] = True
    for fact in range(len(condition)):
        asked = condition[fact]
        if asked != ANY:
            for at in range(len(matched)):
                matched[at] &= facts[fact, at] == asked
    count = 0
    for at in range(len(matched)):
        count += matched[at]
    return count


@dataclass(frozen=True)
class Breeding:
    """The settings of the search, for each starting class."""

    population: int
    generations: int
    crossover: float
    mutation: float
    most_conditions: int
    tax: float


def learn_rules(examples: Cases, breeding: Breeding, rng: np.random.Generator) -> Rules:
    """A default rule for each outcome, then the rules that were bred.

    Every example counts once in the search. Their weights then set the default rules, so that the
    expected weight of each outcome is the observed one.
    """
    counts = np.bincount(examples.outcome)
    actions = np.flatnonzero(counts)
    anything = np.full((len(actions), len(examples.facts)), ANY, np.uint8)
    rules = Rules(anything, actions, np.log(counts[actions]))
    if len(actions) == 1:
        return rules
    alike = examples._replace(weight=np.ones(len(examples.outcome)))
    # By chance alone a rule earns about the standard deviation of its action's count.
    tax_of = breeding.tax * np.sqrt(counts * (1 - counts / counts.sum()))

    def tried(rules: Rules, rounds: int) -> Rules:
        facts = rules.specificity
        tax = (facts > 0) * tax_of[rules.action] * (1 + TAX_PER_FACT * (facts - 1))
        try_rules(rules, tax, alike, rounds)
        rank = np.where(facts > 0, rules.strength, np.inf)
        fittest = np.argsort(-rank, kind="stable")[: len(actions) + breeding.population]
        return rules.at(fittest[rank[fittest] > 0])

    for _ in range(breeding.generations):
        young = _offspring(rules.at(rules.specificity > 0), examples, breeding, rng)
        rules = tried(_distinct(_joined(rules, young)), rounds=1)
    rules = tried(rules, SETTLING_ROUNDS)
    try_rules(rules, np.zeros(len(actions)), examples, SETTLING_ROUNDS)
    return rules


def _offspring(
    parents: Rules, examples: Cases, breeding: Breeding, rng: np.random.Generator
) -> Rules:
    count = breeding.population
    young = _covering(examples, count // 2 if len(parents.action) else count, rng)
    if len(parents.action):
        young = _joined(young, _children(parents, count - count // 2, breeding, rng))
    # Too long a condition loses facts at random.
    luck = rng.random(young.condition.shape) + (young.condition == ANY)
    young.condition[luck.argsort(axis=1).argsort(axis=1) >= breeding.most_conditions] = ANY
    generalise(young.condition, examples.facts)
    return young


def _covering(examples: Cases, count: int, rng: np.random.Generator) -> Rules:
    """Rules that tell one or two facts of a random example. Rare outcomes get as many as common."""
    chance = 1 / np.bincount(examples.outcome)[examples.outcome]
    chosen = rng.choice(len(chance), count, p=chance / chance.sum())
    condition = np.full((count, len(examples.facts)), ANY, np.uint8)
    first, second = rng.integers(len(examples.facts), size=(2, count))
    for fact in (first, np.where(rng.random(count) < 0.5, first, second)):
        condition[np.arange(count), fact] = examples.facts[fact, chosen]
    return Rules(condition, examples.outcome[chosen], np.zeros(count))


def _children(parents: Rules, count: int, breeding: Breeding, rng: np.random.Generator) -> Rules:
    """Parents are drawn in proportion to strength, and mate with rules of the same action."""
    chance = parents.strength / parents.strength.sum()
    mothers = parents.at(rng.choice(len(chance), count, p=chance))
    suitors = parents.strength * (parents.action == mothers.action[:, None])
    fathers = parents.at((suitors / rng.exponential(size=suitors.shape)).argmax(axis=1))
    crosses = rng.random((count, 1)) < breeding.crossover
    from_father = crosses & (rng.random(mothers.condition.shape) < 0.5)
    condition = np.where(from_father, fathers.condition, mothers.condition)
    _mutate(condition, np.flatnonzero(rng.random(count) < breeding.mutation), rng)
    return Rules(condition, mothers.action, np.zeros(count))


def _mutate(condition: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
    """Add a fact, drop one, or move one to the next bit, which is mostly the next cut."""
    facts = condition.shape[1]
    old = (rng.random((len(rows), facts)) + (condition[rows] != ANY)).argmax(axis=1)
    asked, kind = condition[rows, old], rng.choice(3, len(rows), p=[0.5, 0.25, 0.25])
    adds, moves = kind == 0, kind == 1
    condition[rows[~adds], old[~adds]] = ANY
    condition[rows[adds], rng.integers(facts, size=adds.sum())] = rng.integers(2, size=adds.sum())
    beside = (old + rng.choice([-1, 1], len(rows))) % facts
    condition[rows[moves], beside[moves]] = asked[moves]


def _joined(rules: Rules, more: Rules) -> Rules:
    return Rules(*map(np.concatenate, zip(rules, more, strict=True)))


def _distinct(rules: Rules) -> Rules:
    """The first of each set of equal rules."""
    strings = np.column_stack([rules.condition, rules.action.astype(np.uint8)])
    _, first = np.unique(strings.view(f"V{strings.shape[1]}"), return_index=True)
    return rules.at(np.sort(first))
