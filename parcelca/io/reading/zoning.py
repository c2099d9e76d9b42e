"""The study's zones: each cell's rules, and the pieces of parcels that are cut along them."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import features
from scipy import sparse

from parcelca.config.planning import Area
from parcelca.config.schema import StudyFile
from parcelca.config.sources import Rezoning, Source, Values, ZoningTable
from parcelca.errors import InputError, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, match_labels, spelling
from parcelca.io.reading.areas import read_area
from parcelca.io.reading.columns import match_rows
from parcelca.io.reading.homes import Homes
from parcelca.io.reading.layers import LayerReader, spelt_alike
from parcelca.planning.zoning import Rezoned, Zoning
from parcelca.settings import is_same
from parcelca.space.cover import Cover
from parcelca.space.geometry.parts import polygon_parts, simple_parts, valid_polygons
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace
from parcelca.space.shares import Shares


def read_zoning(
    table: ZoningTable | None, reader: LayerReader, scheme: ClassScheme, notes: list[str]
) -> Zoning:
    if table is None:
        return Zoning.none(reader.space.size, scheme)
    has_layer = table.data is not None or table.column is not None
    areas = {
        name: read_area(f"zoning.rezone.{name}", _as_area(entry), reader, notes)
        for name, entry in table.rezone.items()
    }
    with reader.about("zoning", table, notes):
        nothing = Shares(sparse.csr_array((reader.space.size, 0)), pd.Index([], object))
        parts = _kept_overlay(table, reader) if has_layer else nothing
        labels = sorted(set().union(*parts.values))
        if table.column and not reader.files.is_raster(table):
            # A zone of the layer may lie outside the study area, and is no typing error.
            labels = [*reader.column(table).dropna().unique(), *labels]
        targets = {name: entry.zone or name for name, entry in table.rezone.items()}
        new = [zone for zone in targets.values() if match_labels([zone], labels)[0] < 0]
        known = [*labels, *new, ""]  # The last is unzoned land, which `only` may list.
        likes = [entry.like for entry in table.rezone.values() if entry.like is not None]
        ruled = [*table.protected, *table.protected_in_training, *chain(*table.only.values())]
        found = {z: match_labels([z], known)[0] for z in (*ruled, *likes, *targets.values())}
        if unknown := [label for label, at in found.items() if at < 0]:
            raise InputError(*(f"it has no zone '{z}'. {suggestion(z, known)}" for z in unknown))

        def named(labels: Iterable[int | float | str]) -> list[str]:
            return [_as_text(known[found[label]]) for label in labels]

        rezonings, protected = [], named(table.protected)
        for name, cover in areas.items():
            like, cells = table.rezone[name].like, cover.cells[cover.shares > 0.5]
            if not len(cells):
                notes.append(f"zoning.rezone.{name} covers most of no cell, so it rezones none.")
            rezonings.append(Rezoned(named([targets[name]])[0], like and named([like])[0], cells))
        zoning = Zoning.of_zones(
            parts,
            scheme,
            protected=protected,
            protected_in_training=named(table.protected_in_training),
            only={name: named(labels) for name, labels in table.only.items()},
            protected_share=table.protected_development,
            rezonings=rezonings,
        )
        protection = _with_outlines(zoning.protection[0], table, protected, reader)
        closing = [areas[name] for name in areas if named([targets[name]])[0] in protected]
        texts = tuple(dict.fromkeys(map(_as_text, labels)))
        return replace(zoning, protection=(protection, *closing), labels=texts)


def with_new_zones_ruled(zoning: Zoning, table: ZoningTable | None, homes: Homes | None) -> Zoning:
    """A zone that only a rezoning makes admits homes if it has a rule for them.

    If nothing says what it is, its name is taken for a typing error.
    """
    admits, rules = zoning.admits.copy(), homes.rules if homes else {}
    listed = [*table.protected, *chain(*table.only.values())] if table else []
    for zone, like in zoning.rezoned.items():
        if zone in zoning.labels or zoning.protected[z := zoning.sets.index(frozenset([zone]))]:
            continue
        if homes and zone in rules:
            admits[z, homes.k] = True
        elif like is None and match_labels([zone], listed)[0] < 0:
            raise InputError(
                f"zoning.rezone: there is no zone '{zone}'. {suggestion(zone, zoning.labels)} To "
                "make a new one, give it a rule in [homes.zones], or say which it is 'like'."
            )
    return replace(zoning, admits=admits)


def _as_text(label: object) -> str:
    return label if isinstance(label, str) else spelling(label)


def _as_area(entry: Rezoning) -> Area:
    return Area.model_construct(**{key: getattr(entry, key) for key in Source.model_fields})


def _with_outlines(
    cover: Cover, table: ZoningTable, protected: list[str], reader: LayerReader
) -> Cover:
    """Where protected zones cover cells in part, it matters how constraints lie beside them."""
    if not (cover.shares < 1).any() or reader.is_by_row(table):
        return cover
    if reader.files.is_raster(table):
        raster = reader.raster(table)
        is_closed = match_rows(np.ma.getdata(raster.values).ravel(), protected) >= 0
        mask = is_closed.reshape(raster.values.shape) & raster.valid
        return replace(cover, source=replace(raster, values=mask))
    is_closed = match_rows(reader.column(table), protected) >= 0
    shapes = reader.space.projection.shapes(reader.files.layer(table).geometry[is_closed])
    return replace(cover, source=polygon_parts(valid_polygons(shapes)[0]))


def _kept_overlay(table: ZoningTable, reader: LayerReader) -> Shares:
    """Other rules for the same zones need no new overlay, unless their data has changed."""
    # Of a raster on a grid it is quick to make, and as large as three drivers.
    if reader.is_by_row(table) or (reader.files.is_raster(table) and not reader.space.has_form):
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
    if table.data is None or reader.is_by_row(table):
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
        zone = match_rows(reader.column(source), shares.values)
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
