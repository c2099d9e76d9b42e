"""A grid's results as GeoTIFFs, each with a style beside it that QGIS applies by itself."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from parcelca.analysis.metrics import Agreement
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.writing import palette
from parcelca.io.writing.geopackage import frequency_ranges
from parcelca.io.writing.qgis_styles import Entry, pixels_by_range, pixels_by_value
from parcelca.io.writing.reportable import Reportable
from parcelca.space.grid import GridSpace


def write_geotiffs(result: Reportable, space: GridSpace, folder: Path) -> None:
    scheme, ensemble = result.inputs.scheme, result.ensemble
    codes = raster_codes(scheme)
    simulated = codes[result.simulated.applied_to(result.start)]
    names = dict(zip(codes.tolist(), scheme.names, strict=False))
    classes = list(zip(codes.tolist(), scheme.names, palette.class_colours(scheme), strict=False))
    _write_classes(folder / "simulated.tif", space, simulated, codes[-1], names, classes)

    def frequency(band: int) -> np.ndarray:
        return ensemble.frequency_of(band - 1) if band else ensemble.frequency_of_change()

    bands = [f"freq_{name}" for name in ("change", *scheme.names)]
    # In single precision 0.2 is a little more than 0.2, and would fall into the next class.
    ranges = [
        (float(np.float32(str(top))), text, colour) for top, text, colour in frequency_ranges()
    ]
    style = pixels_by_range(ranges)
    _write_bands(folder / "frequency.tif", space, bands, frequency, np.float32(np.nan), style)
    year = np.nan_to_num(ensemble.year_of_change()).round()
    style = pixels_by_range(palette.year_classes(*result.study.run.simulate))
    _write_bands(folder / "year.tif", space, ["year"], lambda _: year, np.int16(0), style)
    if result.validation:
        kinds = result.validation.agreement(result.simulated).codes
        looks = {Agreement.NO_CHANGE: ("No change", palette.UNCHANGED)} | palette.AGREEMENT_CLASSES
        names = {kind.value: kind.name.lower() for kind in Agreement}
        classes = [(kind.value, text, colour) for kind, (text, colour) in looks.items()]
        _write_classes(folder / "agreement.tif", space, kinds, np.uint8(255), names, classes)


def raster_codes(scheme: ClassScheme) -> np.ndarray:
    """Each class's first code if all are whole numbers, otherwise 1, 2, ...; then no-data."""
    keys = [label_key(land_class.codes[0]) for land_class in scheme.classes]
    is_whole = all(re.fullmatch(r"-?\d+", key) for key in keys)
    codes = [int(key) for key in keys] if is_whole else list(range(1, len(keys) + 1))
    codes.append(0 if 0 not in codes else max(254, *codes) + 1)
    dtype = np.min_scalar_type(max(codes)) if min(codes) >= 0 else np.dtype(np.int32)
    return np.array(codes, dtype)


def _write_classes(
    path: Path,
    space: GridSpace,
    values: np.ndarray,
    nodata: np.number[Any],
    names: Mapping[int, str],
    classes: Sequence[Entry],
) -> None:
    def label(file: Any) -> None:
        file.update_tags(**{f"class_{code}": name for code, name in names.items()})
        if nodata.dtype in (np.uint8, np.uint16):  # TIFF has no colour table for other types.
            file.write_colormap(1, {code: palette.rgb(colour) for code, _, colour in classes})

    style = pixels_by_value(classes)
    _write_bands(path, space, [path.stem], lambda _: values, nodata, style, label)


def _write_bands(
    path: Path,
    space: GridSpace,
    names: Sequence[str],
    values_of: Callable[[int], np.ndarray],
    nodata: np.number[Any],
    style: str,
    label: Callable[[Any], None] = lambda _: None,
) -> None:
    """Write one band at a time, in the type of `nodata`, so that only one is ever in memory."""
    with rasterio.MemoryFile() as packed:
        with packed.open(
            driver="GTiff",
            height=space.shape[0],
            width=space.shape[1],
            count=len(names),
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
            label(file)
            for band, name in enumerate(names):
                values = space.to_map(values_of(band).astype(nodata.dtype)).values
                file.write(np.ma.filled(values, nodata), band + 1)
                file.set_band_description(band + 1, name)
        # GDAL raises no error if the disk fills up while it closes a file.
        path.write_bytes(packed.getbuffer())
    path.with_suffix(".qml").write_text(style, encoding="utf-8")
