import numpy as np
import pytest
from scipy.signal import fftconvolve

from parcelca import InputError, Study
from tests import towns
from tests.models.fitting import (
    assert_beats_chance_within_demand,
    assert_same_on_both_spaces,
    bound,
)
from tests.towns import FIELD, HOUSES, LAKE

LNCA = {"name": "lnca"}
RINGS = [200, 400, 600, 800]


def ring_share(mask, inner, outer, size=50):
    distance = size * np.hypot(*np.mgrid[-20:21, -20:21])
    ring = (distance > inner) & (distance <= outer)
    sums = [
        fftconvolve(layer, ring * 1.0, "same").round() for layer in (mask * 1.0, mask * 0 + 1.0)
    ]
    return sums[0] / sums[1]


def lakeland(pull, shape=(70, 70)):
    """Houses grow beside houses and, by `pull`, where lakes lie 400 to 600 m away."""
    rng = np.random.default_rng(3)
    use = np.where(rng.random(shape) < 0.15, HOUSES, FIELD).astype(np.uint8)
    use[towns.smooth_noise(rng, shape, 2) > 1.5] = LAKE
    far, maps = ring_share(use == LAKE, 400, 600), {2000: use}
    for year in (2010, 2020):
        near = ring_share(use == HOUSES, 0, 75)
        wish = pull * far / far.std() + np.log(near + 1e-3) + rng.gumbel(size=shape)
        best = np.argsort(np.where(use == FIELD, -wish, np.inf), axis=None)
        maps[year] = use = use.copy()
        use.flat[best[:300]] = HOUSES
    return maps


def run(maps, **model):
    return towns.grid_study(maps, model=LNCA | {"rings": RINGS} | model).run(progress=False)


def test_a_planted_far_ring_is_found_and_beats_logistic_ca():
    maps = lakeland(pull=2.5)
    full, plain = run(maps), run(maps, large_neighbourhood=False)
    assert full.metrics["fom"] > 1.3 * plain.metrics["fom"]
    terms = full.tables["ring_coefficients"].set_index("term").drop("intercept")
    assert terms["z"].idxmax() == "lake at 400 to 600 m"
    assert "ring_coefficients" not in plain.tables


def test_enrichment_curves_are_the_mean_around_new_houses():
    maps = lakeland(pull=2.5)
    curves = run(maps, large_neighbourhood=False).tables["enrichment"]
    assert list(curves) == ["growing", "neighbour", "metres", "enrichment"]
    assert set(curves["neighbour"]) == {"field", "houses", "lake"}
    is_lake, is_new = maps[2000] == LAKE, maps[2000] != maps[2010]
    lake = curves[curves["neighbour"] == "lake"]
    expected = [ring_share(is_lake, d - 50, d)[is_new].mean() for d in lake["metres"]]
    assert lake["metres"].max() == 800
    np.testing.assert_allclose(lake["enrichment"], expected / is_lake.mean(), rtol=1e-4)


def test_the_score_is_the_published_regression_on_the_map_of_the_year():
    maps = lakeland(pull=2.5)
    study = towns.grid_study(maps, model=LNCA | {"rings": [400, 600], "sample": 1})
    evidence, fit, rule = bound(study)
    cells, houses = np.flatnonzero(maps[2010] == FIELD), evidence.scheme.number("houses")
    later = evidence.start.copy()
    later[maps[2020].ravel() == HOUSES] = houses
    scores = rule.score(cells)
    at_start = scores[:, houses].copy()
    rule.rescorer(cells, 0)(2015, later, scores)
    beta = fit.tables["ring_coefficients"].set_index("term")["coefficient"]
    for year, found in ((2010, at_start), (2020, scores[:, houses])):
        odds = beta["intercept"]
        for name, code in (("houses", HOUSES), ("lake", LAKE)):
            then, now = (
                ring_share(maps[y] == code, 400, 600) / (maps[y] == code).mean()
                for y in (2000, year)
            )
            seen = then[maps[2000] == FIELD]
            scaled = ((now.ravel()[cells] - seen.min()) / np.ptp(seen)).clip(0, 1)
            odds = odds + beta[f"{name} at 400 to 600 m"] * scaled
        np.testing.assert_allclose(found, 1 / (1 + np.exp(-odds)), rtol=1e-3)


def test_square_parcels_give_what_the_grid_gives():
    assert_same_on_both_spaces(LNCA | {"rings": RINGS})


def test_one_map_is_fitted_on_where_the_classes_stand():
    maps, slope = towns.town()
    tables = {"demand": {"gain_ha": {"houses": 10}}, "run": {"simulate": [2020, 2025], "runs": 2}}
    result = towns.grid_study({2020: maps[2020]}, slope, model=LNCA, **tables).run(progress=False)
    assert any("With one map" in note for note in result.notes)
    assert result.demand.set_index("class")["allocated_ha"]["houses"] == 10


def test_without_growth_in_training_the_rings_are_left_out():
    maps, _ = towns.town()
    result = run(maps | {2000: maps[2010]})
    assert any("(houses), so P_large is 1" in note for note in result.notes)
    assert not result.demand["missing_ha"].any()


@pytest.mark.parametrize("rings", [[], [300], [600, 300], [300, 300]])
def test_rings_need_rising_borders(rings):
    with pytest.raises(InputError, match="borders in rising metres"):
        towns.grid_study(model=LNCA | {"rings": rings})


@pytest.mark.parametrize("name", ["easthampton", "plum_island"])
def test_real_studies(name):
    study = Study.from_file(towns.real_study(name), {"model": LNCA, "run.runs": 5})
    assert_beats_chance_within_demand(study.run(progress=False))
