from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from parcelca.factors.accessibility import accessibility, count_cut_off, travel_cost
from parcelca.factors.roads import RoadNetwork


def network(lines, targets, speeds=None):
    speeds = np.ones(len(lines)) if speeds is None else np.array(speeds, float)
    shapes = np.array([shapely.LineString(line) for line in lines])
    return RoadNetwork.build(shapes, speeds, np.array(targets, float))


def cost(roads, point, metric):
    return travel_cost(roads, np.array([point], float), metric)[0]


def test_the_four_metrics_by_hand():
    """A fast main road, and a slow, bent lane that leaves it at an inner vertex."""
    main, lane = [(0, 0), (1000, 0), (2000, 0)], [(1000, 0), (1000, 300), (1400, 300)]
    roads = network([main, lane], targets=[(200, -40)], speeds=[20, 5])
    found = [cost(roads, (1100, 320), metric) for metric in (1, 2, 3, 4)]
    assert found == pytest.approx([800 + 700, 800 + 400, 40 + 140, 40 + 80])


@given(seed=st.integers(0, 10**6), in_seconds=st.booleans())
def test_network_distances_match_networkx(seed, in_seconds):
    rng = np.random.default_rng(seed)
    spots = np.mgrid[0:6, 0:6].reshape(2, -1).T * 100 + rng.uniform(-20, 20, (36, 2))
    lattice = nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6))
    paths = [nx.shortest_path(lattice, *rng.choice(36, 2, False).tolist()) for _ in range(25)]
    speeds, graph = rng.uniform(5, 30, len(paths)), nx.MultiGraph()
    for path, speed in zip(paths, speeds, strict=True):
        for a, b in pairwise(path):
            metres = np.hypot(*(spots[a] - spots[b]))
            graph.add_edge(a, b, weight=metres / speed if in_seconds else metres)
    targets = sorted(max(nx.connected_components(graph), key=len))[::15]
    expected = nx.multi_source_dijkstra_path_length(graph, set(targets))
    roads = network([spots[path] for path in paths], spots[targets], speeds)
    found = travel_cost(roads, spots[list(expected)], 4 if in_seconds else 2)
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-6)


def test_a_loose_end_joins_the_road_it_nearly_meets():
    roads = network([[(0, 0), (1000, 0)], [(400, 1), (400, 500)]], targets=[(0, 0)])
    assert cost(roads, (400, 500), 2) == pytest.approx(900)


def test_a_bridge_does_not_join_the_road_below():
    below, bridge = [(0, 0), (1000, 0)], [(100, 100), (100, -100), (1000, -100), (1000, 0)]
    assert cost(network([below, bridge], [(0, 0)]), (100, 100), 2) == pytest.approx(2200)


def test_cells_on_a_cut_off_road_use_the_connected_network_and_are_counted():
    roads = network([[(0, 0), (1000, 0)], [(500, 300), (600, 300)]], targets=[(0, 0)])
    assert cost(roads, (550, 310), 2) == pytest.approx(550)
    assert count_cut_off(roads, np.array([[550, 310], [550, 10.0]])) == 1


def test_a_target_does_not_snap_to_a_stray_scrap_of_road():
    roads = network([[(0, 0), (1000, 0)], [(0, 50), (10, 50)]], targets=[(0, 45)])
    assert cost(roads, (700, 0), 2) == pytest.approx(700)


def test_nearer_is_higher():
    assert list(accessibility(np.array([0, 50, 150]), 50)) == [1, 0.5, 0.25]
