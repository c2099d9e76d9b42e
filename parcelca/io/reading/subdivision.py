"""From `split_above_ha` to the pieces on which a study runs."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import features

from parcelca.config.schema import StudyFile
from parcelca.config.sources import ZoningTable
from parcelca.errors import InputError, prefix_errors
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.reading.layers import LayerReader
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace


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
    with reader.about("zoning", table):
        if not reader.files.is_raster(table):
            polygons, labels = reader.files.layer(table).geometry, reader.column(table)
            keys = labels.map(label_key, na_action="ignore").to_numpy()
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
