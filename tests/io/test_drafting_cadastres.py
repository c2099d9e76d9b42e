import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca import InputError, Study
from parcelca.io.checks import checked_inputs
from parcelca.io.drafting.words import WORDS, group_of
from tests.io.downloads import TEXTS, inspire_zips, lots_and_roll
from tests.io.reading.test_cadastre import save, zipped

ROLES = dict(zip(TEXTS, ["urban", "urban", "open", "fixed", "open", *["fixed"] * 3], strict=True))


def draft(folder, *files, **options):
    return Study.from_layers(*files, save_as=folder / "study.toml", **options)


def roles_of_rows(study, year=None):
    inputs = checked_inputs(study.settings)
    roles = np.array([*(c.role for c in inputs.scheme.classes), None])
    return roles[inputs.maps[year or max(inputs.maps)]][inputs.space.cell_of_row].tolist()


def with_list_of_codes(folder, lots, roll):
    (town := folder / "town").mkdir()
    lots.rename(columns={"key": "LOC_ID"}).to_file(town / "T1Par.shp")
    save(roll.set_axis(["LOC_ID", "USE_CODE", "YEAR_BUILT", "UNITS"], axis=1), town / "T1Ass.dbf")
    save(pd.DataFrame({"TOWN": 0, "C": list(TEXTS), "D": TEXTS.values()}), town / "T1LUT.dbf")
    (town / "readme.txt").write_text("Synthetic.\n")
    return [zipped(town)]


def with_csv(folder, lots, roll):
    lots.rename(columns={"key": "PIN"}).assign(OBJECTID=lots.index + 1).to_file(folder / "a.gpkg")
    roll = roll.set_axis(["Parcel Number", "Property Class", "Yr Blt", "Res Units"], axis=1)
    more = {"EffYrBlt": 2024, "Class Description": roll["Property Class"].map(TEXTS)}
    roll = roll.assign(**more, last_edited_user=["a", "b"] * 120)[::-1]
    save(roll.assign(OBJECTID=lots.index + 1), folder / "b.csv")
    return [folder / "b.csv", folder / "a.gpkg"]


def with_workbook_of_numbers(folder, lots, roll):
    lots.assign(APN=[f"{n:06}" for n in lots.index * 3]).drop(columns="key").to_file(
        folder / "a.shp"
    )
    table = {"APN": lots.index * 3, "LandUse": roll["code"].map(TEXTS), "YearBuilt": roll["year"]}
    save(pd.DataFrame(table), folder / "b.xlsx")
    return [folder / "a.shp", folder / "b.xlsx"]


def with_two_tables_in_a_database(folder, lots, roll):
    (town := folder / "town").mkdir()
    save(lots, path := town / "cadastre.gdb", "Parcels")
    roll = roll.assign(account=[f"R{n}" for n in roll.index], LU_DESC=roll["code"].map(TEXTS))
    save(roll[["key", "account", "code", "LU_DESC"]].rename(columns={"code": "LUC"}), path, "Land")
    built = roll[roll["year"] > 0].rename(columns={"year": "ACT_YR_BLT"})
    save(built[["account", "ACT_YR_BLT"]], path, "Dwellings")
    (town / "fields.csv").write_text("field,meaning\nkey,the id\n")
    return [zipped(town)]


def with_points_and_loose_parts(folder, lots, roll):
    """The lots' own class says nothing, and the points' use is known only by its labels."""
    lots.assign(CLASS=["a", "b"] * 120).to_file(folder / "a.shp")
    points = lots[["geometry"]].assign(geometry=lots.centroid, YRBLT=roll["year"])
    points.assign(CAT=roll["code"].map(TEXTS)).to_file(folder / "b.gpkg")
    return sorted(folder.iterdir())


def with_dated_footprints(folder, lots, roll):
    lots.assign(landuse=roll["code"].map(TEXTS)).to_file(folder / "a.gpkg")
    houses = lots[["geometry"]].assign(geometry=lots.buffer(-7), bouwjaar=roll["year"])
    houses = houses[roll["year"] > 0]
    pd.concat([houses] * 3).to_crs(4326).to_file(folder / "b.geojson")
    return [folder / "a.gpkg", folder / "b.geojson"]


