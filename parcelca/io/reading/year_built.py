"""Past maps from today's use and the year in which each parcel was built on."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from parcelca.config.sources import DatedMap
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme, label_key, match_labels
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.layers import LayerReader
from parcelca.space.parcels import ParcelSpace

YEARS_AHEAD = 5
"""A building may be on the roll this long before it is finished."""


@dataclass(frozen=True)
class BuildingYears:
    """The rows of a cadastre, each with today's use and a year built or NaN."""

    use: pd.Series
    built: np.ndarray
    plot: np.ndarray
    """A number that stacked rows share."""
    can_turn: np.ndarray
    """Whether the use is one that takes land. Only those are turned back."""
    is_building: np.ndarray
    """Whether the row's year is that of a built use, and not of a shed on open land."""
    before: object
    """The label of land that is not yet built on."""

    @classmethod
    def read(
        cls, source: DatedMap, reader: LayerReader, scheme: ClassScheme, last_map: int
    ) -> BuildingYears:
        use = reader.column(source).astype(object)
        built = read_years(reader.column(source, source.year_built))
        built[built > max(last_map, datetime.date.today().year) + YEARS_AHEAD] = np.nan
        position, labels = pd.factorize(use)
        number = scheme.numbers_of(labels)
        before, is_before = _before(source, scheme, labels)
        can_turn = (scheme.takes[number] | (number == scheme.unknown)) & ~is_before
        can_turn &= [label_key(label) != "" for label in labels]
        if reader.is_by_row(source) and isinstance(reader.space, ParcelSpace):
            plot = reader.space.cell_of_row
        else:
            shapes = shapely.normalize(reader.files.layer(source).geometry.to_numpy())
            plot = pd.factorize(shapely.to_wkb(shapes))[0]
        is_building = can_turn | scheme.having("fixed")[number]
        can_turn, is_building = (np.append(a, False)[position] for a in (can_turn, is_building))
        return cls(use, built, plot, can_turn, is_building, before)

    def labels_in(self, year: int) -> pd.Series:
        """In a stack with a dated building, only the buildings that stood then get a label."""
        is_dated = self._on_plot(self.can_turn & ~np.isnan(self.built))
        stands = self.is_building & (self.built <= year)
        labels = self.use.mask(is_dated & ~stands)
        return labels.mask(is_dated & ~self._on_plot(stands), self.before)

    def first_built(self, plots: int) -> np.ndarray:
        """For each plot, the earliest year of a use that takes land; NaN without one."""
        years, rows = np.full(plots, np.nan), self.can_turn & (self.plot >= 0)
        np.fmin.at(years, self.plot[rows], self.built[rows])
        return years

    def count_undated(self) -> int:
        return int((self.can_turn & ~self._on_plot(self.can_turn & ~np.isnan(self.built))).sum())

    def unbuilt_classes(self, scheme: ClassScheme, start: int) -> set[int]:
        """The kinds of open land, any of which a lot may have been until it was built on.

        A dynamic class is one if most of its rows had no building at the start, as with farms.
        """
        position, labels = pd.factorize(self.use)
        number = np.append(scheme.numbers_of(labels), scheme.unknown)[position]
        rows = scheme.totals(number, ~(self.built > start))
        dated = scheme.totals(number, self.built <= start)
        is_unbuilt = (
            scheme.gives & (dated < rows / 2) & (dated < dated[scheme.takes].max(initial=0))
        )
        is_unbuilt[scheme.numbers_of([self.before])] = True
        return set(np.flatnonzero((is_unbuilt | scheme.having("open"))[:-1]).tolist())

    def _on_plot(self, holds: np.ndarray) -> np.ndarray:
        """For each row, whether it holds for any row of its stack."""
        return np.isin(self.plot, self.plot[holds])


def _before(source: DatedMap, scheme: ClassScheme, labels: pd.Index) -> tuple[object, np.ndarray]:
    """The label for `before`, spelt as in the column if it is there, and which labels mean it."""
    open_classes = [c.name for c in scheme.classes if c.role == "open"]
    if source.before is None and len(open_classes) != 1:
        hint = f" The open classes are {listed(open_classes)}." if open_classes else ""
        raise InputError(f'say what land was until it was built on, as in before = "vacant".{hint}')
    before: object = open_classes[0] if source.before is None else source.before
    if (k := match_labels([before], scheme.names)[0]) >= 0:
        before, is_before = scheme.classes[k].codes[0], scheme.numbers_of(labels) == k
    else:
        is_before = match_labels(labels, [before]) == 0
    return next(iter(labels[is_before]), before), is_before
