import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from parcelca.factors.rings import Rings
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from tests import towns

VISIBLE = np.array([True, True, True, False])


def shares_of_cells(space, radii, land_use, cells):
    rings = Rings.build(space, radii)
    blocks, at = rings.blocks_of(cells)
    return rings.shares(land_use, VISIBLE, blocks)[at]


def shares_pair_by_pair(space, radii, land_use, cells):
    distance = cdist(space.centres()[cells], space.centres())
    by_class = np.eye(4)[land_use] * VISIBLE * space.areas[:, None]
    within = np.stack([(distance <= radius + 1e-6) @ by_class for radius in radii], axis=1)
    areas = np.diff(within, axis=1)
    return areas / areas.sum(axis=2, keepdims=True)


@pytest.mark.parametrize("as_parcels", [False, True])
def test_small_grids_and_their_squares_are_exact(as_parcels):
    values = np.random.default_rng(0).integers(0, 4, (19, 23)).astype(np.uint8)
    held = np.ones(values.shape, bool)
    held[3:6, 4:9] = False
    space = GridSpace(towns.raster(np.ma.array(values, mask=~held)))
    if as_parcels:
        space = ParcelSpace(towns.squares(values.shape)[held.ravel()])
    case = space, [0, 100, 250, 610, 1e7], values[held], np.arange(space.size)[::-1]
    with np.errstate(invalid="ignore"):
        expected = shares_pair_by_pair(*case)
    known = ~np.isnan(expected)
    np.testing.assert_allclose(shares_of_cells(*case)[known], expected[known], atol=1e-6)


def test_a_large_grid_is_binned_and_stays_close():
    field = towns.smooth_noise(np.random.default_rng(1), (300, 300), 12)
    values = np.digitize(field, [-0.5, 0.5]).astype(np.uint8)
    space, radii = GridSpace(towns.raster(values, 30.0)), [330, 630, 930]
    case = space, radii, values.ravel(), np.arange(0, space.size, 1_499)
    assert Rings.build(space, radii).side == pytest.approx(90)
    assert np.abs(shares_of_cells(*case) - shares_pair_by_pair(*case)).mean() < 0.02


def test_a_stray_parcel_reads_the_whole_area_and_leaves_the_blocks_small():
    corners = [(0, 0), (10, 0), (20, 0), (30, 0), (0, -200_000)]
    space = ParcelSpace(towns.parcels(shapely.box(x, y, x + 10, y + 10) for x, y in corners))
    shares = shares_of_cells(space, [0, 20], np.array([0, 1, 1, 2, 2], np.uint8), np.arange(5))
    np.testing.assert_allclose(shares[[0, 4], 0], [[0, 1, 0, 0], [0.2, 0.4, 0.4, 0]], atol=1e-6)
    assert Rings.build(space, [0, 20]).places.max() < 10