@pytest.mark.filterwarnings("ignore:.*Integer64")
@pytest.mark.parametrize(
    "layout",
    [
        with_list_of_codes,
        with_csv,
        with_workbook_of_numbers,
        with_two_tables_in_a_database,
        with_dated_footprints,
        with_points_and_loose_parts,
    ],
)
def test_a_download_gives_each_lot_its_role_and_its_past(tmp_path, layout):
    lots, roll = lots_and_roll()
    study = draft(tmp_path, *layout(tmp_path, lots, roll))
    roles = roll["code"].map(ROLES)
    assert study.settings.run.simulate == (2014, 2024)
    assert roles_of_rows(study) == roles.tolist()
    assert roles_of_rows(study, 2004) == roles.mask(roll["year"] > 2004, "open").tolist()
    assert list(study.settings.drivers) == ["zone", "to_street", "lot_area", "compactness"]
    assert list(study.settings.zoning.only.values()) == [["centre"]]


def test_growth_keeps_off_public_land_and_each_code_is_shown(tmp_path):
    lots, roll = lots_and_roll()
    study = draft(tmp_path, *with_list_of_codes(tmp_path, lots, roll), until=2034)
    count = (roll["code"] == "X2").sum()
    line = f'"X2", # {count} lots, {count / 10} ha Cemetery'
    assert line in " ".join((tmp_path / "study.toml").read_text().split())
    changed = study.with_settings({"run.runs": 5}).run().cells["freq_change"].to_numpy() > 0
    assert set(roll["code"][changed]) <= {"C1", "D1"}
    assert changed.sum() >= (roll["year"] > 2014).sum()


def test_two_towns_with_the_same_keys_and_a_street_that_is_on_no_roll(tmp_path):
    files, roles = [], []
    for seed in (0, 1):
        (folder := tmp_path / str(seed)).mkdir()
        lots, roll = lots_and_roll(seed)
        west, _, east, north = lots.total_bounds
        street = {"geometry": [shapely.box(west, north, east, north + 20)], "kind": "ROW"}
        lots = pd.concat([lots.assign(kind="FEE"), type(lots)(street, crs=lots.crs)])
        files += with_list_of_codes(folder, lots, roll)
        roles += [*roll["code"].map(ROLES), "ignored"]
    assert roles_of_rows(draft(tmp_path, *files)) == roles


def test_a_zone_first_built_in_after_the_start_is_closed_in_a_hindcast(tmp_path):
    lots, roll = lots_and_roll()
    roll.loc[100, ["code", "year"]] = "B1", 2020
    files = with_list_of_codes(tmp_path, lots, roll)
    assert draft(tmp_path / "a", *files).settings.zoning.only == {"productive": ["centre"]}
    assert draft(tmp_path / "b", *files, until=2040).settings.zoning.only == {}


def test_zones_that_only_buildings_have_are_not_used(tmp_path):
    lots, roll = lots_and_roll()
    lots.assign(use=roll["code"].map(TEXTS)).drop(columns="zone").to_file(tmp_path / "a.gpkg")
    houses = roll.assign(zone=lots["zone"]).rename(columns={"year": "year_built"})
    save(houses[roll["year"] > 0], tmp_path / "b.csv")
    study = draft(tmp_path, tmp_path / "a.gpkg", tmp_path / "b.csv").settings
    assert (len(study.land_use), study.zoning, "zone" in study.drivers) == (3, None, False)


def test_without_years_the_title_says_that_the_demand_is_assumed(tmp_path):
    lots, roll = lots_and_roll()
    study = draft(tmp_path, *with_list_of_codes(tmp_path, lots, roll.assign(year=0)))
    assert roles_of_rows(study) == roll["code"].map(ROLES).tolist()
    assert study.settings.title == "Land use of town, at an assumed demand"


def test_footprints_alone_tell_built_land_from_open(tmp_path):
    lots, roll = lots_and_roll()
    files = with_dated_footprints(tmp_path, lots, roll)
    lots.to_file(files[0])
    study = draft(tmp_path, *files)
    assert (
        roles_of_rows(study, 2014)
        == np.where(roll["year"].between(1, 2014), "urban", "open").tolist()
    )
    assert "CHECK" in (tmp_path / "study.toml").read_text()


