import geopandas as gpd
import libpysal
import networkx as nx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from rasterio.transform import Affine

from parcelca import GridSpace, InputError, Neighbourhood, ParcelSpace, Raster
from parcelca.space.gaps import Groups
from tests.towns import CRS, NORTH, SAMPLE, WEST, parcels, raster, real_study, squares


def as_dict(neighbourhood):
    return {(a, b): d for a, b, d in zip(*neighbourhood.pairs(), strict=True)}


def assert_matches_shapely(space, radius):
    shapes = space.polygons
    a, b = shapely.STRtree(shapes).query(shapes, "dwithin", max(radius, 0.05))
    a, b = a[a != b], b[a != b]
    pairs, found = list(zip(a, b, strict=True)), as_dict(space.neighbourhood(radius))
    assert found.keys() == set(pairs)
    expected = shapely.distance(shapes[a], shapes[b])
    np.testing.assert_allclose([found[pair] for pair in pairs], expected, 0, 1e-4)


def odd_shapes(seed):
    """Shapes that cross, nest, have holes and come in parts."""
    rng = np.random.default_rng(seed)

    def blob():
        spread = rng.normal(size=(rng.integers(3, 30), 2)) * rng.uniform(2, 60)
        return shapely.concave_hull(shapely.multipoints(rng.random(2) * 400 + spread), 0.5)

    ring = shapely.Point(200, 200).buffer(90).difference(shapely.Point(200, 200).buffer(70))
    cross = shapely.box(0, 190, 400, 191), shapely.box(190, 0, 191, 400)
    return [ring, *cross, *(blob() for _ in range(12)), *(blob() | blob() for _ in range(4))]


@given(seed=st.integers(0, 10**6), radius=st.sampled_from([0, 10, 75, 1000]))
def test_pairs_and_distances_of_odd_shapes_match_shapely(seed, radius):
    assert_matches_shapely(ParcelSpace(parcels(odd_shapes(seed))), radius)


@pytest.mark.parametrize("name", ["sample", "easthampton", "lebanon"])
def test_pairs_and_distances_of_cadastres_match_shapely(name):
    folder = SAMPLE.parent if name == "sample" else real_study(name).parent
    path = folder / ("parcels.shp" if name == "lebanon" else "parcels.gpkg")
    layer = gpd.read_file(path, rows=700)
    assert_matches_shapely(ParcelSpace(layer[layer["use_2000"] != "road"]), 110)


def test_radius_zero_forgives_a_digitising_gap_but_not_a_path():
    shapes = shapely.box([0, 10.001, 21], 0, [10, 20, 30], 10)
    assert as_dict(ParcelSpace(parcels(shapes)).neighbourhood(0)).keys() == {(0, 1), (1, 0)}


@pytest.mark.parametrize("radius", [0, 49, 50, 71, 130])
def test_a_grid_with_holes_has_the_neighbourhood_of_its_squares(radius):
    valid = np.random.default_rng(0).random((7, 9)) > 0.2
    on_grid = GridSpace(raster(np.where(valid, 1, np.nan))).neighbourhood(radius)
    layer = squares(valid.shape)[valid.ravel()].sample(frac=1, random_state=0)
    assert as_dict(on_grid) == pytest.approx(as_dict(ParcelSpace(layer).neighbourhood(radius)))


@pytest.mark.parametrize(
    ("window", "size", "count"),
    [
        ("moore", 3, 8),
        ("moore", 5, 24),
        ("von_neumann", 3, 4),
        ("von_neumann", 7, 24),
        ("circle", 7, 28),
    ],
)
def test_windows(window, size, count):
    graph = GridSpace(raster(np.ones((9, 9)))).neighbourhood(window=window, size=size).to_networkx()
    assert graph.degree[4 * 9 + 4] == count


def test_windows_match_libpysal_lattices():
    space = GridSpace(raster(np.ones((4, 6))))
    for window, rook in (("moore", False), ("von_neumann", True)):
        lattice = Neighbourhood.from_libpysal(libpysal.weights.lat2W(4, 6, rook=rook), space)
        assert as_dict(lattice) == as_dict(space.neighbourhood(window=window))
    by_row_and_column = Neighbourhood.from_networkx(nx.grid_2d_graph(4, 6), space)
    assert as_dict(by_row_and_column) == as_dict(space.neighbourhood(window="von_neumann"))


def test_cells_that_are_not_square_have_true_distances():
    space = GridSpace(Raster(np.ones((5, 5)), Affine(10, 0, WEST, 0, -40, NORTH), CRS))
    graph = space.neighbourhood(15).to_networkx()
    assert graph.degree[12] == 3 * 5 - 1
    assert graph.edges[12, 14]["distance"] == 10


