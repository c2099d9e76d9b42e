"""A study's data as clean arrays. Everything that follows the reading sees only these."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.factors.classes import ClassScheme, match_labels
from parcelca.io.reading.basemap import Basemap
from parcelca.io.reading.demand_rows import DemandRows
from parcelca.io.reading.files import named_paths
from parcelca.io.reading.homes import Homes
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.lot_lines import LotLines
from parcelca.models.evidence import Conditions
from parcelca.planning.constraints import Buildable
from parcelca.planning.demand import Demand
from parcelca.planning.zoning import Zoning
from parcelca.space.cellspace import CellSpace
from parcelca.space.cover import Cover
from parcelca.space.tracts import TractSpace


@dataclass(frozen=True, eq=False)
class Inputs:
    """A study's settings, and its data on its cells."""

    study: StudyFile
    reader: LayerReader
    scheme: ClassScheme
    maps: dict[int, np.ndarray]
    """By year, each cell's class number."""
    conditions: Conditions
    zoning: Zoning
    buildable: Buildable
    notes_by_table: dict[str, list[str]]
    lot_lines: LotLines
    basemap: Basemap = field(default_factory=Basemap)
    regions: pd.Categorical | None = None
    demand_rows: DemandRows | None = None
    demand: Demand | None = None
    """None if the model decides."""
    later: dict[int, Inputs] = field(default_factory=dict)
    """By the year from which their conditions and zoning hold."""
    scenarios: dict[str, Inputs] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was read."""
    constraints: dict[str, Cover] = field(default_factory=dict)
    indicators: dict[str, Cover] = field(default_factory=dict)
    homes: Homes | None = None

    @property
    def space(self) -> CellSpace:
        return self.reader.space

    @property
    def start(self) -> np.ndarray:
        return self.maps[self.study.run.simulate[0]]

    @property
    def notes(self) -> list[str]:
        """What was repaired or set aside."""
        parts = list(self.notes_by_table.values())
        for later in self.later.values():
            parts += [part for key, part in later.notes_by_table.items() if key != "demand"]
        return list(dict.fromkeys(note for part in parts for note in part))

    @property
    def paths(self) -> list[Path]:
        """The files that the study names, which no result may replace."""
        return [*named_paths(self.study), *(self.study.folder / name for name in self.checksums)]

    @property
    def has_later_classes(self) -> bool:
        """Whether the classes were found on the maps, and some only after the start."""
        if self.study.classes:
            return False
        early = (m for year, m in self.maps.items() if year <= self.study.run.simulate[0])
        return not np.sum([np.bincount(m, minlength=self.scheme.size) for m in early], 0)[:-1].all()

    @property
    def likes(self) -> dict[str, str]:
        """By zone, the one that it is said to be like."""
        rules, labels = self.homes.rules if self.homes else {}, self.zoning.labels
        likes = self.zoning.rezoned | {zone: rule.like for zone, rule in rules.items() if rule.like}
        return {
            zone: labels[match_labels([like], labels)[0]] for zone, like in likes.items() if like
        }

    def map_in(self, year: int) -> np.ndarray:
        """An observed map, or one from the years built that is earlier than all of these."""
        if year in self.maps:
            return self.maps[year]
        return self.lot_lines.earlier_map(self.maps[min(self.maps)], year, self.scheme)

    def tracts_in(self, year: int) -> TractSpace | None:
        """The cells as they were cut in a year; None if as today."""
        return self.lot_lines.tracts_in(year, self.map_in(year), self.scheme)

    def districts(self) -> tuple[list[str], np.ndarray]:
        """The regions, or else the zones: names and each cell's number, one more for none."""
        if self.regions is None:
            return self.zoning.names, self.zoning.zone
        names, codes = list(self.regions.categories), self.regions.codes
        return names, np.where(codes < 0, len(names), codes.astype(np.int16)).astype(np.uint16)


def with_classes_of_tracts(inputs: Inputs) -> Inputs:
    """A lot that was part of a farm at the start was farm too, whatever a year built calls it."""
    tracts, alike = inputs.tracts_in(inputs.study.run.simulate[0]), inputs.scheme.indistinct
    if tracts is None or not alike:
        return inputs
    # Lots that were built on later have the class `before` for want of any other.
    is_known = inputs.start != inputs.lot_lines.before
    classes = tracts.largest(inputs.start, among=is_known)[tracts.tract]
    is_other = classes != inputs.start
    maps = {y: np.where(is_other & (m == inputs.start), classes, m) for y, m in inputs.maps.items()}
    scenarios = {name: replace(case, maps=maps) for name, case in inputs.scenarios.items()}
    return replace(inputs, maps=maps, scenarios=scenarios)
