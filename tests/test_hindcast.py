"""A forecast's own test, and the warning that land is scarce."""

import html
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from parcelca.models.learned.model import Learned
from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.sheet import Panel, Sheet
from parcelca.report.pages.scores import describe_lot_lines
from tests import towns
from tests.towns import FIELD, HOUSES

QUICK = {"model": {"learner": "additive"}}
FORECAST = QUICK | {
    "run": {"simulate": [2020, 2030], "runs": 4},
    "demand": {"gain_ha": {"houses": 20}},
}
BY_HAND = QUICK | {"run": {"simulate": [2010, 2020], "runs": 50}}
NO_PRINTS = {"output.formats": []}


@pytest.fixture(scope="module")
def forecast():
    return towns.parcel_study(**FORECAST).run()


@pytest.fixture
def fits(monkeypatch):
    """The evidence of each fit of `learned`."""
    seen, fit = [], Learned.fit
    monkeypatch.setattr(Learned, "fit", lambda self, e: (seen.append(e), fit(self, e))[1])
    return seen


def outputs(result, folder, capsys):
    """The text of the page, the print and the terminal."""
    result.save(folder)
    result.summary()
    mapped = layers.ResultMap(result)
    texts = Sheet([Panel(mapped, layers.frequency(mapped))], "a3", 20).page.texts
    page = html.unescape((folder / "report.html").read_text(encoding="utf-8"))
    printed = " ".join(text.get_text() for text in texts)
    return [" ".join(text.split()) for text in (page, printed, capsys.readouterr().out)]


def dated_study(years, **changes):
    """The town's maps, as a cadastre with today's use and a year built."""
    maps, slope = towns.town(shape=(20, 20))
    built = np.select([maps[y] != FIELD for y in maps], [1950, 2005, 2015], np.nan)
    layer = towns.squares(slope.shape, slope=slope, use=maps[2020], built=built)
    land_use = {year: {"column": "use", "year_built": "built"} for year in years}
    return towns.parcel_study(layer, land_use=land_use, **changes)


def test_the_test_is_the_hindcast_that_one_would_run_by_hand(forecast):
    by_hand = towns.parcel_study(**BY_HAND).run()
    assert forecast.hindcast.metrics == by_hand.metrics
    assert by_hand.hindcast is None and by_hand.why_untested is None
    assert forecast.hindcast.standing == "out_of_time"
    scores = forecast.metrics["hindcast"]
    assert (scores["years"], scores["fitted_years"]) == ([2010, 2020], [2000, 2010])
    assert scores["fom"] > 2 * scores["baselines"]["random"]["fom"] and scores["brier_skill"] > 0


def test_the_forecast_is_the_same_without_its_test_and_after_it():
    fitted = dated_study([2010, 2020], **FORECAST).fit()
    without = fitted.run({"run.test": False})
    assert without.hindcast is None and "run.test" in without.why_untested
    assert fitted.run().hindcast is not None
    pd.testing.assert_frame_equal(fitted.run().cells, without.cells)


def test_where_growth_went_after_its_start_does_not_reach_the_test():
    maps, slope = towns.town()
    moved, was_open = maps[2020].copy(), maps[2010] == FIELD
    moved[was_open] = np.random.default_rng(0).permutation(moved[was_open])
    real, shuffled = (
        towns.grid_study(maps | {2020: last}, slope, **FORECAST).run()
        for last in (maps[2020], moved)
    )
    assert np.array_equal(*(r.hindcast.columns["freq_change"] for r in (real, shuffled)))
    assert not np.array_equal(*(r.columns["freq_change"] for r in (real, shuffled)))
    assert shuffled.hindcast.metrics["brier_skill"] < 0
    assert "did no better than one rate" in wording.frequency_or_probability(shuffled)


@pytest.mark.parametrize("cells", [{}, {"split_above_ha": 0.15}])
def test_earlier_maps_are_turned_back_by_the_year_built(cells):
    changes = {f"cells.{key}": value for key, value in cells.items()} | {"model": "mugica"}
    tested = dated_study([2010, 2020], **FORECAST).with_settings(changes).run().hindcast
    by_hand = dated_study([2000, 2010, 2020], **BY_HAND).with_settings(changes).run()
    assert tested.metrics == by_hand.metrics


