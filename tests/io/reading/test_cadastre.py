import json
import zipfile

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from parcelca import InputError
from tests.io.reading.street import EAST, read, street, study_of, uses
from tests.towns import parcels

ROLL = pd.DataFrame(
    [
        ("001", "shop", 2015, 0, 300, "Ann"),
        ("001", "house", 2004, 2, 200, "Bob"),
        ("001", "house", 2012, 3, 150, "Cy"),
        ("002", "vacant", 0, 0, 0, "Di"),
        ("003", "vacant", 0, 0, 0, "Ed"),
        ("003", "shop", 1990, 0, 90, "Flo"),
        ("004", "house", 2018, 1, 100, "Gilberta"),
        ("099", "house", 1950, 1, 100, "Hal"),
    ],
    columns=["lot", "kind", "built", "homes", "floor", "owner"],
)
TABLES = {
    "land_use": {y: {"column": "kind", "year_built": "built"} for y in (2000, 2010, 2020)},
    "classes": {
        "vacant": {"role": "open", "codes": ["vacant", ""]},
        "house": {"role": "urban"},
        "shop": {"role": "urban"},
    },
}
TODAY = ["vacant", "house", "vacant", "shop", "house", "vacant"]


def lots():
    return street().drop(columns="use")


def joined(folder, join, cells=None, **more):
    return read({"file": lots() if cells is None else cells, "join": join} | more, folder, **TABLES)


def column(inputs, name):
    return inputs.reader.cells.file[name].astype(float).fillna(-1).tolist()


def by_row(inputs, year=2020):
    return [uses(inputs, year)[cell] for cell in inputs.space.cell_of_row]


def save(table, path, layer=None):
    if path.suffix == ".csv":
        path.write_text("Roll of 2020\n\n" + table.to_csv(sep=";", index=False))
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False, startrow=2)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        driver = {".dbf": "ESRI Shapefile", ".gdb": "OpenFileGDB"}.get(path.suffix)
        pyogrio.write_dataframe(table, path, layer=layer, driver=driver)


def zipped(folder):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder.parent))
    return folder.with_suffix(".zip")


@pytest.mark.filterwarnings("ignore:.*Integer64")
@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".dbf", ".gpkg", ".gdb", ".parquet"])
def test_a_lot_takes_the_earliest_year_all_homes_and_the_main_use(tmp_path, suffix, in_zip):
    (folder := tmp_path / "town").mkdir()
    lots().to_file(folder / "lots.shp")
    save(ROLL, folder / f"roll{suffix}", "roll")
    join = {"on": "lot", "sum": "homes"}
    if in_zip:
        inputs = joined(tmp_path, join | {"layer": "roll"}, zipped(folder), layer="lots")
    else:
        inputs = joined(folder, join | {"file": f"roll{suffix}"}, "lots.shp")
    assert uses(inputs) == TODAY
    assert uses(inputs, 2010) == ["vacant", "house", "vacant", "shop", "vacant", "vacant"]
    assert column(inputs, "built") == [-1, 2004, -1, 1990, 2018, -1]
    assert column(inputs, "homes") == [-1, 5, 0, 0, 1, -1]
    assert column(inputs, "joined_rows") == [0, 3, 1, 2, 1, 0]
    assert "cells.join: lots without a row: 2 of 6; rows without a lot: 1 of 8." in inputs.notes


@pytest.mark.parametrize(("floor", "main"), [(300, "house"), (351, "shop")])
def test_the_main_use_has_most_floor_area_whatever_the_order_of_rows(tmp_path, floor, main):
    roll = ROLL.assign(floor=ROLL["floor"].replace(300, floor))
    for seed in range(3):
        save(roll.sample(frac=1, random_state=seed), tmp_path / "roll.csv")
        assert uses(joined(tmp_path, {"file": "roll.csv", "on": "lot", "main": "floor"}))[1] == main


