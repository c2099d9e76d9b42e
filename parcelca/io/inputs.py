"""The border where files become arrays. Everything behind it sees clean data only."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, prefix_errors
from parcelca.factors.classes import ClassScheme
from parcelca.io.reading.demand_rows import DemandRows, read_demand_rows
from parcelca.io.reading.drivers import read_drivers
from parcelca.io.reading.files import Files
from parcelca.io.reading.land_use import declared_scheme, read_land_use
from parcelca.io.reading.layers import Findings, LayerReader
from parcelca.io.reading.roads import read_roads
from parcelca.io.reading.sources import named_paths, try_each_source
from parcelca.io.reading.variations import read_change, read_regions
from parcelca.io.reading.zoning import read_zoning, subdivided
from parcelca.models.evidence import Conditions
from parcelca.planning.zoning import Zoning
from parcelca.space.cellspace import CellSpace


@dataclass(frozen=True)
class Inputs:
    """A study's data on its cells."""

    space: CellSpace
    scheme: ClassScheme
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
    with problems.collect():
        inputs = _read(study, LayerReader.open(study, files, findings))
    if problems.found:
        try_each_source(study, files, problems)
    problems.raise_any()
    assert inputs is not None
    return inputs


def read_space(study: StudyFile, folder: Path) -> CellSpace:
    """The cells that are simulated."""
    reader = LayerReader.open(study, Files(folder, study.crs), Findings())
    return (_with_maps(study, reader) if study.cells.split_above_ha else reader).space


def _read(study: StudyFile, reader: LayerReader) -> Inputs:
    findings = reader.findings
    problems, notes, findings.space = findings.problems, findings.notes, reader.space
    with problems.collect():
        findings.scheme = declared_scheme(study.classes) if study.classes else None
        reader = _with_maps(study, reader)
    notes[:0] = reader.space.repairs
    with problems.collect():
        drivers = read_drivers(study.drivers, reader, notes)
    with problems.collect():
        roads = read_roads(study.roads, reader, notes) if study.roads else None
    with problems.collect():
        regions = read_regions(study.regions, reader)
    if (scheme := findings.scheme) is None:
        raise InputError(*problems.found)
    with problems.collect():
        zoning = read_zoning(study.zoning, reader, scheme)
    if problems.found and study.demand.kind == "file" and study.regions is None:
        read_demand_rows(study.demand, reader.files, scheme, None)
    problems.raise_any()
    notes += reader.files.repairs
    conditions, paths = Conditions(drivers, roads), named_paths(study, reader.files.folder)
    base = Inputs(
        reader.space, scheme, findings.maps, conditions, zoning, {}, notes, regions, paths=paths
    )
    scenarios = {}
    for name, scenario in study.scenarios.items():
        with problems.collect(), prefix_errors(f"scenarios.{name}"):
            its_notes = list(notes)
            conditions, zoning = read_change(
                scenario, base.conditions, base.zoning, reader, scheme, its_notes
            )
            varied = replace(base, conditions=conditions, zoning=zoning, notes=its_notes)
            scenarios[name] = with_future(varied, study.in_scenario(name), reader)
    inputs = replace(with_future(base, study, reader), scenarios=scenarios)
    notes += [note for note in reader.files.repairs if note not in notes]
    inputs.checksums.update(reader.files.checksums())  # The scenarios share this dictionary.
    return inputs


def with_future(inputs: Inputs, study: StudyFile, reader: LayerReader) -> Inputs:
    """The inputs with the study's demand table and its changes in later years."""
    rows, later, state = None, {}, (inputs.conditions, inputs.zoning)
    if study.demand.kind == "file":
        rows = read_demand_rows(study.demand, reader.files, inputs.scheme, inputs.regions)
    for year, change in sorted(study.changes.items()):
        with prefix_errors(f"changes.{year}"):
            later[year] = state = read_change(change, *state, reader, inputs.scheme, inputs.notes)
    return replace(inputs, demand_rows=rows, later=later)


def _with_maps(study: StudyFile, reader: LayerReader) -> LayerReader:
    """Put the observed maps into the findings, and cut up large parcels if the study says so."""
    found = reader.findings
    found.scheme, found.maps = read_land_use(study, reader, found.notes)
    if not (above_ha := study.cells.split_above_ha):
        return reader
    found.space = pieces = subdivided(study, reader, found.scheme, found.maps, above_ha)
    found.maps = {year: classes[pieces.parent] for year, classes in found.maps.items()}
    return replace(reader, space=pieces)