def test_what_was_added_to_a_lot_after_the_tests_start_does_not_reach_it(tmp_path):
    maps, slope = towns.town(shape=(20, 20))
    built = np.select([maps[y] != FIELD for y in maps], [1950, 2005, 2015], np.nan)
    roll = pd.DataFrame({"use": maps[2020].ravel(), "built": built.ravel(), "floor": 1})
    added = roll.query(f"built == 1950 and use == {HOUSES}")[::2]
    added = added.assign(use=towns.WORKS, built=2015, floor=9)
    pd.concat([roll, added]).to_csv(tmp_path / "roll.csv", index_label="pixel")
    layer = towns.squares(slope.shape, slope=slope)
    join = {"file": tmp_path / "roll.csv", "on": "pixel", "main": "floor"}

    def study(years, changes):
        land_use = {year: {"column": "use", "year_built": "built"} for year in years}
        return towns.parcel_study(layer, land_use=land_use, cells=cells, **changes)

    cells = {"file": layer, "id": "pixel", "join": join}
    by_hand = study([2000, 2010, 2020], BY_HAND).run()
    forecast = study([2000, 2010, 2020], FORECAST).run()
    assert forecast.hindcast.metrics == by_hand.metrics
    for result, use in ((forecast, "works"), (forecast.hindcast, "houses")):
        assert set(result.cells.set_index("pixel").loc[added.index, "start"]) == {use}


def test_the_test_runs_on_the_lot_lines_of_its_own_start(tmp_path, capsys):
    built = [1985, 1995, 2005, *[2015] * 6, 1985, np.nan]
    boxes = shapely.box(np.arange(11) * 40, -40, [*range(40, 440, 40), 900], 0)
    use = np.where(np.isnan(built), FIELD, HOUSES)
    layer = towns.parcels(boxes, pixel=range(11), slope=np.arange(11.0), use=use, built=built)
    land_use = {year: {"column": "use", "year_built": "built"} for year in (2010, 2020)}
    study = towns.parcel_study(layer, land_use=land_use, **FORECAST).with_settings(NO_PRINTS)
    page = outputs(study.run(), tmp_path, capsys)[0]
    assert "The simulation from 2020 used today's lot lines." in page
    assert "2010 come from the years built: 6 of today's 11 lots were merged into 1 tract." in page
    assert "flatter" not in page


def test_one_map_with_years_built_is_tested_with_a_fit_on_one_map():
    study = dated_study([2020], **FORECAST).with_settings({"cells.lot_lines": "today"})
    result = study.run()
    assert result.metrics["hindcast"]["fitted_years"] == [2010, 2010]
    assert "flatters" in describe_lot_lines(result.hindcast.inputs)
    assert "flatters" not in describe_lot_lines(result.inputs)


def test_plans_do_not_steer_the_test_but_old_protection_holds(forecast):
    maps, _ = towns.town()
    layer = towns.town_parcels()
    layer["plan"] = np.where((maps[2010] == maps[2020]).ravel(), "stays", "grows")
    layer.loc[:199, "plan"] = "park"
    zoning = {"column": "plan", "protected": ["stays", "park"], "only": {"houses": ["grows"]}}
    study = towns.parcel_study(layer, zoning=zoning, **FORECAST)
    assert study.run().hindcast.metrics == forecast.hindcast.metrics
    closed = study.with_settings({"zoning.protected_in_training": ["park"]}).run().hindcast
    assert forecast.hindcast.cells["freq_change"][:200].any()
    assert not closed.cells["freq_change"][:200].any()
    assert closed.cells["freq_change"][layer["plan"] == "stays"].any()


def test_a_fit_is_tested_once_when_asked_and_again_for_another_model(fits):
    fitted = towns.grid_study(
        **FORECAST, scenarios={"more": {"demand": {"gain_ha": {"houses": 30}}}}
    ).fit()
    first = fitted.run()
    assert len(fits) == 1
    changes = {
        "demand.gain_ha.houses": 5,
        "run.runs": 2,
        "run.seed": 7,
        "run.simulate": [2020, 2040],
    }
    others = (
        first.scenarios["more"],
        fitted.run(changes),
        fitted.run_scenario({"demand.gain_ha.houses": 5}),
    )
    assert all(other.hindcast is first.hindcast for other in others) and len(fits) == 2
    assert fitted.run({"model.follow": 1}).hindcast.study.model.follow == 1


def test_a_comparison_runs_no_test(fits):
    study = dated_study([2010, 2020], **FORECAST).with_settings({"model.periods": 1})
    assert study.compare(100).own.metrics["hindcast"] is None
    assert len(fits) == 3  # The parcels, the grid, and the grid once more to load the libraries.


def test_a_saved_model_is_tested_only_on_years_that_it_never_saw(tmp_path):
    for train, is_tested in (([2000, 2010], True), ([2010, 2020], False)):
        study = towns.grid_study(**FORECAST)
        file = study.with_settings({"run.train": train}).fit().model.save(tmp_path / "m.parcelca")
        result = study.with_settings({"model": {"file": file}}).run()
        assert (result.metrics["hindcast"] is not None) == is_tested
    assert "has seen the map of 2020" in result.why_untested


