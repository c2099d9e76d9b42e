"""A demand table gives the numbers that its author sees, or is refused."""

import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest

from parcelca import InputError
from parcelca.config.demand import DemandTable
from parcelca.factors.classes import ClassScheme, LandClass
from parcelca.io.reading.demand_rows import read_demand_rows
from parcelca.io.reading.files import Files

SCHEME = ClassScheme((LandClass("homes"), LandClass("works")))
REGIONS = pd.Categorical(["east", "west"])
ROWS = [["year", "homes"], [2030, 10], [2040, 5]]
CLEAN = [(2030, 0, 0, 10), (2040, 0, 0, 5)]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path, None)


def gains(files, name):
    rows = read_demand_rows(DemandTable(file=name), files, SCHEME, REGIONS).rows
    return list(rows[["year", "region", "k", "low"]].itertuples(index=False, name=None))


def from_csv(files, text):
    (files.folder / "demand.csv").write_text(text, encoding="utf-8")
    return gains(files, "demand.csv")


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def from_workbook(files, book):
    book.save(files.folder / "demand.xlsx")
    return gains(files, "demand.xlsx")


@pytest.mark.parametrize("cell", ["A2", "B2"])
@pytest.mark.parametrize(
    "value",
    [
        *["#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#SPILL!"],
        *[True, datetime.date(2027, 5, 10), datetime.time(10, 30), "=B3*2"],
    ],
)
def test_a_cell_that_holds_no_number_is_refused_with_its_row(files, cell, value):
    book = workbook(ROWS)
    book.active[cell] = value
    with pytest.raises(InputError, match=r"row 2: '.+' is not a (number|year)"):
        from_workbook(files, book)


def test_a_percentage_is_no_number_of_hectares(files):
    book = workbook(ROWS)
    book.active["B2"].number_format = '0.0 "ha (100%)"'
    assert from_workbook(files, book) == CLEAN
    book.active["B3"], book.active["B3"].number_format = 0.05, "0.0%"
    with pytest.raises(InputError, match="row 3: '5%' is not a number"):
        from_workbook(files, book)


def test_a_formula_whose_result_is_empty_text_is_a_blank(files):
    workbook([*ROWS, [2050, '=""']]).save(files.folder / "typed.xlsx")
    with (
        zipfile.ZipFile(files.folder / "typed.xlsx") as typed,
        zipfile.ZipFile(files.folder / "demand.xlsx", "w") as calculated,
    ):
        for name in typed.namelist():
            calculated.writestr(name, typed.read(name).replace(b'r="B4"', b'r="B4" t="str"'))
    assert gains(files, "demand.xlsx") == CLEAN


def test_years_may_be_dates_at_their_start_or_end(files):
    rows = [ROWS[0], [datetime.date(2030, 1, 1), 10], [datetime.date(2040, 12, 31), 5]]
    assert from_workbook(files, workbook(rows)) == CLEAN


def test_merged_headings_years_and_regions_hold_for_all_their_cells(files):
    rows = [["Year"], ["year", "region", "Gain (ha)"], [None, None, "homes", "works"]]
    rows += [[2030, "east", 1, 2], [None, "west", 3], [2040, None, None, 4], ["Source: the plan"]]
    book = workbook(rows, "A1:D1", "A2:A3", "B2:B3", "C2:D2", "A4:A5", "B5:B6", "A7:D7")
    expected = [(2030, 0, 0, 1), (2030, 0, 1, 2), (2030, 1, 0, 3), (2040, 1, 1, 4)]
    assert from_workbook(files, book) == expected


def test_a_number_merged_over_two_years_is_refused(files):
    with pytest.raises(InputError, match="row 2: '10' spans merged cells"):
        from_workbook(files, workbook(ROWS, "B2:B3"))


