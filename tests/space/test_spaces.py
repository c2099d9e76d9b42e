import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from rasterio.transform import Affine

from parcelca import GridSpace, InputError, ParcelSpace, Raster
from tests.space.test_neighbourhood import odd_shapes
from tests.towns import CRS, NORTH, WEST, parcels, raster, squares

SHAPE = (9, 8)
BOTH = pytest.mark.parametrize(
    "space",
    [GridSpace(raster(np.ones(SHAPE))), ParcelSpace(squares(SHAPE))],
    ids=["grid", "parcels"],
)
BOXES = squares(SHAPE).geometry.to_numpy()


def odd_layer(seed):
    return parcels(odd_shapes(seed)).translate(0, -420)


def test_cells_run_north_to_south_then_west_to_east_whatever_the_row_order():
    layer = squares((3, 4)).sample(frac=1, random_state=1)
    table = ParcelSpace(layer, id="pixel").to_map(np.arange(12))
    assert list(table["value"]) == list(table["pixel"]) == list(layer["pixel"])


def test_a_raster_stored_south_first_has_the_same_cells():
    upright = raster(np.arange(12.0).reshape(3, 4))
    flipped = Raster(upright.values[::-1], Affine(50, 0, WEST, 0, 50, NORTH - 150), CRS)
    space = GridSpace(flipped)
    np.testing.assert_allclose(space.centres(), GridSpace(upright).centres())
    assert list(space.raster_mean(flipped)) == list(space.raster_mean(upright)) == list(range(12))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +units=us-ft"])
def test_areas_and_distances_are_true_metres_in_any_crs(crs):
    layer = parcels(shapely.box([0, 300], 0, [100, 400], 100)).to_crs(crs)
    space = ParcelSpace(layer)
    assert space.areas == pytest.approx(10_000, rel=0.002)
    assert space.neighbourhood(250).max_distance == pytest.approx(200, rel=0.002)
    assert space.to_map(space.areas).crs == layer.crs


def test_a_grid_in_degrees_has_true_areas():
    space = GridSpace(Raster(np.ones((30, 2)), Affine(0.01, 0, 10, 0, -0.01, 60), "EPSG:4326"))
    for cell, north in ((0, 60), (59, 59.71)):
        box = shapely.box(10, north - 0.01, 10.01, north)
        expected = Geod(ellps="WGS84").geometry_area_perimeter(box)[0]
        assert space.areas[cell] == pytest.approx(expected, rel=1e-5)


def test_broken_rows_are_repaired_or_set_aside_and_all_reach_the_map():
    bow_tie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    lot = shapely.box(20, 0, 30, 10)
    shapes = [bow_tie, None, lot, shapely.Polygon(), shapely.force_3d(lot.reverse()), lot.centroid]
    space = ParcelSpace(parcels(shapes))
    assert list(space.areas) == [50, 100]
    assert list(space.to_map(space.areas)["value"].fillna(0)) == [50, 0, 100, 0, 100, 0]
    assert [note[-2] for note in space.repairs] == ["1", "3", "1"]


def test_a_layer_without_a_crs_is_refused():
    with pytest.raises(InputError, match="no CRS"):
        ParcelSpace(gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)]))


@BOTH
@given(seed=st.integers(0, 10**6))
def test_polygon_shares_match_shapely(space, seed):
    layer = odd_layer(seed)
    shares = space.polygon_shares(layer, np.arange(len(layer)))
    expected = shapely.area(shapely.intersection(BOXES[:, None], layer.to_numpy())) / 2500
    np.testing.assert_allclose(shares.matrix.toarray(), expected[:, shares.values], atol=1e-6)
    covered = shapely.area(shapely.intersection(BOXES, layer.union_all())) / 2500
    np.testing.assert_allclose(space.cover(layer), covered, atol=1e-6)


