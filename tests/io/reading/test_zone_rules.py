"""A table of zone rules gives what its author sees, or is refused."""

import pandas as pd
import pytest

from parcelca import InputError
from parcelca.config.planning import HomesTable
from parcelca.io.reading.files import Files
from parcelca.io.reading.zone_rules import read_zone_rules
from tests.io.reading.test_demand_tables import workbook

ZONES = ["Forêt", "10", "R1"]
CLEAN = [4046.8564, 45.72, None, None, None, 30.8882]
"""An acre with 150 feet of frontage, and 12.5 homes an acre."""


def read(folder, table, **keys):
    if isinstance(table, str):
        (folder / (file := "rules.csv")).write_text(table, encoding="utf-8")
    elif isinstance(file := table, list):
        workbook(table).save(folder / (file := "rules.xlsx"))
    homes = HomesTable.model_validate({"zones": {"file": file, **keys}})
    return read_zone_rules(homes, ZONES, Files(folder, None), [])


@pytest.mark.parametrize(
    "table",
    [
        "zone,min_lot_m2,min_frontage,per_ha\nForêt,4046.8564,45.72,\n10,,,30.8882",
        "zone,min_lot_sq_ft,min_frontage_ft,units_per_acre\nForêt,4.356E+04,150,\n10,,,12.5",
        "Zone,Min. lot size (acres),Frontage (feet),Dwelling units/acre\nFORÊT ,1,150,\n010,,,12.5",
        'zone,min_lot,frontage,density\nForêt,"43,560 s.f.",150\',n/a\n10.0,-,none,12.5 du/ac',
        "Zone;Min lot (m²);Min frontage (m);Homes/ha\nForêt;4.046,8564;45,72;\n10;;;30,8882",
        "zone\tmin_lot\tfrontage\tper_ha\nForêt\t0,40468564 ha\t45,72 m\t\n10\t\t\t12,5 per acre",
        "\ufeffBy-law 7,,,\n\nzone,min_lot_ac,frontage_ft,max_density_per_acre,min_lot_depth\n"
        "Houses\nForêt,1,150,,200\n\n10,,,12.5\nR1\n* as amended",
        [
            ["Table 4"],
            [],
            [None, "Zone", "Minimum lot area (sq. ft.)", "Lot frontage (ft)", "Units per acre"],
            [None, "Forêt", 43560, 150],
            [None, 10, None, None, 12.5],
        ],
        [
            ["zone", "min lot", "frontage", "per ha"],
            ["Forêt", "43,560 sq ft", "150 feet"],
            [10.0, None, None, 30.8882],
        ],
        pd.DataFrame(
            {"zone": ["Forêt", 10], "min_lot_acres": [1, None], "min_frontage_m": [45.72, None]}
        ).assign(per_acre=[None, 12.5]),
    ],
)
def test_a_table_as_people_type_it_gives_the_clean_rules(tmp_path, table):
    rules = read(tmp_path, table)
    assert list(rules) == ["Forêt", "10"]
    found = [n for r in rules.values() for n in (r.min_lot_m2, r.min_frontage, r.per_ha)]
    assert found == pytest.approx(CLEAN, abs=1e-3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("zone,min_lot\nR1,40000", "row 2: .*has no unit"),
        ("zone,min_lot_sq_ft,frontage\nR1,40000,150", "row 2: '150' may be feet or metres"),
        ("zone,min_lot,frontage\nR1,1 acre,150", "may be feet or metres"),
        ("zone;min_lot_m2\nR1;20.000", "may have decimals or thousands"),
        ("zone;min_lot_m2;like\nR1;20.000;R1.5", "may have decimals or thousands"),
        ("zone,per_ha,Lot size (acres)\nR1,4,1", "'lot_size_acres' is no rule with a known unit"),
        ("zone,per_ha,Min lot (perches)\nR1,4,1", "no rule"),
        ("zone,per_ha,redevlop\nR1,4,1", "Did you mean 'redevelop'"),
        ("zone,min_lot\nR1,1/2 acre", "no number with a unit"),
        ("zone,min_lot\nR1,150 ft", "no number with a unit"),
        ("zone,per_ha\nR1,#DIV/0!", "row 2: '#DIV/0!' under 'per_ha' is not a number"),
        ("zone,per_ha\nR1,-4", "row 2: .*per_ha"),
        ("zone,min_lot_m2,min_lot_ha\nR1,500,1", "one rule in two units"),
        ("zone,per_ha\nR-1,4", "no zone 'R-1'. Did you mean 'R1'"),
        ("zone,per_ha\nR1,4\nR1,5", "row 3: it is a second row"),
        ("zone,per_ha\nR1,4\nr1,5", "two rules are for the zone 'R1'"),
        ("zone,per_ha\n,4", "row 2: it has no zone"),
        ("zone,per_ha\n", "no rules under its header"),
        ("district,per_ha\nR1,4", "a column called 'zone'"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table)


def test_a_stated_decimal_mark_settles_a_table(tmp_path):
    table = "zone;min_lot_m2\nR1;20.000"
    assert [read(tmp_path, table, decimal=m)["R1"].min_lot_m2 for m in ",."] == [20_000, 20]


def test_a_frontage_of_0_is_no_minimum(tmp_path):
    assert not read(tmp_path, "zone,per_ha,min_frontage\nR1,40,0")["R1"].min_frontage


def test_the_studys_own_rules_go_on_top_of_the_tables(tmp_path):
    rule = read(tmp_path, "zone,min_lot_m2,redevelop\nR1,800,25%", r1={"per_ha": 40})["R1"]
    assert (rule.min_lot_m2, rule.per_ha, rule.redevelop) == (None, 40, 0.25)
