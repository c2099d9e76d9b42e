"""A result on other cells than those that it was simulated on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from parcelca.errors import InputError, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme
from parcelca.io.writing.geotiffs import raster_codes
from parcelca.io.writing.reportable import Reportable
from parcelca.space.cellspace import CellSpace
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.raster import Raster
from parcelca.space.transfer import Transfer, checked_cell_sizes


@dataclass(frozen=True)
class ResultMaps:
    """The maps of a result, by the way in which each is moved."""

    space: CellSpace
    scheme: ClassScheme
    classes: dict[str, np.ndarray]
    shares: dict[str, np.ndarray]
    year: np.ndarray

    @classmethod
    def of(cls, result: Reportable) -> ResultMaps:
        simulated = result.simulated.applied_to(result.start)
        classes = {"start": result.start, "simulated": simulated}
        if result.validation:
            classes["observed"] = result.validation.observed
        scheme, ensemble = result.inputs.scheme, result.ensemble
        shares = {
            "freq_change": ensemble.frequency_of_change(),
            **{f"freq_{name}": ensemble.frequency_of(k) for k, name in enumerate(scheme.names)},
            "simulated_share": simulated != result.start,
            "covered_share": np.ones(len(simulated)),
        }
        return cls(result.inputs.space, scheme, classes, shares, ensemble.year_of_change())

    def moved(self, transfer: Transfer) -> ResultMaps:
        unknown, often = self.scheme.unknown, self.shares["freq_change"]
        with np.errstate(invalid="ignore"):
            year = transfer.overlap @ np.nan_to_num(self.year * often) / (transfer.overlap @ often)
        return ResultMaps(
            transfer.target,
            self.scheme,
            {name: transfer.classes(m, unknown=unknown) for name, m in self.classes.items()},
            {name: transfer.frequencies(s).clip(0, 1) for name, s in self.shares.items()},
            year,
        )


class Transferable(ABC):
    """Maps that can be moved to other cells, by the exact area that the cells have in common."""

    def on_grid(self, cell_size: float) -> Transferred:
        """On square cells of so many metres: those that the result covers by half or more."""
        maps, (size,) = self._maps(), checked_cell_sizes([cell_size])
        return Transferred(maps.moved(Transfer.onto_grid(maps.space, size)))

    def on(self, cells: Any, *, id: str | None = None) -> Transferred:
        """On a space, the pixels of a `Raster`, or a GeoDataFrame, whose column `id` is kept."""
        with prefix_errors("the cells to move to"):
            maps = self._maps()
            transfer = Transfer.between(maps.space, _space_of(cells, id))
            if not transfer.overlap.nnz:
                raise InputError("none of them overlaps the result. Check their CRS.")
        return Transferred(maps.moved(transfer))

    @abstractmethod
    def _maps(self) -> ResultMaps:
        """What is to be moved."""


class Transferred(Transferable):
    """What `Result.on` and `Result.on_grid` give.

    A cell takes the class that covers most of it. Frequencies and shares are means over the whole
    cell, with 0 where the result does not reach, so their hectares are kept.
    """

    def __init__(self, maps: ResultMaps) -> None:
        self._moved, self.space = maps, maps.space

    @cached_property
    def cells(self) -> Any:
        """Laid out like `Result.cells`."""
        maps = self._moved
        named = {name: maps.scheme.named(numbers) for name, numbers in maps.classes.items()}
        year = pd.array(maps.year.round(), dtype="Int16")
        return self.space.to_table(named | maps.shares | {"year": year})

    def raster(self, column: str = "freq_change") -> Raster:
        """A column of a grid's `cells`. Classes have the codes of simulated.tif."""
        maps = self._moved
        if not isinstance(self.space, GridSpace):
            raise InputError("these cells are polygons. Use `cells`, or `on_grid` first.")
        if column in maps.classes:
            codes = raster_codes(maps.scheme)
            raster = self.space.to_map(codes[maps.classes[column]])
            raster.values[raster.values == codes[-1]] = np.ma.masked
            return raster
        numbers = maps.shares | {"year": maps.year.round()}
        if column not in numbers:
            hint = suggestion(column, maps.classes | numbers)
            raise InputError(f"there is no column '{column}'. {hint}")
        return self.space.to_map(numbers[column])

    def _maps(self) -> ResultMaps:
        return self._moved


def _space_of(cells: Any, id: str | None) -> CellSpace:
    if isinstance(cells, CellSpace):
        return cells
    if isinstance(cells, gpd.GeoDataFrame):
        return ParcelSpace(cells, id=id)
    if isinstance(cells, Raster):
        return GridSpace(cells)
    raise InputError(
        f"give a GeoDataFrame, a Raster or a result's `space`, not a {type(cells).__name__}."
    )
