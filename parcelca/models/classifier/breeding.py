"""The genetic algorithm: strong rules breed, and rules that cannot pay their tax die."""

from dataclasses import dataclass

import numpy as np

from parcelca.models.classifier.trials import ANY, Cases, Rules, generalise, try_rules

# Each further fact raises a rule's tax by this part, so of two equal rules the shorter survives.
TAX_PER_FACT = 0.25
SETTLING_ROUNDS = 60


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
