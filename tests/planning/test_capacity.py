import numpy as np
import pytest
import shapely

from parcelca import InputError
from tests.planning.streets import Lot, run, street, street_study
from tests.towns import parcels

HOUSE = Lot(50, 80, "houses")
ALL = parcels([shapely.box(0, 0, 200, 200)])


def capacity(rule, *lots, column="capacity", **tables):
    homes = {"zones": {"A": rule} if rule else {}} | tables.pop("homes", {})
    return run(street_study(street(*lots), homes=homes, **tables)).cells[column].tolist()[:-1]


@pytest.mark.parametrize(
    ("rule", "lot", "homes"),
    [
        ({"per_ha": 25}, Lot(100, 99), 24),
        ({"per_ha": 30}, Lot(100, 100), 30),
        ({"per_ha": 0}, Lot(100, 100), 0),
        ({"per_ha": "4 per acre"}, Lot(100, 100), 9),
        ({"min_lot_m2": 3700}, Lot(100, 110), 2),
        ({"min_lot_m2": 1000, "homes_per_lot": 2}, Lot(50, 70), 6),
        ({"min_lot_sq_ft": 40_000}, Lot(100, 112), 3),
        ({"min_lot": "0.5 acre"}, Lot(100, 100), 4),
        # Ten sites: the frontage holds all, then four, and a new street makes eight.
        ({"min_lot_m2": 4000, "min_frontage": 45}, Lot(500, 80), 10),
        ({"min_lot_m2": 4000, "min_frontage": 45}, Lot(200, 200), 8),
        ({"min_lot_m2": 4000, "min_frontage": "150 ft"}, Lot(90, 90), 1),
        ({"min_lot_m2": 4000, "min_frontage": 45}, Lot(10, 900), 0),
        ({"min_lot_m2": 1000, "per_ha": 4}, Lot(100, 100), 4),
        ({"min_lot_m2": 5000, "per_ha": 4}, Lot(100, 100), 2),
        # Under the minimum: like the house's lot of 4,000 m², and not.
        ({"min_lot_m2": 8000}, Lot(50, 80), 1),
        ({"min_lot_m2": 8000}, Lot(30, 80), 0),
        ({"min_lot_m2": 500}, Lot(3, 400), 0),
    ],
)
def test_each_rule_gives_the_homes_worked_by_hand(rule, lot, homes):
    assert capacity(rule, HOUSE, lot)[1] == homes


def test_capacity_is_what_is_allowed_less_what_stands():
    lots = Lot(100, 100, "houses", units=4), Lot(100, 100, "houses", units=30), HOUSE, Lot(50, 80)
    homes = {"existing": {"column": "units"}}
    assert capacity({"per_ha": 10}, *lots, homes=homes) == [6, 0, 3, 4]
    assert capacity({"per_ha": 10}, *lots, homes=homes, column="homes_now") == [4, 30, 1, 0]
    assert capacity({"per_ha": 10}, *lots, homes=homes, column="capacity_available") == [0, 0, 0, 4]


def test_only_buildable_land_counts():
    marsh = parcels([shapely.box(50, 55, 150, 100)])
    assert capacity({"per_ha": 10}, HOUSE, Lot(100, 100), constraints={"marsh": marsh})[1] == 5


def test_a_landlocked_parcel_is_listed_apart_and_never_built_on():
    layer = street(HOUSE._replace(behind=Lot(50, 100)), Lot(50, 100))
    demand = {"homes": 10, "gain_ha": {"works": 1}}
    result = run(street_study(layer, homes={"zones": {"A": {"per_ha": 10}}}, demand=demand))
    assert result.cells.loc[1, ["capacity", "capacity_landlocked"]].tolist() == [0, 5]
    assert result.cells.loc[1, ["freq_change", "homes_new"]].tolist() == [0, 0]
    assert result.capacity["capacity_landlocked"].tolist() == [5]


