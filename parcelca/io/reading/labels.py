"""Labels on cells: one name for all spellings, and polygons that lie on top of each other."""

from collections.abc import Iterable, Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from parcelca.config.sources import Values
from parcelca.factors.classes import match_labels, spelling
from parcelca.io.reading.layers import LayerReader
from parcelca.space.geometry.parts import simple_parts, valid_polygons
from parcelca.space.shares import Shares


def spelt_alike(shares: Shares, known: Mapping[str, str]) -> Shares:
    """Merge the spellings of each label under its known name, or else its commonest spelling."""
    names, found = list(known.values()), match_labels(shares.values, known)
    commonest: dict[str, str] = {}
    for value in shares.values[np.argsort(-shares.matrix.sum(axis=0), kind="stable")]:
        key = spelling(value)
        commonest.setdefault(
            key, " ".join(value.split()) if key and isinstance(value, str) else key
        )
    pairs = zip(shares.values, found, strict=True)
    return shares.renamed(
        [names[k] if k >= 0 else commonest[spelling(v)] or None for v, k in pairs]
    )


def read_overlay(source: Values, reader: LayerReader) -> Shares:
    """Each cell's parts, which do not overlap, by the set of labels that lie on them."""
    shares = spelt_alike(reader.shares(source), {})
    if reader.is_by_row(source) and np.diff(shares.matrix.indptr).max() > 1:
        rows = np.split(shares.values.to_numpy()[shares.matrix.indices], shares.matrix.indptr[1:-1])
        code, sets = _numbered(rows)
        cells = np.arange(len(code))
        return Shares(sparse.csr_array((np.ones(len(code)), (cells, code))), sets)
    if reader.is_by_row(source):  # A blank row in a stack takes nothing from the others.
        shares = Shares(shares.matrix.sign(), shares.values)
    elif not reader.files.is_raster(source):
        polygons = reader.space.projection.unwrapped(reader.files.layer(source).geometry)
        position, labels = pd.factorize(reader.column(source))
        zone = np.append(match_labels(labels, shares.values), -1)[position]
        if split := _split_overlaps(polygons.to_numpy()[zone >= 0], shares.values[zone[zone >= 0]]):
            faces, (code, sets) = gpd.GeoSeries(split[0], crs=polygons.crs), _numbered(split[1])
            parts = reader.space.polygon_shares(faces, code)
            return Shares(parts.matrix, sets[parts.values])
    return Shares(shares.matrix, pd.Index([frozenset([name]) for name in shares.values]))


def prevailing_label(shares: Shares, *, gaps_compete: bool) -> pd.Categorical:
    """The label on most of each cell. Of equals it is the rarer, as of a district within a town."""
    shares = spelt_alike(shares, {})
    labels = shares.rarest_first().largest(gaps_compete=gaps_compete)
    return labels.reorder_categories(shares.values).remove_unused_categories()


def _split_overlaps(
    polygons: np.ndarray, labels: pd.Index
) -> tuple[np.ndarray, list[list[str]]] | None:
    """Polygons that do not overlap, with all the labels on each. None if none overlapped."""
    parts, owner = simple_parts(valid_polygons(polygons)[0])
    pairs = shapely.STRtree(parts).query(parts, "intersects")
    pairs = pairs[:, pairs[0] < pairs[1]]
    pairs = pairs[:, ~shapely.touches(*parts[pairs])]
    common = shapely.area(shapely.intersection(*parts[pairs]))
    overlaps = np.isin(np.arange(len(parts)), pairs[:, common > 1e-10 * shapely.area(parts).sum()])
    if not overlaps.any():
        return None
    borders = shapely.union_all(shapely.boundary(parts[overlaps]))
    faces = shapely.get_parts(shapely.polygonize([borders]))
    part, face = shapely.STRtree(shapely.point_on_surface(faces)).query(parts[overlaps], "contains")
    on_face = pd.Series(labels[owner[overlaps][part]]).groupby(face).agg(list)
    alone = [[label] for label in labels[owner[~overlaps]]]
    return np.concatenate([faces[on_face.index], parts[~overlaps]]), [*on_face, *alone]


def _numbered(groups: Iterable[Iterable[str]]) -> tuple[np.ndarray, pd.Index]:
    return pd.Index([frozenset(labels) for labels in groups]).factorize()
