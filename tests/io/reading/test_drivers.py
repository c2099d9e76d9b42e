import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca import InputError
from tests.io.reading.street import read, street
from tests.towns import parcels


def driver(values):
    boxes = shapely.box(np.arange(len(values)), 0, np.arange(len(values)) + 1, 1)
    inputs = read(parcels(boxes, use="vacant", x=values), drivers={"x": {"column": "x"}})
    return inputs.conditions.drivers["x"]


@pytest.mark.parametrize(
    "text",
    [
        ["0.5", "2", " 3 ", "1250", ""],
        ["0,5", "2", "3", "1.250", "n/a"],
        ["$0.50", "$2.00", "$3.00", "$1,250.00", "exempt"],
        ["0.5%", "2%", "3%", "1 250%", "-9999"],
        [0.5, 2, 3, 1250, "#DIV/0!"],
    ],
)
def test_numbers_stored_as_text_are_numbers_and_the_rest_are_gaps(text):
    assert list(driver(text)) == [0.5, 2, 3, 1250, 2.5]


@pytest.mark.parametrize("gap", ["#VALUE!", "#REF!", "#¡DIV/0!", "Err:502", "####", "unknown"])
def test_one_odd_cell_does_not_make_categories_of_many_numbers(gap):
    assert list(driver([*map(str, range(51)), gap])) == [*range(51), 25]


@pytest.mark.parametrize(
    "text", [["1", "2", "3"], ["01.1", "01.2"], ["1.1", "1.2", "R-1"], ["1.5", "lake", "road"]]
)
def test_codes_stay_categories(text):
    assert isinstance(categories := driver(text), pd.Categorical)
    assert len(categories.categories) == len(text)


def test_a_few_whole_numbers_stored_as_text_are_said_to_be_categories():
    inputs = read(street(floors=list("112233")), drivers={"floors": {"column": "floors"}})
    assert "Driver 'floors' holds digits as text, taken for categories." in inputs.notes


def test_dates_are_their_years():
    dates = ["2001-02-03", "1990-12-31", None, "1850-01-01"]
    assert (
        list(driver(dates))
        == list(driver(pd.to_datetime(dates, utc=True)))
        == [2001, 1990, 1990, 1850]
    )


def test_points_that_may_mark_thousands_are_refused():
    with pytest.raises(InputError, match="decimals or thousands"):
        driver(["950", "1.250", "2.100"])


def test_rows_of_a_drivers_layer_that_cannot_be_used_are_counted():
    pond = shapely.box(0, -50, 20, 0)
    layer = parcels([pond, pond.centroid, None], depth=[1, 2, 3])
    drivers = {
        "near": {"distance_to": layer},
        "wet": {"cover": layer},
        "deep": {"file": layer, "column": "depth"},
    }
    assert [note for note in read(street(), drivers=drivers).notes if "left out" in note] == [
        "Rows of drivers.near without a geometry, left out: 1.",
        "Rows of drivers.wet without a polygon, left out: 2.",
        "Rows of drivers.deep without a polygon, left out: 2.",
    ]


@pytest.mark.parametrize("kind", [bool, np.bool_])
def test_booleans_held_as_objects_are_zero_and_one(kind):
    wet = pd.Series([kind(True), kind(False), None, *[kind(True)] * 3], dtype=object)
    drivers = {"column": {"column": "wet"}, "series": wet}
    found = read(street(wet=wet), drivers=drivers).conditions.drivers
    assert list(found["column"]) == list(found["series"]) == [1, 0, 1, 1, 1, 1]


def test_rows_without_a_polygon_are_counted_in_zones_regions_and_land_use():
    whole = shapely.box(0, -100, 270, 0)
    source = {"file": parcels([whole, whole.centroid, None], use=["vacant"] * 3), "column": "use"}
    inputs = read(street(), zoning=source, regions=source, land_use={2020: source})
    assert sorted(note for note in inputs.notes if "left out" in note) == [
        f"Rows of {setting} without a polygon, left out: 2."
        for setting in ("land_use.2020", "regions", "zoning")
    ]
