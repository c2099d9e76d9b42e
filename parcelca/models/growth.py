"""Regressions of growth that several models fit, and what they fall back on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from parcelca.errors import listed
from parcelca.factors.regression import Regression, Suitability
from parcelca.models.evidence import Evidence
from parcelca.models.model import Note

LEAST_EVENTS = 5
"""With fewer cells of growth than this, a class is fitted on where it stands."""


def fit_suitability(
    evidence: Evidence, k: int | None, significance: float, seed: int, notes: list[Note]
) -> Suitability | None:
    """The growth of class k, or of all growing classes, on the drivers; None without any."""
    scheme, drivers = evidence.scheme, evidence.conditions.drivers
    if not drivers:
        return None
    name = "all" if k is None else scheme.names[k]
    grown = evidence.growing if k is None else np.arange(scheme.size) == k
    cells, grew = evidence.growth(grown, from_change=True)
    if evidence.training is not None and grew.sum() < LEAST_EVENTS:
        text = (
            f"Too little growth in training ({name}: {grew.sum()} cells), so suitability "
            "is fitted on where the classes stand."
        )
        notes.append(Note(text, k))
        cells, grew = evidence.growth(grown, from_change=False)
    if grew.all() or not grew.any():
        notes.append(Note(f"There is nothing to fit suitability on ({name}), so it is 1.", k))
        return None
    suitability = Suitability.fit(
        drivers,
        cells,
        grew,
        significance=significance,
        seed=seed,
        parents=evidence.space.parents_of(cells),
    )
    table = suitability.regression.table
    for status in ("constant", "collinear"):
        if len(terms := table["term"][table["status"] == status]):
            notes.append(Note(f"Left out of the regression as {status}: {listed(terms)}.", k))
    return suitability


def coefficients_table(regressions: Mapping[str, Regression]) -> pd.DataFrame:
    """The regressions' tables in one, each under the name of the growth that it explains."""
    tables = {name: regression.table for name, regression in regressions.items()}
    return pd.concat(tables, names=["growth", None]).reset_index(level=0).reset_index(drop=True)
