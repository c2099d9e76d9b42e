"""A grid's results as GeoTIFFs, each with a style beside it that QGIS applies by itself."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from parcelca.analysis.columns import AMOUNTS
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.writing import palette
from parcelca.io.writing.qgis_styles import Style, column_styles, raster_qml, run_styles
from parcelca.io.writing.reportable import Reportable
from parcelca.space.grid import GridSpace


def write_geotiffs(result: Reportable, space: GridSpace, folder: Path) -> None:
    columns, styles = result.columns, column_styles(result)
    codes = {"simulated": raster_codes(result.inputs.scheme)}
    if "agreement" in columns:
        codes["agreement"] = np.array([*range(len(styles["agreement"].entries)), 255], np.uint8)

    def read(column: str) -> np.ndarray:
        return _as_pixels(column, columns[column], codes)

    for column, numbers in codes.items():
        _write_classes(folder / f"{column}.tif", space, [column], read, numbers, styles[column])
    # In single precision 0.2 is a little more than 0.2, and would fall into the next class.
    ranges = [(float(np.float32(top)), text, c) for top, text, c in styles["freq_change"].entries]
    bands = [column for column in columns if column.startswith("freq_")]
    style = styles["freq_change"]._replace(entries=ranges)
    _write_bands(folder / "frequency.tif", space, bands, read, np.float32(np.nan), style)
    _write_bands(folder / "year.tif", space, ["year"], read, np.int16(0), styles["year"])
    if result.inputs.constraints or result.inputs.zoning.protected.any() or "homes_new" in columns:
        # The first band is the one that is styled.
        bands = [column for column in AMOUNTS[::-1] if column in columns]
        name = "homes" if "homes_new" in columns else "buildable"
        _write_bands(
            folder / f"{name}.tif", space, bands, read, np.float32(np.nan), styles.get(bands[0])
        )


def write_run_geotiffs(
    result: Reportable, runs: dict[str, int], space: GridSpace, folder: Path
) -> None:
    """A file for each column, with a band for each of the runs, which are numbers by name."""
    codes, styles = {"simulated": raster_codes(result.inputs.scheme)}, run_styles(result)

    def read(column: str, run: str) -> np.ndarray:
        return _as_pixels(column, result.run_columns(runs[run]).derive(column), codes)

    for column in result.run_columns(1).names[1:]:
        bands = folder / f"runs_{column}.tif", space, [*runs], partial(read, column)
        if column in codes:
            _write_classes(*bands, codes[column], styles[column])
        else:
            nodata = np.int16(0) if column == "year" else np.float32(np.nan)
            _write_bands(*bands, nodata, styles.get(column))


def _as_pixels(column: str, values: Any, codes: dict[str, np.ndarray]) -> np.ndarray:
    if column in codes:
        return codes[column][values.codes]
    return values.to_numpy(np.int16, na_value=0) if column == "year" else values


def _write_classes(
    path: Path,
    space: GridSpace,
    bands: Sequence[str],
    read: Callable[[str], np.ndarray],
    codes: np.ndarray,
    style: Style,
) -> None:
    """`codes` has one for each entry of the style, and then no-data."""
    coded = list(zip(codes.tolist(), style.entries, strict=False))
    style = style._replace(entries=[(code, label, colour) for code, (_, label, colour) in coded])
    tags = {f"class_{code}": name for code, (name, _, _) in coded}
    _write_bands(path, space, bands, read, codes[-1], style, **tags)


def raster_codes(scheme: ClassScheme) -> np.ndarray:
    """Each class's first code if these are distinct whole numbers, else 1, 2, ...; then no-data."""
    keys = [label_key(land_class.codes[0]) for land_class in scheme.classes]
    codes = [int(key) for key in keys if re.fullmatch(r"-?\d{1,9}", key)]
    if len(set(codes)) < len(keys):
        codes = list(range(1, len(keys) + 1))
    codes.append(0 if 0 not in codes else max(254, *codes) + 1)
    dtype = np.min_scalar_type(max(codes)) if min(codes) >= 0 else np.dtype(np.int32)
    return np.array(codes, dtype)


def _write_bands(
    path: Path,
    space: GridSpace,
    bands: Sequence[str],
    read: Callable[[str], np.ndarray],
    nodata: np.number[Any],
    style: Style | None,
    **tags: str,
) -> None:
    """Write one band at a time, in the type of `nodata`, so that only one is ever in memory."""
    with rasterio.MemoryFile() as packed:
        with packed.open(
            driver="GTiff",
            height=space.shape[0],
            width=space.shape[1],
            count=len(bands),
            dtype=nodata.dtype,
            nodata=nodata,
            crs=space.projection.crs,
            transform=space.transform,
            tiled=True,
            interleave="band",
            photometric="minisblack",
            compress="deflate",
            zlevel=1,
            bigtiff="if_safer",
        ) as file:
            file.update_tags(**tags)
            # TIFF has no colour table for other types, or for several bands.
            if style and len(bands) == 1 and nodata.dtype in (np.uint8, np.uint16):
                file.write_colormap(1, {code: palette.rgb(c) for code, _, c in style.entries})
            for band, name in enumerate(bands, start=1):
                values = space.to_map(read(name).astype(nodata.dtype, copy=False)).values
                file.write(np.ma.filled(values, nodata), band)
                file.set_band_description(band, name)
        # GDAL raises no error if the disk fills up while it closes a file.
        path.write_bytes(packed.getbuffer())
    if style:
        path.with_suffix(".qml").write_text(raster_qml(style), encoding="utf-8")
