"""Flows between classes, fitted to the change that is asked of each class."""

import numpy as np

# A flow that was never expected may still be the only way to a class that has to grow.
LEAST_RATE = 1e-9
MOST_SWEEPS = 5_000


def fit_flows(
    expected: np.ndarray, supply: np.ndarray, request: np.ndarray, convertible: np.ndarray
) -> np.ndarray:
    """The flows [m, k] nearest to `expected` that add up to the requested net changes.

    `supply` is each class's area that can change. Classes whose request is NaN make up the
    balance together, and none of them gains.
    This is iterative proportional fitting of the whole transition table.

    >>> expected, supply = np.array([[0, 10.0], [10, 0]]), np.array([100.0, 100])
    >>> fit_flows(expected, supply, np.array([-9.0, 9]), expected > 0).round().tolist()
    [[0.0, 15.0], [6.0, 0.0]]
    """
    asked = np.nan_to_num(request).clip(0).sum()
    if asked > (available := supply[~(request >= 0)].sum()):
        request = np.where(request > 0, request * available / asked, request)
    while True:
        flows = _fitted(expected, supply, request, convertible)
        gains = np.isnan(request) & (flows.sum(axis=0) - flows.sum(axis=1) > 1e-9 * supply.sum())
        if not gains.any():
            return flows
        request = np.where(gains, 0, request)


def _fitted(
    expected: np.ndarray, supply: np.ndarray, request: np.ndarray, convertible: np.ndarray
) -> np.ndarray:
    table = np.maximum(expected, LEAST_RATE * supply[:, None]) * convertible
    np.fill_diagonal(table, np.maximum(supply - table.sum(axis=1), LEAST_RATE * supply))
    is_open = np.isnan(request)
    wanted = np.where(is_open, 0, supply + request).clip(0)
    rest = max(supply.sum() - wanted.sum(), 0)
    for _ in range(MOST_SWEEPS):
        ends = table.sum(axis=0)
        wanted[is_open] = _ratio(ends[is_open] * rest, ends[is_open].sum())
        table *= _ratio(wanted, ends)
        table *= _ratio(supply, table.sum(axis=1))[:, None]
        if np.abs(table.sum(axis=0) - wanted).max() <= 1e-10 * supply.sum():
            break
    np.fill_diagonal(table, 0)
    return table


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
