"""A reason is true of its parcel and fit to print."""

import numpy as np
import pytest
import shapely

from tests import towns

SHAPE = (40, 40)


@pytest.fixture(scope="module")
def cells():
    """Growth is planted near a school, in the flood plain and where incomes are high."""
    rng = np.random.default_rng(0)
    names = "to_school", "flood", "median_income", "dice"
    drivers = {name: rng.random(SHAPE) for name in names}
    pull = 4 * (drivers["flood"] + drivers["median_income"] - drivers["to_school"]) - 3.5
    maps = {2000: np.where(rng.random(SHAPE) < 0.1, towns.HOUSES, towns.FIELD)}
    maps[2010] = np.where(rng.logistic(size=SHAPE) < pull, towns.HOUSES, maps[2000])
    layer = towns.squares(SHAPE, use_2000=maps[2000], use_2010=maps[2010], **drivers)
    park = towns.parcels([shapely.box(0, -200, 2000, 0)], zone=["park"])
    study = towns.parcel_study(
        layer,
        drivers={name: {"column": name} for name in names},
        zoning={"file": park, "column": "zone", "protected": ["park"]},
        model={"learner": "additive"},
        demand={"gain_ha": {"houses": 10}},
        run={"simulate": [2010, 2020], "runs": 1, "test": False},
    )
    return study.run().cells.join(layer[list(names)]).query("start == 'field'")


def test_a_value_that_is_called_high_or_low_is_in_the_outer_third(cells):
    rank = cells["to_school"].rank(pct=True)
    near = cells["raises"].str.contains("short distance to school", na=False)
    far = cells["lowers"].str.contains("long distance to school", na=False)
    assert min(near.mean(), far.mean()) > 0.2
    assert rank[near].max() < 0.36
    assert rank[far].min() > 0.64


def test_hazards_people_and_noise_are_no_reasons(cells):
    said = " ".join(cells[["raises", "lowers"]].stack().dropna())
    assert not [word for word in ("flood", "income", "dice") if word in said]


def test_protected_parcels_have_none(cells):
    assert cells.query("pixel < 160")[["raises", "lowers"]].isna().all(axis=None)