def test_regions_and_classes_that_differ_by_leading_zeros_stay_apart(files):
    table = DemandTable(file=pd.DataFrame({"year": 2030, "region": ["01", "1"], "007": [3, 4]}))
    scheme = ClassScheme((LandClass("007"), LandClass("7")))
    rows = read_demand_rows(table, files, scheme, pd.Categorical(["01", "1"])).rows
    assert rows[["region", "k", "low"]].to_numpy().tolist() == [[0, 0, 3], [1, 0, 4]]


def test_hidden_rows_are_refused_unless_they_are_empty(files):
    book = workbook([ROWS[0], [], *ROWS[1:]])
    book.active.row_dimensions[2].hidden = True
    assert from_workbook(files, book) == CLEAN
    book.active.row_dimensions[4].hidden = True
    with pytest.raises(InputError, match="hidden or filtered rows: '4'"):
        from_workbook(files, book)


@pytest.mark.parametrize("name", ["remarks", "Notes", "Bemerkung", ""])
def test_remarks_totals_and_footnotes_are_no_demand(files, name):
    text = f'year,{name},homes\n,,ha\n2030,"2nd draft,\nsee 4.1",10\n2040,,5\nTotal,,15\nDraft\n'
    assert from_csv(files, text) == CLEAN
    assert files.repairs == [f"Columns of the demand table taken for remarks: '{name}'."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("year,homes,industry\n2030,1,2 to 3\n", "'industry' is no class. Choose from 'homes'"),
        ("year,homes,industry\n2030,1,#REF!\n", "'industry' is no class"),
        ("year,homes,wroks\n2030,1,tbd\n", "Did you mean 'works'"),
        ("year,homes,regoin\n2030,1,east\n", "Did you mean 'region'"),
        ("year,class,gain_ha,regions\n2030,homes,1,east\n", "Did you mean 'region'"),
        ("year,homes,remarks\n2030,10,5\n", "'remarks' is no class"),
        ("year,homes,Homes (ha)\n2030,1,2\n", "a name of its own"),
        ('year,homes,remarks\n2030,1,"about\n2040,2,\n', "row 2: a quotation mark is never closed"),
        ("year,homes (%)\n2030,1\n", "is no class"),
        ("year,homes\n2030,1\n#REF!,#REF!\n", "row 3: '#REF!' is not a year"),
        ("year,homes\n2030,1\n,2\n", "row 3: '' is not a year"),
        ("year,homes\n2030,1\n2040;2\n", "row 3: '2040;2' is not a year"),
    ],
)
def test_no_number_is_dropped_as_a_remark(files, text, cause):
    with pytest.raises(InputError, match=cause):
        from_csv(files, text)


def homes_in(files, text):
    (files.folder / "demand.csv").write_text(text, encoding="utf-8")
    scheme = ClassScheme((LandClass("residential"), LandClass("works")))
    read = read_demand_rows(DemandTable(file="demand.csv"), files, scheme, None)
    return read.homes.rows["high"].tolist(), read.homes.holds, read.rows["high"].tolist()


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("year,homes,works\n2030,1250,1.5\n2040,80,", None),
        ('Housing plan\n\nYear,New homes,Works (ha)\n2030,"1,250",1.5\n2040,60-80,', "gain_ha"),
        ("year;Total homes;works\n2030;1.250;1,5\n2040;80;", "total_ha"),
        ("year,class,gain_ha,homes\n2030,works,1.5,1250\n2040,,,80", None),
    ],
)
def test_a_column_of_homes_is_kept_apart_from_hectares(files, text, holds):
    assert homes_in(files, text) == ([1250, 80], holds, [1.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year,homes,new_homes\n2030,1,2", "Keep one"),
        ("year;homes\n2030;1.250", "decimals or thousands"),
        ("year,homes (ha)\n2030,12", "no class"),
        ("year,homes per year\n2030,12", "no class.*'homes'"),
        ("year,class,gain_ha,new_hmoes\n2030,works,1,12", "'new_homes'"),
    ],
)
def test_a_doubtful_column_of_homes_is_refused(files, text, message):
    with pytest.raises(InputError, match=message):
        homes_in(files, text)
