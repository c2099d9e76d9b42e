"""Numbers that stand for no value, though the file does not say so."""

import numpy as np

SENTINELS = (-9999, -9999.9, -32767, -32768, -99999, -999999, -2147483647, -2147483648)
SENTINELS_IF_FAR = (-999, 255, 9999, 32767, 65535, 99999, 2147483647, 4294967295)
"""These may be true values, so they count only if they lie far outside all the others."""
HUGE = 1e30


def sentinels(values: np.ndarray, *, are_codes: bool) -> list[float]:
    """The sentinels among finite numbers. Any positive number can be a class's code.

    >>> sentinels(np.array([3, 255, -9999, 40]), are_codes=False)
    [-9999.0, 255.0]
    >>> sentinels(np.array([3, 255, 140]), are_codes=False)
    []
    """
    found: list[float] = []
    for extreme in (np.min, np.max):
        while len(values) and _is_sentinel(value := extreme(values), values, are_codes):
            found.append(float(value))
            values = values[values != value]
    return found


def _is_sentinel(value: float, values: np.ndarray, are_codes: bool) -> bool:
    if abs(float(value)) > HUGE or np.isclose(value, SENTINELS, rtol=0, atol=1e-3).any():
        return True
    if are_codes or float(value) not in SENTINELS_IF_FAR:
        return False
    rest = values[(values != value) & (abs(values.astype(float)) < HUGE)]
    low, high = (float(rest.min()), float(rest.max())) if len(rest) else (0, 0)
    return 0 < high - low < max(low - float(value), float(value) - high)
