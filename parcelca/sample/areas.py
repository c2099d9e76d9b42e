"""The areas that a plan for the town's future names. Its past growth took no heed of them."""

import shapely
from shapely import Geometry, Point

from parcelca.sample.landscape import CENTRES, OUTLINE, RIVER, curve, warp
from parcelca.sample.plan import TOWN

WETLANDS = [(1150, 720, 150), (-1550, -330, 170), (300, 1050, 130), (-650, -950, 140)]
"""East, north and radius."""
STREAMS = [
    curve((-1150, 800), (-1450, 350), (-1550, -330), (-1750, -720)),
    curve((300, 1050), (750, 950), (1150, 720), (1350, 600)),
    curve((1750, -850), (1650, -300), (1450, -50), (1200, 60)),
]

AREAS: dict[str, list[Geometry]] = {
    "wetlands": [warp(Point(x, y).buffer(radius, quad_segs=6)) for x, y, radius in WETLANDS],
    "streams": STREAMS,
    "flood_plain": [RIVER.buffer(220).simplify(10) & OUTLINE],
    "green_belt": [shapely.simplify(TOWN.buffer(600) - TOWN.buffer(200), 10)],
    "downtown": [CENTRES["Town centre"].buffer(350, quad_segs=4)],
}
