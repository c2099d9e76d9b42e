import networkx as nx
import numpy as np
import pytest
import shapely

from parcelca import GridSpace, Neighbourhood, ParcelSpace
from parcelca.factors.curves import distances_to_measure, log_enrichment_factor, neighbourhood_index
from tests.towns import parcels, raster, squares

# Five lots in a row, 10, 30, 10, 50 and 20 m wide.
EDGES = np.array([0, 10, 40, 50, 100, 120])
STREET = ParcelSpace(parcels(shapely.box(EDGES[:-1], 0, EDGES[1:], 10))).neighbourhood(50)
USE, SEEN = np.array([0, 1, 0, 2, 1], np.uint8), np.ones(3, bool)


def test_vni_is_the_mean_share_of_the_land_inside_each_buffer():
    index = neighbourhood_index(STREET, np.array([0, 2]), USE, SEEN, [0, 35, 50])
    first = [[0, 1, 0], [5 / 35, 30 / 35, 0], [10 / 50, 30 / 50, 10 / 50]]
    third = [[0, 0.5, 0.5], [5 / 70, 30 / 70, 35 / 70], [10 / 90, 30 / 90, 50 / 90]]
    np.testing.assert_allclose(index, np.mean([first, third], axis=0), atol=0.003)


def test_beside_a_farm_of_100_ha_the_share_is_a_half():
    own, farm = shapely.box(-10, -10, 10, 10), shapely.box(0, -500, 1000, 500)
    space = ParcelSpace(parcels([own, farm - own, shapely.box(-60, -60, 0, 60) - own]))
    use = np.empty(3, np.uint8)
    use[space.cell_of_row] = 0, 1, 2
    index = neighbourhood_index(space.neighbourhood(50), space.cell_of_row[:1], use, SEEN, [0, 50])
    np.testing.assert_allclose(index, [[0, 0.5, 0.5]] * 2, atol=0.003)


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0.003), (300, 0.01)])
def test_vni_agrees_with_exact_overlays(count, tolerance):
    rng = np.random.default_rng(3)
    seeds = shapely.multipoints(rng.laplace(scale=200, size=(300, 2)))
    lots = shapely.get_parts(shapely.voronoi_polygons(seeds))
    space = ParcelSpace(parcels(lots - shapely.buffer(shapely.centroid(lots), 6, quad_segs=2)))
    use = np.digitize(space.areas, [2_000, 10_000]).astype(np.uint8)
    references, distances = rng.permutation(space.size)[:count], [25, 150]
    shares = []
    for distance in distances:
        for cell in references:
            buffer = space.polygons[cell].buffer(distance)
            near = np.setdiff1d(np.flatnonzero(shapely.intersects(buffer, space.polygons)), cell)
            areas = shapely.area(shapely.intersection(buffer, space.polygons[near]))
            shares.append(np.bincount(use[near], areas, 3) / areas.sum())
    index = neighbourhood_index(space.neighbourhood(150), references, use, SEEN, distances)
    np.testing.assert_allclose(index, np.reshape(shares, (2, -1, 3)).mean(axis=1), atol=tolerance)


def test_shuffled_square_parcels_give_the_index_of_the_grid():
    use = np.random.default_rng(0).integers(3, size=(9, 11), dtype=np.uint8)
    spaces = GridSpace(raster(use)), ParcelSpace(squares(use.shape).sample(frac=1, random_state=0))
    on_grid, on_parcels = (
        neighbourhood_index(s.neighbourhood(120), np.arange(40), use.ravel(), SEEN, [0, 25, 125])
        for s in spaces
    )
    np.testing.assert_array_equal(on_grid, on_parcels)


def test_only_the_neighbours_of_a_graph_count():
    graph = Neighbourhood.from_networkx(nx.Graph([(0, 3)]), STREET.space)
    index = neighbourhood_index(graph, np.array([0]), USE, SEEN, [25, 50])
    np.testing.assert_array_equal(index, [[np.nan] * 3, [0, 0, 1]])


def test_ignored_land_is_no_part_of_a_share():
    index = neighbourhood_index(STREET, np.array([2, 4]), USE, np.array([True, True, False]), [0])
    assert index.tolist() == [[0, 1, 0]]


def test_log_vef_has_a_floor_and_is_zero_for_a_class_that_is_nowhere():
    found = log_enrichment_factor(np.array([[0.8, 0.2, 0, 0]]), np.array([40, 40, 20, 0]))
    assert found[0] == pytest.approx(np.log([2, 0.5, 0.01, 1]))


def test_curves_are_measured_as_far_as_the_neighbourhood_reaches():
    assert distances_to_measure(STREET) == [0, 25, 50]
