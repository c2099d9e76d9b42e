"""The learning automaton of Rome: a classifier system finds IF-THEN rules, which then run."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from parcelca.engine.inputs import Rule
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme
from parcelca.factors.sampling import Sample, stratified_sample
from parcelca.models.classifier.book import RuleBook, fill_chances, rule_table
from parcelca.models.classifier.rules import Breeding, Cases, Rules, learn_rules
from parcelca.models.classifier.situations import Attribute, Facts, Surroundings, situations
from parcelca.models.evidence import Conditions, Evidence, Outlook, Training
from parcelca.models.model import (
    Binding,
    Explanation,
    Fit,
    Model,
    Note,
    SelectionName,
    incremental_rescorer,
    require,
)
from parcelca.runtime.threads import map_threads
from parcelca.settings import Share

# Stable cells add less knowledge than changed ones, but far more of them are there to be had.
STABLE_PER_CHANGED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierFit(Fit):
    attributes: list[Attribute]
    rules: dict[int, Rules]
    """By starting class."""
    years: int
    """The length of the training period."""


class Classifier(Model):
    """The settings of `classifier`."""

    fit_type = ClassifierFit
    search_space: ClassVar[dict[str, list[Any]]] = {
        "tax": [0.25, 0.5, 1.0],
        "most_conditions": [2, 4],
        "driver_classes": [4, 8],
    }
    needs_two_maps = True

    name: str = "classifier"
    driver_classes: int = Field(8, ge=2, le=64)
    cuts: dict[str, list[float]] = Field(default_factory=dict)
    population: int = Field(100, ge=2, le=2_000)
    generations: int = Field(80, ge=1, le=10_000)
    crossover: Share = 0.5
    mutation: Share = 0.8
    most_conditions: int = Field(4, ge=1)
    tax: float = Field(0.5, ge=0.01)
    samples: int = Field(2_000, ge=10, le=50_000)
    selection: SelectionName = "roulette"

    def fit(self, evidence: Evidence) -> ClassifierFit:
        training, drivers = evidence.training, evidence.conditions.drivers
        assert training is not None  # The study's checks see to that.
        samples = self._samples(evidence, training)
        cells = np.sort(np.concatenate([sample.cells for sample in samples.values()]))
        facts = Facts.fit(evidence.scheme, drivers, cells, self.driver_classes, self.cuts)
        surroundings = self._surroundings(
            facts, evidence, evidence.conditions, evidence.was_protected
        )
        breeding = Breeding(**self.model_dump(include=set(Breeding.__dataclass_fields__)))

        def learn(m: int) -> tuple[Rules, pd.DataFrame]:
            cells, _, weight = samples[m]
            bits = situations(surroundings, training.before, cells, len(facts.wording()))
            cases = Cases(bits, training.after[cells].astype(np.int64), weight)
            by_area = cases._replace(weight=weight * evidence.space.areas[cells])
            rules = learn_rules(by_area, breeding, np.random.default_rng(self.seed))
            return rules, rule_table(m, rules, cases, facts)

        learnt, tables = zip(*map_threads(learn, samples), strict=True)
        table = pd.concat(tables).sort_values("strength", ascending=False, kind="stable")
        notes = []
        if not any(rules.specificity.any() for rules in learnt):
            notes.append(Note("No rule did better than chance, so all cells of a class are alike."))
        return ClassifierFit(
            attributes=facts.attributes,
            rules=dict(zip(samples, learnt, strict=True)),
            years=training.years,
            tables={"rules": table.reset_index(drop=True)},
            notes=notes,
        )

    def bind(self, fit: ClassifierFit, evidence: Evidence, outlook: Outlook) -> Binding:
        if outlook.demand is None and self.steps_per_year > 1:
            raise InputError(
                "without a demand the rules fire once in each training period. "
                "Leave steps_per_year at 1, or give a demand."
            )
        scheme, facts = evidence.scheme, Facts(evidence.scheme, fit.attributes)
        for m, (condition, action, strength) in fit.rules.items():
            require(condition.shape == (len(action), len(facts.wording())))
            require(strength.shape == action.shape)
            require(np.isin([m, *action], range(scheme.size)).all())
        around = self._surroundings(facts, evidence, outlook.conditions, outlook.is_protected)
        fill = partial(fill_chances, RuleBook.of(fit.rules, scheme.size), around)

        def score(cells: np.ndarray) -> np.ndarray:
            chances = np.empty((len(cells), scheme.size), np.float32)
            fill(evidence.start, cells, np.arange(len(cells)), chances)
            return chances

        seen_by = self.neighbourhood(evidence).transposed().adjacency
        rescorer = partial(incremental_rescorer, evidence.start, seen_by, fill)
        # The rules tell what happens in one training period. A demand sets the pace itself.
        rule = Rule(score, rescorer, period_years=fit.years if outlook.demand is None else 1)
        return Binding(rule, lambda: Explanation({}, {}, _unseen(fit, scheme, outlook)))

    def _surroundings(
        self, facts: Facts, evidence: Evidence, conditions: Conditions, is_protected: np.ndarray
    ) -> Surroundings:
        visible, touching = evidence.scheme.visible, evidence.neighbourhood(0).adjacency
        around = conditions.drivers, is_protected, touching, visible[evidence.start]
        key = "attributes", np.packbits(is_protected).tobytes(), *facts.attributes
        bits = evidence.shared(key, lambda: facts.attribute_bits(*around), under=conditions)
        adjacency = self.neighbourhood(evidence).adjacency
        return Surroundings(bits, adjacency, evidence.space.areas, visible)

    def _samples(self, evidence: Evidence, training: Training) -> dict[int, Sample]:
        """By starting class, cells that stayed and cells of each change that the roles allow."""
        scheme, samples, rng = evidence.scheme, {}, np.random.default_rng(self.seed)
        for m in np.flatnonzero(scheme.gives & evidence.flows[0].any(axis=1)).tolist():
            cells = np.flatnonzero((training.before == m) & ~evidence.was_protected)
            outcomes, outcome = [m, *np.flatnonzero(scheme.convertible[m])], training.after[cells]
            sizes = [self.samples * (STABLE_PER_CHANGED if k == m else 1) for k in outcomes]
            samples[m] = stratified_sample([cells[outcome == k] for k in outcomes], sizes, rng)
        if not samples:
            raise InputError(
                "no cell could change in the training years, so there are no rules to learn. Give "
                "some unprotected class of the first map the role 'open' or 'dynamic'."
            )
        return samples


def _unseen(fit: ClassifierFit, scheme: ClassScheme, outlook: Outlook) -> list[str]:
    grew = {k for m, rules in fit.rules.items() for k in rules.action.tolist() if k != m}
    unseen = [scheme.names[k] for k in np.flatnonzero(outlook.gaining(scheme)) if k not in grew]
    then = "that demand goes where the rules expect change of any kind"
    if outlook.demand is None:
        then = "none does now"
    return [f"No land became {listed(unseen)} in training, so {then}."] if unseen else []
