import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parcelca import InputError
from parcelca.planning.limits import fit_flows
from tests.towns import CLASSES, FIELD, HOUSES, WORKS, grid_study, raster, town

MAPS, _ = town()
AHEAD = {"simulate": [2020, 2030], "runs": 3}
SIDES = raster(np.tile(np.where(np.arange(40) < 20, 1, 2), (36, 1)))


def forecast(demand, **changes):
    return grid_study(MAPS, **{"model": "mugica", "demand": demand, "run": AHEAD} | changes).run()


def column(result, name):
    return result.demand.set_index("class")[name].to_dict()


def gains(result):
    return result.demand[result.demand["class"] != "field"]


def gains_by_year(result, k="houses", where=slice(None)):
    cells = result.cells[where]
    new = cells[(cells["simulated"] == k) & (cells["start"] != k)]
    return (new["year"].value_counts().sort_index() / 4).to_dict()


def test_a_trend_is_scaled_to_calendar_years():
    result = forecast({"source": "trend"}, run={"simulate": [2020, 2035], "runs": 1})
    expected = {"field": -123 * 1.5 / 4, "houses": 101 * 1.5 / 4, "works": 22 * 1.5 / 4}
    assert column(result, "requested_ha") == expected
    assert column(result, "allocated_ha") == pytest.approx(expected, abs=0.13)


@pytest.mark.parametrize("model", ["learned", "acca"])
@pytest.mark.parametrize("flows", [True, False])
@pytest.mark.parametrize("by", ["cost", "zoning"])
def test_what_a_class_may_not_lose_the_other_losers_give(model, flows, by):
    start = np.tile(np.repeat([1, 2, 3], 10), (10, 1))
    maps = {2000 + 10 * n: start.copy() for n in range(3)}
    for n in (1, 2):
        maps[2000 + 10 * n][:, 10 - n : 20 + n] = 2
    classes = {"wood": {"codes": [1]}, "town": {"codes": [2]}, "farm": {"codes": [3]}}
    study = grid_study(
        maps, classes=classes, model=model, run={"simulate": [2010, 2020], "runs": 2}
    )
    closed = {
        "cost": {"model.cost": {"wood": {"town": 1, "farm": 1}}},
        "zoning": {"zoning": {"file": raster(start), "protected": [1]}},
    }
    result = study.with_settings(closed[by] | {"demand.flows": flows}).run()
    assert column(result, "allocated_ha") == {"wood": 0, "town": 5, "farm": -5}


def test_land_that_classes_swap_beside_a_stated_demand_is_told():
    before = np.tile(np.repeat([1, 2, 3], 10), (20, 1))
    after = before.copy()
    after[:5, :20] = 3 - before[:5, :20]
    classes = {"wood": {"codes": [1]}, "farm": {"codes": [2]}, "town": {"codes": [3]}}
    tables = {"classes": classes, "demand": {"gain_ha": {"town": 1}}, "run": AHEAD}
    fitted = grid_study({2010: before, 2020: after}, model="learned", **tables).fit()
    swapping, plain = fitted.run(), fitted.run({"demand.flows": False})
    changed = swapping.cells["freq_change"].sum() / 4
    assert changed > 20 and f"so {changed:.1f} ha change" in " ".join(swapping.notes)
    assert plain.cells["freq_change"].sum() / 4 == pytest.approx(1)
    assert "swap" not in " ".join(plain.notes)


def test_without_growth_the_patches_of_training_are_still_given():
    patches = forecast({"gain_ha": {"houses": 0}}).metrics["growth_patches"]
    assert patches["training"]["area_ha"] == 123 / 4 and not patches["example"]["patch_count"]


