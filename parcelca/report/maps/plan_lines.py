"""What a plan draws over the cells: constraints and protected zones as hatching, and new roads."""

import math
from dataclasses import replace

import numpy as np
import shapely
from rasterio.transform import Affine

from parcelca.io.inputs import Inputs
from parcelca.report import wording
from parcelca.report.maps.geometry import MapGeometry, Outlines, PageFrame, outlines_of
from parcelca.space.cover import Cover
from parcelca.space.geometry.parts import polygon_parts
from parcelca.space.raster import Raster

HATCH, ROAD, NEW_ROAD = "#3f7d4b", "#55524d", "#005fcc"
SAME_ROAD_METRES = 3
MOST_PIXELS_TRACED = 500_000
MOST_NAMES = 4


def name_constraints(*cases: Inputs) -> str:
    """For a legend. It is empty if there is nothing to draw."""
    covers = {name: cover for case in cases for name, cover in case.constraints.items()}
    names = [wording.spaced(name) for name, cover in covers.items() if cover.source is not None]
    zones = [cover for case in cases for cover in case.zoning.protection]
    if any(cover.source is not None and len(cover.cells) for cover in zones):
        names.append("protected zones")
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = ["other constraints"]
    return wording.plain(", ".join(names))


def outline_constraints(inputs: Inputs, frame: PageFrame) -> Outlines | None:
    """Those that hold at the start, as far as they lie on the page. They may overlap."""
    if not name_constraints(inputs):
        return None
    space, page = inputs.space, shapely.box(0, 0, *frame.size)
    ground = space.projection.shapes(frame.from_page([page]))
    covers = map(_coarsened, (*inputs.constraints.values(), *inputs.zoning.protection))
    polygons = np.concatenate([cover.polygons_near(space, ground) for cover in covers])
    placed = frame.to_page(space.projection.layer(polygons))
    parts = polygon_parts(shapely.clip_by_rect(placed, *page.bounds))
    parts = parts[~shapely.is_empty(parts)]
    return outlines_of(parts, np.asarray, max(frame.size) / 20_000) if len(parts) else None


def find_new_roads(inputs: Inputs, geometry: MapGeometry) -> np.ndarray:
    """[segment, end, x or y]: the roads of a scenario or of later years that the page lacks."""
    cases = inputs, *(c for year, c in inputs.later.items() if year <= inputs.study.run.simulate[1])
    networks = {
        id(n): n for case in cases if (n := case.conditions.roads) and n is not geometry.network
    }
    if not networks:
        return np.zeros((0, 2, 2))
    segments = np.unique(np.vstack([network.segments for network in networks.values()]), axis=0)
    if known := geometry.network:
        old = shapely.linestrings(np.vstack([known.segments, known.cut_off]).reshape(-1, 2, 2))
        middles = shapely.points((segments[:, :2] + segments[:, 2:]) / 2)
        is_old = shapely.STRtree(old).query(middles, "dwithin", SAME_ROAD_METRES)[0]
        segments = np.delete(segments, is_old, axis=0)
    ends = inputs.space.projection.layer(shapely.points(segments.reshape(-1, 2)))
    return shapely.get_coordinates(geometry.frame.to_page(ends)).reshape(-1, 2, 2)


def _coarsened(cover: Cover) -> Cover:
    if not isinstance(mask := cover.source, Raster):
        return cover
    n, t = math.ceil(math.sqrt(mask.values.size / MOST_PIXELS_TRACED)), mask.transform
    transform = Affine(t.a * n, t.b * n, t.c, t.d * n, t.e * n, t.f)
    return replace(cover, source=Raster(mask.values[::n, ::n], transform, mask.crs))
