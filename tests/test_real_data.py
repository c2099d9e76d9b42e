import pytest

from parcelca import Study
from tests.towns import real_study


@pytest.mark.parametrize("model", ["mugica", "acca"])
@pytest.mark.parametrize("name", ["easthampton", "plum_island"])
def test_a_model_meets_the_demand_and_clearly_beats_chance(name, model):
    result = Study.from_file(real_study(name), {"model": {"name": model}, "run.runs": 10}).run()
    assert result.metrics["fom"] >= 1.3 * result.metrics["baselines"]["random"]["fom"]
    assert result.metrics["fallback_share"] < 0.1
    demand = result.demand
    assert list(demand["allocated_ha"]) == pytest.approx(list(demand["requested_ha"]), rel=0.01)
