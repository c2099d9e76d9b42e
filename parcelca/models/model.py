"""What every model has: settings for the engine, and a way to fit."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat

from parcelca.engine.inputs import Rule, Schedule, Selection
from parcelca.errors import InputError
from parcelca.factors.classes import ClassScheme
from parcelca.models.evidence import Conditions, Evidence
from parcelca.settings import Metres, Settings, Share
from parcelca.space.cellspace import Window
from parcelca.space.neighbourhood import Neighbourhood

ScheduleName = Literal["synchronous", "alpha_asynchronous", "fully_asynchronous", "acca"]
SelectionName = Literal["roulette", "highest", "ranked", "lottery"]
MOST_CELLS_WITH_FACTORS = 500_000
"""On a larger space, numbers for each cell are not worth their memory."""


@dataclass(frozen=True)
class Fit:
    """A fitted model."""

    rule: Callable[[Conditions], Rule]
    """The engine's rule under given drivers and roads."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """What was learnt, by name."""
    notes: list[str] = field(default_factory=list)
    """What the fit dropped or fell back on."""
    cell_columns: dict[str, Any] = field(default_factory=dict)
    """By name, a number or a category for each cell, to stand beside the results."""


class Model(Settings):
    """The `[model]` table. A model overrides the defaults that differ from its paper's."""

    learns_from_change: ClassVar[bool] = True
    """Whether the fit reads the training years, and not the start's map alone."""

    needs_two_maps: ClassVar[bool] = False

    beyond_training: ClassVar[tuple[str, ...]] = ()
    """The settings that act only after the training period, so that no calibration can tell."""
    search_space: ClassVar[dict[str, list[Any]]] = {}
    """The values of each setting that calibration tries, unless the study lists others."""

    name: str
    radius: Metres | None = None
    window: Window | None = None
    window_size: int = 3
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    cost: dict[str, dict[str, Share]] = Field(default_factory=dict)
    schedule: ScheduleName = "synchronous"
    selection: SelectionName = "ranked"
    steps_per_year: int = Field(1, ge=1, le=10_000)
    compete_freely: bool = False

    @abstractmethod
    def fit(self, evidence: Evidence) -> Fit:
        """Learn from the evidence."""

    @property
    def measures_form(self) -> bool:
        """Whether the model itself uses the size and shape of parcels, drivers apart."""
        return False

    def _neighbourhood(self, evidence: Evidence, default: float | None = None) -> Neighbourhood:
        radius = default if self.radius is None and self.window is None else self.radius
        return evidence.neighbourhood(radius, window=self.window, size=self.window_size)

    def _dynamics(self, scheme: ClassScheme, synchrony: float) -> dict[str, Any]:
        """The fields of a `Rule` that these settings decide."""
        if synchrony < 1 and self.schedule in ("synchronous", "fully_asynchronous"):
            raise InputError(
                f"the {self.schedule} schedule has no chance of being active. Leave that at 1, "
                "or use the schedule 'alpha_asynchronous' or 'acca'."
            )
        cost = np.zeros((scheme.size, scheme.size))
        for source, row in self.cost.items():
            cost[scheme.number(source)] = scheme.by_class(row, 0)
        if cost.diagonal().any():
            raise InputError("staying in a class has no cost. Give costs, not ease of conversion.")
        return {
            "cost": cost,
            "local_weights": scheme.by_class(self.weights, 1),
            "schedule": Schedule[self.schedule.upper()],
            "synchrony": synchrony,
            "steps_per_period": self.steps_per_year,
            "selection": Selection[self.selection.upper()],
            "compete_freely": self.compete_freely,
        }
