"""The study's cells, and any other source brought onto them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pandas.api.types import is_numeric_dtype
from rasterio.transform import Affine
from rasterio.warp import Resampling

from parcelca.config.schema import StudyFile
from parcelca.config.sources import CellsTable, DatedMap, Source, Values, ZoningTable
from parcelca.errors import InputError, Problems
from parcelca.factors.classes import ClassScheme, match_labels, spelling
from parcelca.io.reading.cadastre import read_cadastre
from parcelca.io.reading.columns import as_measurements, column_of
from parcelca.io.reading.files import Codes, Files, about
from parcelca.io.reading.rasters import is_any_of
from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.parts import simple_parts
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.projection import NO_CRS
from parcelca.space.raster import Raster, aligned
from parcelca.space.shares import Shares

LOCAL_METRES = 'LOCAL_CS["local",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
MOST_FLAGGED = 10_000
MOST_RASTER_CODES = 10_000
FARTHEST = 500_000
"""A layer that is this many metres from every cell is of another place."""
DIMENSIONS = {"geometry": (0, 1, 2), "line": (1,), "polygon": (2,)}


@dataclass
class Findings:
    """Filled in as far as the reading gets."""

    problems: Problems = field(default_factory=Problems)
    notes: list[str] = field(default_factory=list)
    flagged: list[tuple[str, CellSpace, np.ndarray]] = field(default_factory=list)
    """Each fault, and the cells that share it."""
    space: CellSpace | None = None
    scheme: ClassScheme | None = None
    maps: dict[int, np.ndarray] = field(default_factory=dict)

    def flag(self, problem: str, space: CellSpace, cells: np.ndarray) -> None:
        if len(cells):
            self.flagged.append((problem, space, cells[:MOST_FLAGGED].copy()))


@dataclass(eq=False)
class LayerReader:
    """Reads sources onto the cells."""

    space: CellSpace
    files: Files
    cells: CellsTable
    findings: Findings = field(default_factory=Findings)
    codes: Codes = field(default_factory=dict)
    overlays: dict[str, tuple[object, Shares, list[str]]] = field(default_factory=dict, init=False)
    """By source of zones: the state in which it was overlaid, its parts, and what was repaired."""
    _setting: str = ""

    @classmethod
    def open(cls, study: StudyFile, files: Files, findings: Findings) -> LayerReader:
        roles = {code: c.role for c in study.declared.classes for code in c.codes}
        numbers = _as_numbers(pd.Index(list(roles), object))
        cells, codes = study.cells, dict(zip(numbers, roles.values(), strict=True))
        is_grid = files.is_raster(cells) or isinstance(cells.file, np.ndarray)
        if cells.is_assembled:
            lots = read_cadastre(study, files, findings.notes)
            cells = cells.model_copy(update={"file": lots, "layer": None, "crs": None})
        space = _grid_space(study, files, codes) if is_grid else _parcel_space(cells, files)
        return cls(space, files, cells, findings, codes)

    @contextmanager
    def about(
        self, setting: str, source: Source, notes: list[str], needed: str = "polygon"
    ) -> Iterator[None]:
        """Name the setting and its file in any input error, and note the rows that are left out.

        These are the rows of its layer that lack what is `needed`, one of `DIMENSIONS`.
        """
        self._setting = setting
        with about(setting, self.cells if source.data is None else source):
            if count := self._count_rows_without(needed, source):
                notes.append(f"Rows of {setting} without a {needed}, left out: {count:,}.")
            yield

    def flag(self, problem: str, is_at_fault: np.ndarray) -> None:
        """Mark cells for the layer of offending features."""
        self.findings.flag(problem, self.space, np.flatnonzero(is_at_fault))

    def shares(self, source: Values, instead: pd.Series | None = None) -> Shares:
        """How the source's values divide each cell. `instead` stands in for its column."""
        if self.files.is_raster(source):
            raster = self.raster(source)
            shares = self.space.raster_shares(raster)
            self.check_place(source, shares.matrix.nnz > 0, raster.bounds, raster.crs)
            if len(shares.values) > MOST_RASTER_CODES:
                raise InputError(
                    f"it has {len(shares.values):,} different values, so it is no map of classes. "
                    "If it holds measurements, it belongs under [drivers], as numbers."
                )
            return shares
        return self._without_no_data(source, self._vector_shares(source, instead), are_codes=True)

    def numbers(self, source: Values) -> np.ndarray | Shares:
        """The source's mean over each cell or, if it holds text, its shares."""
        if isinstance(source.file, Raster) and source.file.values.dtype.kind not in "biuf":
            return self.shares(source)
        if self.files.is_raster(source):
            raster = self.raster(source, holds_codes=False)
            mean = self.space.raster_mean(raster)
            self.check_place(source, not np.isnan(mean).all(), raster.bounds, raster.crs)
            return mean
        shares = self._vector_shares(source, None)
        values = shares.values.infer_objects()
        numbers = _as_numbers(values) if is_numeric_dtype(values) else as_measurements(values)
        if numbers is None:
            return shares
        numeric = Shares(shares.matrix, pd.Index(numbers))
        return self._without_no_data(source, numeric, are_codes=False).mean()

    def nearby(self, source: Source) -> gpd.GeoDataFrame:
        """A layer that need not touch the cells, but must be of their part of the world."""
        layer, stride = self.files.layer(source), self.space.size // 100 + 1
        sample = shapely.multipoints(self.space.centres(slice(None, None, stride)))
        extent = shapely.box(*shapely.total_bounds(self.space.projection.shapes(layer.geometry)))
        # Degrees called metres lie at the CRS's origin, which may be in the same country.
        is_at_origin = not layer.crs.is_geographic and abs(layer.total_bounds).max() < 1000
        farthest = 10_000 if is_at_origin else FARTHEST
        self.check_place(source, extent.distance(sample) < farthest, layer.total_bounds, layer.crs)
        return layer

    def cover(self, source: Source) -> np.ndarray:
        layer = self.files.layer(source)
        if not (layer.geometry.geom_type.str.contains("Polygon|Collection", na=False)).any():
            raise InputError("it has no polygons to cover anything. Use distance_to for it.")
        cover = self.space.cover(layer.geometry)
        self.check_place(source, bool(cover.any()), layer.total_bounds, layer.crs)
        return cover

    def column(self, source: Values, name: str | None = None) -> Any:
        """The whole column that a vector source names, or another of its layer."""
        if source.file is None and not isinstance(self.space, ParcelSpace):
            raise InputError(f"a grid has no column '{source.column}'. Name the file that has it.")
        layer = self.files.layer(self.cells if self._is_cells_column(source) else source)
        return column_of(layer, name or source.column)

    def is_by_row(self, source: Values) -> bool:
        """Whether the source has one value for each row of the cells, and no place of its own."""
        is_array = isinstance(source.file, np.ndarray | pd.Series)
        return is_array or (not self.files.is_raster(source) and self._is_cells_column(source))

    def _count_rows_without(self, needed: str, source: Source) -> int:
        is_layer = isinstance(source.data, Path | gpd.GeoDataFrame)
        is_of_cells = source.file is not None and self._is_cells_column(source)
        if not is_layer or is_of_cells or self.files.is_raster(source):
            return 0
        shapes = self.files.layer(source).geometry.to_numpy()
        parts, row = simple_parts(shapes)
        is_used = np.isin(shapely.get_dimensions(parts), DIMENSIONS[needed])
        return len(shapes) - len(np.unique(row[is_used]))

    def _vector_shares(self, source: Values, instead: pd.Series | None) -> Shares:
        if isinstance(source.file, np.ndarray | pd.Series):
            return self.space.array_shares(self._in_row_order(source.file))
        column = self.column(source) if instead is None else instead
        if self._is_cells_column(source):
            return self.space.array_shares(column)
        layer = self.files.layer(source)
        if not (shapely.get_dimensions(layer.geometry.to_numpy()) == 2).any():
            raise InputError(
                "it has no polygons to give the cells a value. Use distance_to for it."
            )
        if isinstance(source, ZoningTable):  # Zones that overlap all apply.
            shares = self.space.polygon_shares(layer.geometry, column)
        else:
            shares = self.space.land_shares(layer.geometry, column)
        self.check_place(source, shares.matrix.nnz > 0, layer.total_bounds, layer.crs)
        return shares

    def _without_no_data(self, source: Values, shares: Shares, *, are_codes: bool) -> Shares:
        numbers = _as_numbers(shares.values)
        is_value = np.isfinite(numbers)
        no_data = self.files.no_data(
            source, numbers[is_value], are_codes=are_codes, codes=self._codes_in(source)
        )
        kept = (is_value | are_codes) & ~is_any_of(numbers, no_data)
        return shares if kept.all() else shares.of_values(np.flatnonzero(kept))

    def _is_cells_column(self, source: Source) -> bool:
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

    def raster(self, source: Values, *, holds_codes: bool = True) -> Raster:
        """The part of a raster source that lies around the cells."""
        raster = self.files.raster(
            source, self.space, holds_codes=holds_codes, codes=self._codes_in(source)
        )
        if raster.crs is None and isinstance(self.space, ParcelSpace):
            raise InputError(NO_CRS)
        return raster

    def _codes_in(self, source: Source) -> Codes:
        return self.codes if isinstance(source, DatedMap) else {}

    def check_place(self, source: Source, overlaps: bool, bounds: np.ndarray, crs: Any) -> None:
        space, crs = self.space, crs or self.space.projection.crs
        if not overlaps:
            x, y = space.projection.ring_in(crs, space.bounds)
            raise InputError(
                f"it has no value on any cell. It spans {_extent(*bounds)} and the cells span "
                f"{_extent(x.min(), y.min(), x.max(), y.max())}. Check the file and its CRS."
            )
        error = space.projection.datum_error(crs)
        if error > np.sqrt(np.median(space.areas[:: space.size // 1000 + 1])):
            name = source.data.name if isinstance(source.data, Path) else self._setting
            shift = "knows no shift" if np.isinf(error) else f"rates at {error:g} m the shift"
            self.files.note(
                f"{name} may be misplaced: PROJ {shift} from its datum to that of the cells. "
                "Transform it in a GIS that has the region's datum grids."
            )


def _parcel_space(cells: CellsTable, files: Files) -> ParcelSpace:
    with about("cells", cells):
        layer = files.layer(cells)
        ids = column_of(layer, cells.id) if cells.id else None
        if ids is not None and ids.dtype.kind == "f" and (ids.abs() >= 2.0**63).any():
            raise InputError(
                f"the id '{cells.id}' has too many digits for a number, and would be rounded. "
                "Where it still has all its digits, store it as text."
            )
        return ParcelSpace(layer, id=cells.id)


def _grid_space(study: StudyFile, files: Files, codes: Codes) -> GridSpace:
    """The pixels that have a class at the start, within the cells file's mask.

    If the cells file is itself a dated map it only gives the grid: its gaps are that year's.
    """
    year = study.run.simulate[0]
    cells, start = study.cells, study.land_use[year]
    with about("cells", cells):
        grid = files.raster(cells) if files.is_raster(cells) else _placed(cells, files.default_crs)
        if grid.crs is None:
            raise InputError(NO_CRS)
        valid, first = grid.valid, None
    with about(f"land_use.{year}", start):
        if files.is_raster(start):
            raster = files.raster(start, codes=codes)
            first = aligned(raster, valid.shape, grid.transform, grid.crs, Resampling.nearest)
        elif np.shape(start.file) == valid.shape and isinstance(start.file, np.ndarray):
            first = Raster(start.file, grid.transform, grid.crs)
    if first is not None and first.valid.any():
        is_dated = any(files.is_same(cells, dated) for dated in study.land_use.values())
        valid = first.valid & (valid | is_dated)
    with about("cells", cells):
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


def _as_numbers(values: pd.Index) -> np.ndarray:
    """NaN for text that is no number."""
    if not is_numeric_dtype(values):
        values = pd.to_numeric(values.astype(str), errors="coerce")
    return values.to_numpy(float, na_value=np.nan)


def _extent(west: float, south: float, east: float, north: float) -> str:
    return f"x {west:.7g} to {east:.7g}, y {south:.7g} to {north:.7g}"


def spelt_alike(shares: Shares, known: Mapping[str, str]) -> Shares:
    """Merge the spellings of each label under its known name, or else its commonest spelling."""
    names, found = list(known.values()), match_labels(shares.values, known)
    commonest: dict[str, str] = {}
    for value in shares.values[np.argsort(-shares.matrix.sum(axis=0), kind="stable")]:
        key = spelling(value)
        commonest.setdefault(
            key, " ".join(value.split()) if key and isinstance(value, str) else key
        )
    pairs = zip(shares.values, found, strict=True)
    return shares.renamed(
        [names[k] if k >= 0 else commonest[spelling(v)] or None for v, k in pairs]
    )


def prevailing_label(shares: Shares, *, gaps_compete: bool) -> pd.Categorical:
    """The label on most of each cell. Of equals it is the rarer, as of a district within a town."""
    shares = spelt_alike(shares, {})
    labels = shares.rarest_first().largest(gaps_compete=gaps_compete)
    return labels.reorder_categories(shares.values).remove_unused_categories()
