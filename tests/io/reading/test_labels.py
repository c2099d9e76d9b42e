import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca import InputError
from parcelca.config.studyfile import with_changes
from parcelca.io.loading import update_inputs
from parcelca.space.parcels import ParcelSpace
from tests.io.reading.street import read, street, study_of, uses
from tests.towns import parcels, raster

CODES = ["130", "0130", "101", "130", "0130", "101"]
NO_DEMAND = {"demand": {"source": "none"}}
SPACES = {
    "parcel": {"cells": parcels([shapely.box(0, -100, 100, 0)], use=["vacant"])},
    "grid": {
        "cells": raster(np.ones((1, 1), int), 100),
        "land_use": {2020: np.array([["vacant"]])},
    },
}


def strips(*zones):
    """Zones across the street, each as (name, west, east)."""
    names, west, east = zip(*zones, strict=True)
    return {"file": parcels(shapely.box(west, -200, east, 100), zone=names), "column": "zone"}


def zones_of(zoning):
    return [[*zoning.names, ""][zone] for zone in zoning.zone]


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(
    ("zones", "name", "part"),
    [
        ([("R1", 0, 100), ("wet", 0, 100)], "R1 + wet", 1),
        ([("R1", 0, 100), ("wet", 0, 55)], "R1", 0.55),
        ([("R1", 0, 100), ("wet", 0, 45)], "R1", 0.45),
        ([("R1", 0, 60), ("R2", 60, 100), ("wet", 30, 85)], "R1", 0.55),
        ([("R1", 0, 60), ("R2", 60, 100), ("wet", 0, 40)], "R2", 0.4),
        ([("R1", 0, 25), ("R2", 25, 65), ("R3", 65, 100), ("wet", 0, 100)], "R2 + wet", 1),
        ([("R1", 0, 25), ("R2", 25, 65), ("R3", 65, 100), ("wet", 0, 45)], "R3", 0.45),
        ([("wet", 0, 30), ("wet", 0, 30), ("wet", 5, 35)], "", 0.35),
        ([("R1", 0, 100), ("wet", 0, 30), ("park", 10, 40)], "R1", 0.4),
        ([("R1", 0, 100), ("wet", 0, 30), ("park", 70, 100)], "R1", 0.6),
    ],
)
def test_zones_that_overlap_all_apply(space, zones, name, part):
    table = strips(*zones, ("park", 900, 999)) | {"protected": ["wet", "park"]}
    inputs = read(**SPACES[space], **NO_DEMAND, zoning=table)
    assert (zones_of(inputs.zoning), list(inputs.buildable.is_closed)) == ([name], [part == 1])
    assert inputs.buildable.areas[0] == pytest.approx(10_000 * (1 - part))


@pytest.mark.parametrize("seed", range(12))
def test_protection_follows_the_land_and_no_name_or_row_order(seed):
    rng = np.random.default_rng(seed)
    west, kind = rng.uniform(-30, 250, 8), rng.permutation(8) % 4
    east, found = west + rng.uniform(20, 150, 8), []
    for names, order in ((np.array([*"abcd"]), range(8)), (np.array([*"dcba"]), range(8)[::-1])):
        table = strips(*((names[kind[at]], west[at], east[at]) for at in order))
        rules = {"protected": names[:2].tolist(), "protected_in_training": names[1:3].tolist()}
        inputs = read(street(), **NO_DEMAND, zoning=table | rules)
        zoning, buildable = inputs.zoning, inputs.buildable
        closed = table["file"][table["file"]["zone"].isin(names[:2])].union_all()
        part = (street().intersection(closed).area / street().area).to_numpy()
        assert 1 - buildable.areas / inputs.space.areas == pytest.approx(part, abs=1e-6)
        assert buildable.is_closed[part > 0.99].all()
        assert not buildable.is_closed[part < 0.5].any()
        opened = read(street(), **NO_DEMAND, zoning=table | rules | {"protected": []}).zoning
        trained = [list(z.was_protected) for z in (zoning, opened)]
        assert trained[0] == trained[1]
        found.append([[n in zones.split() for n in names] for zones in zones_of(zoning)])
    assert found[0] == found[1]


def test_only_admits_a_class_under_any_of_a_cells_zones():
    table = strips(("base", 0, 270), ("village", 50, 90), ("wet", 200, 270))
    rules = {"protected": "wet", "only": {"house": ["village", "wet"]}}
    result = study_of(street(), zoning=table | rules).run()
    assert list(result.cells["freq_change"]) == [0, 0, 1, 0, 0, 0]


