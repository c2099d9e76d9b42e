import numpy as np
import pytest

from parcelca import InputError
from parcelca.models.acca import sample_cells
from tests.towns import FIELD, HOUSES, grid_study, town


def acca(**settings):
    return grid_study(model={"name": "acca"} | settings).run()


def test_the_network_learns_a_band_that_the_regression_cannot():
    x = np.random.default_rng(0).uniform(-1, 1, (60, 60))
    maps = {2010: np.where(abs(x) < 0.4, HOUSES, FIELD)}
    tables = {"run": {"simulate": [2010, 2011], "runs": 1}, "demand": {"gain_ha": {"houses": 1}}}

    def own_probability(learner):
        study = grid_study(maps, x, model={"name": "acca", "learner": learner}, **tables)
        return study.run().tables["occurrence"]["mean_p_on_its_cells"].min()

    assert own_probability("network") > 0.9
    assert own_probability("logistic") < 0.55


def test_sampling_is_uniform_or_proportional():
    land_use, classes = np.repeat([0, 1, 2], [9000, 1000, 500]), np.array([True, True, False])
    counts = {
        how: list(np.bincount(land_use[sample_cells(land_use, classes, how, 4000, 1)]))
        for how in ("uniform", "proportional")
    }
    assert counts["uniform"] == [2000, 2000]
    assert counts["proportional"] == pytest.approx([3600, 400], abs=50)


def test_the_buffers_hold_growth_back_near_the_first_houses():
    """With late news fewer cells can build next to a house that is itself new."""
    start = np.full((41, 41), FIELD)
    start[::8, ::8] = HOUSES
    tables = {"run": {"simulate": [2010, 2012], "runs": 60}, "demand": {"gain_ha": {"houses": 15}}}

    def share_beyond_the_first_ring(**settings):
        cells = grid_study({2010: start}, model={"name": "acca"} | settings, **tables).run().cells
        beyond = ((cells[["row", "column"]] + 1) % 8 > 2).any(axis=1)
        return cells["freq_change"][beyond].sum() / 60

    prompt = share_beyond_the_first_ring(schedule="alpha_asynchronous", alpha=1 / 3)
    assert share_beyond_the_first_ring() < 0.75 * prompt


def test_without_drivers_the_neighbours_decide():
    result = grid_study(town()[0], model="acca").run()
    assert result.metrics["fom"] > 2 * result.metrics["baselines"]["random"]["fom"]
    assert any("neighbours alone" in note for note in result.notes)


def test_a_weight_of_zero_leaves_a_class_to_the_fallback():
    share = 22 / (22 + 101)
    assert acca(weights={"works": 0}).metrics["fallback_share"] == pytest.approx(share)


def test_a_table_of_ease_given_as_cost_is_refused():
    with pytest.raises(InputError, match="not ease"):
        acca(cost={"field": {"field": 1, "houses": 1}})
