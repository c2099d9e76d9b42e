"""What no fit can tell of the next period. Each run draws it anew, and two in a row mirror."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from parcelca.factors.rings import Rings
from parcelca.models.evidence import Evidence
from parcelca.models.learned.features import Features
from parcelca.models.learned.training import TrainingSet

DOUBT_OF_SIZE = 0.25
"""How far the effect of a parcel's size moves between periods, in log odds for each log area."""
USUAL_DOUBT_OF_PLACE, MOST_DOUBT_OF_PLACE = 0.5, 0.75
"""How far the log odds of a whole district move between periods."""
DISTRICT_SIDES = 1_500, 5_000
PARTS_ACROSS = 3
BETWEEN_PERIODS = 2
"""The next period differs about so much more than another fold of the same one."""
LASTING = 0.8
"""How much of the differences in log odds between parcels holds in the next period."""


def tilt_by_size(evidence: Evidence, cells: np.ndarray, seed: int, run: int) -> np.ndarray | float:
    """A run's shift of the log odds towards large parcels or small ones; 0 on a grid.

    A few large parcels can decide a period's hectares, and no past period tells whether they
    will. Without this doubt, every run would meet a high demand with the same small lots.
    """
    if not evidence.space.has_form:
        return 0.0
    sizes = (
        evidence.space.uncut()[0].areas[evidence.space.parents_of(cells)] / evidence.typical_area
    )
    draw = np.random.default_rng([seed, run // 2, 2]).standard_normal()
    return ((-1) ** run * DOUBT_OF_SIZE * draw * np.log(sizes)).astype(np.float32)


def tilt_by_place(rings: Rings, doubt: float, seed: int, run: int) -> np.ndarray:
    """A run's shift of the log odds in each block of the map.

    A sewer or a builder can make one district boom, and no feature tells which.
    """
    rng = np.random.default_rng([seed, run // 2, 3])
    by_block = np.zeros(len(rings.places), np.float32)
    for side in DISTRICT_SIDES:
        row, column = (rings.places * (rings.side / side) + rng.random(2)).astype(np.int32).T
        by_block += rng.standard_normal((row[-1] + 1, column.max() + 1), np.float32)[row, column]
    return by_block * np.float32((-1) ** run * doubt / len(DISTRICT_SIDES) ** 0.5)


def estimate_doubt_of_place(
    features: Mapping[int, Features], sets: Sequence[tuple[TrainingSet, np.ndarray]]
) -> float:
    """From how alike the held-out errors were in different parts of one district.

    Errors within one part do not count, as a single patch could make those alike.
    """
    products = np.zeros(2)
    for some, log_odds in sets:
        for n in np.unique(some.period[some.period >= 0]).tolist():
            rings, rows = features[n].rings, some.period == n
            chance, weights = expit(np.logaddexp.reduce(log_odds[rows], axis=1)), some.weights[rows]
            error, swing = (
                weights * v for v in ((some.outcome[rows] > 0) - chance, chance * (1 - chance))
            )
            error -= swing * error.sum() / max(swing.sum(), 1e-9)  # The demand sets the level.
            metres = rings.places[rings.block[some.cells[rows]]] * rings.side
            row, column = (metres // (DISTRICT_SIDES[0] / PARTS_ACROSS)).astype(int).T
            parts = pd.DataFrame({"error": error, "swing": swing}).groupby([row, column]).sum()
            row, column = (parts.index.get_level_values(axis) for axis in (0, 1))
            for shift in range(PARTS_ACROSS):
                districts = parts.groupby(
                    [(row + shift) // PARTS_ACROSS, (column + shift) // PARTS_ACROSS]
                )
                products += (districts.sum() ** 2).sum().to_numpy() - (parts**2).sum().to_numpy()
    if products[1] <= 0:
        return USUAL_DOUBT_OF_PLACE
    between_folds = max(products[0] / products[1], 0) ** 0.5
    return round(float(min(BETWEEN_PERIODS * between_folds, MOST_DOUBT_OF_PLACE)), 3)