def test_every_zone_on_a_stack_of_rows_applies():
    layer = pd.concat([street(zone="R1"), street(zone=["R1", *" " * 5]), street(zone="wet")[:1]])
    zoning = read(layer, zoning={"column": "zone", "protected": "wet"}).zoning
    assert zones_of(zoning) == ["R1 + wet", *["R1"] * 5]
    assert list(zoning.protected[zoning.zone]) == [True, *[False] * 5]


def test_pieces_are_cut_along_an_overlay():
    table = strips(("R1", 0, 100), ("wet", 0, 30)) | {"protected": "wet"}
    inputs = read({"file": SPACES["parcel"]["cells"], "split_above_ha": 0.8}, zoning=table)
    assert zones_of(inputs.zoning) == ["R1 + wet", "R1"]
    assert inputs.space.areas == pytest.approx([3000, 7000])


@pytest.mark.parametrize("inner", ["a", "z"])
def test_of_nested_polygons_a_driver_and_a_region_take_the_inner_one(inner):
    table = strips(("m", 0, 270), (inner, 0, 50))
    inputs = read(street(), drivers={"zone": table}, regions=table)
    assert (
        list(inputs.regions) == list(inputs.conditions.drivers["zone"]) == [inner, inner, *"mmmm"]
    )


def test_codes_that_differ_by_leading_zeros_in_one_column_are_kept_apart():
    column = {"column": "use"}
    tables = {"zoning": column | {"protected": 130}, "regions": column, "drivers": {"d": column}}
    inputs = read(street(use=CODES), classes={}, demand={"gain_ha": {"0130": 0.1}}, **tables)
    assert uses(inputs) == zones_of(inputs.zoning) == CODES
    assert list(inputs.regions) == list(inputs.conditions.drivers["d"]) == CODES
    assert list(inputs.buildable.is_closed) == [code == "130" for code in CODES]
    classes = {"vacant": {"codes": 130}, "house": {"codes": "101"}}
    with pytest.raises(InputError, match=r"'0130' \(2 cells\) is not listed"):
        read(street(use=CODES), classes=classes)
    classes["exempt"] = {"codes": "0130"}
    assert uses(read(street(use=CODES), classes=classes)) == ["vacant", "exempt", "house"] * 2


@pytest.mark.parametrize(
    ("label", "code"),
    [("01", 1), (1.0, "001"), ("1.0", 1), (1e17, 10**17), (np.float32(12e6), 12_000_000)],
)
def test_one_spelling_in_a_column_matches_any_other(label, code):
    inputs = read(street(use=[label] * 6), classes={"house": {"codes": code}}, **NO_DEMAND)
    assert uses(inputs) == ["house"] * 6


def test_long_codes_stay_apart_and_invisible_labels_are_blank():
    codes = [str(10**20 + n) for n in range(3)]
    inputs = read(street(use=[*codes, "", "\u00a0", "\u200b"]), classes={}, **NO_DEMAND)
    assert uses(inputs)[:3] == codes
    assert pd.isna(uses(inputs)[3:]).all()


@pytest.mark.parametrize("is_file", [True, False])
def test_zones_are_overlaid_again_only_when_they_have_changed(tmp_path, monkeypatch, is_file):
    table = strips(("R1", 0, 90), ("wet", 90, 270))
    layer = table["file"]
    layer.to_file(tmp_path / "zones.gpkg")
    inputs = read(street(), tmp_path, zoning=table | ({"file": "zones.gpkg"} if is_file else {}))
    overlaid, overlay = [], ParcelSpace.polygon_shares
    monkeypatch.setattr(ParcelSpace, "polygon_shares", lambda *a: overlaid.append(1) or overlay(*a))

    def protected(zone):
        study = with_changes(inputs.study.tables, {"zoning.protected": [zone]}, tmp_path)
        return np.flatnonzero(update_inputs(inputs, study).buildable.is_closed).tolist()

    assert (protected("R1"), protected("wet"), overlaid) == ([0, 1, 2], [3, 4, 5], [])
    layer["zone"] = ["wet", "R1"]
    layer.to_file(tmp_path / "zones.gpkg")
    assert (protected("R1"), protected("wet"), overlaid) == ([3, 4, 5], [0, 1, 2], [1])


def test_a_kept_overlay_keeps_its_notes():
    inputs, table = read(street()), strips((1, 0, 90), (-9999, 90, 270))
    for rules in ({}, {"protected": [1]}):
        study = with_changes(inputs.study.tables, {"zoning": table | rules}, inputs.study.folder)
        assert "Taken for no-data in zone: -9999." in update_inputs(inputs, study).notes
