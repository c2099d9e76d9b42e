"""The plain verdict, what a scenario changes, and the numbers in legends."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from parcelca.report import wording
from parcelca.report.differences import describe_changes
from parcelca.report.maps.factor_layers import factor_layer, list_factors
from parcelca.report.maps.layers import ResultMap
from parcelca.report.pages.scores import score_sections
from parcelca.report.verdict import judge
from tests import towns


@pytest.fixture(scope="module")
def result():
    return towns.grid_study(model="mugica").run()


@pytest.mark.parametrize(
    ("found", "chance", "simple_rule", "trust", "words"),
    [
        (
            0.41,
            0.05,
            0.0,
            "good",
            "4 in 10 of the hectares built, where chance finds 5 in 100: good for areas, not",
        ),
        (0.08, 0.01, 0.0, "rough", "found 8 in 100"),
        (0.7, 0.6, 0.0, "rough", "at best a rough guide"),
        (0.7, 0.1, 0.0, "good", "a fair guide to single cells"),
        (0.41, 0.05, 0.9, "poor", "most neighbours first, did as well or better"),
    ],
)
def test_the_verdict_follows_the_scores(result, found, chance, simple_rule, trust, words):
    baselines = {"random": {"gsa": chance, "fom": 0}, "neighbours": {"fom": simple_rule}}
    scores = {"fom": found / (2 - found), "gsa": found, "baselines": baselines}
    verdict = judge(replace(result, score=lambda: scores))
    assert verdict.trust == trust
    assert words in verdict.text


def test_finding_much_by_building_everywhere_earns_no_praise(result):
    scores = {"fom": 0.1, "gsa": 0.9, "baselines": {"random": {"gsa": 0.5, "fom": 0.05}}}
    assert judge(replace(result, score=lambda: scores)).trust == "rough"


def test_nothing_is_claimed_of_a_handful_of_cells():
    maps, slope = towns.town(shape=(12, 12))
    result = towns.grid_study(maps, slope, model="mugica").run()
    count = (maps[2010] != maps[2020]).sum()
    assert judge(result) == (
        "unknown",
        f"From 2010 to 2020 only {count} cells changed: too little to judge the model by.",
    )
    text = " ".join(section.text for section in score_sections(result))
    assert "Too little changed" in text
    assert not [claim for claim in ("beats", "of the runs,", "probabilities") if claim in text]


def test_a_scenario_says_what_it_changes():
    zones = towns.parcels(
        [shapely.box(0, -1800, 900, 0), shapely.box(900, -1800, 2000, 0)], zone=["west_end", "east"]
    )
    scenarios = {
        "swap": {"zoning": {"protected": ["west_end"], "only": {"works": ["east"]}}},
        "later": {"changes": {2015: {"zoning": {"protected": []}}}},
        "steep": {"drivers": {"slope": towns.raster(-towns.town()[1])}},
        "same": {},
    }
    zoning = {"file": zones, "column": "zone", "protected": ["east"]}
    result = towns.grid_study(model="mugica", zoning=zoning, scenarios=scenarios).run()
    assert [describe_changes(result, scenario) for scenario in result.scenarios.values()] == [
        "It protects west end, lifts the protection of east and allows works only in east.",
        "It lifts the protection of east from 2015.",
        "It measures “slope” anew.",
        "",
    ]


def test_legends_have_plain_numbers_with_units():
    drivers = {
        "to_well": {"distance_to": towns.parcels([shapely.Point(0, 0)])},
        "marsh": {"cover": towns.parcels([shapely.Point(500, -500).buffer(400)])},
        "height": {"file": towns.raster(np.linspace(100, 700, 1440).reshape(36, 40)), "unit": "ft"},
    }
    mapped = ResultMap(towns.grid_study(model="mugica", drivers=drivers).run())
    labels = {
        f.name: [label for label, _ in factor_layer(mapped, f).categories]
        for f in list_factors(mapped)
    }
    assert labels["Height"][:2] == ["Up to 200 ft", "200 to 290 ft"]
    assert all(label.endswith(" m") and "e+" not in label for label in labels["To well"])
    assert labels["Marsh"][0] == "Up to 0% covered"
    assert wording.figure(0.00002) == "0.00002"
