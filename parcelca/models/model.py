"""What every model has: settings, a fit that is plain data, and a way to apply that fit."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PlainSerializer, PrivateAttr

from parcelca.engine.inputs import Rescore, Rule, Schedule, Selection
from parcelca.errors import InputError
from parcelca.factors.classes import ClassScheme
from parcelca.factors.composition import ChangeWatch, areas_around
from parcelca.factors.patches import PatchSizes
from parcelca.models.evidence import Evidence, Outlook
from parcelca.settings import Metres, Settings, Share
from parcelca.space.cellspace import Window
from parcelca.space.neighbourhood import Adjacency, Neighbourhood

ScheduleName = Literal["synchronous", "alpha_asynchronous", "fully_asynchronous", "acca"]
SelectionName = Literal["roulette", "highest", "ranked", "lottery"]
Columns = dict[str, Any]
"""By name, a number or a category for each cell."""

MOST_CELLS_WITH_FACTORS = 500_000
"""On a larger space, numbers for each cell are not worth their memory."""
ENGINE_SETTINGS = (
    "weights",
    "cost",
    "schedule",
    "selection",
    "patches",
    "steps_per_year",
    "compete_freely",
)


class Note(NamedTuple):
    """What a fit dropped or fell back on."""

    text: str
    about: int | None = None  # A class. The note is then shown only if that is to gain land.


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """What a model learnt: arrays, numbers and names, but nothing of any one cell.

    The fields of its subclasses are the format of a saved model.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    patches: PatchSizes | None = None


class Explanation(NamedTuple):
    """What a fit says of the place that it is applied to."""

    tables: dict[str, pd.DataFrame]
    columns: Columns
    notes: list[str]


class Binding(NamedTuple):
    """A fit on a place: the engine's rule, and what works out the explanation if one is wanted."""

    rule: Rule
    explain: Callable[[], Explanation] = lambda: Explanation({}, {}, [])


class Model(Settings):
    """The `[model]` table. A model overrides the defaults that differ from its paper's."""

    fit_type: ClassVar[type[Fit]]
    run_settings: ClassVar[tuple[str, ...]] = ()
    """Its own settings that do not bear on the fit."""
    learns_from_change: ClassVar[bool] = True
    """Whether the fit reads the training years, and not the start's map alone."""
    needs_two_maps: ClassVar[bool] = False
    uses_roads: ClassVar[bool] = False
    beyond_training: ClassVar[tuple[str, ...]] = ()
    """The settings that act only after the training period, so that no calibration can tell."""
    search_space: ClassVar[dict[str, list[Any]]] = {}
    """The values of each setting that calibration tries, unless the study lists others."""

    name: str
    file: Annotated[Path | None, PlainSerializer(lambda path: path and path.as_posix())] = None
    shared_categories: list[str] = Field(default_factory=list)
    seed: int = Field(1, ge=0)
    radius: Metres | None = None
    window: Window | None = None
    window_size: int = 3
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    cost: dict[str, dict[str, Share]] = Field(default_factory=dict)
    schedule: ScheduleName = "synchronous"
    selection: SelectionName = "ranked"
    patches: bool = True
    steps_per_year: int = Field(1, ge=1, le=10_000)
    compete_freely: bool = False
    _saved_years: tuple[int, int] | None = PrivateAttr(None)

    @abstractmethod
    def fit(self, evidence: Evidence) -> Fit:
        """Learn from the evidence."""

    @abstractmethod
    def bind(self, fit: Any, evidence: Evidence, outlook: Outlook) -> Binding:
        """Apply a `fit_type` to a place, which need not be the one that it was made on."""

    def features(self, fit: Any, evidence: Evidence) -> Columns:
        """What the model sees of each cell at the start."""
        scheme, cells = evidence.scheme, np.arange(evidence.space.size)
        around = self.neighbourhood(evidence), cells, evidence.start, scheme.visible
        areas = areas_around(*around, [np.inf])[:, 0]
        shares = (areas / np.maximum(areas.sum(axis=1, keepdims=True), 1e-9)).astype(np.float32)
        present = np.flatnonzero(areas.any(axis=0))
        near = {f"{scheme.names[k]} nearby": shares[:, k] for k in present}
        return {**evidence.conditions.drivers, **near}

    @property
    def fit_settings(self) -> dict[str, Any]:
        """The settings that cannot change without a new fit."""
        free = *ENGINE_SETTINGS, *self.run_settings
        return {key: value for key, value in self if key not in free}

    @property
    def most_periods(self) -> int | None:
        """How many `Evidence.periods` it learns from; None if it takes `Evidence.training`."""
        return None

    @property
    def saved_years(self) -> tuple[int, int] | None:
        """The first and last map that the model in `file` was fitted on."""
        return self._saved_years

    @property
    def measures_form(self) -> bool:
        """Whether the model itself uses the size and shape of parcels, drivers apart."""
        return False

    def neighbourhood(self, evidence: Evidence, default: float | None = None) -> Neighbourhood:
        radius = default if self.radius is None and self.window is None else self.radius
        return evidence.neighbourhood(radius, window=self.window, size=self.window_size)

    def dynamics(self, scheme: ClassScheme, synchrony: float) -> dict[str, Any]:
        """The fields of a `Rule` that the engine's settings decide."""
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
            "steps_per_period": self.steps_per_year,
            "selection": Selection[self.selection.upper()],
            "compete_freely": self.compete_freely,
        }

    def under(self, has_demand: bool) -> Self:
        """These settings, with another selection if there is no demand to share out."""
        if has_demand and not self.compete_freely:
            return self
        return self.model_copy(update={"selection": self.selection_without_demand()})

    def selection_without_demand(self) -> SelectionName:
        return self.selection


def incremental_rescorer(
    start: np.ndarray, seen_by: Adjacency, fill: Callable[..., None], cells: np.ndarray, _run: int
) -> Rescore:
    """Calls `fill(land_use, cells, rows, scores)` for the rows that changed or saw a change."""
    watch = ChangeWatch(start, seen_by, cells)

    def rescore(_year: int, land_use: np.ndarray, scores: np.ndarray) -> np.ndarray:
        fill(land_use, cells, rows := watch.rows_affected(land_use), scores)
        return rows

    return rescore


def require(is_sound: object) -> None:
    """Kernels check no bounds, so arrays that may come from a file are checked before them."""
    if not is_sound:
        raise ValueError("its arrays do not fit together")