def test_a_markov_chain_slows_down_as_the_land_runs_out():
    fields = [(MAPS[year] == FIELD).sum() for year in (2010, 2020)]
    rate, stays = 101 / fields[0], fields[1] / fields[0]
    expected = fields[1] * rate * (1 + stays + stays**2 / 2) / 4
    result = forecast({"source": "markov"}, run={"simulate": [2020, 2045], "runs": 1})
    assert column(result, "requested_ha")["houses"] == pytest.approx(expected, abs=1e-3)
    assert column(result, "allocated_ha")["houses"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("source", ["trend", "markov"])
def test_a_projected_demand_does_not_see_the_end_year(source):
    other = MAPS | {2020: np.full((36, 40), WORKS)}
    one, two = (
        grid_study(m, model="mugica", demand={"source": source}).run() for m in (MAPS, other)
    )
    assert one.cells["freq_change"].equals(two.cells["freq_change"])
    with pytest.raises(InputError, match="needs two maps"):
        grid_study({2020: MAPS[2020]}, demand={"source": source}, run=AHEAD)


def test_people_need_land_by_their_density():
    people = {"population_gain": {"houses": 600}, "people_per_ha": {"houses": 40}}
    assert column(forecast(people | {"gain_ha": {"works": 2}}), "allocated_ha") == {
        "field": -17,
        "houses": 15,
        "works": 2,
    }
    with pytest.raises(InputError, match="density of 'houses'"):
        forecast({"population_gain": {"houses": 600}})


def test_a_range_is_drawn_anew_in_each_run():
    result = forecast({"gain_ha": {"houses": [10, 30]}}, run=AHEAD | {"runs": 200})
    changed = result.runs["changed_ha"]
    assert changed.quantile([0, 0.25, 0.75, 1]).tolist() == pytest.approx([10, 15, 25, 30], abs=1.5)
    row = gains(result).iloc[0]
    assert (row["requested_low_ha"], row["requested_high_ha"]) == (10, 30)
    assert row["allocated_ha"] == pytest.approx(row["requested_ha"], rel=0.01)
    districts = result.districts.iloc[0]
    assert (districts["least_ha"], districts["most_ha"]) == (changed.min(), changed.max())


def test_flows_of_the_training_period_go_both_ways_and_keep_the_totals():
    before = np.repeat([FIELD, HOUSES], 200).reshape(20, 20)
    after = before.copy()
    after[:2], after[-1] = HOUSES, FIELD
    tables = {"classes": {}, "model": "acca", "run": {"simulate": [2010, 2020], "runs": 3}}

    def flows(**demand):
        cells = grid_study({2000: before, 2010: after}, demand=demand, **tables).run().cells
        return [((cells["start"] == a) & (cells["simulated"] == b)).sum() for a, b in ("12", "21")]

    assert flows(source="markov") == [14, 0]
    assert flows(source="markov", flows=True) == [36, 22]
    out, back = flows(gain_ha={"2": 10}, flows=True)
    assert (out - back, back > 5) == (40, True)


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 6))
def test_fitted_flows_add_up_to_the_request(seed, classes):
    rng, others = np.random.default_rng(seed), ~np.eye(classes, dtype=bool)
    supply = rng.uniform(100, 1000, classes)
    real, expected = rng.random((2, classes, classes)) ** 3 * others * supply[:, None] / classes
    request = real.sum(axis=0) - real.sum(axis=1)
    flows = fit_flows(expected, supply, request, others)
    np.testing.assert_allclose(flows.sum(axis=0) - flows.sum(axis=1), request, atol=0.01)
    np.testing.assert_allclose(fit_flows(real, supply, request, others), real, atol=1e-3)


@pytest.mark.parametrize("asked", [0, 0.1, 1, 300])
@pytest.mark.parametrize("lost", [0, 20])
def test_flows_meet_a_demand_that_is_tiny_beside_the_standing_class(asked, lost):
    expected, supply = np.array([[0, 0, 125.0], [0, 0, 125], [lost, 0, 0]]), np.full(3, 36_000.0)
    flows = fit_flows(expected, supply, np.array([np.nan, np.nan, asked]), expected > 0)
    assert flows[:, 2].sum() - flows[2].sum() == pytest.approx(asked, abs=1e-4)


