"""The border where files become arrays. Everything behind it sees clean data only."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from parcelca.errors import concerning
from parcelca.factors.legend import Legend
from parcelca.factors.zoning import Zoning
from parcelca.models.evidence import Conditions
from parcelca.space.cellspace import CellSpace
from parcelca.study.reading.demand_rows import DemandRows, read_demand_rows
from parcelca.study.reading.drivers import read_drivers
from parcelca.study.reading.land_use import read_land_use
from parcelca.study.reading.layers import Layers
from parcelca.study.reading.roads import read_roads
from parcelca.study.reading.subdivision import subdivided
from parcelca.study.reading.variations import read_change, read_regions
from parcelca.study.reading.zoning import read_zoning
from parcelca.study.schema import StudyFile


@dataclass(frozen=True)
class Inputs:
    """A study's data on its cells."""

    space: CellSpace
    legend: Legend
    maps: dict[int, np.ndarray]
    """By year, each cell's class number."""
    conditions: Conditions
    zoning: Zoning
    checksums: dict[str, str]
    """The SHA-256 of each file that was read."""
    notes: list[str]
    """What was repaired or set aside."""
    regions: pd.Categorical | None = None
    demand_rows: DemandRows | None = None
    later: dict[int, tuple[Conditions, Zoning]] = field(default_factory=dict)
    """By the year from which they hold."""
    scenarios: dict[str, "Inputs"] = field(default_factory=dict)

    def districts(self) -> tuple[list[str], np.ndarray]:
        """The regions, or else the zones: names and each cell's number, one more for none."""
        if self.regions is None:
            return self.zoning.names, self.zoning.zone
        names, codes = list(self.regions.categories), self.regions.codes
        return names, np.where(codes < 0, len(names), codes.astype(np.int16)).astype(np.uint16)

    def demand_regions(self) -> tuple[tuple[str, ...], np.ndarray | None]:
        """As `districts`, if the demand is by region."""
        if self.demand_rows is None or not self.demand_rows.is_by_region:
            return (), None
        names, region = self.districts()
        return tuple(names), region


def read_inputs(study: StudyFile, folder: Path) -> Inputs:
    """Read all that the study names. Relative paths start at `folder`."""
    notes: list[str] = []
    layers, legend, maps = read_cells(study, folder, notes)
    zoning = read_zoning(study.zoning, layers, legend)
    drivers = read_drivers(study.drivers, layers, notes)
    roads = read_roads(study.roads, layers, notes) if study.roads else None
    regions = read_regions(study.regions, layers)
    base = Inputs(
        layers.space, legend, maps, Conditions(drivers, roads), zoning, {}, notes, regions
    )
    scenarios = {}
    for name, scenario in study.scenarios.items():
        with concerning(f"scenarios.{name}"):
            its_notes = list(notes)
            conditions, zoning = read_change(
                scenario, base.conditions, base.zoning, layers, legend, its_notes
            )
            varied = replace(base, conditions=conditions, zoning=zoning, notes=its_notes)
            scenarios[name] = with_future(varied, study.in_scenario(name), layers)
    inputs = replace(with_future(base, study, layers), scenarios=scenarios)
    inputs.checksums.update(layers.files.checksums())  # The scenarios share this dictionary.
    return inputs


def with_future(inputs: Inputs, study: StudyFile, layers: Layers) -> Inputs:
    """The inputs with the study's demand table and its changes in later years."""
    rows, later, state = None, {}, (inputs.conditions, inputs.zoning)
    if study.demand.kind == "file":
        rows = read_demand_rows(study.demand, layers.files, inputs.legend, inputs.regions)
    for year, change in sorted(study.changes.items()):
        with concerning(f"changes.{year}"):
            later[year] = state = read_change(change, *state, layers, inputs.legend, inputs.notes)
    return replace(inputs, demand_rows=rows, later=later)


def read_cells(
    study: StudyFile, folder: Path, notes: list[str]
) -> tuple[Layers, Legend, dict[int, np.ndarray]]:
    """The cells that are simulated, and their observed classes. A piece has its parent's."""
    layers = Layers.open(study, folder)
    legend, maps = read_land_use(study, layers, notes)
    if above_ha := study.cells.split_above_ha:
        pieces = subdivided(study, layers, legend, maps, above_ha)
        layers = replace(layers, space=pieces)
        maps = {year: classes[pieces.parent] for year, classes in maps.items()}
    notes[:0] = layers.space.repairs
    return layers, legend, maps
