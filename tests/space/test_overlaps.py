import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from parcelca import GridSpace, ParcelSpace
from parcelca.space.geometry.outlines import outlines_of, shared_areas
from parcelca.space.pieces import PieceSpace
from parcelca.space.transfer import Transfer
from tests.io.reading.street import read, uses
from tests.space.test_neighbourhood import odd_shapes
from tests.towns import parcels, raster, squares

FARM, HOUSE = shapely.box(0, -200, 200, 0), shapely.box(0, -100, 100, 0)


def areas_by_row(shapes):
    space = ParcelSpace(parcels(shapes))
    return list(space.to_map(space.areas)["value"].fillna(0)), space.repairs


@given(seed=st.integers(0, 10**6))
def test_shared_areas_match_shapely(seed):
    shapes = parcels(odd_shapes(seed)).geometry.to_numpy()
    a, b = np.indices((len(shapes),) * 2).reshape(2, -1)
    expected = shapely.area(shapely.intersection(shapes[a], shapes[b]))
    np.testing.assert_allclose(shared_areas(outlines_of(shapes), a, b), expected, atol=1e-4)


@given(seed=st.integers(0, 10**6))
def test_all_land_counts_once_whatever_the_row_order(seed):
    layer = parcels(odd_shapes(seed))
    space = ParcelSpace(layer)
    assert space.areas.sum() == pytest.approx(layer.union_all().area, rel=2e-3)
    assert ParcelSpace(layer[::-1]).areas == pytest.approx(space.areas)


def test_the_smaller_keeps_its_land_when_nested_crossing_or_jutting_out():
    shed, path = shapely.box(10, -20, 20, -10), shapely.box(150, -300, 152, 300)
    areas, repairs = areas_by_row([FARM, HOUSE, shed, path])
    assert areas == [40_000 - 10_000 - 400, 10_000 - 100, 100, 1_200]
    assert repairs == ["Parcels trimmed by the land of smaller ones on top: 2."]


def test_a_parcel_wholly_under_smaller_ones_has_no_land():
    halves = shapely.box([0, 100.002], -200, [100, 200], 0)
    areas, repairs = areas_by_row([FARM, *halves])
    assert areas == pytest.approx([0, 20_000, 20_000], abs=1)
    assert repairs == ["Parcels wholly under smaller ones set aside: 1."]


def test_a_copy_that_differs_by_millimetres_is_a_stacked_copy():
    areas, repairs = areas_by_row([HOUSE.buffer(0.002), HOUSE, HOUSE.buffer(0.004)])
    assert (areas, repairs) == ([10_000] * 3, ["Stacked copies of a plot counted once: 2."])


def test_millimetres_along_borders_are_left_alone():
    lots = squares((5, 5), 20).buffer(0.002).rotate(30, origin=(500_000, 5_000_000))
    space = ParcelSpace(lots.to_frame("geometry"))
    assert not space.repairs
    assert shapely.equals_identical(space.polygons[space.cell_of_row], lots.to_numpy()).all()


def test_shares_grids_and_pieces_see_the_trimmed_land():
    space = ParcelSpace(parcels([FARM, HOUSE]))
    assert list(space.areas) == [10_000, 30_000]
    assert list(space.cover(parcels([HOUSE]).geometry)) == [1, 0]
    assert space.raster_mean(raster(np.array([[9.0, 1], [2, 3]]), 100)) == pytest.approx([9, 2])
    to_grid = Transfer.onto_grid(space, 100)
    assert to_grid.frequencies(np.array([0, 1])) == pytest.approx([0, 1, 1, 1])
    pieces = PieceSpace(space, 1)
    assert np.bincount(pieces.parent, pieces.areas) == pytest.approx(space.areas)


@pytest.mark.parametrize("crs", ["EPSG:32631", "EPSG:4326"])
def test_a_map_of_other_polygons_counts_its_land_once_too(crs):
    earlier = parcels([FARM, HOUSE], use=["house", "vacant"]).to_crs(crs)
    land_use = {2010: {"file": earlier, "column": "use"}, 2020: {"column": "use"}}
    inputs = read(squares((2, 2), 100).assign(use="house"), land_use=land_use)
    assert uses(inputs, 2010) == ["vacant", "house", "house", "house"]


def test_stacked_rows_of_another_layer_split_their_land():
    layer = parcels([HOUSE, HOUSE, FARM]).geometry
    shares = GridSpace(raster(np.ones((1, 1)), 200)).land_shares(layer, ["a", "b", "c"])
    assert shares.matrix.toarray()[0] == pytest.approx([1 / 8, 1 / 8, 3 / 4])


@given(seed=st.integers(0, 10**6))
def test_the_cells_that_hold_points_match_shapely(seed):
    space = ParcelSpace(parcels(odd_shapes(seed)))
    corners, rng = shapely.get_coordinates(space.polygons), np.random.default_rng(seed)
    level_with_corners = corners - rng.uniform(1, 30, (len(corners), 1)) * [1, 0]
    xy = np.vstack([corners, rng.normal(corners, 20), level_with_corners])
    expected = shapely.intersects(shapely.points(xy)[:, None], space.polygons)
    assert sorted(zip(*space.cells_holding(xy), strict=True)) == [
        *zip(*expected.nonzero(), strict=True)
    ]


@given(seed=st.integers(0, 10**6))
def test_the_shares_under_polygons_match_shapely(seed):
    space, layer = ParcelSpace(parcels(odd_shapes(seed))), parcels(odd_shapes(seed + 1)).geometry
    shares = space.polygon_shares(layer, np.arange(len(layer)))
    common = shapely.intersection(space.polygons[:, None], space.projection.shapes(layer))
    found = np.zeros(common.shape)
    found[:, shares.values.to_numpy(int)] = shares.matrix.toarray()
    np.testing.assert_allclose(found, shapely.area(common) / space.areas[:, None], atol=1e-4)


def test_a_corner_lies_on_all_four_cells_around_it():
    lots = [shapely.box(x, y, x + 10, y + 10) for x in (0, 10) for y in (0, 10)]
    space = ParcelSpace(parcels(lots))
    _, cells = space.cells_holding(shapely.bounds(space.polygons).max(axis=0)[None, :2])
    assert sorted(cells) == [0, 1, 2, 3]
