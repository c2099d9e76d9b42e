"""The study's cells, and any other source brought onto them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from rasterio.transform import Affine
from rasterio.warp import Resampling, transform_bounds

from parcelca.errors import InputError, concerning
from parcelca.space.cellspace import CellSpace
from parcelca.space.grid import GridSpace, aligned
from parcelca.space.parcels import ParcelSpace
from parcelca.space.raster import Raster
from parcelca.space.shares import Shares
from parcelca.study.reading.files import NO_CRS, Files, column_of
from parcelca.study.schema import StudyFile
from parcelca.study.source_tables import CellsTable, Source, Values

LOCAL_METRES = 'LOCAL_CS["local",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'


@dataclass(frozen=True)
class Layers:
    """Reads sources onto the cells."""

    space: CellSpace
    files: Files
    cells: CellsTable

    @classmethod
    def open(cls, study: StudyFile, folder: Path) -> "Layers":
        files, cells = Files(folder, study.crs), study.cells
        if files.is_raster(cells) or isinstance(cells.file, np.ndarray):
            return cls(_grid_space(study, files), files, cells)
        with _about("cells", cells):
            return cls(ParcelSpace(files.layer(cells), id=cells.id), files, cells)

    def about(self, setting: str, source: Source) -> AbstractContextManager[None]:
        """Name the setting and its file in any input error."""
        return _about(setting, self.cells if source.data is None else source)

    def shares(self, source: Values) -> Shares:
        """How the source's values divide each cell."""
        if self.files.is_raster(source):
            raster = self.raster(source)
            shares = self.space.raster_shares(raster)
            self._check_overlap(shares.matrix.nnz > 0, raster.bounds, raster.crs)
            return shares
        if isinstance(source.file, np.ndarray | pd.Series):
            return self.space.array_shares(self._in_row_order(source.file))
        if self._is_cells_column(source):
            return self.space.array_shares(self.column(source))
        layer = self.files.layer(source)
        shares = self.space.polygon_shares(layer.geometry, self.column(source))
        self._check_overlap(shares.matrix.nnz > 0, layer.total_bounds, layer.crs)
        return shares

    def numbers(self, source: Values) -> np.ndarray | Shares:
        """The source's mean over each cell or, if it holds text, its shares."""
        if self.files.is_raster(source):
            raster = self.raster(source)
            mean = self.space.raster_mean(raster)
            self._check_overlap(not np.isnan(mean).all(), raster.bounds, raster.crs)
            return mean
        shares = self.shares(source)
        is_numeric = pd.api.types.is_numeric_dtype(shares.values.infer_objects())
        return shares.mean() if is_numeric else shares

    def cover(self, source: Source) -> np.ndarray:
        layer = self.files.layer(source)
        if not (layer.geometry.geom_type.str.contains("Polygon|Collection", na=False)).any():
            raise InputError("it has no polygons to cover anything. Use distance_to for it.")
        cover = self.space.cover(layer.geometry)
        self._check_overlap(bool(cover.any()), layer.total_bounds, layer.crs)
        return cover

    def column(self, source: Values) -> Any:
        """The whole column that a vector source names."""
        if source.file is None and not isinstance(self.space, ParcelSpace):
            raise InputError(f"a grid has no column '{source.column}'. Name the file that has it.")
        layer = self.files.layer(self.cells if self._is_cells_column(source) else source)
        return column_of(layer, source.column)

    def is_by_row(self, source: Values) -> bool:
        """Whether the source has one value for each row of the cells, and no place of its own."""
        is_array = isinstance(source.file, np.ndarray | pd.Series)
        return is_array or (not self.files.is_raster(source) and self._is_cells_column(source))

    def _is_cells_column(self, source: Values) -> bool:
        same_layer = self.files.is_same(source, self.cells) and source.layer == self.cells.layer
        return source.file is None or same_layer

    def _in_row_order(self, values: Any) -> Any:
        """A pandas Series goes by its index, as everywhere in pandas."""
        if not (isinstance(values, pd.Series) and isinstance(self.cells.file, gpd.GeoDataFrame)):
            return values
        rows = self.cells.file.index
        if values.index.equals(rows):
            return values
        if not (values.index.is_unique and rows.isin(values.index).all()):
            raise InputError("its index is not that of the cells. Pass .to_numpy() to go by row.")
        return values.reindex(rows)

    def raster(self, source: Values) -> Raster:
        """The part of a raster source that lies around the cells."""
        raster = self.files.raster(source, self.space)
        if raster.crs is None and isinstance(self.space, ParcelSpace):
            raise InputError(NO_CRS)
        return raster

    def _check_overlap(self, overlaps: bool, bounds: np.ndarray, crs: Any) -> None:
        if not overlaps:
            own = self.space.projection.crs
            theirs = transform_bounds(crs or own, own, *bounds)
            raise InputError(
                f"it has no value on any cell. It spans {_extent(theirs)} and the cells span "
                f"{_extent(self.space.bounds)}. Check the file and its CRS."
            )


def _about(setting: str, source: Source) -> AbstractContextManager[None]:
    return concerning(f"{setting} ({source.data})" if isinstance(source.data, Path) else setting)


def _extent(bounds: Any) -> str:
    west, south, east, north = bounds
    return f"x {west:.7g} to {east:.7g}, y {south:.7g} to {north:.7g}"


def _grid_space(study: StudyFile, files: Files) -> GridSpace:
    """The pixels that have a class at the start, within the cells file's mask.

    If the cells file is itself a dated map it only gives the grid: its gaps are that year's.
    """
    year = study.run.simulate[0]
    cells, start = study.cells, study.land_use[year]
    with _about("cells", cells):
        grid = files.raster(cells) if files.is_raster(cells) else _placed(cells, files.default_crs)
        if grid.crs is None:
            raise InputError(NO_CRS)
    valid = grid.valid
    with _about(f"land_use.{year}", start):
        first = None
        if files.is_raster(start):
            first = aligned(
                files.raster(start), valid.shape, grid.transform, grid.crs, Resampling.nearest
            )
        elif np.shape(start.file) == valid.shape and isinstance(start.file, np.ndarray):
            first = Raster(start.file, grid.transform, grid.crs)
    if first is not None and first.valid.any():
        is_dated = any(files.is_same(cells, dated) for dated in study.land_use.values())
        valid = first.valid & (valid | is_dated)
    with _about("cells", cells):
        return GridSpace(Raster(np.ma.masked_array(valid, ~valid), grid.transform, grid.crs))


def _placed(cells: CellsTable, default_crs: str | None) -> Raster:
    """An array as a raster."""
    if cells.file.ndim != 2:
        raise InputError(
            f"an array of cells has rows and columns, not the shape {cells.file.shape}."
        )
    crs = cells.crs or default_crs
    if cells.transform is not None:
        return Raster(cells.file, cells.transform, crs)
    if cells.cell_size is None:
        raise InputError(
            'an array does not say how large its cells are. Give cells={"file": array, '
            '"cell_size": metres}, or parcelca.Raster(array, transform, crs).'
        )
    size = cells.cell_size
    return Raster(cells.file, Affine(size, 0, 0, 0, -size, size * len(cells.file)), LOCAL_METRES)
