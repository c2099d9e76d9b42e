import geopandas as gpd
import numpy as np
import pytest
import shapely

from parcelca import Study
from parcelca.analysis.metrics import agreement_areas
from parcelca.engine.simulation import Changes
from parcelca.experiments.regrid import OverlayValidation, on_grid
from parcelca.fitted import FittedStudy
from parcelca.io.loading import read_inputs
from tests import towns


def regridded(study, size):
    inputs = read_inputs(study.settings)
    return inputs, on_grid(inputs, size)


def test_square_parcels_become_the_equal_grid_with_zoning_and_roads():
    maps, slope = towns.town()
    zone = np.where(np.indices(slope.shape)[1] < 9, 7, 8)
    road = towns.parcels([shapely.LineString([(0, -925), (900, -925), (2000, -925)])])
    roads = {"file": road, "targets": gpd.GeoSeries(road.interpolate(900))}
    common = {"roads": roads, "model": {"name": "mugica", "radius": 60}}
    layer = towns.town_parcels(maps, slope).assign(zone=zone.ravel())
    study = towns.parcel_study(layer, zoning={"column": "zone", "protected": [7]}, **common)
    direct = towns.grid_study(zoning={"file": towns.raster(zone), "protected": [7]}, **common)
    outcome = FittedStudy.of(regridded(study, 50)[1].inputs).run()
    expected = direct.run().cells["freq_change"]
    assert expected.any()
    assert outcome.cells["freq_change"].tolist() == expected.tolist()


def test_a_coarser_grid_takes_means_and_majorities():
    maps, slope = towns.town(shape=(36, 42))
    inputs, grid = regridded(towns.grid_study(maps, slope), 150)
    means = slope.reshape(12, 3, 14, 3).mean(axis=(1, 3)).ravel()
    assert grid.inputs.conditions.drivers["slope"] == pytest.approx(means, abs=1e-5)
    blocks = inputs.maps[2010].reshape(12, 3, 14, 3).swapaxes(1, 2).reshape(-1, 9)
    assert grid.inputs.maps[2010].tolist() == [np.bincount(block).argmax() for block in blocks]


def two_lots(**tables):
    """A field of 130 m by 100 that is built on, and east of it 70 m of houses."""
    shapes = [shapely.box(0, -100, 130, 0), shapely.box(130, -100, 200, 0)]
    layer = towns.parcels(shapes, before=[1, 2], after=[2, 2], soil=["clay", "sand"])
    land_use = {2000: {"column": "before"}, 2010: {"column": "after"}}
    run = {"simulate": [2000, 2010]}
    return Study(cells=layer, land_use=land_use, classes=towns.CLASSES, run=run, **tables)


def test_layers_of_their_own_are_read_again_and_shapes_are_lost():
    drivers = {
        "height": towns.raster(np.array([[1.0, 2, 3, 4]] * 2)),
        "soil": {"column": "soil"},
        "size": {"shape": "area"},
        "to_road": {"distance_to": towns.parcels([shapely.LineString([(0, 0), (0, -100)])])},
        "flood": {"cover": towns.parcels([shapely.box(0, -100, 75, 0)])},
    }
    _, grid = regridded(two_lots(drivers=drivers), 50)
    moved = grid.inputs.conditions.drivers
    assert moved["height"].tolist() == [1, 2, 3, 4] * 2
    assert moved["soil"].tolist() == ["clay", "clay", "clay", "sand"] * 2
    assert moved["to_road"].tolist() == [0, 50, 100, 150] * 2
    assert moved["flood"].tolist() == [1, 0.5, 0, 0] * 2
    assert (grid.lost_drivers, grid.borrowed_drivers) == (["size"], ["soil"])
    assert "size" not in moved


@pytest.mark.parametrize(("cell", "hit"), [(0, 10_000), (1, 3_000)])
def test_a_grids_change_is_scored_on_the_pieces_that_can_change(cell, hit):
    study = two_lots()
    inputs, grid = regridded(study, 100)
    ground = OverlayValidation(FittedStudy.of(inputs).validation, grid.transfer)
    houses = Changes(np.array([cell]), np.uint8([1]), np.int16([2005]), 0)
    areas = agreement_areas(ground.tables([houses])[0])
    assert areas == pytest.approx([7_000, hit, 0, 13_000 - hit, 0])


def test_ground_outside_the_grid_still_counts():
    study = two_lots()
    inputs, grid = regridded(study, 160)
    assert grid.inputs.space.size == 1
    ground = OverlayValidation(FittedStudy.of(inputs).validation, grid.transfer)
    none = np.zeros(0, int)
    assert ground.tables([Changes(none, none, none, 0)]).sum() == pytest.approx(20_000)
