import numpy as np
import pytest
import shapely

from parcelca import ParcelSpace
from parcelca.factors.curves import distances_to_measure, log_enrichment_factor, neighbourhood_index
from tests.towns import parcels

# Five lots in a row, 10, 30, 10, 50 and 20 m wide.
EDGES = np.array([0, 10, 40, 50, 100, 120])
STREET = ParcelSpace(parcels(shapely.box(EDGES[:-1], 0, EDGES[1:], 10))).neighbourhood(50)
USE, SEEN = np.array([0, 1, 0, 2, 1], np.uint8), np.ones(3, bool)


def test_vni_is_the_mean_share_of_area_within_each_distance():
    index = neighbourhood_index(STREET, np.array([0, 2]), USE, SEEN, [0, 30, 50])
    first = [[0, 1, 0], [10 / 40, 30 / 40, 0], [10 / 90, 30 / 90, 50 / 90]]
    third = [[0, 30 / 80, 50 / 80], [10 / 90, 30 / 90, 50 / 90], [10 / 110, 50 / 110, 50 / 110]]
    np.testing.assert_allclose(index, np.mean([first, third], axis=0))


def test_ignored_land_is_no_part_of_a_share():
    index = neighbourhood_index(STREET, np.array([2, 4]), USE, np.array([True, True, False]), [0])
    assert index.tolist() == [[0, 1, 0]]


def test_log_vef_has_a_floor_and_is_zero_for_a_class_that_is_nowhere():
    found = log_enrichment_factor(np.array([[0.8, 0.2, 0, 0]]), np.array([40, 40, 20, 0]))
    assert found[0] == pytest.approx(np.log([2, 0.5, 0.01, 1]))


def test_curves_are_measured_as_far_as_the_neighbourhood_reaches():
    assert distances_to_measure(STREET) == [0, 25, 50]