CLEAN = "year,houses,works\n2022,10.5,0\n2030,4,2\n"
TABLES = {
    "clean": CLEAN,
    "spreadsheet": "\ufeffDemand, 2nd draft;;\r\n;;\r\n Year ;Houses (ha);WORKS;\r\n"
    "2022;10,5;;\r\n;;\r\n2030;4;2;\r\n",
    "tabs, unsorted": "year\tworks\thouses\n2030.0\t2\t4\n2022\t0\t10.50\n",
    "quoted commas": 'year,houses,works\n2022,"10,5",0\n2030,4,2\n',
    "long": "year,class,gain_ha,note\n2022,houses,10.5,a\n2030,houses,4,\n2030,works,2,b\n",
    "past the end": "year,houses,works\n2022,10.5,0\n2038,8,4\n",
}


@pytest.mark.parametrize("form", [*TABLES, "xlsx", "frame", "totals", "people"])
def test_every_form_of_a_table_gives_its_hectares_in_its_years(form, tmp_path):
    demand = {"file": tmp_path / ("demand.xlsx" if form == "xlsx" else "demand.csv")}
    frame = pd.DataFrame({"year": [2022, 2030], "houses": [10.5, 4], "works": [np.nan, 2]})
    if form == "xlsx":
        frame.to_excel(demand["file"], index=False, startrow=2, startcol=1)
    elif form == "frame":
        demand["file"] = frame.set_index("year")
    elif form == "totals":
        now = [(MAPS[2020] == k).sum() / 4 for k in (HOUSES, WORKS)]
        totals = frame.fillna(0).set_index("year").cumsum() + now
        demand = {"file": totals, "holds": "total_ha"}
    elif form == "people":
        density = {"people_per_ha": {"houses": 20, "works": 20}, "holds": "population_gain"}
        demand = {"file": frame.set_index("year") * 20, **density}
    else:
        demand["file"].write_bytes(TABLES[form].encode())
    result = forecast(demand, run=AHEAD | {"runs": 1})
    assert gains_by_year(result) == {2021: 5.25, 2022: 5.25} | dict.fromkeys(range(2023, 2031), 0.5)
    assert gains_by_year(result, "works") == dict.fromkeys(range(2023, 2031), 0.25)
    assert list(gains(result)["allocated_ha"]) == [10.5, 0, 4, 2]
    assert list(gains(result)["year"]) == [2022, 2022, 2030, 2030]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("year;houses\n2030;1,250\n", "row 2: '1,250' may have decimals or thousands"),
        (
            "year;houses\n2025;1,5\n2030;2.5\n",
            "row 3: '2.5' is not a number with the decimal mark ','",
        ),
        ("year,houses\n2030,10,5\n", "unquoted decimal comma"),
        ("year,huoses\n2030,10\n", "Did you mean 'houses'"),
        ("year,houses\n2030,10\nlater,10\n", "row 3: 'later' is not a year"),
        ("year,houses\n2030,10\n2030,12\n", "row 3: row 2 has the same year"),
        ("year,houses\n2020,93.75\n2030,110\n", 'holds = "total_ha"'),
        ("year,houses\n2010,1\n", "no year after 2020"),
        ("year,lake\n2030,1\n", "'lake' cannot gain"),
        ("year,region,houses\n2030,west,1\n", r"\[regions\]"),
        ("jahr,houses\n2030,1\n", "a column called 'year'"),
        ("year,houses\n2030,25 35\n", "'25 35' is not a number"),
        ("year,houses\n2030,lots\n", "'lots' is not a number"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "demand.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        forecast({"file": tmp_path / "demand.csv"})


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*',;."\n-e 09\0é', "", "1e99"])),
        max_size=3,
    )
)
def test_a_mutated_table_gives_a_result_or_a_clear_error(tmp_path_factory, edits):
    text, path = CLEAN, tmp_path_factory.mktemp("table") / "demand.csv"
    for at, new in edits:
        text = text[:at] + new + text[at + 1 :]
    path.write_text(text, encoding="utf-8")
    try:
        assert forecast({"file": path}).cells["freq_change"].between(0, 1).all()
    except InputError as error:
        assert str(error).startswith("demand")


