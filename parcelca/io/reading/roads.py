"""From the study's road layer and targets to a network."""

import re

import numpy as np
import pandas as pd
import shapely

from parcelca.config.sources import RoadsTable, Source
from parcelca.errors import InputError
from parcelca.factors.accessibility import count_cut_off
from parcelca.factors.roads import RoadNetwork
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.layers import LayerReader
from parcelca.space.geometry.parts import simple_parts
from parcelca.space.neighbourhood import TOUCHING

MPH, KNOT = 1.609344, 1.852
REACH = 100
"""The metres over which the end of an added road joins the nearest other."""
FASTEST = 300
"""A higher number of km/h, such as 999, stands for no value."""
# OpenStreetMap's words for a speed, in km/h: the usual limit, and countries that have another.
# `none` is Germany's advised speed on motorways without a limit.
IMPLICIT_SPEEDS: dict[str, tuple[float, dict[float, str]]] = {
    "none": (130, {}),
    "walk": (5, {}),
    "living_street": (20, {5: "at de", 10: "rs"}),
    "bicycle_road": (30, {}),
    "cyclestreet": (30, {}),
    "urban": (50, {30: "be-bru ph", 30 * MPH: "gb uk", 60: "by kz ru", 70: "uz"}),
    "rural": (90, {70: "be-bru be-vlg se", 80: "ch dk fi fr nl no ph rs", 100: "at de uz"}),
    "trunk": (110, {90: "es sk", 100: "at ch fi nl pt ro rs", 120: "be bg"}),
    "motorway": (130, {110: "by ru uz", 70 * MPH: "gb uk", 120: "be ch es fi pt", 140: "bg pl"}),
    "nsl_restricted": (30 * MPH, {}),
    "nsl_single": (60 * MPH, {}),
    "nsl_dual": (70 * MPH, {}),
}


def read_roads(table: RoadsTable, reader: LayerReader, notes: list[str]) -> RoadNetwork:
    projection = reader.space.projection
    places = read_parts("roads.targets", [table.targets, *table.add_targets], reader, notes)
    targets = shapely.get_coordinates(shapely.point_on_surface(places))
    added = read_parts("roads.add", table.add, reader, notes)
    if (shapely.get_dimensions(added) != 1).any():
        raise InputError("roads.add: it has other shapes than lines. Roads must be centrelines.")
    with reader.about("roads", table, notes, "line"):
        layer = reader.nearby(table)
        parts, row = simple_parts(projection.shapes(layer.geometry))
        is_line = shapely.get_dimensions(parts) == 1
        lines, row = parts[is_line], row[is_line]
        if not len(lines):
            raise InputError("it has no lines. Roads must be centrelines.")
        if isinstance(table.speed, str):
            speeds = _filled_speeds(column_of(layer, table.speed).iloc[row], notes)
        else:
            speeds = np.full(len(lines), table.speed)
        usual = np.median(speeds)
        for road in added:
            lines, former = _with_road(lines, road)
            speeds = np.append(speeds, usual)[former]
        network = RoadNetwork.build(lines, speeds / 3.6, targets)
    if table.add or table.add_targets:  # A what-if does not wait for a count over all cells.
        stray = shapely.STRtree(shapely.linestrings(network.cut_off.reshape(-1, 2, 2)))
        middles = shapely.line_interpolate_point(added, 0.5, normalized=True)
        if count := len({*stray.query(middles, "dwithin", TOUCHING)[0]}):
            notes.append(f"New roads that join no way to a target, and shorten no trip: {count:,}.")
    elif cut_off := count_cut_off(network, reader.space.centres()):
        notes.append(
            f"Cells on a road that reaches no target, served by the nearest that does: {cut_off:,}."
        )
    return network


def read_parts(
    setting: str, sources: list[Source], reader: LayerReader, notes: list[str]
) -> np.ndarray:
    """The single points, lines and polygons of some layers, in metres."""
    found = np.array([], object)
    for source in sources:
        with reader.about(setting, source, notes, "geometry"):
            parts, _ = simple_parts(reader.space.projection.shapes(reader.nearby(source).geometry))
            found = np.append(found, parts)
    return found


def _with_road(lines: np.ndarray, road: shapely.LineString) -> tuple[np.ndarray, np.ndarray]:
    """With junctions wherever the road meets others. Also returns each line's former position."""
    tree, ends = shapely.STRtree(lines), shapely.get_point(road, [0, -1])
    end, nearest = tree.query_nearest(ends, max_distance=REACH, all_matches=False)
    links = shapely.shortest_line(ends[end], lines[nearest])
    crossed, lines = tree.query(road, "intersects"), lines.copy()
    own = (
        shapely.difference(road, shapely.multilinestrings(lines[crossed])) if len(crossed) else road
    )
    # Taking one line from another cuts it where the two cross.
    lines[crossed] = shapely.difference(lines[crossed], own)
    parts, former = simple_parts(np.array([*lines, own, *links[shapely.length(links) > 0]]))
    return parts, former.clip(max=len(lines))


def speeds_kmh(column: pd.Series) -> np.ndarray:
    """Speeds as OpenStreetMap writes them; NaN where there is none.

    >>> speeds_kmh(pd.Series(["10 mph", "30;50", "RU:rural", "signals", None])).round().tolist()
    [16.0, 30.0, 90.0, nan, nan]
    """
    unit = MPH if "mph" in str(column.name).lower() else 1
    at, distinct = pd.factorize(column)
    kmh = np.array([*(_speed_kmh(str(text), unit) for text in distinct), np.nan])[at]
    return np.where((kmh > 0) & (kmh <= FASTEST), kmh, np.nan)


def _speed_kmh(text: str, unit: float) -> float:
    """Of several speeds the first counts. Python writes a missing value as None."""
    text = text.replace("None", "").lower()
    if number := re.match(r"\W*?(-?\d+(?:[.,]\d+)?)", text):
        units = {"mph": MPH, "kn": KNOT, "km": 1, "kph": 1}
        unit = next((kmh for name, kmh in units.items() if name in text), unit)
        return float(number[1].replace(",", ".")) * unit
    country, kind, zone_limit = re.findall(r"\W*(?:([a-z-]+):)?([a-z_]*):?(\d*)", text)[0]
    if zone_limit and kind in ("zone", ""):
        return int(zone_limit) * (MPH if country in ("gb", "uk", "us") else 1)
    usual, others = IMPLICIT_SPEEDS.get(kind, (np.nan, {}))
    return next((kmh for kmh, countries in others.items() if country in countries.split()), usual)


def _filled_speeds(column: pd.Series, notes: list[str]) -> np.ndarray:
    speeds = speeds_kmh(column)
    missing = np.isnan(speeds)
    if missing.all():
        raise InputError(f"the column '{column.name}' holds no speed. Give speed = 50 instead.")
    if missing.any():
        median = float(np.median(speeds[~missing]))
        notes.append(
            f"Roads without a speed, given the median {median:.0f} km/h: {missing.sum():,}."
        )
        speeds[missing] = median
    return speeds
