"""Neighbourhood effect curves: vNI and vEF (Barreira-González and others 2019)."""

from collections.abc import Sequence

import numpy as np

from parcelca.factors.buffers import areas_in_buffers
from parcelca.space.neighbourhood import Neighbourhood

DISTANCES = (25, 50, 75, 100, 125, 150, 175, 200, 250, 300, 350, 400, 450, 500)
LEAST_ENRICHMENT = 0.01
MOST_REFERENCE_CELLS = 500


def distances_to_measure(neighbourhood: Neighbourhood) -> list[float]:
    """Metres from 0 up to the first that holds the whole neighbourhood."""
    distances = [0.0]
    while distances[-1] < neighbourhood.max_distance:
        later = (distance for distance in DISTANCES if distance > distances[-1])
        distances.append(float(next(later, round(distances[-1] * 1.25))))
    return distances


def neighbourhood_index(
    neighbourhood: Neighbourhood,
    references: np.ndarray,
    land_use: np.ndarray,
    visible: np.ndarray,
    distances: Sequence[float],
) -> np.ndarray:
    """vNI[distance, l]: class l's mean share of the buffers of that width around the references.

    A neighbour counts with its part inside the buffer. References with no neighbour so near are
    left out; where all are, the value is NaN.
    """
    count = min(len(references), MOST_REFERENCE_CELLS)
    sample = references[np.linspace(0, len(references), count, endpoint=False, dtype=int)]
    within = areas_in_buffers(neighbourhood, sample, land_use, len(visible), distances)
    within[:, :, ~visible] = 0
    total = within.sum(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.nansum(within / total, axis=0) / (total > 0).sum(axis=0)


def enrichment_factor(index: np.ndarray, class_areas: np.ndarray) -> np.ndarray:
    """vEF: a class's share nearby over its share of the study area; 1 if it has no land at all."""
    share = (class_areas / class_areas.sum()).astype(index.dtype)
    return np.divide(index, share, out=np.ones_like(index), where=share > 0)


def log_enrichment_factor(index: np.ndarray, class_areas: np.ndarray) -> np.ndarray:
    """ln vEF, with a floor where a class is absent nearby."""
    return np.log(np.maximum(enrichment_factor(index, class_areas), LEAST_ENRICHMENT))


def effect_by_metre(distances: Sequence[float], curve: np.ndarray, farthest: float) -> np.ndarray:
    """A curve at each whole metre up to `farthest`: straight between its points, level beyond.

    >>> effect_by_metre([1, 3], np.array([1.0, 0.0]), 4).tolist()
    [1.0, 1.0, 0.5, 0.0, 0.0]
    """
    metres, known = np.arange(np.ceil(farthest) + 1), ~np.isnan(curve)
    if not known.any():
        return np.zeros(len(metres))
    return np.interp(metres, np.asarray(distances)[known], curve[known])
