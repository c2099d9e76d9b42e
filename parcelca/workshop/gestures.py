"""From what a hand did on the page to an edit, whose shape is sound and lies in the town."""

from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import Field

from parcelca.errors import InputError
from parcelca.report.maps.geometry import MapGeometry
from parcelca.settings import Settings
from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.parts import polygon_parts
from parcelca.workshop.ideas import Draw, Erase, Idea, Purpose

MOST_VERTICES = 2_000
MARGIN = 0.5
"""Drawings are cut off at this share of the map's longer side beyond its edge."""
Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class Sketch(Settings):
    """Points on the page, which outline an area, follow a road or mark a centre."""

    do: Literal["sketch"]
    idea: int
    purpose: Purpose
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1, max_length=MOST_VERTICES)

    def as_edit(self, geometry: MapGeometry, space: CellSpace) -> Draw:
        margin, whole = MARGIN * max(geometry.size), shapely.box(0, 0, *geometry.size)
        shape = self._shape()
        if not shape.intersects(whole):
            raise InputError("That lies outside the map.")
        if not (around := whole.buffer(margin, join_style="mitre")).contains(shape):
            shape = shape.intersection(around)
        drawn, size = geometry.frame.from_page([shape]), shape.length
        if shape.area and not (size := space.cover(drawn) @ space.areas):
            raise InputError("That area holds none of the town's land.")
        return Draw(idea=self.idea, purpose=self.purpose, shape=drawn.iloc[0].wkt, size=size)

    def _shape(self) -> shapely.Geometry:
        points = np.round(self.points, 2)
        if self.purpose.kind == "centre":
            return shapely.Point(points[0])
        distinct = len(np.unique(points, axis=0))
        if self.purpose.kind == "road":
            if distinct < 2:
                raise InputError("A road needs two points or more.")
            return shapely.LineString(points)
        # All that the line runs around is meant, also where it crosses itself or goes round twice.
        ring = shapely.LineString([*points, points[0]])
        area = shapely.union_all(shapely.get_parts(shapely.polygonize([shapely.node(ring)])))
        if distinct < 3 or area.area < 1:
            raise InputError("An area needs three corners or more, which are not in one line.")
        return shapely.multipolygons(polygon_parts(np.array([area])))


class Pick(Settings):
    """A click on a parcel protects it, and a second click takes that back."""

    do: Literal["pick"]
    idea: int
    cell: int = Field(ge=0)
    """Among those that are drawn."""

    def as_edit(self, geometry: MapGeometry, space: CellSpace, idea: Idea) -> Draw | Erase:
        if self.cell >= len(geometry.cells):
            raise InputError("There is no such parcel.")
        outline = space.shapes(geometry.cells[[self.cell]])
        shape = space.projection.layer(outline).to_crs(space.projection.crs).iloc[0].wkt
        if same := [n for n, old in idea.drawings.items() if old.is_picked and old.shape == shape]:
            return Erase(idea=self.idea, drawings=same)
        purpose, size = Purpose(kind="protect"), outline[0].area
        return Draw(idea=self.idea, purpose=purpose, shape=shape, size=size, is_picked=True)
