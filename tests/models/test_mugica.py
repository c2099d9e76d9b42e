import numpy as np
import pytest
import shapely

from parcelca import InputError
from tests.towns import FIELD, HOUSES, LAKE, WORKS, grid_study, parcels, town

CERTAIN = {"name": "mugica", "disturbance": "off"}


def row_study(start, hectares, model, **changes):
    """One row of quarter-hectare cells, for one year."""
    run = {"simulate": [2010, 2011], "runs": 1}
    demand = {"gain_ha": {"houses": hectares}}
    return grid_study({2010: np.array([start])}, model=model, demand=demand, run=run, **changes)


def grown(study):
    return list(study.run().cells.query("freq_change > 0")["column"])


@pytest.mark.parametrize("curves", ["A", "B", "C", "D"])
def test_curves_are_measured_on_the_first_training_map(curves):
    before = np.array([[HOUSES] + [FIELD] * 3] * 6 + [[LAKE] * 4] * 6)
    after = before.copy()
    after[:6, 1] = HOUSES
    study = grid_study(
        {2000: before, 2010: after},
        model={"name": "mugica", "curves": curves, "radius": 0},
        demand={"gain_ha": {"houses": 1}},
    )
    table = study.run().tables["curves"].query("growing == 'houses'").set_index("neighbour")
    # The share of houses round the six new ones, and round the six old ones, from the top down.
    # Within 25 m lie half of each cell at a side, and a quarter circle of each at a corner.
    side, corner = 50 * 25, np.pi / 4 * 25**2
    whole, edge = 4 * side + 4 * corner, 3 * side + 2 * corner
    new = [(side + corner) / edge, *[(side + 2 * corner) / whole] * 4, (side + corner) / whole]
    old = [side / (2 * side + corner), *[2 * side / edge] * 4, side / edge]
    index = np.mean(new if curves in "AC" else old)
    expected = index if curves in "AB" else np.log(index / (6 / 48))
    assert table["effect"]["houses"] == pytest.approx(expected, rel=0.01)
    assert "field" not in table.index


def test_curves_by_hand_attract_and_repel():
    start = [WORKS, *[FIELD] * 8, LAKE]
    towards = {"houses": {"lake": [[0, 1], [200, 0]]}}
    assert grown(row_study(start, 0.5, CERTAIN | {"curves": towards})) == [7, 8]
    away = {"houses": {"lake": [[0, -1], [400, -0.1]]}}
    assert grown(row_study(start, 0.5, CERTAIN | {"curves": away, "radius": 400})) == [1, 2]


@pytest.mark.parametrize("metric", [1, 2, 3, 4])
def test_accessibility_draws_growth_to_the_target(metric):
    stubs = [shapely.LineString([(x, 0), (x, 25)]) for x in range(25, 500, 50)]
    lines = parcels([shapely.LineString([(0, 0), (500, 0)]), *stubs])
    roads = {"file": lines, "targets": parcels([shapely.Point(325, 0)])}
    model = CERTAIN | {"accessibility": metric}
    assert grown(row_study([FIELD] * 10, 0.75, model, roads=roads)) == [5, 6, 7]


def test_the_disturbance_is_the_only_chance_and_grows_with_alpha():
    def undecided(**settings):
        study = grid_study(model={"name": "mugica"} | settings).with_settings({"run.runs": 20})
        return study.run().cells["freq_change"].between(0, 1, inclusive="neither").sum()

    assert 0 == undecided(disturbance="off") < undecided(alpha=0.1) < undecided(alpha=1)
    assert undecided(disturbance="add") > undecided()


def test_suitability_finds_the_planted_sign_for_all_growth_or_each_class():
    table = grid_study(model={"name": "mugica", "suitability": "by_class"}).run().tables
    slope = table["coefficients"].query("term == 'slope'").set_index("growth")
    assert list(slope.index) == ["houses", "works"]
    assert slope["z"]["houses"] < -5


def test_a_class_that_never_grew_falls_back_on_where_it_stands():
    maps, slope = town()
    result = grid_study(maps | {2000: maps[2010]}, slope, model="mugica").run()
    assert result.metrics["fom"] > 2 * result.metrics["baselines"]["random"]["fom"]
    assert sum("where the classes stand" in n or "all its cells" in n for n in result.notes) == 3


def test_a_curve_for_an_unknown_class_is_refused():
    with pytest.raises(InputError, match=r"no class 'huoses'\. Did you mean 'houses'"):
        grid_study(model=CERTAIN | {"curves": {"huoses": {"lake": [[0, 1]]}}}).run()