@pytest.mark.parametrize("towns", [1, 2])
def test_in_spains_layout_parcels_without_a_building_are_open(tmp_path, towns):
    files, truths = zip(*(inspire_zips(tmp_path, seed) for seed in range(towns)), strict=True)
    study, truth = draft(tmp_path, *sorted(np.ravel(files))), pd.concat(truths)
    is_urban = truth["use"].isin(["1_residential", "4_2_retail", ""])
    roles = np.select(
        [truth["year"].isna(), truth["use"].isna() | (is_urban & (truth["year"] > 2014)), is_urban],
        ["ignored", "open", "urban"],
        "fixed",
    )
    assert roles_of_rows(study, 2014) == roles.tolist()
    join = study.settings.cells.join[0]
    assert (join.on, join.sum) == (
        ("nationalCadastralReference", "reference"),
        ["numberOfDwellings"],
    )
    assert list(study.settings.drivers) == ["to_street", "lot_area", "compactness"]
    cells = study.with_settings({"run.runs": 2}).run().cells
    assert cells["nationalCadastralReference"].tolist() == truth["reference"].tolist()


def test_a_roll_that_is_foreign_ambiguous_or_unreadable_is_named(tmp_path):
    lots, roll = lots_and_roll()
    table, layer = with_csv(tmp_path, lots, roll)
    (copy := tmp_path / "c.csv").write_bytes(table.read_bytes())
    with pytest.raises(InputError, match="could each be the roll of a"):
        draft(tmp_path, layer, table, copy)
    copy.write_text(table.read_text().replace("-", "/"))
    with pytest.raises(InputError, match="c looks like the roll of a, but they share no key"):
        draft(tmp_path, layer, copy)
    copy.write_text(table.read_text().replace("Cemetery", "Cimetière"), encoding="cp1252")
    with pytest.raises(InputError, match="encoding"):
        draft(tmp_path, layer, copy)
    study = draft(tmp_path, layer, copy, encoding="cp1252")
    assert roles_of_rows(study) == roll["code"].map(ROLES).tolist()


@pytest.mark.parametrize(
    ("role", "descriptions"),
    [
        (
            "open",
            "Vacant Commercial; VAC RES; Residential Land; Potentially Developable Land; "
            "Undeveloped; Agricultural Land not included in Chapter 61A; Timberland; Solar; Suelo "
            "sin edificar; Labor o labradío secano; Terrain à bâtir; Ackerland; Rural vacant lots "
            "of 10 acres or less",
        ),
        (
            "fixed",
            "Vacant - Exempt; Municipal vacant; Vacant Governmental; Non-buildable lot; Not "
            "developable; Residential Common Area; Condo Common Land; Vacant land, underwater; "
            "State Forest; Forest, conservation easement; Railroad right-of-way; Electric "
            "Right-of-Way; Wasteland; Vacant Institutional; Suelo no urbanizable; Monte de "
            "utilidad pública; Zona verde; Cimetière; Friedhof; Retention pond; Parks; Vacant "
            "land, flood plain; Mausoleum; Nonagricultural wetland; Vacant, tribal land; National "
            "Forest",
        ),
        ("ignored", "ROW; PRIV_ROW; Right of Way; Private road; Streets; Vía de comunicación"),
    ],
)
def test_descriptions_of_land_without_buildings(role, descriptions):
    found = {text: group_of(text, is_built=False) for text in descriptions.split("; ")}
    assert {text: g for text, g in found.items() if not g or WORDS[g][0] != role} == {}


@pytest.mark.parametrize(
    ("group", "descriptions"),
    [
        (
            "residential",
            "Townhouse; Town House; Row house; Mobile Home Park; SFR WATER; Real estate, "
            "residential; Mixed Use (Primarily Residential, some Forest); Vivienda unifamiliar; "
            "Wohnbaufläche; Single Family, homestead exempt; Duplex; Two family, lakefront",
        ),
        (
            "productive",
            "Office Condo; Warehouse; Department Stores; Parking garage; Industrial Park; Highway "
            "Commercial; Community shopping centers; Farm equipment store; 3_industrial",
        ),
    ],
)
def test_descriptions_of_built_land(group, descriptions):
    found = {text: group_of(text, is_built=True) for text in descriptions.split("; ")}
    assert {text: g for text, g in found.items() if g != group} == {}
