"""Learnt rules at work: as chances for the engine, and as sentences for people."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.models.classifier.rules import ANY, Cases, Rules, matches
from parcelca.models.classifier.situations import Facts, Surroundings, packed, read_situation
from parcelca.runtime.compiled import kernel

# A change that training never saw follows the other changes, at a chance that only a demand finds.
UNSEEN = 1e-6


class RuleBook(NamedTuple):
    """The rules of all starting classes, with conditions as words of bits."""

    first: np.ndarray  # For each starting class, its first rule; then the number of rules.
    asks: np.ndarray  # [rule, word]: the bits that are not ANY.
    wants: np.ndarray  # [rule, word]: those that are 1.
    action: np.ndarray
    odds: np.ndarray  # exp(strength)
    is_action: np.ndarray  # [m, k]: whether any rule turns m into k.

    @classmethod
    def of(cls, by_class: Mapping[int, Rules], classes: int) -> RuleBook:
        counts, is_action = np.zeros(classes + 1, np.int64), np.eye(classes)
        for m, rules in by_class.items():
            counts[m + 1], is_action[m] = len(rules.action), np.isin(range(classes), rules.action)
        ordered = (by_class[m] for m in sorted(by_class))
        condition, action, strength = map(np.concatenate, zip(*ordered, strict=True))
        asks, wants = packed(condition != ANY), packed(condition == 1)
        return cls(counts.cumsum(), asks, wants, action, np.exp(strength), is_action)


@kernel
def fill_chances(
    book: RuleBook,
    surroundings: Surroundings,
    land_use: np.ndarray,
    cells: np.ndarray,
    rows: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Write into some rows of `chances` the chance of each next class for that row's cell."""
    classes, words = chances.shape[1], np.empty(book.asks.shape[1], np.uint64)
    area, odds = np.empty(classes), np.empty(classes)
    for row in rows:
        m = land_use[cells[row]]
        read_situation(surroundings, land_use, cells[row], area, words)
        for k in range(classes):
            odds[k] = book.is_action[m, k]
        for rule in range(book.first[m], book.first[m + 1]):
            differs = np.uint64(0)
            for word in range(len(words)):
                differs |= (words[word] ^ book.wants[rule, word]) & book.asks[rule, word]
            odds[book.action[rule]] *= 1.0 if differs else book.odds[rule]
        total = odds.sum()
        unseen = UNSEEN * (1 - odds[m] / total + UNSEEN)
        for k in range(classes):
            chances[row, k] = odds[k] / total if odds[k] else unseen


def rule_table(m: int, rules: Rules, examples: Cases, facts: Facts) -> pd.DataFrame:
    """The rules of starting class m as sentences. An example weighs the cells it stands for."""
    names, wording = np.array(facts.scheme.names, object), facts.wording()
    matched = matches(rules.condition, examples.facts)
    happened = examples.outcome == rules.action[:, None]
    cells = matched @ examples.weight
    # Only differences between default rules matter: put their odds of change at 1 in all.
    is_default = rules.specificity == 0
    of_change = np.exp(rules.strength[is_default & (rules.action != m)]).sum()
    strength = rules.strength - is_default * np.log(of_change or np.exp(rules.strength[0]))

    def sentence(condition: np.ndarray, k: int) -> str:
        asked = [wording[fact][condition[fact]] for fact in np.flatnonzero(condition != ANY)]
        where = f"where {' and '.join(asked)}" if asked else "by default"
        return f"Land that is {names[m]} {'stays so' if k == m else f'becomes {names[k]}'} {where}."

    return pd.DataFrame(
        {
            "rule": list(map(sentence, rules.condition, rules.action, strict=True)),
            "strength": strength,
            "from": names[m],
            "to": names[rules.action],
            "cells": cells.round().astype(int),
            "confirmed": (matched & happened) @ examples.weight / cells,
            "usual": happened @ examples.weight / examples.weight.sum(),
        }
    )
