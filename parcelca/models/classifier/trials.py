"""Trying rules on cells. The rules that match a cell add up their strengths for their actions:

    P(k) = exp(the strength for k) / the sum of that over all actions

A rule gains where its action happened against the odds, loses where it was expected and did not,
and pays a tax. That is coordinate ascent on the likelihood with a lasso penalty.
"""

from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner, kernel

ANY = 2
LONGEST_STEP = 1.0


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

    def at(self, which: np.ndarray) -> "Rules":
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
