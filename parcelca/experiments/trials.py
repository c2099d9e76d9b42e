"""Scoring one version of a model on the training period."""

from dataclasses import dataclass, replace

import numpy as np

from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, prefix_errors
from parcelca.experiments.versions import Scores, scores_of
from parcelca.fitted import evidence_of, simulation_of, validation_of
from parcelca.io.demand import requested_change
from parcelca.io.inputs import Inputs
from parcelca.models.evidence import Evidence
from parcelca.models.model import Model

BLOCKS_ACROSS = 8


@dataclass(frozen=True)
class Trial:
    """A task that depends on no other."""

    model: Model
    runs: int
    develops_protected_land: bool


class TrainingGround:
    """All that the trials have in common. It is given a study over its training years."""

    def __init__(self, study: StudyFile, inputs: Inputs, folds: int, widest: float | None) -> None:
        self._study, self._inputs = study, inputs
        with prefix_errors("demand"):
            self._request = requested_change(study, inputs, [])
        evidence = evidence_of(study, inputs, self._request)
        if widest is not None:
            with prefix_errors("calibrate.space"):
                evidence.neighbourhood(widest)  # Every smaller one is cut from it.
        validation = validation_of(study, inputs)
        assert validation is not None
        if not _has_changed(validation).any():
            raise InputError(
                "nothing changed from {} to {}, so no version can be better than another. "
                "Choose other years for run.train.".format(*study.run.simulate)
            )
        self._folds = [(evidence, validation)]
        if folds > 1:
            lots, lot = inputs.space.uncut()
            fold = spatial_folds(lots.centres()[lot], _has_changed(validation), folds)
            self._folds = [_holding_out(fold == n, evidence, validation) for n in np.unique(fold)]

    def score(self, trial: Trial) -> Scores | str:
        """Each run's scores, or why these settings cannot run."""
        try:
            tables = sum(self._tables(trial, *fold) for fold in self._folds)
        except InputError as error:
            return str(error)
        return scores_of(np.asarray(tables), self._inputs.scheme)

    def _tables(self, trial: Trial, evidence: Evidence, validation: Validation) -> np.ndarray:
        study, inputs = self._study, self._inputs
        if not trial.develops_protected_land:
            closed = replace(inputs.zoning, protected_share=np.zeros(inputs.scheme.size))
            inputs = replace(inputs, zoning=closed)
        rule = trial.model.fit(evidence).rule(inputs.conditions)
        simulation = simulation_of(study, inputs, rule, self._request)
        runs = (simulation.run(study.run.seed, number) for number in range(trial.runs))
        return np.concatenate([validation.tables([changes]) for changes in runs])


def spatial_folds(centres: np.ndarray, has_changed: np.ndarray, folds: int) -> np.ndarray:
    """Each cell's fold. Blocks of the map are dealt out by how many of their cells changed."""
    across = max(BLOCKS_ACROSS, folds)
    position = (centres - centres.min(axis=0)) / (np.ptp(centres, axis=0) + 1)
    block = (position * across).astype(np.int32) @ np.array([1, across], np.int32)
    most_first = np.argsort(-np.bincount(block, has_changed), kind="stable")
    return (np.argsort(most_first) % folds)[block]


def _has_changed(validation: Validation) -> np.ndarray:
    start, observed, visible = validation.start, validation.observed, validation.scheme.visible
    return (start != observed) & visible[start] & visible[observed]


def _holding_out(
    held: np.ndarray, evidence: Evidence, validation: Validation
) -> tuple[Evidence, Validation]:
    """A fit that does not see how the held cells ended, and a score on those alone."""
    assert evidence.training is not None
    scheme, end = evidence.scheme, validation.observed
    unknown = np.uint8(scheme.unknown)
    training = replace(evidence.training, after=np.where(held, unknown, end))
    on_held = Validation(validation.start, np.where(held, end, unknown), validation.areas, scheme)
    return replace(evidence, training=training), on_held