def test_what_was_added_to_a_built_lot_after_the_start_is_erased(tmp_path):
    barn = pd.DataFrame([("004", "vacant", 1900, 0, 50, "Ivy")], columns=ROLL.columns)
    save(pd.concat([ROLL.replace({"floor": {300: 900}}), barn]), tmp_path / "roll.csv")
    cells = {"file": lots(), "join": {"file": "roll.csv", "on": "lot", "sum": "homes"}}
    cells["join"]["main"] = "floor"
    then, today = (
        read(cells, tmp_path, **TABLES, run={"simulate": [year, 2030]}) for year in (2010, 2020)
    )
    assert (uses(then, 2010)[1], column(then, "homes")[1]) == ("house", 2)
    assert (uses(today)[1], column(today, "homes")[1]) == ("shop", 5)
    assert (uses(then, 2010)[4], uses(then)[4], column(then, "homes")[4]) == ("vacant", "house", 1)


@pytest.mark.parametrize("spell", [int, float, " {} ".format, "000{}".format])
def test_keys_match_as_numbers_or_text(tmp_path, spell):
    roll = ROLL.assign(key=ROLL["lot"].map(spell)).drop(columns="lot")
    save(roll, tmp_path / "roll.gpkg")
    assert uses(joined(tmp_path, {"file": "roll.gpkg", "on": ["lot", "key"]})) == TODAY


def test_a_spreadsheets_capitals_and_grouped_years_are_read(tmp_path):
    roll = ROLL.assign(built=[f"{year:,}".replace(",", ".") for year in ROLL["built"]])
    save(roll.rename(columns=str.upper), tmp_path / "roll.csv")
    inputs = joined(tmp_path, {"file": "roll.csv", "on": "lot"})
    assert (uses(inputs), column(inputs, "built")) == (TODAY, [-1, 2004, -1, 1990, 2018, -1])


