"""The learning automaton of Rome: a classifier system finds IF-THEN rules, which then run."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from parcelca.engine.inputs import Rescore, Rule
from parcelca.errors import InputError, listed
from parcelca.factors.composition import rows_affected
from parcelca.models.classifier.book import RuleBook, fill_chances, rule_table
from parcelca.models.classifier.breeding import Breeding, learn_rules
from parcelca.models.classifier.situations import Facts, Surroundings, situations
from parcelca.models.classifier.trials import Examples, Rules
from parcelca.models.evidence import Conditions, Evidence, Training
from parcelca.models.model import Fit, Model, SelectionName
from parcelca.runtime.threads import map_threads
from parcelca.settings import Share
from parcelca.space.neighbourhood import Adjacency

# Stable cells add less knowledge than changed ones, but far more of them are there to be had.
STABLE_PER_CHANGED = 4


class Sample(NamedTuple):
    """Random cells of one starting class, and how many cells each stands for."""

    cells: np.ndarray
    weight: np.ndarray


class Classifier(Model):
    """The settings of `classifier`."""

    search_space: ClassVar[dict[str, list[Any]]] = {
        "tax": [0.25, 0.5, 1.0],
        "most_conditions": [2, 4],
        "driver_classes": [4, 8],
    }

    needs_two_maps: ClassVar[bool] = True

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

    def fit(self, evidence: Evidence) -> Fit:
        scheme, training = evidence.scheme, self._training(evidence)
        dynamics = self._dynamics(scheme, 1.0)
        samples = _samples(evidence, training, self.samples)
        facts = self._facts(evidence, samples)
        neighbourhood, touching = self._neighbourhood(evidence), evidence.neighbourhood(0).adjacency
        seen_by = neighbourhood.transposed().adjacency

        def surroundings(conditions: Conditions) -> Surroundings:
            is_seen = scheme.visible[evidence.start]
            bits = facts.attribute_bits(
                conditions.drivers, evidence.is_protected, touching, is_seen
            )
            return Surroundings(bits, neighbourhood.adjacency, evidence.space.areas, scheme.visible)

        in_training = surroundings(evidence.conditions)
        rules, table = self._learn(evidence, training, samples, facts, in_training)
        book = RuleBook.of(rules, scheme.size)
        # The rules tell what happens in one training period. A demand sets the pace itself.
        period_years = training.years if evidence.request is None else 1

        def rule(conditions: Conditions) -> Rule:
            around = in_training if conditions is evidence.conditions else surroundings(conditions)
            scoring = _scoring(book, around, evidence.start, seen_by)
            return Rule(**scoring, period_years=period_years, **dynamics)

        return Fit(rule, {"rules": table}, _notes(evidence, rules))

    def _training(self, evidence: Evidence) -> Training:
        if evidence.training is None:
            raise InputError(
                "the classifier learns its rules from change, so it needs two maps. Add an "
                "earlier one to [land_use] and name both years in run.train, or use the model "
                "'acca' or 'mugica', which need only one."
            )
        if evidence.request is None and self.steps_per_year > 1:
            raise InputError(
                "without a demand the rules fire once in each training period. "
                "Leave steps_per_year at 1, or give a demand."
            )
        return evidence.training

    def _facts(self, evidence: Evidence, samples: dict[int, Sample]) -> Facts:
        cells = np.sort(np.concatenate([sample.cells for sample in samples.values()]))
        drivers = evidence.conditions.drivers
        return Facts.fit(evidence.scheme, drivers, cells, self.driver_classes, self.cuts)

    def _learn(
        self,
        evidence: Evidence,
        training: Training,
        samples: dict[int, Sample],
        facts: Facts,
        surroundings: Surroundings,
    ) -> tuple[dict[int, Rules], pd.DataFrame]:
        breeding = Breeding(**self.model_dump(include=set(Breeding.__dataclass_fields__)))

        def learn(m: int) -> tuple[Rules, pd.DataFrame]:
            cells, weight = samples[m]
            bits = situations(surroundings, training.before, cells, len(facts.wording()))
            examples = Examples(bits, training.after[cells].astype(np.int64), weight)
            by_area = examples._replace(weight=weight * evidence.space.areas[cells])
            rules = learn_rules(by_area, breeding, np.random.default_rng(evidence.seed))
            return rules, rule_table(m, rules, examples, facts)

        rules, tables = zip(*map_threads(learn, samples), strict=True)
        table = pd.concat(tables).sort_values("strength", ascending=False, kind="stable")
        return dict(zip(samples, rules, strict=True)), table.reset_index(drop=True)


def _samples(evidence: Evidence, training: Training, most: int) -> dict[int, Sample]:
    """By starting class, up to `most` cells of each change that the roles allow."""
    scheme, samples = evidence.scheme, {}
    for m in np.flatnonzero(scheme.gives).tolist():
        cells = np.flatnonzero((training.before == m) & ~evidence.is_protected)
        outcome, drawn = training.after[cells], []
        for k in [m, *np.flatnonzero(scheme.convertible[m])]:
            group = cells[outcome == k]
            if count := min(len(group), most * STABLE_PER_CHANGED if k == m else most):
                chosen = np.random.default_rng(evidence.seed).choice(group, count, replace=False)
                drawn.append(Sample(chosen, np.full(count, len(group) / count)))
        if drawn:
            samples[m] = Sample(*map(np.concatenate, zip(*drawn, strict=True)))
    if not samples:
        raise InputError(
            "no cell could change in the training years, so there are no rules to learn. Give "
            "some unprotected class of the first map the role 'open' or 'dynamic'."
        )
    return samples


def _scoring(
    book: RuleBook, surroundings: Surroundings, start: np.ndarray, seen_by: Adjacency
) -> dict[str, Any]:
    """The `score` and `rescorer` of a rule."""

    def score(cells: np.ndarray) -> np.ndarray:
        chances = np.empty((len(cells), len(book.is_action)), np.float32)
        fill_chances(book, surroundings, start, cells, np.arange(len(cells)), chances)
        return chances

    def rescorer(cells: np.ndarray, run: int) -> Rescore:
        scored = start

        def rescore(year: int, land_use: np.ndarray, chances: np.ndarray) -> None:
            nonlocal scored
            rows = rows_affected(scored, land_use, seen_by, cells)
            fill_chances(book, surroundings, land_use, cells, rows, chances)
            scored = land_use.copy()

        return rescore

    return {"score": score, "rescorer": rescorer}


def _notes(evidence: Evidence, rules: dict[int, Rules]) -> list[str]:
    grew = {k for m, own in rules.items() for k in own.action.tolist() if k != m}
    unseen = [evidence.scheme.names[k] for k in np.flatnonzero(evidence.growing) if k not in grew]
    notes = []
    if unseen and evidence.request is None:
        notes.append(f"No land became {listed(unseen)} in training, so none does now.")
    elif unseen:
        notes.append(
            f"No land became {listed(unseen)} in training, so that demand goes where the rules "
            "expect change of any kind."
        )
    if not any(own.specificity.any() for own in rules.values()):
        notes.append("No rule did better than chance, so all cells of a class are alike.")
    return notes
