"""A study's results on the cells that a map draws, which on a large grid are only some."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis import metrics
from parcelca.io.writing.reportable import Reportable
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

REASONS = ("raises", "lowers")
"""The model's columns that name a driver, and are no factor themselves."""


class Excerpt:
    """Each array has a value for each of `cells`."""

    def __init__(self, result: Reportable, cells: np.ndarray) -> None:
        self.result, self.cells, self.scheme = result, cells, result.inputs.scheme
        self.first, self.last = result.study.run.simulate
        self.runs = len(result.ensemble.runs)
        self.start = result.start[cells]

    @cached_property
    def frequency(self) -> np.ndarray:
        return self.result.ensemble.frequency_of_change()[self.cells]

    def frequency_of_becoming(self, k: int) -> np.ndarray:
        return self.result.ensemble.frequency_of(k)[self.cells] * (self.start != k)

    @cached_property
    def growing(self) -> list[int]:
        """The classes that take land in any run, the largest taker first."""
        taken = self.result.ensemble.flows.sum(axis=0)
        return [k for k in np.argsort(-taken, kind="stable").tolist() if taken[k] > 0]

    @cached_property
    def years(self) -> np.ndarray:
        """The likely year of change, counted from the start; 0 for a cell that never changes."""
        year = self.result.ensemble.year_of_change()[self.cells].round()
        return np.nan_to_num(year - self.first).astype(np.uint16)

    @cached_property
    def simulated(self) -> np.ndarray:
        return self.result.simulated.applied_to(self.result.start)[self.cells]

    @cached_property
    def observed(self) -> np.ndarray:
        return self.result.inputs.maps[self.last][self.cells]

    @cached_property
    def agreement(self) -> np.ndarray:
        """Where a cell is not scored, as if nothing had changed."""
        is_scored = self.scheme.visible[self.start] & self.scheme.visible[self.observed]
        return metrics.agreement(self.start, self.observed, self.simulated) * is_scored

    @cached_property
    def hectares(self) -> np.ndarray:
        return self.result.inputs.space.areas[self.cells] / SQUARE_METRES_PER_HA

    @cached_property
    def zone(self) -> np.ndarray:
        return self.result.inputs.zoning.zone[self.cells]

    @cached_property
    def is_protected(self) -> np.ndarray:
        return self.result.inputs.zoning.protected[self.zone]

    @cached_property
    def drivers(self) -> dict[str, Any]:
        return self._picked(self.result.inputs.conditions.drivers)

    @cached_property
    def model_columns(self) -> dict[str, Any]:
        return self._picked(self.result.model_columns)

    def _picked(self, columns: Any) -> dict[str, Any]:
        """Numbers, or categories."""
        picked = {name: values[self.cells] for name, values in columns.items()}
        return {
            name: values if pd.api.types.is_numeric_dtype(values) else pd.Categorical(values)
            for name, values in picked.items()
        }
