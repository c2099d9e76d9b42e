import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from parcelca.space.geometry.polygons import MEASURES
from parcelca.space.geometry.subdivision import cut_up

NO_ZONES = np.array([])
HA = 10_000


def test_a_turned_rectangle_is_cut_along_its_grain_into_equal_squares():
    farm = shapely.affinity.rotate(shapely.box(0, 0, 400, 200), 25)
    pieces = cut_up(farm, HA, NO_ZONES)
    assert shapely.area(pieces) == pytest.approx([HA] * 8)
    assert shapely.length(pieces) == pytest.approx([400] * 8)


def test_zone_borders_are_cut_first():
    zones = np.array([shapely.box(-9, -9, 30, 109), shapely.box(30, -9, 500, 109)])
    pieces = cut_up(shapely.box(0, 0, 200, 100), HA, zones)
    assert [piece.bounds[0] for piece in pieces] == pytest.approx([0, 30, 115])


def test_a_zone_border_beside_the_lot_line_leaves_no_sliver():
    pieces = cut_up(shapely.box(0, 0, 200, 100), HA, np.array([shapely.box(-9, -9, 3, 109)]))
    assert shapely.area(pieces) == pytest.approx([HA, HA])


def test_a_strip_narrower_than_a_sliver_is_still_cut():
    assert shapely.area(cut_up(shapely.box(0, 0, 3000, 1), 1000, NO_ZONES)) == pytest.approx(
        [1000] * 3
    )


def blob(rng, discs):
    """Concave, and often with holes or several parts."""
    centres = shapely.points(rng.uniform(0, 500, (discs, 2)))
    return shapely.union_all(shapely.buffer(centres, rng.uniform(10, 130, discs), quad_segs=2))


@given(st.integers(0, 10_000), st.floats(0.5, 4), st.integers(0, 3))
def test_pieces_tile_the_parcel_whatever_the_order_of_zones_and_vertices(seed, above_ha, zones):
    rng = np.random.default_rng(seed)
    parcel, zones = blob(rng, 8), np.array([blob(rng, 2) for _ in range(zones)])
    pieces = np.array(cut_up(parcel, above_ha * HA, zones))
    areas = shapely.area(pieces)
    assert shapely.is_valid(pieces).all()
    assert areas.max() <= above_ha * HA * 1.00001
    assert areas.sum() == pytest.approx(parcel.area, rel=1e-9)
    assert shapely.union_all(pieces, grid_size=1e-6).symmetric_difference(parcel).area < 0.01
    assert np.average(MEASURES["compactness"](pieces), weights=areas) > 0.25
    again = cut_up(parcel.reverse(), above_ha * HA, zones[::-1])
    assert shapely.equals_exact(again, pieces).all()
