import numpy as np
import pytest
from scipy import ndimage

from parcelca.engine.inputs import Selection
from parcelca.engine.simulation import Simulation
from tests.engine.cases import demand_of, grid, land_of, rule_of
from tests.towns import FIELD, HOUSES, WORKS, grid_study, smooth_noise

SHAPE = 150, 150


def growth_in_squares(side):
    """Maps of 2000, 2010 and 2020. Each decade 1,440 cells are built on, more where it is flat."""
    rng = np.random.default_rng(side)
    slope, maps = smooth_noise(rng, SHAPE, 15), {2000: np.full(SHAPE, FIELD, np.uint8)}
    maps[2000][70:80, 70:80] = HOUSES
    for year in (2010, 2020):
        maps[year], chance = maps[year - 10].copy(), np.exp(-slope).ravel()
        for corner in rng.choice(slope.size, 1440 // side**2, p=chance / chance.sum()):
            row, column = divmod(corner, SHAPE[1])
            maps[year][row : row + side, column : column + side] = HOUSES
    return maps, slope


def patches_in(mask):
    return ndimage.label(mask.reshape(SHAPE), np.ones((3, 3)))[1]


@pytest.mark.parametrize(
    "model", [{"learner": "additive"}, {"name": "mugica", "selection": "lottery"}]
)
@pytest.mark.parametrize("side", [1, 4])
def test_a_run_has_about_as_many_patches_as_were_planted(side, model):
    maps, slope = growth_in_squares(side)
    simulation = grid_study(maps, slope, model=model).fit().simulation()
    runs = [simulation.run(1, number).applied_to(simulation.land.start) for number in range(4)]
    counts = [patches_in(end != simulation.land.start) for end in runs]
    assert 0.6 < np.mean(counts) / patches_in(maps[2020] != maps[2010]) < 1.6


def mean_patches_of_houses(study):
    fitted = study.fit()
    simulation, start = fitted.simulation(), fitted.inputs.start
    ends = [simulation.run(1, number).applied_to(start) for number in range(4)]
    houses = fitted.inputs.scheme.number("houses")
    return np.mean([patches_in((end == houses) & (start != houses)) for end in ends])


def test_single_cells_that_another_class_gains_do_not_scatter_the_town():
    maps, slope = growth_in_squares(4)
    planted, draw = patches_in(maps[2020] != maps[2010]), np.random.default_rng(0).random(SHAPE)
    for n, land_use in enumerate(maps.values()):
        land_use[(land_use == FIELD) & (draw < 0.05 * n + 0.01)] = WORKS
    classes = {"field": {"codes": [FIELD]}, "wood": {"codes": [WORKS]}}
    classes["houses"] = {"codes": [HOUSES], "role": "urban"}
    study = grid_study(maps, slope, classes=classes, model={"learner": "additive"})
    assert 0.6 < mean_patches_of_houses(study) / planted < 1.6


@pytest.mark.parametrize("lone_cells", [0, 12])
def test_a_stalled_period_takes_the_patches_of_the_one_before(lone_cells):
    maps, slope = growth_in_squares(4)
    maps = {1990: maps[2000], 2000: maps[2010], 2010: maps[2010].copy(), 2020: maps[2020]}
    for year in (2010, 2020):
        maps[year][0, :lone_cells] = HOUSES
    study = grid_study(maps, slope, model={"learner": "additive"})
    assert 0.6 < mean_patches_of_houses(study) / patches_in(maps[2020] != maps[2010]) < 1.6


def test_patches_leave_the_frequencies_as_they_were():
    model = {"learner": "additive", "follow": 0, "uncertainty": False}
    fitted = grid_study(*growth_in_squares(4), model=model).fit()
    patchy, scattered = (
        fitted.run({"model.patches": on, "run.runs": 100}, progress=False) for on in (True, False)
    )
    often = [result.cells["freq_change"] for result in (patchy, scattered)]
    assert np.corrcoef(*often)[0, 1] > 0.97
    assert np.polyfit(*often, 1)[0] == pytest.approx(1, abs=0.06)


def test_of_many_cells_those_with_the_least_threshold_for_their_chance_come_first():
    """So many that only the earliest are queued. Ten years must then give what one gives."""
    space, rng = grid(200, 200), np.random.default_rng(0)
    land = land_of(space, np.zeros(space.size), 2)
    rule = rule_of(rng.lognormal(size=(space.size, 2)), selection=Selection.LOTTERY)
    at_once, by_year = (
        Simulation(land, rule, demand_of(land, rule, [np.nan, 30_000], years)).run(1)
        for years in (1, 10)
    )
    assert np.array_equal(at_once.cells, by_year.cells) and len(by_year.cells) == 30_000
    assert by_year.fallback_share == 0