def test_a_test_that_cannot_be_run_says_why_and_the_forecast_goes_on(tmp_path, capsys, monkeypatch):
    maps, slope = towns.town()
    two = towns.grid_study({y: maps[y] for y in (2010, 2020)}, slope, **FORECAST)
    page, _, terminal = outputs(two.with_settings(NO_PRINTS).run(), tmp_path, capsys)
    assert "These maps have not been tested" in page
    assert all("needs 3 maps up to 2020, and the study has 2" in text for text in (page, terminal))
    assert two.with_settings({"model": "acca"}).run().hindcast is not None
    still = towns.grid_study(maps | {2020: maps[2010]}, slope, **FORECAST).run()
    assert "No class gained land from 2010 to 2020" in still.metrics["why_untested"]
    result = towns.grid_study(**FORECAST).fit().run()
    monkeypatch.setattr(Learned, "fit", lambda *_: np.linalg.inv(np.zeros((2, 2))))
    assert "could not be run: Singular matrix" in result.metrics["why_untested"]


def test_page_print_and_terminal_give_the_scores_that_are_written(forecast, tmp_path, capsys):
    texts = outputs(forecast, tmp_path, capsys)
    scores = json.loads((tmp_path / "metrics.json").read_text())["hindcast"]
    rules = {name: f"{rule['fom']:.3f}" for name, rule in scores["baselines"].items()}
    for text in texts:
        assert "Tested on 2010 to 2020" in text and "not been tested" not in text
        assert (
            f"merit {scores['fom']:.3f} (smallest parcels first {rules['smallest_first']}" in text
        )
        assert f"chance {rules['random']}); Brier skill {scores['brier_skill']:.2f}" in text
        assert "land runs out" not in text
    momentum = pd.read_csv(tmp_path / "history.csv")["log_odds"][0]
    assert f">{momentum:+.2f}<" in texts[0] and "estimated from earlier periods" in texts[0]


@pytest.mark.parametrize(
    ("smallest", "words"), [(0.9, "did no better than smallest parcels first:"), (0, "beat every")]
)
def test_losing_to_a_simple_rule_is_said_plainly(forecast, smallest, words):
    rules = {"random": {"fom": 0.01}, "smallest_first": {"fom": smallest}}
    scores = forecast.hindcast.score() | {"baselines": rules}
    assert words in wording.describe_test(replace(forecast.hindcast, score=scores.copy))


def street(demand, **changes):
    """Ten lots of a hectare. One has houses, and two fields are a park. Five lie in the west."""
    layer = towns.parcels(
        shapely.box(np.arange(10) * 100, -100, np.arange(1, 11) * 100, 0),
        use_2020=[HOUSES, *[FIELD] * 9],
        zone=["town"] * 5 + ["park"] * 2 + ["yard"] * 3,
        side=["west"] * 5 + ["east"] * 5,
        pixel=range(10),
        slope=np.arange(10.0),
    )
    zoning = {"column": "zone", "protected": ["park"], "only": {"works": ["yard"]}}
    tables = {"zoning": zoning, "model": "mugica", "regions": {"column": "side"}, "demand": demand}
    return towns.parcel_study(layer, **FORECAST | tables | changes)


BY_REGION = pd.DataFrame({"year": 2030, "region": ["west", "east"], "houses": [3, 1]})


@pytest.mark.parametrize(
    ("demand", "words"),
    [
        ({"gain_ha": {"houses": 2, "works": 1}}, None),
        (
            {"gain_ha": {"houses": 4, "works": 1}},
            "takes 71% of the land that is open to it: 5.0 of 7.0",
        ),
        (
            {"gain_ha": {"houses": 1, "works": 2}},
            "for 'works' takes 67% of the land that is open to it: 2.0 of 3.0",
        ),
        ({"gain_ha": {"works": 4}}, "asks for 4.0 ha, and only 3.0 ha are open to it."),
        (
            {"file": BY_REGION, "holds": "gain_ha"},
            "in 'west' takes 75% of the land that is open to it: 3.0 of 4.0",
        ),
    ],
)
def test_check_says_where_demand_takes_most_of_the_open_land(demand, words):
    told = " ".join(note for note in street(demand).check().notes if "open to it" in note)
    assert told.startswith(f"The demand {words}") if words else not told
    assert told.count("The demand") <= 1


def test_land_that_is_opened_later_counts():
    demand, opened = {"gain_ha": {"houses": 4}}, {"zoning": {"protected": []}}
    for year, is_scarce in ((2025, False), (2035, True)):
        notes = street(demand, changes={year: opened}).check().notes
        assert any("4.0 of 7.0 ha" in note for note in notes) == is_scarce


def test_scarce_land_is_said_once_and_up_front(tmp_path, capsys):
    result = street({"gain_ha": {"houses": 6}}).run()
    assert result.cells["freq_change"].sum() == pytest.approx(6)
    assert (result.cells["freq_change"] > 0).sum() <= 7
    texts = outputs(result, tmp_path, capsys)
    for text in texts:
        assert text.count("takes 86% of the land that is open to it: 6.0 of 7.0 ha") == 1
        assert text.index("land runs out") < text.index("Not validated")
