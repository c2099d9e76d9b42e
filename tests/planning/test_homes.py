import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from parcelca import Study
from parcelca.config.studyfile import study_text
from parcelca.models import MODELS
from tests.planning.streets import Lot, indicator, run, street, street_study
from tests.towns import SAMPLE, grid_study, parcel_study, parcels, town_parcels

HOUSE = Lot(20, 50, "houses")
MARSH = parcels([shapely.Point(700, -600).buffer(330)])
CENTRE = parcels([shapely.box(1000, -1800, 2000, -900)])
ANYWHERE = {"class": "houses", "zones": {"*": {"per_ha": 12}}}
# A lane along every row of lots, so that none is landlocked.
LANES = parcels([shapely.LineString([(0, y), (2000, y)]) for y in range(0, -1800, -100)])


def homes_study(study=parcel_study, **tables):
    homes = ANYWHERE | ({"streets": LANES} if study is parcel_study else {})
    return study(**{"homes": homes, "demand": {"homes": 300}, "model": "acca"} | tables)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("study", [parcel_study, grid_study])
def test_every_model_meets_homes_within_capacity_and_follows_a_rezoning(study, model):
    centre = {"per_ha": 80, "redevelop": 0.5}
    flats = {"zoning": {"rezone": {"Centre": CENTRE}}, "homes": {"zones": {"Centre": centre}}}
    tables = {"constraints": {"marsh": MARSH}, "indicators": {"centre": {"cover": CENTRE}}}
    demand = {"homes": 300, "gain_ha": {"works": 5}}
    result = run(
        homes_study(study, model=model, demand=demand, scenarios={"flats": flats}, **tables)
    )
    for case in (result, result.scenarios["flats"]):
        cells = case.cells
        assert (case.ensemble.totals["new_homes", "homes"].round(6) == 300).all()
        assert cells["homes_new"].sum() == pytest.approx(300)
        assert (cells["homes_new"] <= cells["capacity_available"] + 1e-9).all()
        assert not cells["homes_new"][cells["buildable_ha"] == 0].any()
        built = indicator(case, "hectares_built", "ha")["mean"]
        assert cells["freq_change"] @ cells["buildable_ha"] == pytest.approx(built, abs=1e-3)
        assert case.demand.set_index("class")["mean_of_runs_ha"]["works"] == pytest.approx(5, 0.03)
        assert case.by_year["homes_new"].tolist() == pytest.approx(range(0, 301, 30))
    assert indicator(result, "centre", scenario="flats")["difference"] > 30
    assert indicator(result, "homes_by_redevelopment", scenario="flats")["mean"] > 0


def test_hectares_are_kept_on_a_grid_where_a_constraint_cuts_parcels():
    result = run(parcel_study(constraints={"verges": {"file": LANES, "buffer": 10}}, model="acca"))
    cells, once = result.cells, result.on_grid(50)
    built = cells["freq_change"] @ cells["buildable_ha"]
    houses = (cells["freq_houses"] - (cells["start"] == "houses")) @ cells["buildable_ha"]
    assert cells["freq_change"].sum() / 4 > built + 0.1  # Each parcel is 50 by 50 m.
    for moved, hectares in ((once.cells, 0.25), (once.on_grid(100).cells, 1)):
        assert moved["freq_change"].sum() * hectares == pytest.approx(built)
        gained = moved["freq_houses"].sum() * hectares - (cells["start"] == "houses").sum() / 4
        assert gained == pytest.approx(houses)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(10, 200), st.booleans()), min_size=3, max_size=12),
    st.integers(0, 400),
    st.sampled_from([0, 0.3, 5]),
    st.sampled_from([2, 30]),
)
def test_a_run_builds_all_that_is_asked_or_all_that_there_is_room_for(lots, asked, rate, later):
    layer = street(HOUSE, *(Lot(w, 100, "houses" if is_built else "field") for w, is_built in lots))
    tables = {
        "homes": {"zones": {"A": {"per_ha": 10, "redevelop": rate}}},
        "changes": {2026: {"homes": {"zones": {"A": {"per_ha": later}}}}},
        "run": {"simulate": [2020, 2030], "runs": 1},
    }
    result = run(street_study(layer, demand={"homes": asked}, **tables))
    new, room = result.cells["homes_new"], result.cells["capacity_available"]
    assert (new % 1 == 0).all() and (new <= room).all() and new.sum() <= asked
    if later == 30:
        assert new.sum() == min(asked, room.sum())
    is_short = asked - new.sum() > max(0.01 * asked, 0.5)
    assert is_short == any("homes short of" in note for note in result.notes)


