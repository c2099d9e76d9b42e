"""What checking a study gives."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.fitted import FittedStudy
from parcelca.io.checking.checks import checked_inputs, excess_demands, memory_needed
from parcelca.io.checking.overview import class_areas, observed_changes, offending_features
from parcelca.io.reading.layers import Findings
from parcelca.io.reading.sources import named_paths
from parcelca.io.writing.folder import replacing_results
from parcelca.io.writing.geopackage import write_layer
from parcelca.report.terminal import print_check
from parcelca.runtime.memory import spare_bytes

LIBRARIES_GB = 0.45


class Check:
    """What `Study.check` gives. Its tables are empty where the inputs could not be read."""

    def __init__(self, study: StudyFile) -> None:
        self._study, self._found = study, Findings()
        found, notes = self._found, None
        with found.problems.collect():
            inputs = checked_inputs(study, found)
            notes = [*inputs.notes, *FittedStudy.of(inputs).adapter.notes, *excess_demands(inputs)]
        self.problems: list[str] = found.problems.found
        """What stands in the way of a run, each with its file, cause and remedy."""
        self.notes: list[str] = found.notes if notes is None else notes
        """What a run would repair or set aside."""
        self.areas: pd.DataFrame = class_areas(found)
        """Hectares by class and year."""
        self.changes: pd.DataFrame = observed_changes(found)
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
        return offending_features(self._found)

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