@BOTH
@pytest.mark.parametrize("kind", ["polygons", "lines", "points", "one point"])
def test_distances_to_a_layer_match_shapely(space, kind):
    layer = odd_layer(1).iloc[3:9]
    layer = {
        "polygons": layer.buffer(40),
        "lines": layer.boundary,
        "points": layer.centroid,
        "one point": layer.centroid.iloc[:1],
    }[kind]
    expected = shapely.distance(BOXES, layer.union_all())
    np.testing.assert_allclose(space.distance_to(layer.to_crs("EPSG:4326")), expected, atol=1e-4)


def test_a_raster_mean_weighs_pixels_by_overlap_and_skips_gaps():
    values = raster(np.array([[1, 3, np.nan], [5, 7, 9]]), 10)
    shapes = shapely.box([0, 12, 11, 21], [-10, -3, -20, -9], [15, 13, 30, 29], [0, -2, -5, -1])
    space = ParcelSpace(parcels(shapes))
    expected = [(100 + 3 * 49) / 149, 3, (3 * 25 + 7 * 90 + 9 * 100) / 215, np.nan]
    np.testing.assert_allclose(space.to_map(space.raster_mean(values))["value"], expected)


@BOTH
def test_a_finer_raster_is_averaged(space):
    fine = np.random.default_rng(0).random((SHAPE[0] * 2, SHAPE[1] * 2))
    expected = fine.reshape(SHAPE[0], 2, SHAPE[1], 2).mean(axis=(1, 3)).ravel()
    np.testing.assert_allclose(space.raster_mean(raster(fine, 25)), expected)


def test_a_cell_takes_the_value_that_covers_most_of_it():
    space = ParcelSpace(parcels([shapely.box(0, 0, 100, 10), shapely.box(0, -10, 100, 0)]))
    west, east = [0, 30, 70, 0], [30, 70, 100, 20]
    zones = parcels(shapely.box(west, [0, 0, 0, -10], east, [10, 10, 10, 0])).geometry
    shares = space.polygon_shares(zones, ["park", "town", "park", "town"])
    assert list(shares.largest(gaps_compete=False)) == ["park", "town"]
    assert list(shares.largest(gaps_compete=True).isna()) == [False, True]


def test_measures_of_form():
    ell = shapely.box(0, 0, 200, 200) - shapely.box(100, 100, 200, 200)
    space = ParcelSpace(parcels([ell, shapely.box(0, -40, 100, -20)]))
    expected = {
        "area": [3, 0.2],
        "perimeter": [800, 240],
        "compactness": [4 * np.pi * 30_000 / 800**2, 4 * np.pi * 2_000 / 240**2],
        "rectangularity": [0.75, 1],
        "convexity": [3 / 3.5, 1],
        "width": [200 * 2**0.5 / (1 + 2**0.5), 20],
    }
    for measure, values in expected.items():
        assert space.form(measure) == pytest.approx(values, rel=0.02), measure


@pytest.mark.parametrize("steps", [(14, 14, 14, -14), (20, 25, 0, -20)], ids=["turned", "sheared"])
@BOTH
def test_the_mean_of_turned_or_sheared_pixels_goes_by_their_true_overlap(space, steps):
    a, b, d, e = steps
    values = np.random.default_rng(0).random((90, 90))
    corner = np.array([WEST + 200 - 45 * (a + b), NORTH - 200 - 45 * (d + e)])
    row, column = np.divmod(np.arange(values.size), 90)
    squares = shapely.box(column, row, column + 1, row + 1)
    pixels = shapely.transform(squares, lambda xy: xy @ [[a, d], [b, e]] + corner)
    expected = shapely.area(shapely.intersection(BOXES[0], pixels)) @ values.ravel() / 2500
    turned = Raster(values, Affine(a, b, corner[0], d, e, corner[1]), CRS)
    assert space.raster_mean(turned)[0] == pytest.approx(expected)


def test_a_raster_needs_a_known_crs_and_a_place():
    with pytest.raises(InputError, match="'UTM' is no known CRS"):
        Raster(np.ones((1, 1)), Affine.scale(30), "UTM")
    with pytest.raises(InputError, match="does not say where it lies"):
        GridSpace(Raster(np.ones((1, 1)), Affine.identity(), CRS))