def test_a_large_tract_fills_over_years_and_can_end_partly_built():
    layer, homes = street(HOUSE, Lot(500, 400)), {"zones": {"A": {"per_ha": 5}}}
    result = run(street_study(layer, homes=homes, demand={"homes": 40}))
    assert result.by_year["changed_ha"].tolist() == pytest.approx(np.arange(11) * 0.8)
    assert result.cells.loc[1, ["homes_new", "freq_change"]].tolist() == pytest.approx([40, 0.4])
    assert result.capacity["year_full"].isna().all()
    full = run(street_study(layer, homes=homes, demand={"homes": 200}))
    assert full.capacity["year_full"].tolist() == [2025]
    assert full.demand["missing_homes"].sum() == 100


def test_a_tract_under_way_leaves_room_for_other_lots():
    layer = street(HOUSE, Lot(1000, 400), *[Lot(20, 100)] * 60)
    study = street_study(layer, homes={"zones": {"A": {"per_ha": 5}}}, demand={"homes": 200})
    cells = run(study.with_settings({"run.runs": 20})).cells
    assert cells["homes_new"][1] <= 150 and cells["homes_new"][2:].sum() >= 50


def test_parcels_get_the_share_of_their_capacity_that_those_of_their_size_got():
    """In the past each lot of 1,000 m² got one home, and so did each of a hectare."""
    spacer = Lot(10, 50, "works")
    past = [*[HOUSE, spacer] * 20, *[Lot(100, 100, "houses"), spacer] * 10]
    layer = street(*past, *[Lot(100, 100)] * 30)
    layer["before"] = layer["use"].replace("houses", "field")
    tables = {"land_use": {2010: {"column": "before"}, 2020: {"column": "use"}}}
    rules = {"zones": {"A": {"min_lot_m2": 1000}}}
    flats = {"flats": {"homes": {"zones": {"A": {"per_ha": 50}}}}}
    result = run(street_study(layer, **tables, homes=rules, demand={"homes": 20}, scenarios=flats))
    assert indicator(result, "hectares_built", "ha")["mean"] == pytest.approx(20)
    assert indicator(result, "hectares_built", "ha", "flats")["mean"] == pytest.approx(4)


def test_larger_lots_lower_the_capacity_and_take_more_land():
    layer = street(HOUSE, *[Lot(100, 100)] * 30)
    fitted = street_study(layer, homes={"zones": {"A": {"min_lot_m2": 1000}}}).fit()
    small, large = (
        fitted.run({"demand.homes": 50, "homes.zones.A.min_lot_m2": m2}, progress=False)
        for m2 in (1000, 5000)
    )
    assert [r.capacity["capacity"].sum() for r in (small, large)] == [300, 60]
    assert [indicator(r, "hectares_built", "ha")["mean"] for r in (small, large)] == [5, 25]


@pytest.mark.parametrize("model", ["learned", "mugica"])
def test_built_parcels_are_redeveloped_at_their_multiple_of_an_empty_lots_chance(model):
    layer = street(*[Lot(20, 50), Lot(40, 50, "houses")] * 200)
    homes = {"zones": {"A": {"per_ha": 10, "redevelop": 0.25}}}
    study = street_study(layer, homes=homes, model=model, demand={"homes": 50})
    result = run(study.with_settings({"run.runs": 60}))
    built, empty = (
        result.cells["homes_new"][layer["use"] == use].mean() for use in ("houses", "field")
    )
    assert np.log1p(-built) / np.log1p(-empty) == pytest.approx(0.25, abs=0.03)
    assert not result.cells["freq_change"][layer["use"] == "houses"].any()


def built_out(**demand):
    """Five homes a year, which a few empty lots share with forty times as many built ones."""
    layer = street(*[Lot(20, 50), *[Lot(40, 50, "houses")] * 40] * 10)
    homes = {"class": "houses", "zones": {"A": {"per_ha": 10, "redevelop": 0.25}}}
    years = {"simulate": [2020, 2040], "runs": 60}
    return run(street_study(layer, homes=homes, demand={"homes": 100} | demand, run=years))


def test_empty_lots_keep_their_chance_where_a_years_homes_are_all_redeveloped():
    cells = built_out().cells
    built, empty = (cells["homes_new"][cells["start"] == use].mean() for use in ("houses", "field"))
    assert np.log1p(-built) / np.log1p(-empty) == pytest.approx(0.25, abs=0.05)


