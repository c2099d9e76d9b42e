"""The border where files become arrays. Everything behind it sees clean data only."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from parcelca.errors import InputError, concerning
from parcelca.factors.legend import Legend
from parcelca.factors.zoning import Zoning
from parcelca.models.evidence import Conditions
from parcelca.space.cellspace import CellSpace
from parcelca.study.reading.demand_rows import DemandRows, read_demand_rows
from parcelca.study.reading.drivers import read_drivers
from parcelca.study.reading.files import Files
from parcelca.study.reading.findings import Findings
from parcelca.study.reading.land_use import declared_legend, read_land_use
from parcelca.study.reading.layers import Layers
from parcelca.study.reading.roads import read_roads
from parcelca.study.reading.sources import named_paths, try_each_source
from parcelca.study.reading.subdivision import subdivided
from parcelca.study.reading.variations import read_change, read_regions
from parcelca.study.reading.zoning import read_zoning
from parcelca.study.tables.schema import StudyFile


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
    paths: list[Path] = field(default_factory=list)
    """The files that the study names, which no result may replace."""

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


def read_inputs(study: StudyFile, folder: Path, findings: Findings | None = None) -> Inputs:
    """Read all that the study names, or raise all its problems. Paths start at `folder`."""
    findings, files = findings or Findings(), Files(folder, study.crs)
    problems, inputs = findings.problems, None
    with problems.noting():
        inputs = _read(study, Layers.open(study, files, findings))
    if problems.found:
        try_each_source(study, files, problems)
    problems.raise_any()
    assert inputs is not None
    return inputs


def read_space(study: StudyFile, folder: Path) -> CellSpace:
    """The cells that are simulated."""
    layers = Layers.open(study, Files(folder, study.crs), Findings())
    return (_with_maps(study, layers) if study.cells.split_above_ha else layers).space


def _read(study: StudyFile, layers: Layers) -> Inputs:
    findings = layers.findings
    problems, notes, findings.space = findings.problems, findings.notes, layers.space
    with problems.noting():
        findings.legend = declared_legend(study.classes) if study.classes else None
        layers = _with_maps(study, layers)
    notes[:0] = layers.space.repairs
    with problems.noting():
        drivers = read_drivers(study.drivers, layers, notes)
    with problems.noting():
        roads = read_roads(study.roads, layers, notes) if study.roads else None
    with problems.noting():
        regions = read_regions(study.regions, layers)
    if (legend := findings.legend) is None:
        raise InputError(*problems.found)
    with problems.noting():
        zoning = read_zoning(study.zoning, layers, legend)
    if problems.found and study.demand.kind == "file" and study.regions is None:
        read_demand_rows(study.demand, layers.files, legend, None)
    problems.raise_any()
    notes += layers.files.repairs
    conditions, paths = Conditions(drivers, roads), named_paths(study, layers.files.folder)
    base = Inputs(
        layers.space, legend, findings.maps, conditions, zoning, {}, notes, regions, paths=paths
    )
    scenarios = {}
    for name, scenario in study.scenarios.items():
        with problems.noting(), concerning(f"scenarios.{name}"):
            its_notes = list(notes)
            conditions, zoning = read_change(
                scenario, base.conditions, base.zoning, layers, legend, its_notes
            )
            varied = replace(base, conditions=conditions, zoning=zoning, notes=its_notes)
            scenarios[name] = with_future(varied, study.in_scenario(name), layers)
    inputs = replace(with_future(base, study, layers), scenarios=scenarios)
    notes += [note for note in layers.files.repairs if note not in notes]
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


def _with_maps(study: StudyFile, layers: Layers) -> Layers:
    """Put the observed maps into the findings, and cut up large parcels if the study says so."""
    found = layers.findings
    found.legend, found.maps = read_land_use(study, layers, found.notes)
    if not (above_ha := study.cells.split_above_ha):
        return layers
    found.space = pieces = subdivided(study, layers, found.legend, found.maps, above_ha)
    found.maps = {year: classes[pieces.parent] for year, classes in found.maps.items()}
    return replace(layers, space=pieces)