@pytest.mark.parametrize("typed", ["{:,}", "{:,} €", "{:,}.00"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_amounts_in_thousands_are_read_though_none_reaches_a_million(tmp_path, typed, marks):
    values = [typed.format(10 * n).translate(str.maketrans(",.", marks)) for n in ROLL["floor"]]
    save(ROLL.assign(value=values), tmp_path / "roll.csv")
    inputs = joined(tmp_path, {"file": "roll.csv", "on": "lot", "sum": "value"})
    assert column(inputs, "value") == [-1, 6500, 0, 900, 1000, -1]


def test_full_width_years_and_amounts_are_read(tmp_path):
    wide = str.maketrans("0123456789,.", "".join(chr(0xFEE0 + ord(c)) for c in "0123456789,."))
    values = [f"{10 * n:,}.0".translate(wide) for n in ROLL["floor"]]
    built = [str(year).translate(wide) for year in ROLL["built"]]
    save(ROLL.assign(value=values, built=built), tmp_path / "roll.csv")
    inputs = joined(tmp_path, {"file": "roll.csv", "on": "lot", "sum": "value"})
    assert column(inputs, "value") == [-1, 6500, 0, 900, 1000, -1]
    assert column(inputs, "built") == [-1, 2004, -1, 1990, 2018, -1]


def test_points_that_may_mark_thousands_are_refused_unless_commas_part_the_values(tmp_path):
    roll, join = ROLL.assign(homes="2.000"), {"file": "roll.csv", "on": "lot", "sum": "homes"}
    roll.to_csv(tmp_path / "roll.csv", index=False)
    assert column(joined(tmp_path, join), "homes") == [-1, 6, 2, 4, 2, -1]
    save(roll, tmp_path / "roll.csv")
    with pytest.raises(InputError, match="'homes' may mark decimals or thousands"):
        joined(tmp_path, join)


def test_a_row_that_an_unquoted_comma_shifts_is_refused(tmp_path):
    text = ROLL[["lot", "owner", "kind", "built"]].to_csv(index=False)
    (tmp_path / "roll.csv").write_text(text.replace("Flo", "Flo, Inc."))
    with pytest.raises(InputError, match="row 7 has more values than the header"):
        joined(tmp_path, {"file": "roll.csv", "on": "lot"})


def test_a_constraint_needs_its_column_in_every_town():
    towns = [street(wet=True), street().set_geometry(lots().translate(0, 500))]
    with pytest.raises(InputError, match="no column 'wet'"):
        read({"file": towns}, constraints={"wet": {"column": "wet"}})


def test_an_unlisted_use_is_noted_though_it_is_no_lots_main_one(tmp_path):
    save(ROLL.assign(kind=["shed", *ROLL["kind"][1:]]), tmp_path / "roll.csv")
    notes = joined(tmp_path, {"file": "roll.csv", "on": "lot"}).notes
    assert "Uses of joined rows that no class lists: 'shed'." in notes


def test_blank_keys_match_nothing_and_a_lot_in_two_parts_has_its_homes_once(tmp_path):
    save(ROLL.assign(lot=ROLL["lot"].replace("099", None)), tmp_path / "roll.csv")
    cells = lots().assign(lot=[None, "001", "002", "003", "004", "001"])
    inputs = joined(tmp_path, {"file": "roll.csv", "on": "lot", "sum": ["homes"]}, cells)
    assert uses(inputs) == ["vacant", "house", "vacant", "shop", "house", "house"]
    assert column(inputs, "homes") == [-1, 0, 0, 0, 1, 5]


@pytest.mark.parametrize("layers", [("*Lots", "*roll"), (["aLots", "bLots"], ["aRoll", "bRoll"])])
def test_each_town_joins_its_own_roll(tmp_path, layers):
    north = lots().set_geometry(lots().translate(0, 500)).to_crs(4326)
    other = ROLL.assign(kind="shop").rename(columns=str.upper)
    for name, cells, roll in (("a", lots(), ROLL), ("b", north, other)):
        cells.to_file(tmp_path / f"{name}.gpkg", layer=f"{name}Lots")
        save(roll, tmp_path / f"{name}.gpkg", f"{name}Roll")
    join, towns = {"layer": layers[1], "on": "lot"}, ["a.gpkg", "b.gpkg"]
    inputs = joined(tmp_path, join, towns, layer=layers[0])
    assert by_row(inputs) == [*TODAY, "vacant", *["shop"] * 4, "vacant"]
    assert list(inputs.checksums) == towns
    save(other.drop(columns="KIND"), tmp_path / "b.gpkg", "bRoll")
    with pytest.raises(InputError, match=r"cells.join \(b.gpkg\): it has no column 'kind'"):
        joined(tmp_path, join, towns, layer=layers[0])


def test_buildings_join_by_position():
    shapes = [
        shapely.box(22, -20, 30, -10),
        shapely.box(32, -50, 51, -10),  # It juts a metre into the next lot.
        shapely.box(EAST[2] + 5, -60, EAST[4] - 10, -5),  # A terrace on two lots.
    ]
    buildings = parcels(
        shapes, kind=["shop", "house", "house"], built=[1980, 2005, 2015], n=[1, 2, 9]
    )
    inputs = joined(".", {"file": buildings.to_crs(4326), "sum": "n"})
    assert uses(inputs) == ["vacant", "house", "vacant", "house", "house", "vacant"]
    assert column(inputs, "built") == [-1, 1980, -1, 2015, 2015, -1]
    assert column(inputs, "n") == [-1, 3, -1, 0, 9, -1]
    with pytest.raises(InputError, match="0 of 3 rows found a partner by position"):
        joined(".", {"file": buildings.set_geometry(buildings.translate(900))})


def test_a_second_join_can_use_a_column_of_the_first(tmp_path):
    save(
        ROLL.rename(columns={"kind": "code"}).replace({"house": 1, "shop": 2, "vacant": 3}),
        tmp_path / "roll.csv",
    )
    save(
        pd.DataFrame({"code": [1, 2, 3], "kind": ["house", "shop", "vacant"]}),
        tmp_path / "codes.csv",
    )
    joins = [
        {"file": "roll.csv", "on": "lot", "main": "homes"},
        {"file": "codes.csv", "on": "code"},
    ]
    assert uses(joined(tmp_path, joins)) == TODAY


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ({"layer": "roll", "on": ["lot", "owner"]}, "only 0 of 6 lots.*'000'.*'owner' has 'Ann'"),
        ({"layer": "roll", "on": ["lot", "LOTS"]}, "no column 'LOTS'. Did you mean 'lot'"),
        ({"layer": "roll", "on": "owner"}, "the cells' layer: it has no column 'owner'"),
        ({"layer": "roll", "on": "lot", "sum": "kind"}, "'kind' must hold numbers"),
        ({"on": "lot"}, "it has the layers 'lots', 'roll', 'roll_old'. Choose one"),
        ({"layer": "ro*", "on": "lot"}, "it has the layers 'roll', 'roll_old'. Choose one"),
        ({"layer": "roll"}, "Name its key"),
    ],
)
def test_a_bad_join_is_refused_with_its_cause(tmp_path, join, message):
    lots().to_file(tmp_path / "town.gpkg", layer="lots")
    for name in ("roll", "roll_old"):
        save(ROLL, tmp_path / "town.gpkg", name)
    with pytest.raises(InputError, match=message) as error:
        joined(tmp_path, join, "town.gpkg", layer="lots")
    assert len(error.value.problems) == 1


