"""The study's zones: each cell's rules, and the pieces of parcels that are cut along them."""

from collections.abc import Iterable
from copy import deepcopy
from itertools import chain
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import features

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values, ZoningTable
from parcelca.errors import InputError, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, match_labels, spelling
from parcelca.io.reading.labels import read_overlay
from parcelca.io.reading.layers import LayerReader
from parcelca.planning.zoning import Zoning
from parcelca.settings import is_same
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace
from parcelca.space.shares import Shares


def read_zoning(
    table: ZoningTable | None, reader: LayerReader, scheme: ClassScheme, notes: list[str]
) -> Zoning:
    if table is None:
        return Zoning.none(reader.space.size, scheme)
    with reader.about("zoning", table, notes):
        parts = _kept_overlay(table, reader)
        known = sorted(set().union(*parts.values))
        if table.column and not reader.files.is_raster(table):
            # A zone of the layer may lie outside the study area, and is no typing error.
            known = [*reader.column(table).dropna().unique(), *known]
        ruled = [*table.protected, *table.protected_in_training, *chain(*table.only.values())]
        found = {label: match_labels([label], known)[0] for label in ruled}
        if unknown := [label for label, at in found.items() if at < 0]:
            raise InputError(*(f"it has no zone '{z}'. {suggestion(z, known)}" for z in unknown))

        def named(labels: Iterable[int | float | str]) -> list[str]:
            return [known[found[label]] for label in labels]

        return Zoning.of_zones(
            parts,
            scheme,
            protected=named(table.protected),
            protected_in_training=named(table.protected_in_training),
            only={name: named(labels) for name, labels in table.only.items()},
            protected_share=table.protected_development,
        )


def _kept_overlay(table: ZoningTable, reader: LayerReader) -> Shares:
    """Other rules for the same zones need no new overlay, unless their data has changed."""
    if reader.is_by_row(table):
        return read_overlay(table, reader)
    files, key = reader.files, table.model_dump_json(include=set(Values.model_fields))
    state = files.stamps(table.file) if isinstance(table.file, Path) else table.file
    if key not in reader.overlays or not is_same(reader.overlays[key][0], state):
        earlier, files.repairs = files.repairs, []
        try:
            reader.overlays[key] = deepcopy(state), read_overlay(table, reader), files.repairs
        finally:
            files.repairs = earlier
    _, parts, repairs = reader.overlays[key]
    for repair in repairs:
        files.note(repair)
    return parts


def subdivided(
    study: StudyFile,
    reader: LayerReader,
    scheme: ClassScheme,
    maps: dict[int, np.ndarray],
    above_ha: float,
) -> PieceSpace:
    """Cut the large parcels that can change at the start, or could when training began.

    Were the latter left whole, the fit would learn that whole parcels are the ones built on.
    """
    start = study.run.simulate[0]
    first = min(study.train[0], start) if study.train else start
    can_change = scheme.gives[maps[start]] | scheme.gives[maps[first]]
    zones = _zone_polygons(study.zoning, reader) if study.zoning else None
    with prefix_errors("cells.split_above_ha"):
        if not isinstance(reader.space, ParcelSpace):
            raise InputError("only parcels can be cut, and these cells are a grid. Leave it out.")
        return PieceSpace(reader.space, above_ha, among=can_change, zones=zones)


def _zone_polygons(table: ZoningTable, reader: LayerReader) -> gpd.GeoSeries | None:
    """Indexed by zone. None where zones are given for whole parcels."""
    if reader.is_by_row(table):
        return None
    with reader.about("zoning", table, []):
        if not reader.files.is_raster(table):
            polygons, labels = reader.files.layer(table).geometry, reader.column(table)
            keys = labels.map(spelling, na_action="ignore").to_numpy()
            return polygons.set_axis(keys)[pd.notna(keys) & (keys != "")]
        raster = reader.raster(table)
        codes = pd.factorize(np.ma.getdata(raster.values).ravel())[0].astype(np.int32)
        traced = list(
            features.shapes(
                codes.reshape(raster.values.shape), raster.valid, transform=raster.transform
            )
        )
        outlines = [shapely.geometry.shape(outline) for outline, _ in traced]
        return gpd.GeoSeries(outlines, [code for _, code in traced], crs=raster.crs)
