"""The settings of `learned`, and its fit from the evidence to the engine's rule."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, PlainSerializer
from threadpoolctl import threadpool_limits
lazy from sklearn.base import BaseEstimator, is_classifier

from parcelca.engine.inputs import Rule
from parcelca.errors import InputError, listed
from parcelca.models.evidence import Evidence, Outlook
from parcelca.models.learned.additive import Terms
from parcelca.models.learned.bins import BINS, Binning, Values
from parcelca.models.learned.doubts import estimate_doubt_of_place
from parcelca.models.learned.explanation import explanation_tables
from parcelca.models.learned.features import Features, FeatureSet
from parcelca.models.learned.history import History, Strengths, estimate_strengths, expected_flows
from parcelca.models.learned.odds import LearnedFit, Odds
from parcelca.models.learned.reasons import reasons, without_cells
from parcelca.models.learned.scores import Scores
from parcelca.models.learned.training import TrainingSet, count_events, gather_training_sets
from parcelca.models.learned.transition import Transition, Trial, boost, fit_transition
from parcelca.models.learned.voters import ALONE, Learner
from parcelca.models.model import Binding, Columns, Explanation, Model, Note, SelectionName
from parcelca.runtime.threads import map_threads
from parcelca.settings import Share
from parcelca.space.neighbourhood import TOUCHING

FOREST_SHARES = {"auto": 0.5, "additive": 0.0, "forest": ALONE}
"""Folds do not choose among shares, since a few large parcels would decide them."""
NEAR_CELLS = 2
MOST_CELLS_KEPT = 4_000_000
"""The features of more take much memory, and each what-if measures them again."""
ODDS_WITHOUT_TRAINING = 0.1
USUAL_STRENGTHS = Strengths(momentum=0.75, reversal=1.5)


def _name_or_classifier(learner: Any) -> Any:
    if isinstance(learner, str) and learner in FOREST_SHARES:
        return learner
    if not (isinstance(learner, BaseEstimator) and is_classifier(learner)):
        raise ValueError(
            f"choose from {listed(FOREST_SHARES)} or, in Python, give a scikit-learn classifier."
        )
    return learner


def _learner_name(learner: Any) -> str:
    return learner if isinstance(learner, str) else f"<{type(learner).__name__}>"


class Learned(Model):
    """The settings of `learned`."""

    fit_type = LearnedFit
    run_settings = ("follow", "momentum", "reversal", "uncertainty")
    uses_roads = True
    beyond_training = ("momentum", "reversal")
    search_space: ClassVar[dict[str, list[Any]]] = {
        "learner": ["auto", "additive", "forest"],
        "follow": [0.0, 0.5, 1.0],
    }

    name: str = "learned"
    learner: Annotated[
        Any, AfterValidator(_name_or_classifier), PlainSerializer(_learner_name, when_used="json")
    ] = "auto"
    form: bool = True
    follow: Share = 0.5
    momentum: float | None = Field(None, ge=0, le=10)
    reversal: float | None = Field(None, ge=0, le=10)
    periods: int = Field(4, ge=1, le=20)
    uncertainty: bool = True
    selection: SelectionName = "lottery"

    @property
    def measures_form(self) -> bool:
        return self.form

    @property
    def most_periods(self) -> int:
        return self.periods

    def selection_without_demand(self) -> SelectionName:
        return "roulette" if self.selection == "lottery" else self.selection

    def fit(self, evidence: Evidence) -> LearnedFit:
        scheme, events, periods = evidence.scheme, evidence.flows[0], evidence.periods
        chosen, sets = self._feature_set(evidence), gather_training_sets(evidence, self.seed)
        times = {n: period.evidence for n, period in enumerate(periods)} | {-1: evidence}
        features = {n: self._features(chosen, then) for n, then in times.items()}
        columns = [_columns(some, features) for some in sets]
        columns = columns or [
            features[-1].columns(evidence.start, np.arange(1), evidence.start[:1])
        ]
        binning = Binning.fit([_joined(parts) for parts in zip(*columns, strict=True)])
        usual_odds = (events + 0.5) / (events.diagonal()[:, None] + 0.5 / ODDS_WITHOUT_TRAINING)
        usual_odds *= scheme.convertible
        described = features[0 if periods else -1].describe()
        spreads = np.array([feature.spread for feature in described])
        share_of = np.array([feature.share_of for feature in described])

        def fit_one(nth: int) -> tuple[Transition, list[Trial], np.ndarray]:
            bins, learner = binning.of_columns(columns[nth]), self._learner(evidence, chosen)
            terms = Terms.fit(bins, sets[nth].weights, spreads, binning.levels)
            transition, trials, log_odds = fit_transition(
                sets[nth], bins, terms, learner, usual_odds, self.seed
            )
            if self.learner == "auto" and not chosen.has_form:
                boosted = boost(sets[nth], bins, share_of, self.seed)
                transition = replace(transition, boosted=boosted)
            return transition, trials, log_odds

        transitions, rows, held_out = [], [], []
        with threadpool_limits(1, "blas"):  # Its own threads would only spin beside these.
            fitted = list(map_threads(fit_one, range(len(sets))))
        for some, (transition, trials, log_odds) in zip(sets, fitted, strict=True):
            transitions.append(transition)
            held_out.append((some, log_odds))
            rows += [_row(trial, some, scheme.names) for trial in trials]
        return LearnedFit(
            features=chosen,
            binning=binning,
            transitions=transitions,
            usual_odds=usual_odds,
            years=evidence.training.years if evidence.training else None,
            strengths=estimate_strengths(features, periods, held_out),
            doubt_of_place=estimate_doubt_of_place(features, held_out),
            tables={"cross_validation": pd.DataFrame(rows)} if rows else {},
            notes=_notes(evidence, sets),
        )

    def bind(self, fit: LearnedFit, evidence: Evidence, outlook: Outlook) -> Binding:
        if outlook.demand is None and fit.years is None:
            raise InputError(
                "one map cannot show how fast land changes. Give a demand, or an earlier map."
            )
        features, conditions = self._features(fit.features, evidence), outlook.conditions
        stated = self.model_dump(include=set(Strengths._fields), exclude_none=True)
        strengths = (fit.strengths or USUAL_STRENGTHS)._replace(**stated)
        history = History.of(features, outlook.horizon, *strengths)
        odds, years = Odds(fit, features, history, outlook.seed), fit.years or outlook.horizon
        is_bulky = evidence.space.size > MOST_CELLS_KEPT
        measured = evidence.shared(
            fit, lambda: odds.measure(conditions), conditions, is_bulky=is_bulky
        )
        settings = self.steps_per_year, self.follow, self.uncertainty, outlook.demand is not None
        changes_once = outlook.demand is not None and not self.compete_freely
        scores = Scores(odds, measured, outlook.years[0], years, *settings, changes_once)

        def explain() -> Explanation:
            tables, notes = explanation_tables(odds, measured, outlook.horizon / years), []
            if fit.features.usual_travel is not None and conditions.roads is None:
                notes.append("The study lacks the model's [roads], so travel times are all alike.")
            if history:
                source = "estimated" if fit.strengths else "default"
                rows = [
                    (n, value, "stated" if n in stated else source)
                    for n, value in strengths._asdict().items()
                ]
                tables["history"] = pd.DataFrame(rows, columns=["setting", "log_odds", "source"])
            return Explanation(tables, reasons(odds, measured), notes)

        key = "explanation", fit, outlook.horizon, strengths, fit.strengths is None, *stated
        rule = Rule(
            scores.at_start,
            scores.rescorer,
            periods_per_rescore=scores.years_per_rescore,
            rescores_all=True,
            expected_flows=_flows(evidence, outlook),
        )

        def explain_open_land() -> Explanation:
            found = evidence.shared(key, explain, under=conditions)
            return found._replace(columns=without_cells(found.columns, outlook.is_protected))

        return Binding(rule, explain_open_land)

    def features(self, fit: LearnedFit, evidence: Evidence) -> Columns:
        features, cells = self._features(fit.features, evidence), np.arange(evidence.space.size)
        values = features.columns(evidence.start, cells, evidence.start)
        columns = dict(zip(features.names(), values, strict=True))
        if history := History.of(features, 1, 0, 0):
            *gains, former = history.measurer()(cells).T
            shares = [*(gain / (BINS - 1) for gain in gains), former > 0]
            columns |= dict(zip((f.factor for f in history.describe()), shares, strict=True))
        return columns

    def _feature_set(self, evidence: Evidence) -> FeatureSet:
        space = evidence.space
        reach = usual = max(space.local_radius, NEAR_CELLS * round(evidence.typical_area**0.5, 2))
        if any(x is not None for x in (evidence.own_neighbourhood, self.window, self.radius)):
            reach = math.ceil(self.neighbourhood(evidence, usual).max_distance - TOUCHING)
        return FeatureSet.of(evidence, usual, reach, self.form and space.has_form)

    def _features(self, chosen: FeatureSet, evidence: Evidence) -> Features:
        return Features(chosen, evidence, self.neighbourhood(evidence, chosen.radius))

    def _learner(self, evidence: Evidence, chosen: FeatureSet) -> Learner | None:
        if not isinstance(self.learner, str):
            return Learner.of(self.learner)
        if self.learner == "additive" or (self.learner == "auto" and not chosen.has_form):
            return None
        return Learner.forest(evidence.space.size, FOREST_SHARES[self.learner])


def _columns(some: TrainingSet, features: dict[int, Features]) -> list[Values]:
    """The features of a set's rows, each as they were at the start of its period."""
    parts = []
    for n in np.unique(some.period).tolist():
        cells, classes = (column[some.period == n] for column in (some.cells, some.classes))
        parts.append(features[n].columns(features[n].evidence.start, cells, classes))
    return [_joined(column) for column in zip(*parts, strict=True)]


