"""The border where files become arrays. Everything behind it sees clean data only."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from parcelca.factors.legend import Legend
from parcelca.factors.zoning import Zoning
from parcelca.models.evidence import Conditions
from parcelca.space.cellspace import CellSpace
from parcelca.study.reading.drivers import read_drivers
from parcelca.study.reading.land_use import read_land_use
from parcelca.study.reading.layers import Layers
from parcelca.study.reading.roads import read_roads
from parcelca.study.reading.subdivision import subdivided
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


def read_inputs(study: StudyFile, folder: Path) -> Inputs:
    """Read all that the study names. Relative paths start at `folder`."""
    notes: list[str] = []
    layers, legend, maps = read_cells(study, folder, notes)
    zoning = read_zoning(study.zoning, layers, legend)
    drivers = read_drivers(study.drivers, layers, notes)
    roads = read_roads(study.roads, layers, notes) if study.roads else None
    conditions, checksums = Conditions(drivers, roads), layers.files.checksums()
    return Inputs(layers.space, legend, maps, conditions, zoning, checksums, notes)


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