def test_homes_share_scarce_land_with_a_class_that_asks_for_all_of_it():
    layer = street(HOUSE, *[Lot(20, 50)] * 20, *[Lot(20, 50, zone="B")] * 4)
    homes = {"class": "houses", "zones": {"A": {"per_ha": 10}, "B": {"per_ha": 0}}}
    demand = {"homes": 20, "gain_ha": {"works": 2}}
    cells = run(street_study(layer, homes=homes, demand=demand)).cells
    assert cells[["freq_houses", "freq_works"]][1:].sum().tolist() == pytest.approx([12, 12], abs=1)


def test_grids_of_a_comparison_get_the_land_that_the_homes_took():
    compared = homes_study(demand={"homes": 60}).compare(25, progress=False)
    own, grid = (r.by_year["changed_ha"].iloc[-1] for r in (compared.own, compared.grids[25]))
    assert own > 4 and grid == pytest.approx(own, rel=0.02)


def test_only_cheap_buildings_with_room_for_twice_their_homes_are_redeveloped():
    lots = [Lot(100, 100, "houses", units=units) for units in (2, 5, 6, 2)]
    layer = street(*lots, Lot(100, 100, "works"), building=[1, 1, 1, 9, 1, 0], land=[5] * 6)
    homes = {
        "existing": {"column": "units"},
        "building_value": {"column": "building"},
        "land_value": {"column": "land"},
        "zones": {"A": {"per_ha": 10, "redevelop": 1}},
    }
    study = street_study(layer, homes=homes, demand={"homes": 99})
    assert run(study).cells["homes_new"].tolist() == [8, 5, 0, 0, 0, 0]
    with_works = study.with_settings({"homes.redevelop_from": "works"})
    assert run(with_works).cells["homes_new"].tolist() == [8, 5, 0, 0, 10, 0]


def test_a_table_gives_homes_by_year_and_region_beside_hectares():
    layer = town_parcels()
    layer["side"] = np.where(layer["pixel"] % 40 < 20, "west", "east")
    rows = [
        (2015, "west", 100, 2),
        (2020, "west", 0, 0),
        (2015, "east", 20, 0),
        (2020, "east", 70, 1),
    ]
    table = pd.DataFrame(rows, columns=["year", "region", "homes", "works"])
    tables = {"regions": {"column": "side"}, "demand": {"file": table, "holds": "gain_ha"}}
    fitted = homes_study(layer=layer, **tables).fit()
    result = fitted.run(progress=False)
    homes = result.demand.dropna(subset="allocated_homes").set_index(["year", "region"])
    assert [homes["allocated_homes"][year, side] for year, side, *_ in rows] == [100, 0, 20, 70]
    assert result.cells.groupby(layer["side"])["homes_new"].sum().tolist() == [90, 100]
    assert result.demand_by_class.set_index("class")["allocated_ha"]["works"] == 3
    twice = fitted.run({"demand.homes": 380}, progress=False)
    assert twice.cells.groupby(layer["side"])["homes_new"].sum().tolist() == [180, 200]


def test_a_range_of_homes_is_drawn_once_a_run_and_scenarios_share_the_draw():
    more = {"more": {"demand": {"homes": [200, 400]}}}
    study = homes_study(demand={"homes": [100, 300]}, scenarios=more)
    result = run(study.with_settings({"run.runs": 40}))
    base, scenario = (indicator(result, "new_homes", scenario=name) for name in ("base", "more"))
    assert 100 <= base["low"] < 140 and 260 < base["high"] <= 300
    assert scenario[["difference", "difference_low", "difference_high"]].tolist() == [100] * 3


def test_a_trend_goes_on_in_homes_and_a_scenario_can_turn_to_hectares_and_back():
    layer = town_parcels().assign(units=3)
    grown = ((layer["use_2000"] == 1) & (layer["use_2010"] == 2)).sum()
    homes = ANYWHERE | {"existing": {"column": "units"}, "streets": LANES}
    fitted = homes_study(layer=layer, homes=homes, demand={"source": "trend"}).fit()
    assert indicator(fitted.run(progress=False), "new_homes")["mean"] == 3 * grown
    in_hectares = fitted.run_scenario({"demand.gain_ha.houses": 10}, progress=False)
    assert in_hectares.cells["freq_houses"].sum() - (layer["use_2010"] == 2).sum() == 40
    assert indicator(in_hectares, "new_homes")["mean"] == 120


