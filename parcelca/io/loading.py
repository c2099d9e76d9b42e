"""Reading a study's inputs: all of them at first, and for a changed study only what differs."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from parcelca.analysis.indicators import built_in_names
from parcelca.config.demand import OF_A_TABLE
from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values
from parcelca.errors import InputError, Problems, prefix_errors
from parcelca.io.inputs import Inputs
from parcelca.io.reading.areas import read_area
from parcelca.io.reading.basemap import read_basemap
from parcelca.io.reading.demand import DemandReader
from parcelca.io.reading.demand_rows import read_demand_rows
from parcelca.io.reading.drivers import read_drivers, with_additions
from parcelca.io.reading.files import Files, names_in, try_each_source
from parcelca.io.reading.homes import read_homes
from parcelca.io.reading.land_use import declared_scheme, read_land_use
from parcelca.io.reading.layers import Findings, LayerReader, prevailing_label
from parcelca.io.reading.lot_lines import LotLines
from parcelca.io.reading.roads import read_roads
from parcelca.io.reading.zone_rules import read_zone_rules
from parcelca.io.reading.zoning import read_zoning, subdivided, with_new_zones_ruled
from parcelca.models.evidence import Conditions
from parcelca.planning.constraints import Buildable
from parcelca.planning.demand import Demand
from parcelca.planning.zoning import Zoning
from parcelca.settings import is_same
from parcelca.space.cellspace import CellSpace
from parcelca.space.cover import Cover

MOST_REGIONS = 5_000


def read_inputs(
    study: StudyFile, findings: Findings | None = None, files: Files | None = None
) -> Inputs:
    """Read all that the study names, or raise all its problems."""
    findings, files = findings or Findings(), files or Files(study.folder, study.crs)
    problems, inputs = findings.problems, None
    with problems.collect():
        reader = LayerReader.open(study, files, findings)
        findings.space = reader.space
        with problems.collect():
            findings.scheme = declared_scheme(study) if study.classes else None
            reader = _with_maps(study, reader)
        findings.notes[:0] = reader.space.repairs
        if study.model.file:
            files.path(study.model.file)
        if (scheme := findings.scheme) is None:
            read_drivers(study.drivers, reader, [])
        else:
            zoning, notes = Zoning.none(reader.space.size, scheme), {"maps": findings.notes}
            lines = (
                LotLines(reader.space) if problems.found else LotLines.read(study, reader, scheme)
            )
            plans = Conditions({}), zoning, Buildable.whole(reader.space.areas)
            bare = Inputs(study.bare(), reader, scheme, findings.maps, *plans, notes, lines)
            inputs = update_inputs(bare, study, problems)
    if problems.found:
        try_each_source(study, files, problems)
    problems.raise_any()
    assert inputs is not None
    return inputs


def read_space(study: StudyFile) -> CellSpace:
    """The cells that are simulated."""
    reader = LayerReader.open(study, Files(study.folder, study.crs), Findings())
    return (_with_maps(study, reader) if study.cells.split_above_ha else reader).space


def update_inputs(inputs: Inputs, study: StudyFile, problems: Problems | None = None) -> Inputs:
    """The inputs of a changed study on the same cells and maps. Only what differs is read."""
    problems, files, scenarios = problems or Problems(), inputs.reader.files, {}
    if "files" in inputs.notes_by_table:  # Those of earlier what-ifs do not hold for this one.
        files.repairs[:] = inputs.notes_by_table["files"]
    if not is_same(study.basemap, inputs.study.basemap):
        with problems.collect():
            inputs = replace(inputs, basemap=read_basemap(study.basemap, inputs.reader))
    updated = _with_demand(_with_layers(inputs, study, problems), inputs.study, problems)
    updated = _with_changes(updated, inputs, problems)
    problems.raise_any()
    for name in study.scenarios:
        with problems.collect(), prefix_errors(f"scenarios.{name}"):
            before, own = inputs.scenarios.get(name, updated), Problems()
            before = replace(before, basemap=updated.basemap)
            case = _with_layers(before, study.in_scenario(name), own)
            case = _with_demand(case, before.study, own, updated.demand)
            scenarios[name] = _with_changes(case, before, own)
            _raise_each_once(own)
    problems.raise_any()
    checksums = files.checksums()
    for cells in map(Path.as_posix, names_in(study.cells)):
        if inputs.checksums.get(cells, checksums.get(cells)) != checksums.get(cells):
            raise InputError(f"{cells} has changed since the study was fitted. Fit it again.")
    for case in (updated, *scenarios.values()):
        case.notes_by_table["files"] = list(files.repairs)
    scenarios = {name: replace(case, checksums=checksums) for name, case in scenarios.items()}
    return replace(updated, scenarios=scenarios, checksums=checksums)


def _with_layers(inputs: Inputs, study: StudyFile, problems: Problems) -> Inputs:
    """With the study's drivers, roads, zoning and constraints."""
    old, reader, notes = inputs.study, inputs.reader, dict(inputs.notes_by_table)
    drivers: dict[str, Any] = {}
    for name, entry in study.drivers.items():
        key, known = f"drivers.{name}", inputs.conditions.drivers.get(name)
        if entry.add and is_same(entry.model_copy(update={"add": []}), old.drivers.get(name)):
            with problems.collect():
                notes[key] = [*notes[key]]
                drivers[name] = with_additions(name, known, entry, reader, notes[key])
        elif not is_same(entry, old.drivers.get(name)):
            with problems.collect():
                notes[key] = []
                drivers |= read_drivers({name: entry}, reader, notes[key])
        elif known is not None:
            drivers[name] = known
    roads, zoning = inputs.conditions.roads, inputs.zoning
    if not is_same(study.roads, old.roads):
        with problems.collect():
            notes["roads"] = []
            roads = read_roads(study.roads, reader, notes["roads"]) if study.roads else None
    # What a new zone admits depends on its rule.
    if not is_same(study.zoning, old.zoning) or (
        zoning.rezoned and not is_same(study.homes, old.homes)
    ):
        with problems.collect():
            notes["zoning"] = []
            zoning = read_zoning(study.zoning, reader, inputs.scheme, notes["zoning"])
    conditions = inputs.conditions
    # What has been worked out under some conditions is found again by their identity.
    if not is_same((drivers, roads), (conditions.drivers, conditions.roads)):
        conditions = Conditions(drivers, roads)
    inputs = replace(inputs, conditions=conditions, notes_by_table=notes)
    constraints = _read_areas("constraints", inputs, study, problems)
    with problems.collect():
        for name in sorted(study.indicators.keys() & built_in_names(inputs.scheme)):
            raise InputError(f"indicators.{name}: that is always given. Choose another name.")
    indicators = _read_areas("indicators", inputs, study, problems)
    covers = constraints, zoning.protection, indicators
    if covers != (inputs.constraints, inputs.zoning.protection, inputs.indicators):
        inputs = replace(inputs, buildable=Buildable.of(reader.space, *covers))
    return replace(
        inputs, study=study, zoning=zoning, constraints=constraints, indicators=indicators
    )


