"""Naming the drivers from which no model can learn anything."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parcelca.errors import listed
from parcelca.factors.regression import independent
from parcelca.study.inputs import Inputs

SAMPLE = 20_000
LEAST_CELLS = 20
"""That nothing changed among fewer cells than this is no news."""


def idle_driver_notes(inputs: Inputs, train: tuple[int, int] | None) -> Iterator[str]:
    drivers = inputs.conditions.drivers
    constant = [name for name, values in drivers.items() if (values == values[0]).all()]
    if constant:
        yield f"Drivers that are the same on every cell: {listed(constant)}."
    varied = {name: values for name, values in drivers.items() if name not in constant}
    categorical = {name: v for name, v in varied.items() if isinstance(v, pd.Categorical)}
    stride = inputs.space.size // SAMPLE + 1
    numeric = pd.DataFrame({n: v[::stride] for n, v in varied.items() if n not in categorical})
    numeric = numeric.astype(float).loc[:, numeric.nunique() > 1]
    if 1 < numeric.shape[1] < len(numeric):
        scaled = ((numeric - numeric.mean()) / numeric.std(ddof=0)).to_numpy()
        if len(rest := numeric.columns.delete(independent(scaled, np.arange(numeric.shape[1])))):
            yield f"Drivers that only repeat what others say: {listed(rest)}."
    if train is None or not categorical:
        return
    before, after = (inputs.maps[year] for year in train)
    could_change = inputs.legend.gives[before] & ~inputs.zoning.is_protected
    for name, values in categorical.items():
        cells, changes = (values[among].value_counts() for among in (could_change, before != after))
        if changes.any() and len(still := cells.index[(cells >= LEAST_CELLS) & (changes == 0)]):
            yield f"No land changed in training where '{name}' is {listed(still)}."
