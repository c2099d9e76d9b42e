"""A result on other cells than those that it was simulated on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np

from parcelca.analysis.columns import CLASS_COLUMNS, move_columns
from parcelca.errors import InputError, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme
from parcelca.io.writing.geotiffs import raster_codes
from parcelca.space.cellspace import CellSpace
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.raster import Raster
from parcelca.space.transfer import Transfer, checked_cell_sizes


@dataclass(frozen=True, eq=False, repr=False)
class Transferred:
    """What `Result.on` and `Result.on_grid` give. It can be moved again.

    A cell takes the class that covers most of it. Frequencies and shares are means over the whole
    cell, with 0 where the result does not reach, so their hectares are kept.
    """

    space: CellSpace
    scheme: ClassScheme
    columns: Mapping[str, Any]

    @cached_property
    def cells(self) -> Any:
        """Laid out like `Result.cells`."""
        return self.space.to_table(self.columns)

    def raster(self, column: str = "freq_change") -> Raster:
        """A column of a grid's `cells`. Classes have the codes of simulated.tif."""
        if not isinstance(self.space, GridSpace):
            raise InputError("these cells are polygons. Use `cells`, or `on_grid` first.")
        if column not in self.columns:
            raise InputError(f"there is no column '{column}'. {suggestion(column, self.columns)}")
        if column not in CLASS_COLUMNS:
            return self.space.to_map(np.asarray(self.columns[column].astype(float)))
        codes = raster_codes(self.scheme)
        raster = self.space.to_map(codes[self.columns[column].codes])
        raster.values[raster.values == codes[-1]] = np.ma.masked
        return raster

    def on_grid(self, cell_size: float) -> Transferred:
        """As `Result.on_grid`."""
        return self._moved(Transfer.onto_grid(self.space, *checked_cell_sizes([cell_size])))

    def on(self, cells: Any, *, id: str | None = None) -> Transferred:
        """As `Result.on`."""
        with prefix_errors("the cells to move to"):
            transfer = Transfer.between(self.space, _space_of(cells, id))
            if not transfer.overlap.nnz:
                raise InputError("none of them overlaps the result. Check their CRS.")
        return self._moved(transfer)

    def _moved(self, transfer: Transfer) -> Transferred:
        columns = move_columns(self.columns, self.scheme, transfer)
        return Transferred(transfer.target, self.scheme, columns)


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
