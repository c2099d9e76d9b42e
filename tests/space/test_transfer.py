import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine

from parcelca import GridSpace, InputError, ParcelSpace, Raster
from parcelca.space.transfer import Transfer
from tests.towns import CRS, NORTH, WEST, parcels, raster


def lots(seed, count=12):
    points = shapely.multipoints(np.random.default_rng(seed).uniform(0, 200, (count, 2)) - [0, 200])
    cells = shapely.get_parts(shapely.voronoi_polygons(points))
    return ParcelSpace(parcels(shapely.intersection(cells, shapely.box(0, -200, 200, 0))))


def grid(transform, seed=0):
    values = np.random.default_rng(seed).random((7, 6))
    placed = Affine.translation(WEST, NORTH) @ transform
    return GridSpace(Raster(np.where(values < 0.2, np.nan, values), placed, CRS))


def shapes_of(space):
    if isinstance(space, ParcelSpace):
        return space.polygons
    around = [(0, 0), (1, 0), (1, 1), (0, 1)]
    places = zip(*np.divmod(space.pixels, space.shape[1]), strict=True)
    rings = [[space.transform @ (c + dx, r + dy) for dx, dy in around] for r, c in places]
    return shapely.polygons(rings)


SPACES = {
    "parcels": lambda seed: lots(seed),
    "grid": lambda seed: grid(Affine(30 + seed % 9, 0, -7, 0, -23, seed % 11), seed),
    "upside down": lambda seed: grid(Affine(41, 0, 3, 0, 29, -190), seed),
    "turned": lambda seed: grid(Affine.rotation(seed % 40 + 1) @ Affine.scale(30, -30), seed),
}


@given(st.sampled_from(list(SPACES)), st.sampled_from(list(SPACES)), st.integers(0, 999))
def test_overlap_is_shapelys_between_any_two_spaces(one, other, seed):
    source, target = SPACES[one](seed), SPACES[other](seed + 1)
    expected = shapely.area(shapely.intersection(shapes_of(target)[:, None], shapes_of(source)))
    assert Transfer.between(source, target).overlap.toarray() == pytest.approx(expected, abs=0.01)


def test_classes_numbers_and_frequencies_by_hand():
    # The first pixel is 30 m of lot a and 20 m of b; the second is half b and half nothing.
    source = ParcelSpace(parcels([shapely.box(0, -50, 30, 0), shapely.box(30, -50, 75, 0)]))
    transfer = Transfer.between(source, GridSpace(raster(np.ones((1, 3)))))
    assert transfer.classes(np.uint8([4, 2]), unknown=9).tolist() == [4, 2, 9]
    assert transfer.numbers(np.array([10, 20])) == pytest.approx([14, 20, np.nan], nan_ok=True)
    assert transfer.numbers(np.array([10, np.nan]))[0] == pytest.approx(10)
    assert transfer.frequencies(np.array([1, 0.5])) == pytest.approx([0.8, 0.25, 0])
    labels = transfer.shares(pd.Categorical(["z", "y"])).largest(gaps_compete=False)
    assert labels[:2].tolist() == ["z", "y"]
    back = transfer.reversed()
    assert back.frequencies(np.array([0.9, 0, 1])) == pytest.approx([0.9, 0.4])
    assert back.classes(np.uint8([1, 2, 3]), unknown=9).tolist() == [1, 2]


def test_a_grid_keeps_the_cells_that_are_half_covered():
    source = ParcelSpace(parcels([shapely.box(0, -50, 75, 0), shapely.box(0, -70, 50, -50)]))
    target = Transfer.onto_grid(source, 50).target
    assert target.shape == (2, 2)
    assert target.pixels.tolist() == [0, 1]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +units=us-ft"])
def test_a_grid_is_in_true_metres_on_the_sources_plane(crs):
    source = ParcelSpace(gpd.GeoDataFrame(parcels([shapely.box(0, -400, 600, 0)])).to_crs(crs))
    transfer = Transfer.onto_grid(source, 100)
    assert transfer.target.areas == pytest.approx([10_000] * 24)
    assert transfer.overlap.sum() == pytest.approx(240_000, rel=0.01)
    assert transfer.target.centres().mean(axis=0) == pytest.approx(source.centres()[0], abs=2)


def test_a_grid_in_degrees_goes_onto_one_in_metres():
    source = GridSpace(Raster(np.ones((20, 20)), Affine(0.001, 0, 3, 0, -0.001, 45), "EPSG:4326"))
    transfer = Transfer.onto_grid(source, 50)
    assert transfer.target.areas.sum() == pytest.approx(source.areas.sum(), rel=0.03)
    assert np.median(transfer.frequencies(np.ones(source.size))) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("size", "remedy"), [(5_000, "smaller"), (0.001, "larger")])
def test_hopeless_cell_sizes_are_refused(size, remedy):
    with pytest.raises(InputError, match=f"Choose {remedy} cells"):
        Transfer.onto_grid(lots(0), size)