def test_a_scenario_brings_homes_to_a_study_that_has_none():
    scenario = {"demand": {"homes": 60}, "homes": ANYWHERE | {"streets": LANES}}
    study = parcel_study(model="acca", demand={"gain_ha": {"houses": 10, "works": 2}})
    result = run(study.with_settings({"scenarios.homes": scenario}))
    assert result.capacity is None and "homes_new" not in result.cells
    assert result.cells["freq_change"].equals(run(study).cells["freq_change"])
    assert indicator(result, "new_homes", scenario="homes")["mean"] == 60
    assert indicator(result, "hectares_built", "ha", "homes")["difference"] == -5


def test_a_rezoned_parcel_stays_as_it_was_for_the_model_unless_the_fit_knows_the_zone():
    layer = town_parcels()
    layer["zone"] = np.where(layer["slope"] < 0, "flat", "steep")
    drivers = {"zone": {"column": "zone", "categorical": True}}
    tables = {"zoning": {"column": "zone"}, "drivers": drivers, "model": "learned"}
    fitted = homes_study(layer=layer, **tables).fit()

    def rezoned(zone, **rule):
        changes = {f"zoning.rezone.{zone}": CENTRE, f"homes.zones.{zone}": {"per_ha": 12, **rule}}
        return fitted.run(changes, progress=False).cells["homes_new"]

    base, known = fitted.run(progress=False).cells["homes_new"], rezoned("steep")
    assert rezoned("new").equals(base)
    assert rezoned("new", like="steep").equals(known) and not known.equals(base)


def test_homes_do_not_depend_on_the_threads():
    study = homes_study(grid_study, homes={"zones": {"*": {"per_ha": 33, "redevelop": 1}}})
    one, two = (run(study.with_settings({"run.runs": 20}), workers=n) for n in (1, 2))
    assert one.cells.equals(two.cells) and one.indicators.equals(two.indicators)


def test_a_grid_holds_parts_of_homes_and_its_files_agree(tmp_path):
    result = run(homes_study(grid_study, homes={"zones": {"*": {"per_ha": 3}}}))
    assert result.cells["capacity"].max() == 0.75
    result.save(tmp_path, report=False)
    with rasterio.open(tmp_path / "homes.tif") as file:
        sums = dict(zip(file.descriptions, np.nansum(file.read(), axis=(1, 2)), strict=True))
    zones, indicators = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("capacity", "indicators"))
    assert zones[list(sums)].sum().to_dict() == pytest.approx(sums, rel=1e-4)
    assert indicators["mean"][0] == pytest.approx(sums["homes_new"], rel=1e-4) == 300
    assert result.on_grid(100).cells["homes_new"].sum() == pytest.approx(300)


def test_a_total_of_homes_counts_all_that_stand_and_check_names_those_left_out():
    layer = street(Lot(50, 50, "houses", units=10), Lot(50, 50, "works", units=5), Lot(100, 100))
    homes = {"class": "houses", "existing": {"column": "units"}, "zones": {"A": {"per_ha": 50}}}
    table = pd.DataFrame({"year": [2030], "total_homes": [20]})
    study = street_study(layer, homes=homes, demand={"file": table})
    assert any("not counted as homes: 5." in note for note in study.check().notes)
    cells = run(study.with_settings({"homes.redevelop_from": "works"})).cells
    assert cells[["homes_now", "homes_new"]].sum().tolist() == [15, 5]


def test_check_finds_that_no_density_is_known():
    study = street_study(street(Lot(50, 50, "works"), Lot(100, 100)), homes={"class": "houses"})
    assert "no home stands to take a density from" in study.check().problems[0]


@pytest.mark.parametrize(
    "lifts",
    [
        {"scenarios.idea.constraints.wetlands": False},
        {"changes.2030.constraints.steep": False, "scenarios.idea.constraints.wetlands": False},
        {"homes.zones": {"file": "zone_rules.csv", "rural": {"min_frontage": False}}},
    ],
)
def test_a_study_that_is_written_out_keeps_what_it_lifts(lifts, tmp_path):
    def plans(study):
        cases = [study, *map(study.in_scenario, study.scenarios)]
        cases += [case.from_year(year) for case in cases for year in case.changes]
        files = [
            {n: (study.folder / a.file).resolve() for n, a in c.constraints.items()} for c in cases
        ]
        return files, [case.homes.model_dump(exclude_unset=True)["zones"] for case in cases]

    study = Study.from_file(SAMPLE.with_name("homes.toml"), lifts).settings
    (tmp_path / "again.toml").write_text(study_text(study), encoding="utf-8")
    assert plans(Study.from_file(tmp_path / "again.toml").settings) == plans(study)
