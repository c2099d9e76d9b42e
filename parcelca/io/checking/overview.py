"""The tables by which users see whether their data was read as they meant it."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.io.reading.layers import Findings, Flagged
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace


def class_areas(found: Findings) -> pd.DataFrame:
    if found.scheme is None or found.space is None or not found.maps:
        return pd.DataFrame()
    hectares = found.space.areas / SQUARE_METRES_PER_HA
    totals = {y: found.scheme.totals(found.maps[y], hectares)[:-1] for y in sorted(found.maps)}
    return pd.DataFrame(totals, pd.Index(found.scheme.names, name="class"))


def observed_changes(found: Findings) -> pd.DataFrame:
    rows, scheme = [], found.scheme
    for first, last in pairwise(sorted(found.maps)):
        assert scheme is not None and found.space is not None
        changed = np.flatnonzero(found.maps[first] != found.maps[last])
        flow = found.maps[first][changed].astype(int) * scheme.size + found.maps[last][changed]
        cells, areas = np.bincount(flow), np.bincount(flow, found.space.areas[changed])
        for at in np.argsort(-areas, kind="stable")[: np.count_nonzero(cells)]:
            if scheme.unknown not in (classes := divmod(at, scheme.size)):
                names = (scheme.names[k] for k in classes)
                hectares, is_allowed = areas[at] / SQUARE_METRES_PER_HA, scheme.convertible[classes]
                rows.append((first, last, *names, hectares, cells[at], is_allowed))
    return pd.DataFrame(rows, columns=["first", "last", "from", "to", "ha", "cells", "allowed"])


def offending_features(found: Findings) -> gpd.GeoDataFrame:
    """Parcels as the input has them, with their `row` from 0 and their `id`. Pixels as points."""
    layers = [_features(flagged) for flagged in found.flagged]
    space = found.space.parents if isinstance(found.space, PieceSpace) else found.space
    if isinstance(space, ParcelSpace):
        layers += [_rows(space, rows, how.lower()) for how, rows in space.repaired_rows.items()]
    layers = [layer for layer in layers if len(layer)]
    return pd.concat(layers, ignore_index=True) if layers else gpd.GeoDataFrame({"problem": []})


def _features(flagged: Flagged) -> gpd.GeoDataFrame:
    problem, space, cells = flagged
    if isinstance(space, PieceSpace):
        return _features(Flagged(problem, space.parents, space.parent[cells]))
    if isinstance(space, ParcelSpace):
        return _rows(space, np.flatnonzero(np.isin(space.cell_of_row, cells)), problem)
    points = space.projection.layer(shapely.points(space.centres(cells)))
    return gpd.GeoDataFrame(
        {"problem": problem}, points.index, geometry=points.to_crs(space.projection.crs)
    )


def _rows(space: ParcelSpace, rows: np.ndarray, problem: str) -> gpd.GeoDataFrame:
    features = space.rows.iloc[rows]
    ids = {"id": features[space.id].array} if space.id else {}
    return gpd.GeoDataFrame(
        {"row": rows, **ids, "problem": problem}, geometry=features.geometry.array
    )
