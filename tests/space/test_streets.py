import numpy as np
import pytest
import shapely

from parcelca.space.parcels import ParcelSpace
from parcelca.space.streets import distance_to_streets, street_edges
from tests.towns import parcels


@pytest.mark.parametrize("is_drawn", [False, True])
def test_a_street_is_a_polygon_or_a_gap_but_not_the_towns_edge(is_drawn):
    """From north to south: a lot, a street, a lot, a hairline gap, and a lot behind."""
    spans = [(0, 50), *([(50, 62)] if is_drawn else []), (62, 112), (112.5, 160)]
    space = ParcelSpace(parcels([shapely.box(0, -south, 30, -north) for north, south in spans]))
    is_street = np.isclose(space.areas, 30 * 12, rtol=0.01)
    cell, _, length = street_edges(space, is_street)
    assert np.bincount(cell, length, space.size)[~is_street] == pytest.approx([30, 30, 0], abs=0.1)
    assert distance_to_streets(space, is_street)[~is_street] == pytest.approx([0, 0, 50.5], abs=0.1)
