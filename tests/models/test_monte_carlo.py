from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from parcelca import InputError, Study
from parcelca.models.evidence import Outlook
from tests import towns
from tests.models.fitting import (
    assert_beats_chance_within_demand,
    assert_same_on_both_spaces,
    bound,
)
from tests.towns import FIELD, HOUSES

MONTE_CARLO = {"name": "monte_carlo"}
NONE = {"source": "none"}


def town_study(demand=NONE, runs=4, **model):
    run = towns.tables()["run"] | {"runs": runs}
    return towns.grid_study(model=MONTE_CARLO | model, demand=demand, run=run)


def probabilities(study):
    """The evidence, the cells that can change, and the network's p[cell, k] at the start."""
    evidence, _, rule = bound(study.with_settings({"model.up": 0}))
    cells = np.flatnonzero(evidence.scheme.gives[evidence.start])
    return evidence, cells, rule.score(cells)


def chance_in_draw(p, up):
    """Of a change. It does not grow by what the classes under `up` leave."""
    return np.where(p > up, p, 0)


def test_up_of_1_changes_nothing():
    assert not town_study(up=1).run(progress=False).cells["freq_change"].any()
    assert town_study(up=0).run(progress=False).cells["freq_change"].any()


@pytest.mark.parametrize("up", [0, 0.2])
def test_draw_frequencies_match_the_network(up):
    study = town_study(runs=2_000, up=up)
    evidence, cells, p = probabilities(study)
    np.testing.assert_allclose(p.sum(axis=1), 1, atol=1e-5)
    table = study.run(progress=False).cells
    for name in ("houses", "works"):
        chance = chance_in_draw(p, up)[:, evidence.scheme.number(name)].clip(0, 1)
        error = np.abs(table[f"freq_{name}"].to_numpy()[cells] - chance)
        assert chance.max() > 0.3
        assert (error <= 4.5 * np.sqrt(chance * (1 - chance) / 2_000) + 2e-3 * (chance > 0)).all()


def test_a_sample_that_favours_change_still_expects_as_much_as_happened():
    maps, slope = towns.town(shape=(80, 80))
    run = {"train": [2000, 2010], "simulate": [2000, 2010]}
    study = towns.grid_study(maps, slope, model=MONTE_CARLO | {"samples": 1_500}, run=run)
    evidence, _, p = probabilities(study)
    grown = ((maps[2000] == FIELD) & (maps[2010] == HOUSES)).sum()
    assert p[:, evidence.scheme.number("houses")].sum() == pytest.approx(grown, rel=0.15)


def test_the_default_up_is_the_highest_that_supplies_the_demand():
    evidence, _, p = probabilities(town_study())
    houses = evidence.scheme.number("houses")

    def hectares(up):
        return 0.25 * float(chance_in_draw(p, up)[:, houses].sum())

    def default_up(demand):
        result = town_study(demand={"gain_ha": {"houses": demand}}).run(progress=False)
        up = result.tables["draw"]["up"][0]
        assert any(note.startswith(f"up is {up:.3g},") for note in result.notes)
        return up

    demand = (hectares(0) + hectares(1 / 4)) / 2
    up = default_up(demand)
    assert hectares(up / 0.9) < demand <= hectares(up)
    assert (default_up(1), default_up(2 * demand)) == (1 / 4, 0)


def spreading_town():
    """Every five years, houses take each cell that touches them."""
    houses = np.random.default_rng(0).random((50, 50)) < 0.004
    grown = [houses]
    for _ in range(4):
        grown.append(binary_dilation(grown[-1], np.ones((3, 3))))
    return {2000 + 5 * n: np.where(g, HOUSES, FIELD).astype(np.uint8) for n, g in enumerate(grown)}


def test_a_projection_takes_a_step_for_each_training_period():
    maps = spreading_town()
    run = {"train": [2005, 2010], "simulate": [2005, 2020], "runs": 1}
    model = MONTE_CARLO | {"up": 0.5}
    result = towns.grid_study(maps, model=model, demand=NONE, run=run).run(progress=False)
    assert result.metrics["fom"] > 0.99
    assert result.tables["draw"]["steps"][0] == 3


def test_scoring_only_changed_surroundings_equals_scoring_every_cell():
    study = town_study().with_settings({"run.simulate": [2010, 2030], "model.up": 0})
    evidence, cells, scores = probabilities(study)
    before, later = scores.copy(), evidence.start.copy()
    later[cells[::40]] = evidence.scheme.number("houses")
    _, fit, rule = bound(study)
    rule.rescorer(cells, 0)(2020, later, scores)
    moved = replace(evidence, start=later)
    outlook = Outlook(evidence.conditions, (2010, 2030), None, evidence.was_protected, 1)
    fresh = study.settings.model.bind(fit, moved, outlook).rule.score(cells)
    still_open = later[cells] == evidence.start[cells]
    np.testing.assert_allclose(scores[still_open], fresh[still_open], atol=1e-5)
    assert np.abs(scores - before)[still_open].max() > 0.1


@pytest.mark.parametrize("settings", [{}, {"natural_breaks": True}, {"scaling": "range"}])
def test_square_parcels_give_what_the_grid_gives(settings):
    assert_same_on_both_spaces(MONTE_CARLO | settings)


def test_a_class_that_never_grew_is_learnt_from_where_it_stands():
    maps, slope = towns.town()
    study = towns.grid_study(maps | {2000: maps[2010]}, slope, model=MONTE_CARLO)
    result = study.run(progress=False)
    assert any("'houses' grew on 0 cells" in note for note in result.notes)
    assert_beats_chance_within_demand(result)
    frozen = study.with_settings({"demand": NONE}).run(progress=False)
    assert not frozen.cells["freq_change"].any()


def test_short_forms_of_the_settings():
    model = town_study(hidden=12, natural_breaks=True).settings.model
    assert (model.hidden, model.natural_breaks) == ([12], 9)
    assert town_study(natural_breaks=False).settings.model.natural_breaks == 0


def test_one_map_is_refused():
    maps, slope = towns.town()
    tables = {"demand": {"gain_ha": {"houses": 10}}, "run": {"simulate": [2020, 2025]}}
    with pytest.raises(InputError, match="needs two maps"):
        towns.grid_study({2020: maps[2020]}, slope, model=MONTE_CARLO, **tables).run(progress=False)


@pytest.mark.parametrize("name", ["easthampton", "plum_island"])
def test_real_studies(name):
    study = Study.from_file(towns.real_study(name), {"model": MONTE_CARLO})
    assert_beats_chance_within_demand(study.run(progress=False))


def test_up_is_held_against_the_probability_before_costs():
    evidence, cells, p = probabilities(town_study())
    passes = p[:, evidence.scheme.number("houses")] > 0.2
    study = town_study(runs=300, up=0.2, cost={"field": {"houses": 0.8}})
    built = study.run(progress=False).cells["freq_houses"].to_numpy()[cells] > 0
    assert passes.sum() > 20
    assert (built == passes).all()
