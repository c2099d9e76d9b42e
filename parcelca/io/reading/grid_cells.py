"""Which pixels are the cells of a grid."""

import numpy as np
from rasterio.transform import Affine
from rasterio.warp import Resampling

from parcelca.config.schema import StudyFile
from parcelca.config.sources import CellsTable
from parcelca.errors import InputError
from parcelca.io.reading.files import NO_CRS, Files
from parcelca.io.reading.sources import about
from parcelca.space.grid import GridSpace, aligned
from parcelca.space.raster import Raster

LOCAL_METRES = 'LOCAL_CS["local",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'


def grid_space(study: StudyFile, files: Files) -> GridSpace:
    """The pixels that have a class at the start, within the cells file's mask.

    If the cells file is itself a dated map it only gives the grid: its gaps are that year's.
    """
    year = study.run.simulate[0]
    cells, start = study.cells, study.land_use[year]
    with about("cells", cells):
        grid = files.raster(cells) if files.is_raster(cells) else _placed(cells, files.default_crs)
        if grid.crs is None:
            raise InputError(NO_CRS)
    valid = grid.valid
    with about(f"land_use.{year}", start):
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
