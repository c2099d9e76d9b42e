import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine
from scipy import ndimage

from parcelca import GridSpace, ParcelSpace, Raster
from parcelca.analysis.near_misses import figure_of_merit_by_distance
from parcelca.analysis.pattern import pattern
from parcelca.space.gaps import Groups
from tests.towns import CRS, NORTH, WEST, parcels, raster, squares


@pytest.fixture(params=["grid", "parcels"])
def space_of(request):
    if request.param == "grid":
        return lambda shape: GridSpace(raster(np.ones(shape), 100))
    return lambda shape: ParcelSpace(squares(shape, 100))


def test_pattern_by_hand(space_of):
    land_use = np.array([[1, 0, 0, 0, 0], [0, 1, 0, 0, 1], [0, 0, 0, 2, 3]])
    table = pattern(land_use.ravel(), space_of((3, 5)), classes=[0, 1, 2, 4])
    # The corner joins two cells of class 1. Class 3 is outside, so its edges do not count.
    assert table.loc[1].tolist() == pytest.approx([2, 1.5, 2, 800 / 14, 200])
    assert table.loc[2].tolist() == pytest.approx([1, 1, 1, 200 / 14, np.nan], nan_ok=True)
    assert table.loc[4].tolist() == pytest.approx([0, np.nan, np.nan, 0, np.nan], nan_ok=True)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.booleans())
def test_both_spaces_agree_with_scipy_and_shapely(seed, rows, columns, south_up):
    land_use = np.random.default_rng(seed).choice(4, (rows, columns), p=[0.6, 0.2, 0.1, 0.1])
    land_use[0, 0] = 0
    row, column = np.indices(land_use.shape)
    boxes = shapely.box(30 * column, -50 * (row + 1), 30 * (column + 1), -50 * row)
    values, transform = np.ma.masked_equal(land_use, 3), Affine(30, 0, WEST, 0, -50, NORTH)
    if south_up:
        values, transform = values[::-1], Affine(30, 0, WEST, 0, 50, NORTH - 50 * rows)
    inside = land_use < 3
    for space in GridSpace(Raster(values, transform, CRS)), ParcelSpace(parcels(boxes[inside])):
        for k, found in pattern(land_use[inside], space).iterrows():
            labels, count = ndimage.label(land_use == k, np.ones((3, 3)))
            patches = np.array([shapely.union_all(boxes[labels == n + 1]) for n in range(count)])
            apart = shapely.distance(patches[:, None], patches) + np.diag([np.inf] * count)
            rest = shapely.union_all(boxes[inside & (land_use != k)])
            expected = [
                count,
                shapely.area(patches).mean() / 1e4,
                shapely.area(patches).max() / 1e4,
                shapely.length(shapely.intersection(patches, rest)).sum() / (0.15 * inside.sum()),
                apart.min(axis=1).mean() if count > 1 else np.nan,
            ]
            assert found.tolist() == pytest.approx(expected, nan_ok=True)


def test_borders_and_gaps_of_irregular_parcels_agree_with_shapely():
    rng = np.random.default_rng(0)
    lots = shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, 900, (80, 2)))).geoms
    space = ParcelSpace(parcels(lots))
    cell, other, _ = space.neighbourhood(0).pairs()
    common = shapely.intersection(space.polygons[cell], space.polygons[other])
    assert space.borders().length == pytest.approx(shapely.length(common), abs=0.2)
    cells, others = np.arange(0, 80, 2), np.arange(1, 80, 16)
    nearest = shapely.distance(space.polygons[cells, None], space.polygons[others]).min(axis=1)
    gaps = space.gaps(Groups(cells, np.arange(40)), Groups(others, np.full(5, -1)), limit=150)
    assert gaps == pytest.approx(np.where(nearest < 150, nearest, np.inf))


@pytest.mark.parametrize("gap", [0.001, -0.001])
def test_a_border_needs_no_shared_vertex(gap):
    space = ParcelSpace(parcels([shapely.box(0, 0, 40, 100), shapely.box(40 + gap, 70, 90, 130)]))
    assert space.borders().length == pytest.approx([30, 30], abs=0.01)


def forgiving(space_of, *maps, distances=(0, 100, 200, 1000)):
    start, observed, simulated = (np.array([int(k) for k in text]) for text in maps)
    space = space_of((1, len(start)))
    table = figure_of_merit_by_distance(start, observed, simulated, space, distances=distances)
    return table["fom"].tolist()


def test_near_misses_are_forgiven_as_if_they_were_moved(space_of):
    # One hit, a pair of errors that touch, and a pair 200 m apart.
    scores = forgiving(space_of, "00000000000", "11000001000", "10100000001")
    assert scores == pytest.approx([2 / 4, 2 / 4, 1, 1])


def test_one_false_alarm_excuses_one_miss_of_its_own_class(space_of):
    assert forgiving(space_of, "000", "101", "010") == pytest.approx([1 / 2] * 4)
    assert forgiving(space_of, "000", "202", "010") == [0] * 4


def test_with_nothing_in_reach_it_is_the_plain_figure_of_merit(space_of):
    # One hit and two wrong hits, which swap their classes over 200 m.
    assert forgiving(space_of, "00000", "11002", "12001") == pytest.approx([1 / 3, 1 / 3, 1, 1])
    assert np.isnan(forgiving(space_of, "00", "00", "00")).all()
