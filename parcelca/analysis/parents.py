"""The results of pieces, summed up for the parcels that they were cut from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from parcelca.space.pieces import PieceSpace


def summed_up(space: PieceSpace, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Numbers are means by area, and the year is the mean over the land that changed.

    Classes and other text are those of the largest piece of the class that is simulated on most of
    the parcel, so that a row's `simulated` and `agreement` fit together.
    """
    parent, areas = space.parent, space.areas

    def mean(values: Any, weights: np.ndarray) -> np.ndarray:
        numbers = pd.Series(values).to_numpy(float, na_value=np.nan)
        weights = weights * ~np.isnan(numbers)
        with np.errstate(invalid="ignore"):
            total = np.bincount(parent, weights * np.nan_to_num(numbers))
            return total / np.bincount(parent, weights)

    simulated = columns["simulated"].codes
    class_area = pd.Series(areas).groupby([parent, simulated]).transform("sum").to_numpy()
    leading_first = np.lexsort((-areas, -class_area))
    leading = leading_first[np.unique(parent[leading_first], return_index=True)[1]]
    summed = {
        name: mean(values, areas) if pd.api.types.is_float_dtype(values) else values[leading]
        for name, values in columns.items()
    }
    year = mean(columns["year"], areas * columns["freq_change"])
    return summed | {
        "year": pd.array(year.round(), dtype="Int16"),
        "pieces": pd.array(np.bincount(parent), dtype="Int32"),
        "simulated_share": mean(simulated != columns["start"].codes, areas),
    }