def test_a_layer_of_streets_can_reach_a_parcel_that_the_cadastre_does_not():
    layer = street(HOUSE._replace(behind=Lot(50, 100)), Lot(50, 100))
    lane = parcels([shapely.LineString([(-5, 80), (-5, 180)])])
    homes = {"zones": {"A": {"min_lot_m2": 1000, "min_frontage": 20}}, "streets": lane}
    assert run(street_study(layer, homes=homes)).cells["capacity"][1:3].tolist() == [5, 0]


def test_without_any_streets_no_parcel_is_landlocked():
    layer = street(HOUSE._replace(behind=Lot(50, 100)), Lot(50, 180)).iloc[:-1]
    result = run(street_study(layer, homes={"zones": {"A": {"per_ha": 10}}}))
    assert result.cells["capacity"].tolist() == [3, 5, 9]
    assert any("Too few streets" in note for note in result.notes)


def test_a_zone_without_a_rule_takes_what_was_last_built_there_or_in_the_town():
    old, new, rural = HOUSE, Lot(20, 50, "houses"), Lot(50, 100, "houses", "B")
    open_lots = [Lot(100, 100, zone=zone) for zone in "ABC"]
    built = [1950] * 5 + [2015] * 4 + [2012] * 3 + [0] * 4
    layer = street(*[old] * 5, *[new] * 4, *[rural] * 3, *open_lots, built=built)
    land_use = {2020: {"column": "use", "year_built": "built"}}
    result = run(street_study(layer, land_use=land_use))
    assert result.cells["capacity"][-4:-1].tolist() == [10, 2, 10]
    assert [rule.split()[-1] for rule in result.capacity["rule"]] == ["zone", "zone", "town"]


def test_stacked_rows_share_their_plot_so_that_columns_can_be_summed():
    layer = street(HOUSE, Lot(100, 100)).iloc[[0, 0, 0, 1, 1, 2]].reset_index(drop=True)
    result = run(street_study(layer, homes={"zones": {"A": {"per_ha": 10}}}))
    sums = result.cells[["homes_now", "capacity", "buildable_ha"]].sum()
    assert sums.tolist() == pytest.approx([3, 11, 1.55])
    assert result.capacity[sums.index].sum().tolist() == pytest.approx(sums.tolist())


def test_a_shop_in_a_stack_of_flats_is_no_home():
    layer = street(HOUSE, Lot(100, 100)).iloc[[0, 0, 0, 1, 2]].reset_index(drop=True)
    layer.loc[0, "use"] = "works"
    assert run(street_study(layer, homes={"class": "houses"})).capacity["homes_now"].sum() == 2


def test_pieces_add_up_to_their_parcel_and_share_its_street():
    layer = street(HOUSE, Lot(200, 400))
    cells = {"file": layer, "split_above_ha": 1}
    tables = {"homes": {"zones": {"A": {"per_ha": 10}}}, "demand": {"homes": 50}}
    result = run(street_study(layer, cells=cells, **tables))
    parcel = result.cells.loc[1]
    assert len(result.pieces) > 8 and parcel["capacity"] == 80
    assert parcel[["buildable_ha", "homes_new"]].tolist() == pytest.approx([8, 50])
    assert parcel["freq_change"] * 8 == pytest.approx(result.by_year["changed_ha"].iloc[-1], 1e-3)


@pytest.mark.parametrize("above_ha", [0.5, 1.5])
def test_cutting_a_parcel_into_pieces_leaves_its_capacity(above_ha):
    layer = street(HOUSE, Lot(330, 300, behind=Lot(330, 100)))
    cells = {"file": layer, "split_above_ha": above_ha}
    homes = {"zones": {"A": {"min_lot": "2 acres", "min_frontage": 60}}}
    result = run(street_study(layer, cells=cells, homes=homes, demand={"homes": 20}))
    assert result.cells["capacity"][1] == result.cells["homes_new"][1] == 10  # 85% of 12.2 sites.
    assert result.cells["capacity_landlocked"][2] == 4
    assert any("not built on: 1, with room for 4 homes" in note for note in result.notes)


