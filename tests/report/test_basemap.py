"""Street names, places, addresses and an aerial image, from the study to pages and prints."""

import io

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pypdf import PdfReader
from rasterio.transform import from_bounds

from parcelca import InputError
from parcelca.io.loading import read_inputs
from parcelca.report.maps.geometry import lay_out
from tests import towns

MILL, MILLER = "Mill <b>Lane", "Millér Road"
STREETS = towns.parcels(
    map(
        shapely.LineString,
        [
            [(0, -900), (700, -900)],
            [(2000, -900), (700, -900)],
            [(500, 0), (500, -800)],
            [(1500, 0), (1500, -800)],
        ],
    ),
    label=[MILL, MILL, MILLER, None],
    owner="Private Person",
).to_crs(4326)
PLACES = towns.parcels([shapely.box(1400, -1500, 1600, -1300)], label=["Old Green"])
NAMES = {
    "streets": {"file": STREETS, "column": "label"},
    "places": {"file": PLACES, "column": "label"},
    "address": ["number", "street"],
}


def write_photo(path, dtype="uint8", shift=0):
    """In another CRS than the town: red in the north-west quarter, and blue elsewhere."""
    bounds = towns.parcels([shapely.box(-200, -2000, 2200, 200)]).to_crs(3857).total_bounds + shift
    is_red = np.pad(np.ones((50, 50), bool), (0, 50))
    bands = np.array([is_red, np.zeros_like(is_red), ~is_red]) * np.iinfo(dtype).max
    where = {"crs": 3857, "transform": from_bounds(*bounds, 100, 100), "nodata": 0}
    with rasterio.open(path, "w", "GTiff", 100, 100, 3, dtype=dtype, **where) as file:
        file.write(bands.astype(dtype))
    return path


def study(**basemap):
    layer = towns.town_parcels()
    layer["number"] = layer["pixel"].where(layer["pixel"].isin([12, 120, 700]))
    layer["street"] = np.where(layer["number"].notna(), "High  Street", None)
    return towns.parcel_study(layer, model="mugica", basemap=basemap, output={"formats": ["a3"]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("basemap")
    return study(**NAMES, aerial=write_photo(folder / "photo.tif")).run().save(folder / "out")


def middle_of(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def test_names_stand_where_they_belong_over_the_photo(visit, folder):
    (page := visit(folder / "report.html")).wait_for_selector("[aria-busy=false]")
    box = page.locator("image").bounding_box()
    corner, scale = np.array([box["x"], box["y"]]), box["width"] / 2000
    for name, place in ((MILLER, (500, 400)), ("Old Green", (1500, 1400))):
        text = page.locator("svg").get_by_text(name).first
        assert (middle_of(text) - corner) / scale == pytest.approx(place, abs=70)
    assert set(page.locator("text.street").all_text_contents()) == {MILL, MILLER}
    assert "Private Person" not in page.content()

    def redness():
        image = np.array(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)
        red, half = image[..., 0] - image[..., 2], int(900 * scale)
        return np.median(red[:half, :half]) - np.median(red[-half:, -half:])

    assert redness() > 150
    page.get_by_label("Aerial image").click()
    page.locator("image").wait_for(state="detached")
    assert abs(redness()) < 30


def test_a_partial_match_lists_its_candidates(visit, folder):
    page = visit(folder / "report.html")

    def candidates(text):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        return page.locator("#found button").evaluate_all("all => all.map(b => b.firstChild.data)")

    assert candidates("mil") == [MILL, MILLER]
    assert candidates("high 12") == ["12 High Street", "120 High Street"]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.locator("#details").get_by_text("Parcel 120").wait_for()
    assert page.inner_text("#details h2") == "120 High Street"
    assert candidates("MILLER") == []
    page.wait_for_selector("[aria-busy=false]")
    street, canvas = page.locator(".overlay"), page.locator("canvas")
    assert middle_of(street) == pytest.approx(middle_of(canvas), abs=2)
    assert street.bounding_box()["height"] > 0.7 * canvas.bounding_box()["height"]
    assert candidates("nowhere") == []
    assert page.inner_text("#found") == "Nothing matches."


def test_prints_have_the_names_and_the_photo(folder):
    (page,) = PdfReader(folder / "frequency_a3.pdf").pages
    assert all(name in page.extract_text() for name in (MILL, MILLER, "Old Green"))
    assert len(page.images) == 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_photo_lies_right_on_a_grid(tmp_path, dtype):
    basemap = {"aerial": write_photo(tmp_path / "photo.tif", dtype)}
    image = lay_out(read_inputs(towns.grid_study(basemap=basemap).settings)).aerial
    y, x = np.nonzero(image[..., 0] > image[..., 2])
    assert [x.max() / image.shape[1], y.max() / image.shape[0]] == pytest.approx(
        [0.5, 0.5], abs=0.03
    )
    assert image[5, 5].tolist() == [255, 0, 0]


def test_each_fault_names_its_setting(tmp_path):
    faults = {
        r"basemap\.streets: it has no lines": {"streets": NAMES["places"]},
        r"basemap\.places: it has no column 'lable'": {
            "places": {"file": PLACES, "column": "lable"}
        },
        r"basemap\.address: it has no column 'road'": {"address": "road"},
        "shows none of the cells": {"aerial": write_photo(tmp_path / "far.tif", shift=9000)},
        "Export it as a GeoTIFF": {"aerial": "photo.jpg"},
    }
    for cause, basemap in faults.items():
        with pytest.raises(InputError, match=cause):
            read_inputs(study(**basemap).settings)
