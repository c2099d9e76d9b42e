"""What the tests of several models need."""

from tests import towns


def bound(study):
    """What the model sees, what it learnt, and the engine's rule."""
    fitted = study.fit(progress=False)
    return fitted.adapter.evidence, fitted.model.fit, fitted.bind(fitted.inputs.conditions, []).rule


def assert_beats_chance_within_demand(result):
    metrics, demand = result.metrics, result.demand.dropna(subset="requested_ha")
    assert (abs(demand["allocated_ha"] / demand["requested_ha"] - 1) <= 0.01).all()
    assert metrics["fallback_share"] < 0.1
    assert metrics["fom"] >= 1.3 * metrics["baselines"]["random"]["fom"]


def assert_same_on_both_spaces(model):
    model = model | {"radius": 0}
    grid = towns.grid_study(model=model).run(progress=False, workers=1)
    lots = towns.parcel_study(model=model).run(progress=False, workers=2)
    assert list(grid.cells["simulated"]) == list(lots.cells["simulated"])
    assert_beats_chance_within_demand(grid)
