"""A constraint covers the same land however its layer is saved."""

import numpy as np
import pytest
import shapely

from parcelca import InputError
from tests.io.reading.street import WIDTHS, read, street
from tests.towns import parcels, raster, write_raster

WET, DRY = shapely.box(0, -50, 50, 0), shapely.box(200, -100, 270, 0)
STREAM = shapely.LineString([(-100, -50), (400, -50)])
COVERED = [1000, 1500, 0, 0, 0, 0]


def covered(file, **keys):
    inputs = read(street(), constraints={"wet": {"file": file, **keys}})
    return (100 * WIDTHS - inputs.buildable.areas).tolist()


@pytest.mark.filterwarnings("ignore:.*(KML|2D)")
@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.gpkg", "a.kml"])
@pytest.mark.parametrize(
    "shapes",
    [
        [WET, None, WET],
        [shapely.force_3d(WET, 40)],
        [shapely.MultiPolygon([shapely.box(0, -50, 30, 0), shapely.box(10, -50, 50, 0)])],
    ],
    ids=["repeated", "with heights", "invalid"],
)
def test_polygons_as_they_are_saved(tmp_path, name, shapes):
    parcels(shapes).to_crs(4326).to_file(tmp_path / name)
    assert covered(tmp_path / name) == pytest.approx(COVERED, abs=2)


@pytest.mark.parametrize("buffer", [30.48, "100 ft", "30.48 m"])
def test_a_buffer_is_in_metres_whatever_the_layers_unit(buffer):
    in_feet = parcels([STREAM]).to_crs("+proj=aeqd +lat_0=45 +lon_0=10 +units=ft")
    assert covered(in_feet, buffer=buffer) == pytest.approx(60.96 * WIDTHS, rel=1e-3)


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        ([" ae", "X"], {"codes": ["AE"]}),
        (["01", "2"], {"codes": [1]}),
        (["2,5", "0,5"], {"above": 1}),
        ([2.5, None], {"above": 1}),
        ([-3, 0], {"below": 0}),
        ([True, False], {}),
        ([True, None], {}),
    ],
)
def test_a_column_chooses_the_features(values, keys):
    layer = parcels([WET, DRY], kind=values)
    assert covered(layer, column="kind", **keys) == pytest.approx(COVERED)


def test_a_threshold_on_a_raster_passes_over_its_gaps(tmp_path):
    slope = np.ma.masked_equal(np.float32([[30, 5, 9999, 5, 5, 5], [5] * 6]), 9999)
    path = write_raster(tmp_path / "slope.tif", raster(slope), nodata=9999)
    assert covered(path, above=25) == pytest.approx(COVERED)


def test_a_mask_is_of_0_and_either_1_or_255():
    def mask(yes, other):
        return raster(np.uint8([[yes, 0, other, 0, 0, 0], [0] * 6]))

    assert covered(mask(1, 0)) == covered(mask(255, 0)) == pytest.approx(COVERED)
    assert covered(mask(1, 255), nodata=255) == pytest.approx(COVERED)
    with pytest.raises(InputError, match="Say which count"):
        covered(mask(1, 255))


def test_features_that_a_threshold_cannot_judge_are_counted():
    area = {"file": parcels([WET, DRY], depth=["2.5", "> 3"]), "column": "depth", "above": 1}
    notes = read(street(), constraints={"wet": area}).notes
    assert "Features of constraints.wet without a number, left out: 1." in notes


@pytest.mark.parametrize(
    ("shapes", "keys", "message"),
    [
        ([STREAM], {}, "Give lines and points a buffer"),
        ([WET], {"codes": ["AE"]}, "column.*'kind'"),
        ([shapely.box(5e4, 0, 6e4, 100)], {}, "constraints.wet"),
        ([WET], {"column": "kind", "codes": ["AF"]}, "none of the codes 'AF'"),
        ([WET], {"column": "kind"}, "Say which count"),
        ([WET], {"column": "kind", "above": 1}, "need numbers"),
        ([WET], {"codes": ["AE"], "column": "knid"}, "Did you mean 'kind'"),
        ([STREAM], {"buffer": "1 acre"}, "no number with a unit that fits"),
    ],
)
def test_an_ambiguous_layer_is_refused_with_the_cause(shapes, keys, message):
    with pytest.raises(InputError, match=message):
        covered(parcels(shapes, kind=["AE"] * len(shapes)), **keys)