@pytest.mark.parametrize(
    "space", [GridSpace(raster(np.ones((8, 8)))), ParcelSpace(squares((8, 8)))]
)
def test_smaller_radii_and_bands_are_cut_from_the_largest(space):
    widest = space.neighbourhood(160)
    assert as_dict(widest.within(100)) == as_dict(space.neighbourhood(100))
    bands = [as_dict(band) for band in widest.bands([0, 100, 160])]
    assert sum(map(len, bands)) == len(as_dict(widest))
    assert [(min(b.values()), max(b.values())) for b in bands[:2]] == [(0, 0), (50, 100)]


@pytest.fixture
def street():
    """Three lots in a row, an island, and a stacked copy of the first, out of order."""
    shapes = shapely.box([900, 20, 0, 60, 0], 0, [910, 40, 20, 70, 20], 10)
    return ParcelSpace(parcels(shapes, lot=["island", "007", "a", "z", "a2"]), id="lot")


def test_networkx_keeps_ids_distances_isolates_and_copies(street):
    graph = street.neighbourhood(25).to_networkx()
    assert list(graph) == ["island", "007", "a", "z", "a2"]
    edges = {frozenset((a, b)): d for a, b, d in graph.edges(data="distance")}
    assert edges == {frozenset(("007", b)): d for b, d in (("a", 0), ("a2", 0), ("z", 20))}


def test_libpysal_keeps_ids_and_isolates(street):
    graph = street.neighbourhood(25).to_libpysal()
    assert list(graph.isolates) == ["island"]
    assert list(graph.unique_ids) == ["island", "007", "a", "z", "a2"]
    assert list(graph.sparse.sum(axis=0)) == list(graph.sparse.sum(axis=1)) == [0, 3, 1, 1, 1]
    assert set(graph.neighbors["007"]) == {"a", "a2", "z"}
    assert graph.cardinalities.to_dict() == {"island": 0, "007": 3, "a": 1, "z": 1, "a2": 1}


def test_graphs_come_back_as_they_left(street):
    own = street.neighbourhood(25)
    for graph in (own, own.to_networkx(), own.to_libpysal(), own.to_libpysal().to_W()):
        assert as_dict(Neighbourhood.from_any(graph, street)) == as_dict(own)


def test_a_directed_graph_stays_directed_and_absent_cells_are_isolates(street):
    one_way = Neighbourhood.from_networkx(nx.DiGraph([("a", "z"), ("z", "z")]), street)
    assert as_dict(one_way) == {(0, 2): 40}
    assert as_dict(one_way.transposed()) == {(2, 0): 40}


def test_a_node_that_is_no_cell_is_named(street):
    with pytest.raises(InputError, match=r"'7'.*'island'"):
        Neighbourhood.from_networkx(nx.Graph([("a", 7)]), street)


def test_repeated_ids_cannot_name_nodes():
    space = ParcelSpace(parcels(shapely.box([0, 10], 0, [10, 20], 10), lot=["a", "a"]), id="lot")
    with pytest.raises(InputError, match="'a' repeat"):
        space.neighbourhood(0).to_networkx()


@pytest.mark.parametrize(
    "steps",
    [(30, 0, 0, -40), (-30, 0, 0, 40), (24, 24, 18, -32), (30, 25, 0, -40), (30, -70, 9, -40)],
)
def test_a_turned_or_sheared_grid_measures_like_its_pixels_as_polygons(steps):
    a, b, d, e = steps
    space = GridSpace(Raster(np.ones((7, 8)), Affine(a, b, WEST, d, e, NORTH), CRS))
    row, column = np.divmod(space.pixels, 8)
    pixels = shapely.transform(
        shapely.box(column, row, column + 1, row + 1), lambda xy: xy @ [[a, d], [b, e]]
    )
    metres = shapely.distance(pixels[:, None], pixels)
    near = {(i, j): metres[i, j] for i, j in np.argwhere(metres <= 77) if i != j}
    assert as_dict(space.neighbourhood(77)) == pytest.approx(near, abs=1e-4)
    assert space.areas == pytest.approx(shapely.area(pixels))
    cells = np.array([0, 1, 12, 30, 31, 55])
    alone = Groups(cells, np.arange(6))
    between = metres[np.ix_(cells, cells)] + np.diag([np.inf] * 6)
    assert space.gaps(alone, alone) == pytest.approx(between.min(axis=1), abs=1e-6)


@pytest.mark.parametrize("lon", [14, 116])
def test_a_sinusoidal_grid_far_from_its_meridian_has_geodesic_distances(lon):
    crs = "+proj=sinu +ellps=WGS84"
    to_grid = Transformer.from_crs(4326, crs, always_xy=True)
    x, y = to_grid.transform(lon, 40)
    space = GridSpace(Raster(np.ones((5, 5)), Affine(500, 0, x, 0, -500, y), crs))
    # Between the facing corners of the cells in the north-east and the south-west.
    ends = to_grid.transform([x + 2000, x + 500], [y - 500, y - 2000], direction="INVERSE")
    expected = Geod(ellps="WGS84").line_length(*ends)
    assert space.distances(np.array([4]), np.array([20])) == pytest.approx([expected], rel=0.005)
