"""From `split_above_ha` to the pieces on which a study runs."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import features

from parcelca.errors import InputError, concerning
from parcelca.factors.legend import Legend, label_key
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace
from parcelca.study.reading.layers import Layers
from parcelca.study.tables.schema import StudyFile
from parcelca.study.tables.sources import ZoningTable


def subdivided(
    study: StudyFile, layers: Layers, legend: Legend, maps: dict[int, np.ndarray], above_ha: float
) -> PieceSpace:
    """Cut the large parcels that can change at the start, or could when training began.

    Were the latter left whole, the fit would learn that whole parcels are the ones built on.
    """
    start = study.run.simulate[0]
    first = min(study.train[0], start) if study.train else start
    can_change = legend.gives[maps[start]] | legend.gives[maps[first]]
    zones = _zone_polygons(study.zoning, layers) if study.zoning else None
    with concerning("cells.split_above_ha"):
        if not isinstance(layers.space, ParcelSpace):
            raise InputError("only parcels can be cut, and these cells are a grid. Leave it out.")
        return PieceSpace(layers.space, above_ha, among=can_change, zones=zones)


def _zone_polygons(table: ZoningTable, layers: Layers) -> gpd.GeoSeries | None:
    """Indexed by zone. None where zones are given for whole parcels."""
    if layers.is_by_row(table):
        return None
    with layers.about("zoning", table):
        if not layers.files.is_raster(table):
            polygons, labels = layers.files.layer(table).geometry, layers.column(table)
            keys = labels.map(label_key, na_action="ignore").to_numpy()
            return polygons.set_axis(keys)[pd.notna(keys) & (keys != "")]
        raster = layers.raster(table)
        codes = pd.factorize(np.ma.getdata(raster.values).ravel())[0].astype(np.int32)
        traced = list(
            features.shapes(
                codes.reshape(raster.values.shape), raster.valid, transform=raster.transform
            )
        )
        outlines = [shapely.geometry.shape(outline) for outline, _ in traced]
        return gpd.GeoSeries(outlines, [code for _, code in traced], crs=raster.crs)
