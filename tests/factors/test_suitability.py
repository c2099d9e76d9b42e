import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from parcelca.factors.regression import Suitability


def planted(cells, seed=0):
    rng = np.random.default_rng(seed)
    zone = pd.Categorical(rng.choice(["rural", "town", "port"], cells, p=[0.6, 0.3, 0.1]))
    drivers = {
        "slope": rng.gamma(2, 3, cells),
        "metres": rng.uniform(0, 5000, cells),
        "noise": rng.normal(size=cells),
        "zone": zone,
    }
    odds = 0.5 - 0.2 * drivers["slope"] - 0.0006 * drivers["metres"] + 1.0 * (zone == "town")
    return drivers, rng.random(cells) < expit(odds)


def fitted(drivers, grew, **options):
    suitability = Suitability.fit(drivers, np.arange(len(grew)), grew, **options)
    return suitability, suitability.regression.table.set_index("term")


@pytest.mark.parametrize("cells", [15_000, 300_000], ids=["whole", "sampled"])
def test_planted_coefficients_are_recovered_and_idle_terms_dropped(cells):
    drivers, grew = planted(cells)
    suitability, table = fitted(drivers, grew, significance=0.01)
    truth = pd.Series({"intercept": 0.5, "slope": -0.2, "metres": -0.0006, "zone = town": 1.0})
    kept = table[table["status"] == "kept"]
    assert list(kept.index) == list(truth.index)
    assert ((kept["coefficient"] - truth).abs() < 3 * kept["std_error"]).all()
    assert (kept["std_error"] < 0.15 * truth.abs()).all()
    mean = suitability.probability(drivers, np.arange(cells)).mean()
    assert mean == pytest.approx(grew.mean(), rel=0.02)


def test_estimates_and_errors_match_an_independent_fit():
    drivers, grew = planted(10_000)
    drivers = {name: drivers[name] for name in ("slope", "noise")}
    _, table = fitted(drivers, grew, significance=1)
    x = np.column_stack([np.ones(10_000), *drivers.values()])
    other = LogisticRegression(alpha=1e-9, fit_intercept=False, tol=1e-9).fit(x, grew)
    p = other.predict_proba(x)[:, 1]
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ (x * (p * (1 - p))[:, None]))))
    np.testing.assert_allclose(table["coefficient"], other.coef_[0], atol=1e-3)
    np.testing.assert_allclose(table["std_error"], errors, rtol=0.005)


def test_constant_collinear_and_separating_drivers_still_fit():
    drivers, grew = planted(5_000)
    grew &= drivers["zone"] != "port"
    drivers |= {"flat": np.full(5_000, 0.1), "feet": drivers["metres"] / 0.3048}
    _, table = fitted(drivers, grew)
    assert list(table["status"][["flat", "feet", "zone = port"]]) == [
        "constant",
        "collinear",
        "kept",
    ]
    assert -12 < table["coefficient"]["zone = port"] < -3
    assert np.isfinite(table[table["status"] == "kept"][["std_error", "z", "p"]]).all(axis=None)


def test_a_driver_that_decides_growth_alone_stays_finite():
    x = np.random.default_rng(0).normal(size=2_000)
    suitability, _ = fitted({"x": x}, x > 1)
    low, high = suitability.probability({"x": np.array([-1e6, 1e6])}, np.arange(2))
    assert (low, high) == (0, 1)
