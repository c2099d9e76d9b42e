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
from scipy import sparse

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values, ZoningTable
from parcelca.errors import InputError, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, match_labels, spelling
from parcelca.io.reading.layers import LayerReader, spelt_alike
from parcelca.planning.zoning import Zoning
from parcelca.settings import is_same
from parcelca.space.geometry.parts import simple_parts, valid_polygons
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
        known.append("")  # The land outside all zones, which `only` may list.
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
        return _overlay(table, reader)
    files, key = reader.files, table.model_dump_json(include=set(Values.model_fields))
    state = files.stamps(table.file) if isinstance(table.file, Path) else table.file
    if key not in reader.overlays or not is_same(reader.overlays[key][0], state):
        earlier, files.repairs = files.repairs, []
        try:
            reader.overlays[key] = deepcopy(state), _overlay(table, reader), files.repairs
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
        codes = codes.reshape(raster.values.shape)
        traced = list(features.shapes(codes, raster.valid, transform=raster.transform))
        outlines = [shapely.geometry.shape(outline) for outline, _ in traced]
        return gpd.GeoSeries(outlines, [code for _, code in traced], crs=raster.crs)


def _overlay(source: Values, reader: LayerReader) -> Shares:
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
