"""The settings of `learned`, and its fit from the evidence to the engine's rule."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, PlainSerializer

from parcelca.engine.inputs import Rule, Selection
from parcelca.errors import InputError, listed
from parcelca.factors.rings import Rings
from parcelca.models.evidence import Conditions, Evidence
from parcelca.models.learned.additive import Terms
from parcelca.models.learned.bins import Binning
from parcelca.models.learned.committee import forest
from parcelca.models.learned.examples import Examples, gather_examples, training_flows
from parcelca.models.learned.explanation import explanation_tables, reasons
from parcelca.models.learned.features import Features
from parcelca.models.learned.history import History, expected_flows, typical_area
from parcelca.models.learned.odds import Odds
from parcelca.models.learned.scores import Scores
from parcelca.models.learned.transition import ALONE, Learner, Trial, fit_transition
from parcelca.models.model import Fit, Model, SelectionName
from parcelca.settings import Share
from parcelca.space.neighbourhood import TOUCHING

FOREST_SHARES = {"auto": (0.0, 0.5, ALONE), "additive": (), "forest": (ALONE,)}
NEAR_CELLS = 2
FAR_RINGS = (1, 4, 12)
"""Their borders, as multiples of the near radius."""
ODDS_WITHOUT_TRAINING = 0.1
MOMENTUM = {False: 2.0, True: 0.75}
"""By whether form is used: the similar lots nearby already tell of a subdivision under way."""


def _name_or_classifier(learner: Any) -> Any:
    if isinstance(learner, str) and learner in FOREST_SHARES:
        return learner
    from sklearn.base import BaseEstimator, is_classifier

    if not (isinstance(learner, BaseEstimator) and is_classifier(learner)):
        raise ValueError(
            f"choose from {listed(FOREST_SHARES)} or, in Python, give a scikit-learn classifier."
        )
    return learner


def _learner_name(learner: Any) -> str:
    return learner if isinstance(learner, str) else f"<{type(learner).__name__}>"


class Learned(Model):
    """The settings of `learned`."""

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
    reversal: float = Field(1.5, ge=0, le=10)
    uncertainty: bool = True
    selection: SelectionName = "lottery"

    @property
    def measures_form(self) -> bool:
        return self.form

    def fit(self, evidence: Evidence) -> Fit:
        if evidence.request is None and evidence.training is None:
            raise InputError(
                "one map cannot show how fast land changes. Give a demand, or an earlier map."
            )
        dynamics = self._dynamics(evidence.scheme, 1.0)
        is_drawn = dynamics["selection"] == Selection.LOTTERY
        is_lottery = is_drawn and evidence.request is not None and not self.compete_freely
        if is_drawn:  # The model draws its own lots, and the engine ranks them.
            dynamics["selection"] = Selection.RANKED if is_lottery else Selection.ROULETTE
        events, flows = training_flows(evidence)
        examples = gather_examples(evidence, events)
        odds, validation = self._odds(evidence, examples, events, flows)
        horizon = evidence.years[1] - evidence.years[0]
        years = evidence.training.years if evidence.training else horizon
        surveyed = odds.survey(evidence.conditions)
        expected = _flows_both_ways(evidence, flows, horizon / years)

        def rule(conditions: Conditions) -> Rule:
            survey = surveyed if conditions is evidence.conditions else odds.survey(conditions)
            scores = Scores(
                odds, survey, years, self.steps_per_year, self.follow, self.uncertainty, is_lottery
            )
            return Rule(scores.at_start, scores.rescorer, expected_flows=expected, **dynamics)

        tables = explanation_tables(odds, surveyed, horizon / years)
        if len(validation):
            tables["cross_validation"] = validation
        return Fit(rule, tables, _notes(evidence, examples, events), reasons(odds, surveyed))

    def _features(self, evidence: Evidence) -> Features:
        space = evidence.space
        usual = max(space.local_radius, NEAR_CELLS * round(typical_area(evidence) ** 0.5, 2))
        neighbourhood = self._neighbourhood(evidence, usual)
        reach = usual
        if any(x is not None for x in (evidence.own_neighbourhood, self.window, self.radius)):
            reach = math.ceil(neighbourhood.max_distance - TOUCHING)
        rings = Rings.build(space, np.multiply(FAR_RINGS, max(reach, usual)).tolist())
        radii = (0.0, reach / 2, math.inf) if reach else (math.inf,)
        return Features(evidence, neighbourhood, radii, rings, self.form and space.has_form)

    def _learner(self, evidence: Evidence) -> Learner | None:
        if not isinstance(self.learner, str):
            return Learner(type(self.learner).__name__, self.learner, (ALONE,))
        shares = FOREST_SHARES[self.learner]
        return Learner("forest", forest(evidence.space.size), shares) if shares else None

    def _odds(
        self, evidence: Evidence, examples: list[Examples], events: np.ndarray, flows: np.ndarray
    ) -> tuple[Odds, pd.DataFrame]:
        features, scheme = self._features(evidence), evidence.scheme
        columns = [
            features.columns(
                evidence.first_map if e.from_change else evidence.start,
                e.cells,
                np.full(len(e.cells), e.source),
            )
            for e in examples
        ] or [features.columns(evidence.start, np.arange(1), evidence.start[:1])]
        binning = Binning.fit([_joined(parts) for parts in zip(*columns, strict=True)])
        usual_odds = (events + 0.5) / (events.diagonal()[:, None] + 0.5 / ODDS_WITHOUT_TRAINING)
        usual_odds *= scheme.convertible
        spreads = np.array([feature.spread for feature in features.describe()])
        transitions, rows = [], []
        for some, found in zip(examples, columns, strict=False):
            bins, learner = binning.of_columns(found), self._learner(evidence)
            terms = Terms.fit(bins, some.weights, spreads, binning.levels)
            transition, trials = fit_transition(
                some, bins, terms, learner, usual_odds[some.source], evidence.seed
            )
            transitions.append(transition)
            rows += [_row(trial, some, scheme.names) for trial in trials]
        momentum = MOMENTUM[features.has_form] if self.momentum is None else self.momentum
        history = History.of(features, flows, momentum, self.reversal)
        return Odds(features, binning, transitions, usual_odds, history), pd.DataFrame(rows)


def _joined(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], pd.Categorical):
        return pd.api.types.union_categoricals(parts)
    return np.concatenate(parts)


def _flows_both_ways(evidence: Evidence, flows: np.ndarray, periods: float) -> np.ndarray | None:
    """The expected flows, where the class totals leave open which class gives to which."""
    supply = evidence.scheme.totals(evidence.start, evidence.space.areas * ~evidence.is_protected)
    if evidence.training is None or np.count_nonzero(supply * evidence.scheme.gives) < 2:
        return None
    if evidence.request is not None and not (evidence.request > 0).any():
        return None
    return expected_flows(flows, supply, periods)


def _row(trial: Trial, examples: Examples, names: list[str]) -> dict[str, Any]:
    return {
        "from": names[examples.source],
        "to": "(any)" if trial.target is None else names[trial.target],
        "learnt_from": "change" if examples.from_change else "one map",
        "learner": trial.learner,
        "penalty": float(trial.penalty),
        "log_loss": trial.log_loss,
        "chosen": trial.chosen,
    }


def _notes(evidence: Evidence, examples: list[Examples], events: np.ndarray) -> list[str]:
    scheme, notes = evidence.scheme, []
    from_change, from_standing = np.zeros((2, scheme.size), bool)
    for some in examples:
        (from_change if some.from_change else from_standing)[some.targets] = True
    if evidence.training is None and from_standing.any():
        notes.append(
            "There is one map to learn from, so the model learnt where each class stands and not "
            "where it grows. Read the frequencies as a ranking."
        )
    gained = (events * scheme.convertible).sum(axis=0)
    for k in np.flatnonzero(evidence.growing & ~from_change):
        if not from_standing[k]:
            notes.append(
                f"There is too little of '{scheme.names[k]}' to learn from, so it is equally "
                "likely on all open cells."
            )
        elif evidence.training is not None:
            notes.append(
                f"Too little growth of '{scheme.names[k]}' in training ({gained[k]:,.0f} cells), "
                "so the model learnt where it stands."
            )
    return notes