def _read_areas(key: str, inputs: Inputs, study: StudyFile, problems: Problems) -> dict[str, Cover]:
    covers, notes = {}, inputs.notes_by_table
    for name in getattr(inputs.study, key).keys() - getattr(study, key).keys():
        notes.pop(f"{key}.{name}", None)
    for name, area in getattr(study, key).items():
        if is_same(area, getattr(inputs.study, key).get(name)) and name in getattr(inputs, key):
            covers[name] = getattr(inputs, key)[name]
            continue
        with problems.collect():
            notes[setting := f"{key}.{name}"] = []
            covers[name] = read_area(setting, area, inputs.reader, notes[setting])
    return covers


def _with_homes(inputs: Inputs, is_needed: bool, problems: Problems) -> Inputs:
    """With its homes and their rules, if the study has any or they are needed all the same."""
    study, zoning, homes = inputs.study, inputs.zoning, None
    notes = inputs.notes_by_table["homes"] = []
    if problems.found:
        return inputs
    with problems.collect():
        if study.homes or is_needed:
            homes = read_homes(study, inputs.reader, inputs.scheme, inputs.homes, notes)
            zones = [*zoning.labels, *zoning.rezoned, *set().union(*zoning.sets)]
            rules = read_zone_rules(study.homes or homes.table, zones, inputs.reader.files, notes)
            homes = replace(homes, rules=rules)
        zoning = with_new_zones_ruled(zoning, study.zoning, homes)
    return replace(inputs, homes=homes, zoning=zoning)