def test_a_cut_dbf_is_refused(tmp_path):
    save(ROLL, path := tmp_path / "roll.dbf")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        joined(tmp_path, {"file": "roll.dbf", "on": "lot"})


def test_a_blank_use_is_open_land_only_without_a_building_or_the_shape_of_a_street():
    shapes = [*lots().geometry[:4], shapely.box(0, 0, 600, 8), shapely.box(0, 8, 600, 16)]
    kinds = [None, " ", None, "house", None, None]
    cells = parcels(shapes, kind=kinds, built=[0, 0, 1990, 2015, 0, 0], own=[*[None] * 5, "shop"])
    classes = TABLES["classes"] | {"way": {"role": "ignored", "codes": ["(strip)"]}}
    inputs = read({"file": cells, "fill_blanks": {"kind": "own"}}, **TABLES | {"classes": classes})
    assert by_row(inputs, 2010) == ["vacant", "vacant", np.nan, "vacant", "way", "shop"]


def test_results_have_a_row_for_each_lot_and_no_unused_column(tmp_path):
    save(ROLL, tmp_path / "roll.csv")
    cells = {"file": lots(), "id": "lot", "join": {"file": "roll.csv", "on": "lot"}}
    result = study_of(cells, tmp_path, **TABLES).run()
    assert result.cells["lot"].tolist() == lots()["lot"].tolist()
    result.save(tmp_path / "out")
    for path in (tmp_path / "out").rglob("*.*"):
        assert b"Gilberta" not in path.read_bytes()


def test_topojson_is_read_in_degrees_and_follows_no_link(tmp_path):
    ring = [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]]
    lot = {"type": "Polygon", "arcs": [[0]], "properties": {"use": "house"}}
    topology = {
        "type": "Topology",
        "transform": {"scale": [0.001, 0.001], "translate": [9, 0]},
        "objects": {"lots": {"type": "GeometryCollection", "geometries": [lot]}},
        "arcs": [ring],
    }
    (path := tmp_path / "lots.topojson").write_text(json.dumps(topology))
    assert read(path).space.areas == pytest.approx([111.32 * 110.57], rel=0.002)
    path.write_text(json.dumps(topology | {"crs": {"type": "link", "properties": {"href": "a"}}}))
    with pytest.raises(InputError, match="its CRS is a link"):
        read(path)
