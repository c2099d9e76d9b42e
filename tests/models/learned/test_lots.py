import numpy as np
import shapely

from parcelca import ParcelSpace
from parcelca.models.learned.near import lots_around
from tests.towns import parcels


def test_neighbours_are_counted_and_compared_by_band_and_class():
    # From the west: the lot itself, its twin, an unseen lot, and 30 m away one twice as large.
    edges = [0, 20, 40, 50, 90]
    space = ParcelSpace(parcels(shapely.box(edges[:-1], 0, edges[1:], 30)))
    land_use, visible = np.array([0, 1, 2, 0], np.uint8), np.array([True, True, False])
    found = lots_around(space.neighbourhood(100), np.array([0]), land_use, visible, [0, 50])
    assert found.lots[0].tolist() == [[0, 1, 0], [1, 0, 0]]
    np.testing.assert_allclose(found.similar[0], [[0, 1, 0], [0.3825, 0, 0]], atol=1e-4)
    np.testing.assert_allclose(found.log_ratio[0], [[0, 0, 0], [-np.log(2), 0, 0]], atol=1e-6)
