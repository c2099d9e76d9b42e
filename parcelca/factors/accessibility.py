"""The four network accessibility metrics of Barreira-González and others 2019."""

import numpy as np
from scipy.spatial import KDTree

from parcelca.factors.roads import RoadNetwork, lengths, nearest_on


def travel_cost(network: RoadNetwork, xy: np.ndarray, metric: int) -> np.ndarray:
    """The way along the roads from each point to its nearest target.

    Parameters
    ----------
    network : RoadNetwork
        The roads and their targets.
    xy : numpy.ndarray
        Rows of (x, y) in the network's metres, such as `space.centres()`.
    metric : {1, 2, 3, 4}
        1 is metres from the nearest node and 2 is metres from the nearest spot on a road;
        3 and 4 are the same in seconds. The way from the point to the road is not counted.

    Examples
    --------
    >>> import shapely
    >>> road = shapely.linestrings([[(0, 0), (1000, 0)]])
    >>> network = RoadNetwork.build(road, np.array([10.0]), targets=np.array([[0.0, 0.0]]))
    >>> [float(travel_cost(network, np.array([[750.0, 30.0]]), m)[0]) for m in (1, 2, 3, 4)]
    [1000.0, 750.0, 100.0, 75.0]
    """
    in_seconds = metric in (3, 4)
    from_vertex = network.cost_to_target(in_seconds=in_seconds)
    if metric in (1, 3):
        vertices, positions = network.nodes()
        return from_vertex[vertices[KDTree(positions).query(xy)[1]]]
    segment, along = nearest_on(network.segments, xy)
    whole = network.segment_costs(in_seconds=in_seconds)[segment]
    from_start, from_end = from_vertex[network.ends[segment]].T
    return np.minimum(from_start + along * whole, from_end + (1 - along) * whole)


def accessibility(cost: np.ndarray, typical_cost: float) -> np.ndarray:
    """A = 1 / (1 + cost / typical cost), in (0, 1]: 1 at a target, a half at the typical cost."""
    return 1 / (1 + cost / (typical_cost or 1))


def count_cut_off(network: RoadNetwork, xy: np.ndarray) -> int:
    """How many points lie nearest to a road that reaches no target."""
    if not lengths(network.cut_off).any():
        return 0
    nearest, _ = nearest_on(np.vstack([network.segments, network.cut_off]), xy)
    return int((nearest >= len(network.segments)).sum())
