"""What a model sees of a rezoning."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from parcelca.factors.classes import match_labels
from parcelca.io.inputs import Inputs
from parcelca.models.evidence import Conditions
from parcelca.settings import is_same


def with_zones_as_fitted(case: Inputs, fitted: Conditions) -> Inputs:
    """The drivers that read the zoning see a new zone only if the fit knows it, or one like it."""
    table, zoning, drivers = case.study.zoning, case.zoning, dict(case.conditions.drivers)
    moved, likes = np.flatnonzero(zoning.zone != zoning.first_zone), case.likes
    for name, values in case.conditions.drivers.items():
        entry, known = case.study.drivers[name], fitted.drivers.get(name)
        if not (table and isinstance(values, pd.Categorical) and isinstance(known, pd.Categorical)):
            continue
        is_zoning = entry.column == table.column and case.reader.files.is_same(entry, table)
        if not is_zoning or (not len(moved) and is_same(values, known)):
            continue

        def codes_of(labels: Iterable[str], known: pd.Categorical = known) -> np.ndarray:
            spelt = [*labels]
            own = match_labels(spelt, known.categories)
            like = match_labels([likes.get(label, label) for label in spelt], known.categories)
            return np.where(own < 0, like, own)

        codes = codes_of(values.categories)[values.codes]
        codes[moved] = codes_of([*zoning.names, ""])[zoning.zone[moved]]
        codes = np.where(codes < 0, known.codes, codes)
        is_as_fitted = np.array_equal(codes, known.codes)
        drivers[name] = (
            known if is_as_fitted else pd.Categorical.from_codes(codes, known.categories)
        )
    later = {year: with_zones_as_fitted(own, fitted) for year, own in case.later.items()}
    conditions = Conditions(drivers, case.conditions.roads)
    # What has been worked out under some conditions is found again by their identity.
    same = (c for c in (fitted, case.conditions) if is_same(c, conditions))
    return replace(case, conditions=next(same, conditions), later=later)