def test_a_few_lots_that_disagree_are_blended_with_the_town():
    farms = [Lot(width, 1000, "houses", "B") for width in (10, 500, 600)]
    alike = [Lot(width, 100, "houses", "C") for width in (90, 100, 150)]
    rules = run(street_study(street(*[HOUSE] * 9, *farms, *alike))).capacity["rule"]
    blended = 4_000**0.7 * 500_000**0.3
    assert [rule.split()[0] for rule in rules] == ["4,000", f"{blended:,.0f}", "10,000"]


def test_a_rule_without_a_density_keeps_that_of_any_zone():
    zones = {"*": {"per_ha": 50}, "A": {"redevelop": 0.5}}
    assert capacity(None, HOUSE, Lot(100, 100), homes={"zones": zones}) == [19, 50]


def test_a_new_zone_whose_rule_is_lifted_is_as_closed_as_the_one_it_is_like():
    rezone = {"New": {"file": parcels([shapely.box(50, 0, 150, 100)]), "like": "B"}}
    study = street_study(
        street(HOUSE, Lot(100, 100), Lot(100, 100, zone="B")),
        zoning={"column": "zone", "only": {"houses": ["A"]}, "rezone": rezone},
        homes={"zones": {"New": {"per_ha": 10}}},
        scenarios={"lifted": {"homes": {"zones": {"New": False}}}},
    )
    result = run(study)
    assert [r.cells["capacity"][1] for r in (result, result.scenarios["lifted"])] == [10, 0]


def test_all_rules_of_zones_that_overlap_apply():
    zones = parcels([shapely.box(0, 0, 300, 100), shapely.box(150, 0, 300, 100)], name=["A", "B"])
    homes = {"zones": {"A": {"per_ha": 10}, "B": {"per_ha": 3}}}
    zoning = {"file": zones, "column": "name"}
    study = street_study(street(HOUSE, Lot(100, 100), Lot(100, 100)), zoning=zoning, homes=homes)
    assert np.array_equal(run(study).cells["capacity"][1:3], [10, 3])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"homes": {"zones": {"AA": {"per_ha": 5}}}}, "no zone 'AA'. Did you mean 'A'"),
        ({"homes": {"zones": {"A": {"per_ha": -5}}}}, "per_ha.*greater than or equal to 0"),
        ({"homes": {"zones": {"A": {"min_lot": 4000}}}}, "has no unit"),
        ({"homes": {"zones": {"A": {"min_lot_m2": "40 ft"}}}}, "no number with a unit that fits"),
        ({"homes": {"zones": {"A": {"min_frontage": 20}}}}, "need a min_lot_m2"),
        ({"homes": {"zones": {"A": {"like": "Z"}}}}, "like 'Z', which is no zone"),
        ({"homes": {"class": "field"}}, "cannot gain homes"),
        ({"demand": {"homes": -3}}, "cannot be below 0"),
        ({"demand": {"homes": 3, "gain_ha": {"houses": 1}}}, "both homes and hectares"),
        ({"constraints": {"far": parcels([shapely.box(9e3, 0, 1e4, 50)])}}, "far: it has no value"),
        ({"constraints": {"brook": parcels([shapely.Point(60, 5)])}}, "Give lines and points a"),
        ({"zoning.rezone.Z": parcels([shapely.box(0, 0, 200, 200)])}, "there is no zone 'Z'"),
        ({"indicators.new_homes.cover": ALL}, "new_homes: that is always given"),
        ({"indicators.field_lost.cover": ALL}, "field_lost: that is always given"),
        ({"scenarios.base.demand.homes": 2}, "call the study itself 'base'"),
        ({"indicators": {"near": {"within": 100}}}, "within = metres with of"),
    ],
)
def test_what_cannot_be_meant_is_refused(tables, message):
    with pytest.raises(InputError, match=message):
        run(street_study(street(HOUSE, Lot(100, 100))).with_settings(tables))