def _joined(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], pd.Categorical):
        return pd.api.types.union_categoricals(parts)
    return np.concatenate(parts)


def _flows(evidence: Evidence, outlook: Outlook) -> np.ndarray | None:
    """The expected flows, where the class totals leave open which class gives to which."""
    scheme, training = evidence.scheme, evidence.training
    supply = scheme.totals(evidence.start, evidence.space.areas * ~outlook.is_protected)
    is_open = np.count_nonzero(supply * scheme.gives) > 1 and outlook.gaining(scheme).any()
    if training is None or not is_open:
        return None
    return expected_flows(evidence.flows[1], supply, outlook.horizon / training.years)


def _row(trial: Trial, examples: TrainingSet, names: list[str]) -> dict[str, Any]:
    return {
        "from": ", ".join(names[m] for m in examples.sources),
        "to": "(any)" if trial.target is None else names[trial.target],
        "learnt_from": "change" if examples.from_change else "one map",
        "learner": trial.learner,
        "penalty": float(trial.penalty),
        "log_loss": trial.log_loss,
        "chosen": trial.chosen,
    }


def _notes(evidence: Evidence, sets: list[TrainingSet]) -> list[Note]:
    scheme, notes = evidence.scheme, []
    from_change, from_standing = np.zeros((2, scheme.size), bool)
    for some in sets:
        (from_change if some.from_change else from_standing)[some.targets] = True
    if evidence.training is None and from_standing.any():
        text = (
            "There is one map to learn from, so the model learnt where each class stands and not "
            "where it grows. Read the frequencies as a ranking, or apply a model saved elsewhere."
        )
        notes.append(Note(text))
    gained = (count_events(evidence) * scheme.convertible).sum(axis=0)
    for k in np.flatnonzero(scheme.takes & ~from_change).tolist():
        if not from_standing[k]:
            text = (
                f"There is too little of '{scheme.names[k]}' to learn from, so it is equally "
                "likely on all open cells."
            )
            notes.append(Note(text, k))
        elif evidence.training is not None:
            text = (
                f"Too little growth of '{scheme.names[k]}' in training ({gained[k]:,.0f} cells), "
                "so the model learnt where it stands."
            )
            notes.append(Note(text, k))
    return notes
