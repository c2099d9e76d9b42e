import json

import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from tests.towns import grid_study, parcel_study, town, town_parcels

MODEL = {"name": "acca", "radius": 0}


def test_a_grid_and_its_square_parcels_report_the_same():
    grid, lots = (s(model=MODEL).run(progress=False).metrics for s in (grid_study, parcel_study))
    for name in ("brier_skill", "roc_auc", "kappa_simulation", "allocation_disagreement"):
        assert grid[name] == pytest.approx(lots[name])
    for name in ("reliability", "roc", "fom_by_distance"):
        pd.testing.assert_frame_equal(pd.DataFrame(grid[name]), pd.DataFrame(lots[name]))
    for name in ("simulated", "observed"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(m["pattern"][name]) for m in (grid, lots)))
    assert list(grid["pattern"]["observed"]) == ["field", "houses", "works", "lake"]
    json.dumps(grid, allow_nan=False)


def test_frequencies_are_scored_on_open_land_alone():
    layer = town_parcels().assign(zone=lambda lots: lots["pixel"] % 3)
    zoning = {"column": "zone", "protected": [0]}
    result = parcel_study(layer, model=MODEL, zoning=zoning).run(progress=False)
    cells = result.cells[(result.cells["start"] == "field") & (layer["zone"] > 0)]
    outcome = cells["observed"] != "field", cells["freq_change"]
    assert result.metrics["brier_skill"] == pytest.approx(r2_score(*outcome))
    assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(*outcome))


def test_a_projection_has_a_pattern_and_no_scores():
    maps, slope = town()
    del maps[2020]
    study = grid_study(maps, slope, model=MODEL, demand={"gain_ha": {"houses": 5}})
    metrics = study.run(progress=False).metrics
    assert list(metrics["pattern"]) == ["simulated"]
    houses = metrics["pattern"]["simulated"]["houses"]
    expected = (maps[2010] == 2).sum() / 4 + 5
    assert houses["patch_count"] * houses["mean_patch_ha"] == pytest.approx(expected)
    assert metrics["brier_skill"] is None
