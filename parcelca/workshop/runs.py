"""Simulating ideas on a thread of their own: a few runs first, and what is on show first."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from threading import Condition, RLock, Thread
from typing import NamedTuple

import geopandas as gpd
import numpy as np
from scipy import sparse

from parcelca.config.studyfile import validated
from parcelca.errors import InputError
from parcelca.fitted import FittedStudy
from parcelca.io.loading import update_inputs
from parcelca.result import Result
from parcelca.runtime.memory import refusing_excess
from parcelca.runtime.stages import Stages
from parcelca.runtime.threads import using_workers
from parcelca.workshop.ideas import Case, Draw, Terms
from parcelca.workshop.scenarios import base_tables, scenario_table

FEW_RUNS, FEWEST_RUNS = 10, 2
CELLS_AT_FIRST = 20_000
"""The first map has as many runs as visit so many open cells."""
SPARE_CASES = 6
"""So many that are no longer wanted are kept, for an undo."""


class Outcome(NamedTuple):
    result: Result
    changed: sparse.csr_array
    """[run, cell]: the share of its buildable land that changed."""
    homes: sparse.csr_array
    """[run, cell]: its new homes. If none are counted, as `changed`."""


@dataclass
class Progress:
    """What is known of one case."""

    fitted: FittedStudy | None = None
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    """By their number of runs."""
    fault: str = ""


class CancelledError(Exception):
    """Something else is wanted first."""


class _Cancellable(Stages):
    def __init__(self, is_wanted: Callable[[], bool]) -> None:
        super().__init__()
        self._is_wanted = is_wanted

    def begin(self, name: str, steps: int | None) -> None:
        self.advance(0)

    def advance(self, steps: int) -> None:
        if not self._is_wanted():
            raise CancelledError


class Runner:
    """`changed` guards all that it holds, and is notified whenever `version` goes up."""

    def __init__(self, fitted: FittedStudy, workers: int | None) -> None:
        self.fitted, self.changed, self.version = fitted, Condition(), 0
        inputs, runs = fitted.inputs, fitted.settings.run.runs
        first = max(CELLS_AT_FIRST // (inputs.scheme.gives[inputs.start].sum() + 1), FEWEST_RUNS)
        early = [few for few in (int(first), FEW_RUNS) if few <= min(FEW_RUNS, runs / 2)]
        self.steps = sorted({*early, runs})
        """The numbers of runs at which a map is shown."""
        self.base_under = lru_cache(SPARE_CASES)(self._base_under)
        self._progress: dict[Case, Progress] = {}
        self._queue: list[tuple[Case, int]] = []
        self._workers, self._reading, self._is_closed = workers, RLock(), False
        self._thread = Thread(target=self._work, daemon=True)

    def __enter__(self) -> Runner:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self.want([], [])
        self._thread.join()

    def want(self, shown: Sequence[Case], others: Sequence[Case]) -> None:
        """Work on these cases, each after its base, and drop what is under way for any other."""
        with self.changed:
            self._queue = [
                (needed, runs)
                for cases in (shown, others)
                for runs in self.steps
                for case in cases
                for needed in (case.base, case)
            ]
            wanted = {case: self._progress.pop(case, None) for case in dict(self._queue)}
            spare = dict([*self._progress.items()][-SPARE_CASES:])
            self._progress = spare | {case: known or Progress() for case, known in wanted.items()}
            self.changed.notify_all()

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()

    def progress(self, case: Case) -> Progress:
        return self._progress.get(case) or Progress()

    def is_finished(self, case: Case, runs: int | None = None) -> bool:
        progress = self.progress(case)
        return bool(progress.fault) or (runs or self.steps[-1]) in progress.outcomes

    def _next(self) -> tuple[Case, int] | None:
        with self.changed:
            return next((job for job in self._queue if not self.is_finished(*job)), None)

    def _work(self) -> None:
        with using_workers(self._workers):
            while not self._is_closed:
                with self.changed:
                    self.changed.wait_for(lambda: self._is_closed or self._next())
                    job = self._next()
                if job:
                    self._attempt(*job)

    def _attempt(self, case: Case, runs: int) -> None:
        progress, stages = self.progress(case), _Cancellable(lambda: self._next() == (case, runs))
        try:
            with refusing_excess():
                progress.fitted = progress.fitted or self._prepare(case)
                outcome = self._simulate(self.base_under(case.terms), progress.fitted, runs, stages)
            progress.outcomes = progress.outcomes | {runs: outcome}
        except CancelledError:
            return
        except InputError as error:
            progress.fault = str(error).replace("scenarios.idea: ", "")
        except Exception as error:  # One idea must not end the workshop.
            logging.exception("An idea could not be simulated.")
            progress.fault = f"parcelca itself failed ({type(error).__name__})."
        self.announce()

    def _base_under(self, terms: Terms) -> FittedStudy:
        if terms == Terms.of(self.fitted.inputs):
            return self.fitted
        tables = base_tables(self.fitted.inputs, terms)
        with self._reading:
            return self.fitted.with_changes(tables, Stages())

    def _prepare(self, case: Case) -> FittedStudy:
        base = self.base_under(case.terms)
        if case == case.base:
            return base

        def as_layer(_: str, drawings: Sequence[Draw]) -> gpd.GeoSeries:
            shapes = [drawing.shape for drawing in drawings]
            return gpd.GeoSeries.from_wkt(shapes, crs=base.inputs.space.projection.crs)

        scenarios = {"idea": scenario_table(base.inputs, case, as_layer)}
        study = validated({**base.settings.tables, "scenarios": scenarios}, base.settings.folder)
        with self._reading:
            inputs = update_inputs(base.inputs, study).scenarios["idea"]
        titled = inputs.study.model_copy(update={"title": study.title})
        return base.with_inputs(replace(inputs, study=titled))

    def _simulate(self, base: FittedStudy, idea: FittedStudy, runs: int, stages: Stages) -> Outcome:
        if runs == self.steps[-1]:
            return _outcome_of(base.simulate_variant(idea, stages, keep=runs, explain=False))
        return _outcome_of(idea.simulate(stages, runs=runs, keep=runs, explain=False))


def _outcome_of(result: Result) -> Outcome:
    def by_run(rows: list[tuple[np.ndarray, np.ndarray]]) -> sparse.csr_array:
        cells, amounts = map(np.concatenate, zip(*rows, strict=True))
        run = np.repeat(np.arange(len(rows)), [len(own) for own, _ in rows])
        return sparse.csr_array((amounts, (run, cells)), (len(rows), len(land)), np.float32)

    runs, land = result.ensemble.first_runs, result.plan_columns["buildable_m2"]
    changed = by_run(
        [
            (r.cells, np.ones(len(r.cells)) if r.areas is None else r.areas / land[r.cells])
            for r in runs
        ]
    )
    homes = [(run.homes["cell"], run.homes["homes"]) for run in runs if run.homes is not None]
    del runs[1:]  # The sparse arrays take less memory.
    return Outcome(result, changed, by_run(homes) if homes else changed)