def _with_demand(
    inputs: Inputs, old: StudyFile, problems: Problems, of_study: Demand | None = None
) -> Inputs:
    """With its regions and demand. A scenario keeps what it leaves out of the demand `of_study`."""
    study, rows, regions = inputs.study, inputs.demand_rows, inputs.regions
    same_rows = [
        is_same(getattr(old.demand, key), getattr(study.demand, key)) for key in OF_A_TABLE
    ]
    with problems.collect():
        if not is_same(old.regions, study.regions):
            notes = inputs.notes_by_table["regions"] = []
            regions = _read_regions(study.regions, inputs.reader, notes) if study.regions else None
        if study.demand.kind != "file":
            rows = None
        elif regions is not inputs.regions or not all(same_rows):
            rows = read_demand_rows(study.demand, inputs.reader.files, inputs.scheme, regions)
    is_kept = is_same((old.demand, old.run.simulate), (study.demand, study.run.simulate))
    is_kept = is_kept and rows is inputs.demand_rows and (of_study is None or rows is None)
    has_homes = study.demand.homes is not None or bool(rows and rows.homes)
    inputs = _with_homes(replace(inputs, regions=regions, demand_rows=rows), has_homes, problems)
    is_kept = (
        is_kept and inputs.homes is None and old.homes is None and study.demand.kind != "observed"
    )
    if is_kept or problems.found:
        return inputs
    with problems.collect(), prefix_errors("demand"):
        notes = inputs.notes_by_table["demand"] = []
        reader = DemandReader(
            study,
            inputs.scheme,
            inputs.maps,
            inputs.space.areas,
            notes,
            inputs.homes,
            inputs.buildable,
        )
        by_region = inputs.districts() if rows and rows.is_by_region else None
        return replace(inputs, demand=reader.read(rows, by_region, of_study))
    return inputs


def _with_changes(inputs: Inputs, before: Inputs, problems: Problems) -> Inputs:
    """With the layers of each year of change. Those that were read `before` are used again."""
    state, later = replace(inputs, later={}, scenarios={}), {}
    for year in sorted(inputs.study.changes) if not problems.found else ():
        with problems.collect(), prefix_errors(f"changes.{year}"):
            study, own = state.study.from_year(year), Problems()
            state = _with_layers(before.later.get(year, state), study, own)
            state = replace(state, demand=inputs.demand, homes=inputs.homes)
            state = later[year] = _with_homes(state, inputs.homes is not None, own)
            _raise_each_once(own)
    return replace(inputs, later=later, scenarios={})


def _raise_each_once(problems: Problems) -> None:
    """Drivers follow new roads or zones, and would each repeat the fault of that file."""
    by_fault = {re.sub(r"^\S+ (?=\()", "", problem): problem for problem in problems.found}
    Problems(by_fault.values()).raise_any()


def _read_regions(table: Values, reader: LayerReader, notes: list[str]) -> pd.Categorical:
    with reader.about("regions", table, notes):
        regions = prevailing_label(reader.shares(table), gaps_compete=False)
        if (count := len(regions.categories)) > MOST_REGIONS:
            raise InputError(f"it has {count:,} regions, and the limit is {MOST_REGIONS:,}.")
        return regions


def _with_maps(study: StudyFile, reader: LayerReader) -> LayerReader:
    """Put the observed maps into the findings, and cut up large parcels if the study says so."""
    found = reader.findings
    found.scheme, found.maps = read_land_use(study, reader, found.notes)
    if not (above_ha := study.cells.split_above_ha):
        return reader
    found.space = pieces = subdivided(study, reader, found.scheme, found.maps, above_ha)
    found.maps = {year: classes[pieces.parent] for year, classes in found.maps.items()}
    return replace(reader, space=pieces)
