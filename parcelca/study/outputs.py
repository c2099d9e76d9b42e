"""Writing a study's maps and tables."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import rasterio

from parcelca.analysis.metrics import Agreement
from parcelca.factors.legend import Legend, label_key
from parcelca.space.grid import GridSpace
from parcelca.study.outcome import Outcome

USUAL_FILES = ["metrics.json", "runs.csv", "demand.csv", "report.html", "provenance.json"]
"""What every run writes, to be checked before the work begins."""


def write_outputs(outcome: Outcome, folder: Path) -> None:
    space = outcome.inputs.space
    if isinstance(space, GridSpace):
        _write_rasters(outcome, space, folder)
    else:
        _write_parcels(outcome.table(), folder / "result.gpkg", "cells")
        if (pieces := outcome.pieces()) is not None:
            _write_parcels(pieces, folder / "result.gpkg", "pieces")
    write_json(outcome.metrics, folder / "metrics.json")
    tables = {
        "runs": outcome.ensemble.runs,
        "demand": outcome.demand,
        "districts": outcome.districts,
        **outcome.tables,
    }
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")


def write_json(content: Any, path: Path) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    text_columns = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: column.map(as_text) for name, column in text_columns.items()})
    table.rename(columns=as_text).to_csv(path, index=False, encoding="utf-8")


def raster_codes(legend: Legend) -> np.ndarray:
    """Each class's first code if all are whole numbers, otherwise 1, 2, ...; then no-data."""
    keys = [label_key(land_class.codes[0]) for land_class in legend.classes]
    is_whole = all(re.fullmatch(r"-?\d+", key) for key in keys)
    codes = [int(key) for key in keys] if is_whole else list(range(1, len(keys) + 1))
    codes.append(0 if 0 not in codes else max(254, *codes) + 1)
    dtype = np.min_scalar_type(max(codes)) if min(codes) >= 0 else np.dtype(np.int32)
    return np.array(codes, dtype)


def _write_parcels(table: Any, path: Path, layer: str) -> None:
    # GeoPackage keeps two columns of its own, whose usual names the user's id may have.
    taken = {name.casefold() for name in table.columns}
    own = {"FID": "fid", "GEOMETRY_NAME": "geom"}
    options = {key: f"{name}_" if name in taken else name for key, name in own.items()}
    pyogrio.write_dataframe(table, path, layer=layer, driver="GPKG", layer_options=options)


def _write_rasters(outcome: Outcome, space: GridSpace, folder: Path) -> None:
    legend, ensemble = outcome.inputs.legend, outcome.ensemble
    codes = raster_codes(legend)
    simulated = codes[outcome.simulated.applied_to(outcome.start)]
    names = {f"class_{code}": name for code, name in zip(codes, legend.names, strict=False)}
    _write_bands(
        folder / "simulated.tif", space, ["simulated"], lambda _: simulated, codes[-1], names
    )

    def frequency(band: int) -> np.ndarray:
        return ensemble.frequency_of(band - 1) if band else ensemble.frequency_of_change()

    bands = [f"freq_{name}" for name in ("change", *legend.names)]
    _write_bands(folder / "frequency.tif", space, bands, frequency, np.float32(np.nan))
    year = np.nan_to_num(ensemble.year_of_change()).round()
    _write_bands(folder / "year.tif", space, ["year"], lambda _: year, np.int16(0))
    if outcome.validation:
        kinds = outcome.validation.agreement(outcome.simulated).codes
        names = {f"class_{kind.value}": kind.name.lower() for kind in Agreement}
        _write_bands(
            folder / "agreement.tif", space, ["agreement"], lambda _: kinds, np.uint8(255), names
        )


def _write_bands(
    path: Path,
    space: GridSpace,
    names: Sequence[str],
    values_of: Callable[[int], np.ndarray],
    nodata: np.number[Any],
    tags: Mapping[str, str] | None = None,
) -> None:
    """Write one band at a time, in the type of `nodata`, so that only one is ever in memory."""
    with rasterio.open(
        path,
        "w",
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
        for band, name in enumerate(names):
            values = space.to_map(values_of(band).astype(nodata.dtype)).values
            file.write(np.ma.filled(values, nodata), band + 1)
            file.set_band_description(band + 1, name)
        file.update_tags(**(tags or {}))
