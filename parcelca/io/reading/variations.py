"""Reading what a scenario or a future year changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parcelca.config.sources import Values
from parcelca.config.variations import Change
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme, match_labels
from parcelca.factors.drivers import Drivers
from parcelca.io.reading.drivers import read_drivers
from parcelca.io.reading.labels import prevailing_label
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.roads import read_roads
from parcelca.io.reading.zoning import read_zoning
from parcelca.models.evidence import Conditions
from parcelca.planning.zoning import Zoning

MOST_REGIONS = 5_000


def read_change(
    change: Change,
    conditions: Conditions,
    zoning: Zoning,
    reader: LayerReader,
    scheme: ClassScheme,
    notes: list[str],
) -> tuple[Conditions, Zoning]:
    """The conditions and zoning after a change. What it leaves alone is shared, not read again."""
    if change.drivers:
        new = read_drivers(change.drivers, reader, notes)
        comparable = {name: _like(conditions.drivers, name, new[name], notes) for name in new}
        conditions = replace(conditions, drivers={**conditions.drivers, **comparable})
    if change.roads:
        conditions = replace(conditions, roads=read_roads(change.roads, reader, notes))
    return conditions, read_zoning(change.zoning, reader, scheme) if change.zoning else zoning


def read_regions(table: Values | None, reader: LayerReader) -> pd.Categorical | None:
    if table is None:
        return None
    with reader.about("regions", table):
        regions = prevailing_label(reader.shares(table), gaps_compete=False)
        if (count := len(regions.categories)) > MOST_REGIONS:
            raise InputError(f"it has {count:,} regions, and the limit is {MOST_REGIONS:,}.")
        return regions


def _like(
    fitted: Drivers, name: str, values: np.ndarray | pd.Categorical, notes: list[str]
) -> np.ndarray | pd.Categorical:
    """New values of a driver, in the terms that the fit knows."""
    old = fitted[name]
    if isinstance(old, pd.Categorical) and isinstance(values, pd.Categorical):
        found = match_labels(values.categories, old.categories)
        if len(unseen := values.categories[found < 0]):
            notes.append(f"Values of '{name}' that the fit never saw: {listed(unseen)}.")
        return values.rename_categories(values.categories.where(found < 0, old.categories[found]))
    if isinstance(old, pd.Categorical) or isinstance(values, pd.Categorical):
        raise InputError(
            f"drivers.{name}: give the same kind of values as the study, numbers or categories."
        )
    margin = np.ptp(old) / 2
    if beyond := ((values < old.min() - margin) | (values > old.max() + margin)).sum():
        notes.append(f"Cells whose '{name}' is far outside the range that was fitted: {beyond:,}.")
    return values
