"""A study, and all that can be done with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from parcelca.check import Check
from parcelca.config.studyfile import read_tables, validated, with_setting
from parcelca.errors import InputError, prefix_errors
from parcelca.experiments.api import Calibration, Comparison, Sensitivity
from parcelca.experiments.calibration import calibrate
from parcelca.experiments.comparison import compare
from parcelca.experiments.scenarios import run_study
from parcelca.experiments.sensitivity import sensitivity
from parcelca.io.checking.checks import checked_inputs
from parcelca.io.drafting.draft import write_draft
from parcelca.io.inputs import Inputs, read_space
from parcelca.report.terminal import progress_bar
from parcelca.result import Result
from parcelca.runtime.memory import refusing_excess
from parcelca.runtime.stages import Stages
from parcelca.runtime.threads import Remote, using_cluster, using_workers
from parcelca.space.cellspace import CellSpace
from parcelca.space.transfer import checked_cell_sizes


class Study:
    """A study. The keywords are the tables of the study file.

    A GeoDataFrame, an array or a `Raster` goes wherever the file names a file. Relative paths
    start at `folder`.

    >>> import numpy as np
    >>> town = np.ones((20, 20), int)
    >>> town[8:12, 8:12] = 2
    >>> study = Study(
    ...     cells={"file": town, "cell_size": 100},
    ...     land_use={2020: town},
    ...     classes={"field": {"codes": [1]}, "town": {"codes": [2], "role": "urban"}},
    ...     model={"name": "acca"},
    ...     demand={"gain_ha": {"town": 30}},
    ...     run={"simulate": [2020, 2030], "runs": 20},
    ... )
    >>> int((study.run().cells["simulated"] == "town").sum())
    46
    """

    def __init__(self, *, folder: str | Path = ".", **tables: Any) -> None:
        self.folder, self._tables = Path(folder).absolute(), tables
        self.settings = validated(tables)

    @classmethod
    def from_file(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
        """Read a study file, with any `changes` as in `with_settings`."""
        with prefix_errors(str(path)):
            return cls._of(read_tables(Path(path)), changes or {}, Path(path).parent)

    @classmethod
    def from_layers(
        cls,
        *files: str | Path,
        save_as: str | Path = "study.toml",
        use: str | None = None,
        year_built: str | None = None,
        until: int | None = None,
        crs: str | None = None,
    ) -> Study:
        """Guess a study from some layers, and save it as a commented file, as `parcelca init` does.

        `use` and `year_built` name columns of the parcels, `until` asks for a forecast to that
        year, and `crs` is for layers that have none.
        """
        paths, path = [Path(file) for file in files], Path(save_as)
        with refusing_excess():
            write_draft(paths, path, use=use, year_built=year_built, until=until, crs=crs)
        return cls.from_file(path)

    def with_settings(self, changes: Mapping[str, Any]) -> Study:
        """A copy with some dotted keys set, such as `{"model.radius": 100}`."""
        return self._of(self._tables, changes, self.folder)

    @cached_property
    def space(self) -> CellSpace:
        """The cells, for building a neighbourhood or a factor by hand."""
        return read_space(self.settings, self.folder)

    def check(self, *, workers: int | None = None) -> Check:
        """Find every problem in the inputs, and simulate nothing. Problems raise no error."""
        with refusing_excess(), using_workers(workers):
            return Check(self.settings, self.folder)

    def run(
        self,
        *,
        neighbourhood: Any = None,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Result:
        """Fit, simulate the ensemble, and validate if the end year was observed.

        `neighbourhood` replaces the model's own: a `Neighbourhood`, a networkx graph or a libpysal
        graph on the cells' ids. `workers` is a number of threads, and `scheduler` a Dask `Client`
        or its scheduler's address; neither changes the result.
        """
        with self._at_work(workers, scheduler, progress) as (inputs, stages):
            return run_study(self.settings, inputs, stages, neighbourhood)

    def calibrate(
        self,
        *,
        resume: str | Path | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Calibration:
        """Search the model's settings on the training years, as the table `calibrate` says.

        Given a folder `resume`, the search keeps a record there and goes on where it was stopped.
        """
        with self._at_work(workers, scheduler, progress) as (inputs, stages):
            found = calibrate(self.settings, inputs, stages, Path(resume) if resume else None)
        return Calibration(found, self.with_settings({"model": found.best_model}))

    def sensitivity(
        self, *, workers: int | None = None, scheduler: Any = None, progress: bool = True
    ) -> Sensitivity:
        """Vary one thing at a time over several seeds, as the table `sensitivity` says."""
        with self._at_work(workers, scheduler, progress) as (inputs, stages):
            return Sensitivity(
                sensitivity(self.settings, inputs, self.folder, stages), inputs.paths
            )

    def compare(
        self,
        cell_sizes: float | Iterable[float],
        *,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Comparison:
        """Run on the study's own cells and on grids of so many metres, and score all alike."""
        sizes = checked_cell_sizes(cell_sizes)
        with self._at_work(workers, scheduler, progress) as (inputs, stages):
            return Comparison(compare(self.settings, inputs, self.folder, sizes, stages))

    @contextmanager
    def _at_work(
        self, workers: int | None, scheduler: Any, progress: bool
    ) -> Iterator[tuple[Inputs, Stages]]:
        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        with (
            refusing_excess(),
            _cluster_at(scheduler) as cluster,
            using_cluster(cluster),
            using_workers(workers),
            progress_bar(shown=progress) as stages,
        ):
            with stages.stage("read"):
                inputs = checked_inputs(self.settings, self.folder)
            yield inputs, stages

    @classmethod
    def _of(cls, tables: Mapping[str, Any], changes: Mapping[str, Any], folder: Path) -> Study:
        for key, value in changes.items():
            tables = with_setting(tables, key, value)
        validated(tables)  # So that a key called `folder` is refused like any unknown one.
        return cls(folder=folder, **tables)


def _cluster_at(scheduler: Any) -> AbstractContextManager[Remote | None]:
    if scheduler is None:
        return nullcontext()
    try:
        from parcelca.runtime.cluster import connected
    except ImportError:
        raise InputError(
            'a cluster needs Dask. In the checkout, run: pip install ".[dask]"'
        ) from None
    return connected(scheduler)
