import re

import numpy as np
import pandas as pd
import shapely

from parcelca import Study
from parcelca.io.drafting.columns import use_column
from parcelca.io.reading.cadastre import ROWS_OF_CLASS
from tests.io.downloads import TEXTS, inspire_zips, lots_and_roll
from tests.towns import parcels

QUICK = {"run.runs": 2, "run.test": False}


def draft(folder, lots, roll, *others, until=2034):
    lots.to_file(folder / "lots.gpkg")
    roll = roll.assign(use=roll["code"].map(TEXTS)).rename(columns={"year": "year_built"})
    roll.drop(columns="code").to_csv(folder / "roll.csv", index=False)
    files = folder / "lots.gpkg", folder / "roll.csv", *others
    return Study.from_layers(*files, save_as=folder / "study.toml", until=until)


def uncommented(folder):
    text = re.sub(r'(?m)^# (?=[\w"*]+ = )', "", (folder / "study.toml").read_text())
    (folder / "edited.toml").write_text(text)
    return Study.from_file(folder / "edited.toml")


def homes_built(study):
    demand = study.with_settings(QUICK).run().demand.set_index("class")
    return demand.loc["residential", ["requested_homes", "allocated_homes"]].tolist()


def test_counted_homes_give_the_trend_and_each_zones_lot_size(tmp_path):
    lots, roll = lots_and_roll()
    roll["homes"] *= np.where(lots["zone"] == "centre", 8, 1)
    study = draft(tmp_path, lots, roll, until=2029)
    trend = round(roll["homes"][roll["year"] > 2014].sum() / 2)
    assert study.settings.homes.existing.column == "homes"
    assert study.settings.homes.zones == {}
    assert homes_built(study) == [trend, trend]
    edited = uncommented(tmp_path).settings
    assert edited.demand.homes == (trend, trend)
    assert edited.homes.zones["centre"].per_ha == 80
    assert edited.homes.zones["outskirts"].min_lot_m2 == 1000


def test_without_a_count_each_row_is_a_home(tmp_path):
    lots, roll = lots_and_roll()
    roll = pd.concat([roll, roll[roll["code"] == "A1"]]).drop(columns="homes")
    assert draft(tmp_path, lots, roll, until=None).settings.homes.existing is None
    edited = uncommented(tmp_path).settings
    assert edited.homes.zones["*"].min_lot_m2 == 500
    assert edited.demand.homes[0] == len(roll.query("code == 'A1' and year > 2014"))


def test_a_built_out_town_redevelops_its_cheap_buildings(tmp_path):
    lots, roll = lots_and_roll()
    roll.loc[roll["code"].isin(["C1", "D1"]), "code"] = "X2"
    roll.loc[239, ["code", "year", "homes"]] = "C1", 0, 0
    roll["homes"] *= np.where(roll["year"] > 2004, 4, 1)
    is_cheap = roll.index % 3 > 0
    roll = roll.assign(BLDG_VAL=np.where(is_cheap, 50, 500) * (roll["year"] > 0), LAND_VAL=100)
    study = draft(tmp_path, lots, roll, until=2029)
    assert study.settings.cells.join[0].sum == ["homes", "BLDG_VAL", "LAND_VAL"]
    assert "It is an assumption" in (tmp_path / "study.toml").read_text()
    new = study.with_settings(QUICK).run().cells["homes_new"]
    assert new.sum() == roll["homes"][roll["year"] > 2014].sum() / 2
    assert not new[~is_cheap].any()
    assert {rule.redevelop for rule in uncommented(tmp_path).settings.homes.zones.values()} == {
        0.25
    }


def test_wet_land_is_offered_as_constraints_and_flood_zones_are_no_zoning(tmp_path):
    lots, roll = lots_and_roll()
    parcels([shapely.box(0, -180, 500, -100)], zone=["AE"]).to_file(tmp_path / "flood_zones.gpkg")
    parcels([shapely.LineString([(0, -240), (500, -240)])]).to_file(tmp_path / "waterways.gpkg")
    layers = tmp_path / "flood_zones.gpkg", tmp_path / "waterways.gpkg"
    study = draft(tmp_path, lots, roll, *layers).settings
    assert (study.constraints, study.zoning.file) == ({}, None)
    assert "to_street" in study.drivers
    cells = uncommented(tmp_path).with_settings(QUICK).run().cells
    by_block = cells["buildable_ha"].groupby(cells.index // 40).mean()
    assert by_block.round(6).tolist()[:4] == [0.1, 0, 0.025, 0.1]


def test_spains_dwellings_are_counted(tmp_path):
    files, truth = inspire_zips(tmp_path)
    study = Study.from_layers(*files, save_as=tmp_path / "study.toml", until=2034)
    trend = 2 * len(truth.query("use == '1_residential' and year > 2014"))
    assert homes_built(study) == homes_built(uncommented(tmp_path)) == [trend, trend]


def test_the_count_of_joined_rows_is_not_taken_for_a_class():
    assert use_column(pd.DataFrame({ROWS_OF_CLASS: [1, 2], f"{ROWS_OF_CLASS}_2": [1, 2]})) is None
