"""Why the model expects change: each factor's importance and response."""

import numpy as np
import pandas as pd

from parcelca.models.learned.features import AMONG_LOTS
from parcelca.models.learned.odds import CellFeatures, Odds, chances

SAMPLE = 600
POINTS = 9


def explanation_tables(
    odds: Odds, measured: CellFeatures, periods: float
) -> dict[str, pd.DataFrame]:
    """`importance` and `response`, for the chance of any change within `periods`."""
    evidence, described = odds.features.evidence, odds.describe()
    rng = np.random.default_rng(0)
    cells = odds.cells()
    cells = cells[~evidence.was_protected[cells]]
    if not len(cells):
        return {}
    cells = rng.choice(cells, min(SAMPLE, len(cells)), replace=False)
    bins, classes = measured.bins(cells), evidence.start[cells]

    def chance(versions: np.ndarray) -> np.ndarray:
        """From [version, cell, feature] to [version, cell]."""
        rows, of_rows = versions.reshape(-1, bins.shape[1]), np.tile(classes, len(versions))
        log_odds = odds.best.log_odds(of_rows, rows) + odds.correction(of_rows, rows)
        return chances(log_odds, periods).sum(axis=1, dtype=float).reshape(len(versions), -1)

    factor, factors = pd.factorize(np.array([feature.factor for feature in described]))
    donor = np.arange(len(cells))
    for m in np.unique(classes):
        donor[classes == m] = rng.permutation(donor[classes == m])
    shuffled = np.where((factor == np.arange(len(factors))[:, None])[:, None], bins[donor], bins)
    moved = np.abs(chance(shuffled) - chance(bins[None])).mean(axis=1)
    importance = pd.DataFrame({"driver": factors, "importance": moved / (moved.sum() or 1)})

    columns = odds.features.columns(evidence.start, cells, classes)
    curves, on_map = [], len(columns) - len(odds.features.as_fitted)
    unitless = {feature.factor for feature in AMONG_LOTS}
    for f in np.unique(factor[: len(columns)]):
        members = np.flatnonzero(factor == f)
        if factors[f] not in unitless:
            if members[0] < on_map:  # A share is shown as in its widest band.
                members = members[::-1]
            values, versions = _versions(bins, members, columns[members[0]])
            curve = {"driver": factors[f], "value": values, "probability": chance(versions).mean(1)}
            curves.append(pd.DataFrame(curve))
    return {
        "importance": importance.sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        ),
        "response": pd.concat(curves, ignore_index=True),
    }


def _versions(
    bins: np.ndarray, members: np.ndarray, values: np.ndarray | pd.Categorical
) -> tuple[list[object], np.ndarray]:
    """Some values of a factor's first feature, and the sample's bins with the factor set to each.

    Its other features move along, to their median among the cells that have such a value.
    """
    lead = bins[:, members[0]]
    used = np.unique(lead)
    if not isinstance(values, pd.Categorical):
        used = np.unique(np.quantile(lead, np.linspace(0.01, 0.99, POINTS), method="lower"))
    versions = np.repeat(bins[None], len(used), axis=0)
    shown: list[object] = []
    for version, level in zip(versions, used, strict=True):
        version[:, members] = np.median(bins[lead == level][:, members], axis=0)
        found = values[lead == level]
        shown.append(found[0] if isinstance(found, pd.Categorical) else float(np.median(found)))
    return shown, versions
