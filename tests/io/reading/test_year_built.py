import datetime

import numpy as np
import pandas as pd
import pytest

from parcelca import InputError
from parcelca.io.reading.dates import read_years
from tests.io.reading.street import CLASSES, read, street, uses

DATED = {"column": "use", "year_built": "built"}
DATES = pd.Series(pd.to_datetime(["1850-07-04", "1931-12-31", "1970-06-01", "2015-01-01", None]))
SECONDS = (DATES - pd.Timestamp(1970, 1, 1)).dt.total_seconds()
FORMS = {
    "timestamps": DATES,
    "with a time zone": DATES.dt.tz_localize("Asia/Tokyo"),
    "dates": DATES.dt.date,
    "floats": DATES.dt.year,
    "zero for none": DATES.dt.year.fillna(0).astype(int),
    "nines for none": DATES.dt.year.fillna(9999).astype(str),
    "thousands": DATES.dt.year.map("{:,.0f}".format),
    "ISO": DATES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "day first": DATES.dt.strftime("%d.%m.%Y"),
    "months": DATES.dt.strftime("%Y%m").astype(float),
    "days": DATES.dt.strftime("%Y%m%d").astype(float),
    "minutes": DATES.dt.strftime("%Y%m%d%H%M"),
    "seconds": SECONDS,
    "milliseconds": (SECONDS * 1e3).fillna(0).astype(int),
    "milliseconds as text": (SECONDS * 1e3).astype("Int64").astype(str),
    "nanoseconds": SECONDS * 1e9,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_date_gives_its_year(form):
    np.testing.assert_array_equal(read_years(FORMS[form]), [1850, 1931, 1970, 2015, np.nan])


def test_a_spreadsheets_days_are_dates_but_a_slip_among_years_is_not():
    days = pd.Series([1979, 19870, 36526, 42369.5, 0])
    np.testing.assert_array_equal(read_years(days), [1905, 1954, 2000, 2015, np.nan])
    years = pd.Series([1979, 19870, 2000, 87, 2001])
    np.testing.assert_array_equal(read_years(years), [1979, np.nan, 2000, np.nan, 2001])


@pytest.mark.parametrize(
    "values",
    [[87, 5, 1999], ["12/31/87", "1/2/05"], [19870, 20050], [31122004, 6011987], [0, None]],
)
def test_years_that_leave_doubt_are_refused(values):
    with pytest.raises(InputError, match="'built' holds no year"):
        read_years(pd.Series(values, name="built"))


@pytest.mark.parametrize("own_file", [False, True])
@pytest.mark.parametrize(
    ("rows", "history"),
    [
        ([("house", 1980), ("house", 2015), ("house", 2015)], ["house", "house"]),
        ([("house", 2015), ("house", 0), ("house", None)], ["vacant", "house"]),
        ([("vacant", 0), ("vacant", 1950), ("house", 2015)], ["vacant", "house"]),
        ([("vacant", 0), ("vacant", 0), ("house", 1980)], ["house", "house"]),
        ([("house", 1980), ("shop", 2015), ("shop", 2015)], ["house", "shop"]),
        ([("forêt", 1950), ("house", 2015), ("house", 2015)], ["forêt", "house"]),
        ([("house", 2021)], ["vacant", "vacant"]),
        ([("house", datetime.date.today().year + 30)], ["house", "house"]),
    ],
)
def test_a_plot_is_built_on_from_its_earliest_year(rows, history, own_file):
    stack = street().iloc[[0] * len(rows)]
    stack[["use", "built"]] = pd.DataFrame(rows).to_numpy()
    layer = pd.concat([stack, street(built=1900)[1:]])
    source = DATED | {"file": layer} if own_file else DATED
    classes = CLASSES | {"shop": {"role": "urban"}}
    maps = dict.fromkeys((2000, 2020), source)
    inputs = read(street() if own_file else layer, land_use=maps, classes=classes)
    assert [uses(inputs, year)[0] for year in maps] == history


@pytest.mark.parametrize(
    ("roles", "indistinct"),
    [
        (["open", "open", "urban"], {"vacant", "farm"}),
        (["open", "fixed", "urban"], set()),
        (["open", "dynamic", "dynamic"], {"vacant", "farm"}),
        ([], {"vacant", "farm"}),
    ],
)
def test_kinds_of_open_land_cannot_be_told_apart(roles, indistinct):
    layer = street(use=["vacant", "farm", "farm", *["house"] * 3], built=[0, 0, 0, 1950, 0, 2015])
    classes = {n: {"role": r} for n, r in zip(("vacant", "farm", "house"), roles, strict=False)}
    maps = dict.fromkeys((2000, 2020), DATED | {"before": "vacant"})
    scheme = read(layer, land_use=maps, classes=classes).scheme
    assert {scheme.names[k] for k in scheme.indistinct} == indistinct
    assert read(layer, classes=classes).scheme.indistinct == ()


def test_before_is_the_columns_own_code_with_its_leading_zero():
    layer = street(use=["01", *["02"] * 5], built=[0, 2015, *[1950] * 4])
    classes = {"vacant": {"role": "open", "codes": 1}, "house": {"role": "urban", "codes": 2}}
    inputs = read(layer, land_use=dict.fromkeys((2000, 2020), DATED), classes=classes)
    assert uses(inputs, 2000)[:3] == ["vacant", "vacant", "house"]
