"""What checking a study gives: the tables by which users see how their data was read."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.config.schema import StudyFile
from parcelca.engine.inputs import Schedule, Selection
from parcelca.engine.layout import check_dynamics
from parcelca.errors import InputError, prefix_errors
from parcelca.fitted import FittedStudy
from parcelca.io.checks import checked_inputs, memory_needed
from parcelca.io.inputs import Inputs
from parcelca.io.reading.files import named_paths
from parcelca.io.reading.layers import Findings
from parcelca.io.writing.folder import replacing_results
from parcelca.io.writing.geopackage import write_layer
from parcelca.report.capacity_notes import capacity_notes
from parcelca.report.demand_notes import scarcity
from parcelca.report.terminal import print_check
from parcelca.runtime.memory import spare_bytes
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace

LIBRARIES_GB = 0.45


class Check:
    """What `Study.check` gives. Its tables are empty where the inputs could not be read."""

    def __init__(self, study: StudyFile) -> None:
        self._study, self._found = study, Findings()
        found, notes = self._found, None
        with found.problems.collect():
            inputs = checked_inputs(study, found)
            fitted = FittedStudy.of(inputs)
            notes = [*_scarcities(inputs), *inputs.notes, *fitted.adapter.notes]
            notes += capacity_notes(fitted.planner) if inputs.homes else ()
            _check_model_against_demand(inputs)
            for name, case in inputs.scenarios.items():
                with prefix_errors(f"scenarios.{name}"):
                    _check_model_against_demand(case)
        self.problems: list[str] = found.problems.found
        """What stands in the way of a run, each with its file, cause and remedy."""
        self.notes: list[str] = found.notes if notes is None else notes
        """What a run would repair or set aside."""
        self.areas: pd.DataFrame = _class_areas(found)
        """Hectares by class and year."""
        self.changes: pd.DataFrame = _observed_changes(found)
        """The hectares and cells that went from class to class between one map and the next."""
        self.memory_gb: float | None = None
        """A rough estimate for a run."""
        if found.space is not None:
            with suppress(InputError):  # It is among the problems.
                needed = memory_needed(study, found.space, found.scheme)
                self.memory_gb = LIBRARIES_GB + sum(needed.values()) / 1e9

    @cached_property
    def features(self) -> gpd.GeoDataFrame:
        """A row for each fault of each parcel or grid cell, with its `problem`."""
        return _offending_features(self._found)

    def summary(self) -> None:
        """Print the areas, the changes, the notes and the estimate of memory."""
        memory = self.memory_gb and (self.memory_gb, spare_bytes() / 1e9)
        print_check(self._study.title, self.areas, self.changes, self.notes, memory or None)

    def save(self, folder: str | Path) -> Path:
        """Write problems.txt, and problems.gpkg if any feature is at fault."""
        inputs = named_paths(self._study)
        with replacing_results(Path(folder), inputs) as staging:
            lines = "".join(f"{line}\n" for line in (*self.problems, *self.notes))
            (staging / "problems.txt").write_text(lines, encoding="utf-8")
            if len(self.features):
                write_layer(self.features, "problems", staging / "problems.gpkg")
        return Path(folder)


def _check_model_against_demand(inputs: Inputs) -> None:
    demand = inputs.demand
    model = inputs.study.model.under(has_demand=demand is not None)
    selection, is_free = Selection[model.selection.upper()], demand is None or model.compete_freely
    in_homes, by_region = bool(demand and demand.homes_class >= 0), bool(demand and demand.regions)
    with prefix_errors("model"):
        check_dynamics(Schedule[model.schedule.upper()], selection, is_free, in_homes, by_region)


def _class_areas(found: Findings) -> pd.DataFrame:
    if found.scheme is None or found.space is None or not found.maps:
        return pd.DataFrame()
    hectares = found.space.areas / SQUARE_METRES_PER_HA
    totals = {y: found.scheme.totals(found.maps[y], hectares)[:-1] for y in sorted(found.maps)}
    return pd.DataFrame(totals, pd.Index(found.scheme.names, name="class"))


def _observed_changes(found: Findings) -> pd.DataFrame:
    rows, scheme = [], found.scheme
    for first, last in pairwise(sorted(found.maps)):
        assert scheme is not None and found.space is not None
        changed = np.flatnonzero(found.maps[first] != found.maps[last])
        flow = found.maps[first][changed].astype(int) * scheme.size + found.maps[last][changed]
        cells, areas = np.bincount(flow), np.bincount(flow, found.space.areas[changed])
        for at in np.argsort(-areas, kind="stable")[: np.count_nonzero(cells)]:
            if scheme.unknown not in (classes := divmod(at, scheme.size)):
                names = (scheme.names[k] for k in classes)
                hectares, is_allowed = areas[at] / SQUARE_METRES_PER_HA, scheme.convertible[classes]
                rows.append((first, last, *names, hectares, cells[at], is_allowed))
    return pd.DataFrame(rows, columns=["first", "last", "from", "to", "ha", "cells", "allowed"])


def _offending_features(found: Findings) -> gpd.GeoDataFrame:
    """Parcels as the input has them, with their `row` from 0 and their `id`. Pixels as points."""
    layers = [_features(*flagged) for flagged in found.flagged]
    space = found.space.parents if isinstance(found.space, PieceSpace) else found.space
    if isinstance(space, ParcelSpace):
        layers += [_rows(space, rows, how.lower()) for how, rows in space.repaired_rows.items()]
    layers = [layer for layer in layers if len(layer)]
    return pd.concat(layers, ignore_index=True) if layers else gpd.GeoDataFrame({"problem": []})


def _features(problem: str, space: CellSpace, cells: np.ndarray) -> gpd.GeoDataFrame:
    if isinstance(space, PieceSpace):
        return _features(problem, space.parents, space.parent[cells])
    if isinstance(space, ParcelSpace):
        return _rows(space, np.flatnonzero(np.isin(space.cell_of_row, cells)), problem)
    points = space.projection.layer(shapely.points(space.centres(cells)))
    return gpd.GeoDataFrame(
        {"problem": problem}, points.index, geometry=points.to_crs(space.projection.crs)
    )


def _rows(space: ParcelSpace, rows: np.ndarray, problem: str) -> gpd.GeoDataFrame:
    features = space.rows.iloc[rows]
    ids = {"id": features[space.id].array} if space.id else {}
    return gpd.GeoDataFrame(
        {"row": rows, **ids, "problem": problem}, geometry=features.geometry.array
    )


def _scarcities(inputs: Inputs) -> Iterator[str]:
    if of_study := scarcity(inputs):
        yield of_study
    for name, case in inputs.scenarios.items():
        if (text := scarcity(case)) not in ("", of_study):
            yield f"scenarios.{name}: {text}"
