"""From the study's road layer and targets to a network."""

import numpy as np
import pandas as pd
import shapely

from parcelca.config.sources import RoadsTable
from parcelca.errors import InputError, listed
from parcelca.factors.accessibility import count_cut_off
from parcelca.factors.roads import RoadNetwork
from parcelca.io.reading.files import column_of
from parcelca.io.reading.layers import LayerReader
from parcelca.space.geometry.parts import simple_parts

KM_PER_MILE = 1.609344


def read_roads(table: RoadsTable, reader: LayerReader, notes: list[str]) -> RoadNetwork:
    projection = reader.space.projection
    with reader.about("roads.targets", table.targets):
        places, _ = simple_parts(projection.shapes(reader.nearby(table.targets).geometry))
        targets = shapely.get_coordinates(shapely.point_on_surface(places))
    with reader.about("roads", table):
        layer = reader.nearby(table)
        parts, row = simple_parts(projection.shapes(layer.geometry))
        is_line = shapely.get_dimensions(parts) == 1
        lines, row = parts[is_line], row[is_line]
        if not len(lines):
            raise InputError("it has no lines. Roads must be centrelines.")
        if isinstance(table.speed, str):
            speeds = _filled(
                speeds_kmh(column_of(layer, table.speed).iloc[row]), table.speed, notes
            )
        else:
            speeds = np.full(len(lines), table.speed)
        network = RoadNetwork.build(lines, speeds / 3.6, targets)
    if cut_off := count_cut_off(network, reader.space.centres()):
        notes.append(
            f"Cells on a road that reaches no target, served by the nearest that does: {cut_off:,}."
        )
    return network


def speeds_kmh(column: pd.Series) -> np.ndarray:
    """Speeds as OpenStreetMap writes them; NaN where there is none.

    >>> speeds_kmh(pd.Series(["50", "10 mph", "30;50", "signals", None])).round().tolist()
    [50.0, 16.0, 30.0, nan, nan]
    """
    text = column.astype("string").str.lower()
    number = text.str.extract(r"^\W*?(-?\d+(?:[.,]\d+)?)")[0].str.replace(",", ".").astype(float)
    kmh = number.to_numpy() * np.where(text.str.contains("mph", na=False), KM_PER_MILE, 1)
    return np.where(kmh > 0, kmh, np.nan)


def _filled(speeds: np.ndarray, column: str, notes: list[str]) -> np.ndarray:
    missing = np.isnan(speeds)
    if missing.all():
        raise InputError(f"the column {listed([column])} holds no speed. Give speed = 50 instead.")
    if missing.any():
        median = float(np.median(speeds[~missing]))
        notes.append(
            f"Roads without a speed, given the median {median:.0f} km/h: {missing.sum():,}."
        )
        return np.where(missing, median, speeds)
    return speeds