@pytest.mark.parametrize("model", ["mugica", "acca"])
def test_each_region_gets_its_own_demand_and_its_own_shortfall(model):
    table = pd.DataFrame({"year": [2025, 2030, 2030], "region": [1, 1, 2], "houses": [5, 2.5, 500]})
    result = forecast({"file": table, "holds": "gain_ha"}, regions=SIDES, model=model)
    fields_in_the_east = (MAPS[2020][:, 20:] == FIELD).sum() / 4
    assert gains(result)[["year", "region", "allocated_ha", "missing_ha"]].values.tolist() == [
        [2025, "1", 5, 0],
        [2025, "2", 0, 0],
        [2030, "1", 2.5, 0],
        [2030, "2", fields_in_the_east, 500 - fields_in_the_east],
    ]
    assert result.cells.query("column < 20")["freq_change"].sum() == pytest.approx(30)
    assert list(result.districts["consensus_ha"]) == [7.5, fields_in_the_east]


def test_a_row_that_straddles_the_start_counts_in_proportion():
    table = pd.DataFrame({"year": [2015, 2025, 2035], "houses": [20, 20, 20]})
    assert list(gains(forecast({"file": table, "holds": "gain_ha"}))["allocated_ha"]) == [10, 10]


def test_a_table_beside_a_density_must_say_what_it_holds():
    table = pd.DataFrame({"year": [2030], "houses": [25]})
    with pytest.raises(InputError, match="people or hectares"):
        forecast({"file": table, "people_per_ha": {"houses": 25}})


def with_woods(demand, **changes):
    """The western fields are woods, and both may give land."""
    maps = {y: np.where((m == FIELD) & (SIDES.values == 1), 9, m) for y, m in MAPS.items()}
    classes = CLASSES | {"wood": {"codes": [9], "role": "open"}}
    tables = {"model": "mugica", "classes": classes, "demand": demand, "run": AHEAD}
    return grid_study(maps, **tables | changes).run()


def test_a_loss_holds_though_another_year_states_none():
    table = pd.DataFrame({"year": [2025, 2030], "houses": [10, 10], "wood": [0, -9]})
    demand = with_woods({"file": table, "holds": "gain_ha"}).demand
    assert list(demand.query("`class` == 'wood'")["allocated_ha"]) == [0, -9]


def test_a_fast_future_has_the_largest_gain_and_the_largest_loss():
    result = with_woods({"gain_ha": {"houses": [10, 20], "wood": [-20, -10], "field": 0}})
    assert sum(column(result, "allocated_ha").values()) == 0
    assert result.cells.query("start == 'field'")["freq_change"].sum() == 0


@pytest.mark.parametrize(("wood", "cause"), [(-2, "gain more"), (-30, "lose more")])
def test_gains_and_losses_that_cannot_match_are_refused(wood, cause):
    with pytest.raises(InputError, match=cause):
        with_woods({"gain_ha": {"houses": 20, "wood": wood, "field": -3}})


def test_flows_share_out_too_little_land_among_the_growing_classes():
    allocated = column(
        forecast({"gain_ha": {"houses": 900, "works": 100}, "flows": True}), "allocated_ha"
    )
    assert allocated["houses"] == pytest.approx(9 * allocated["works"], rel=0.02)


def test_a_formula_without_a_value_is_not_taken_for_a_blank(tmp_path):
    table = pd.DataFrame({"year": [2025, 2030], "houses": [5, "=B2*2"]})
    table.to_excel(tmp_path / "demand.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 3: '=B2\*2' is not a number"):
        forecast({"file": tmp_path / "demand.xlsx"})
