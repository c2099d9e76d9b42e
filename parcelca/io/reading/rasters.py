"""Opening raster files, reading the pixels around the cells, and telling no-data from values."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pyproj import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine, from_gcps

from parcelca.errors import InputError
from parcelca.runtime.memory import check_fits
from parcelca.space.cellspace import CellSpace
from parcelca.space.grid import MOST_PIXELS
from parcelca.space.projection import unwrap, world_width
from parcelca.space.raster import NEARLY_ON_GRID, Raster, applied, check_position, corners_of

# GDAL is told the format, so that a file cannot pass for one that points to a URL.
RASTER_DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".img": "HFA",
    ".asc": "AAIGrid",
    ".rst": "RST",
    ".bil": "EHdr",
    ".sdat": "SAGA",
}
BYTES_PER_PIXEL = 20
"""While a raster is brought onto the cells."""
SENTINELS = (-9999, -9999.9, -32767, -32768, -99999, -999999, -2147483647, -2147483648)
SENTINELS_IF_FAR = (-999, 255, 9999, 32767, 65535, 99999, 2147483647, 4294967295)
"""These may be true values, so they count only if they lie far outside all the others."""
HUGE = 1e30


@contextmanager
def open_raster(path: Path, band: int | None) -> Iterator[Any]:
    """The rasterio dataset of a file that has the band, or else only one."""
    try:
        # GDAL opens a raster's mask file in whatever format it finds.
        for mask in path.parent.iterdir():
            if mask.name.lower() == f"{path.name}.msk".lower():
                with mask.open("rb") as file:
                    if b"\0" not in file.read(4):
                        raise InputError(f"its mask {mask.name} is no GeoTIFF. Remove that file.")
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.Env(CPL_VSIL_CURL_ALLOWED_FILENAME="none"),
            rasterio.open(path, driver=RASTER_DRIVERS[path.suffix.lower()]) as file,
        ):
            if (band or file.count) > (file.count if band else 1):
                raise InputError(f"it has {file.count} bands. Choose one, as in band = 1.")
            yield file
    except (RasterioError, CRSError, OSError) as error:
        raise InputError(
            f"it cannot be read as a raster ({error}). Export it again as a GeoTIFF."
        ) from None


def position_of(file: Any) -> tuple[Affine, Any]:
    """A dataset's transform and CRS, from its ground control points if it has nothing else."""
    points, crs = file.gcps
    if not (points and file.transform.is_identity):
        return file.transform, file.crs
    transform = from_gcps(points)
    x, y, *pixel = np.array([(point.x, point.y, point.col, point.row) for point in points]).T
    if (
        transform.is_degenerate
        or abs(np.subtract(applied(~transform, x, y), pixel)).max() > NEARLY_ON_GRID
    ):
        raise InputError("its control points lie on no regular grid. Warp it, as with gdalwarp.")
    return transform, crs


def read_around(
    space: CellSpace | None,
    read: Callable[[slice, slice], np.ndarray],
    shape: tuple[int, ...],
    transform: Affine,
    crs: Any,
) -> Raster:
    """The pixels under the cells and a margin, by `read(rows, columns)`; all if there are none."""
    check_position(shape, transform, crs)
    found = _window(space, shape, transform, crs) if space and crs else None
    top, bottom, left, right, turn = found or (0, shape[0], 0, shape[1], shape[1])
    pixels = (bottom - top) * (right - left)
    remedy = "Clip it to the study area, or resample it to larger pixels."
    if pixels > MOST_PIXELS:
        raise InputError(f"it has {pixels:,} pixels, and the limit is {MOST_PIXELS:,}. {remedy}")
    check_fits(pixels * BYTES_PER_PIXEL, f"its {pixels:,} pixels", remedy)
    values = read(slice(top, bottom), slice(left, min(right, turn)))
    if right > turn:
        values = np.ma.hstack([values, read(slice(top, bottom), slice(0, right - turn))])
    t, (x, y) = transform, applied(transform, np.array(left), np.array(top))
    return Raster(values, Affine(t.a, t.b, float(x), t.d, t.e, float(y)), crs)


def _window(
    space: CellSpace, shape: tuple[int, ...], transform: Affine, crs: Any
) -> tuple[int, ...] | None:
    """Top, bottom, left, right, and the column at which a map of the world starts again."""
    x, y = space.projection.ring_in(crs, space.bounds)
    if not np.isfinite(x + y).all():
        return None
    ends, _ = corners_of(transform, shape)
    x = x + (unwrap(x[0], crs, ends.mean(), np.ptp(ends)) - x[0])
    columns, rows = applied(~transform, x, y)
    top, bottom = max(int(rows.min()) - 2, 0), min(int(rows.max()) + 3, shape[0])
    left, right = int(columns.min()) - 2, int(columns.max()) + 3
    turn = round(world_width(CRS.from_user_input(crs)) / abs(transform.a or np.inf))
    if right - left < turn <= shape[1] and 0 <= top < bottom:
        return top, bottom, left % turn, left % turn + right - left, turn
    left, right = max(left, 0), min(right, shape[1])
    return (top, bottom, left, right, shape[1]) if top < bottom and left < right else None


def is_any_of(values: np.ndarray, numbers: list[float]) -> np.ndarray:
    """Compared in single precision where the values are, so that -3.4e38 matches."""
    with np.errstate(over="ignore"):
        return np.isin(
            values, np.array(numbers, values.dtype if values.dtype.kind == "f" else float)
        )


def sentinels(values: np.ndarray, *, are_codes: bool) -> list[float]:
    """The sentinels among finite numbers. Any positive number can be a class's code.

    >>> sentinels(np.array([3, 255, -9999, 40]), are_codes=False)
    [-9999.0, 255.0]
    >>> sentinels(np.array([3, 255, 140]), are_codes=False)
    []
    """
    found: list[float] = []
    for extreme in (np.min, np.max):
        while len(values) and _is_sentinel(value := extreme(values), values, are_codes):
            found.append(float(value))
            values = values[values != value]
    return found


def _is_sentinel(value: float, values: np.ndarray, are_codes: bool) -> bool:
    if abs(float(value)) > HUGE or np.isclose(value, SENTINELS, rtol=0, atol=1e-3).any():
        return True
    if are_codes or float(value) not in SENTINELS_IF_FAR:
        return False
    rest = values[(values != value) & (abs(values.astype(float)) < HUGE)]
    low, high = (float(rest.min()), float(rest.max())) if len(rest) else (0, 0)
    return 0 < high - low < max(low - float(value), float(value) - high)
