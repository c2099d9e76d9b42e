"""A study, and all that can be done with it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from parcelca.check import Check
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import read_tables, validated, with_changes
from parcelca.errors import InputError, prefix_errors
from parcelca.experiments.calibration import Calibration
from parcelca.experiments.comparison import Comparison
from parcelca.experiments.sensitivity import Sensitivity
from parcelca.fitted import FittedStudy
from parcelca.io.checks import checked_inputs
from parcelca.io.drafting.draft import write_draft
from parcelca.io.loading import read_space
from parcelca.report.notebook import describe_study, render_card
from parcelca.result import Result
from parcelca.runtime.memory import refusing_excess
from parcelca.runtime.stages import Stages
from parcelca.space.cellspace import CellSpace
from parcelca.space.transfer import checked_cell_sizes
from parcelca.working import working


class Study:
    """A study: its cells, maps, model and demand. Nothing is read until it is used.

    Parameters
    ----------
    folder : str or Path
        Where relative paths start.
    **tables
        The tables of the study file. A GeoDataFrame, an array or a `Raster` goes wherever the file
        names a file. Distances are metres and areas hectares.

    Examples
    --------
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
        self.folder = Path(folder).absolute()
        self.settings = validated(tables, self.folder)

    def __repr__(self) -> str:
        return f"<Study {self.settings.title!r}: {self.settings.model.name}>"

    def _repr_html_(self) -> str:
        return render_card(self.settings.title, describe_study(self.settings))

    @classmethod
    def from_file(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
        """Read a study file.

        Parameters
        ----------
        path : str or Path
            A TOML file. Paths in it start at its folder.
        changes : dict, optional
            As in `with_settings`.
        """
        with prefix_errors(str(path)):
            tables, folder = read_tables(Path(path)), Path(path).parent.absolute()
            return cls._of(with_changes(tables, changes or {}, folder))

    @classmethod
    def from_layers(
        cls,
        *files: str | Path,
        save_as: str | Path = "study.toml",
        use: str | None = None,
        year_built: str | None = None,
        until: int | None = None,
        crs: str | None = None,
        encoding: str | None = None,
    ) -> Study:
        """Guess a study from some layers, and save it as a commented file, as `parcelca init` does.

        Parameters
        ----------
        *files : str or Path
            Parcels or land-use rasters, and any other layers, tables or zips of them.
        save_as : str or Path
            The study file to write.
        use, year_built : str, optional
            The parcels' columns of today's land use and of the year built.
        until : int, optional
            Forecast to this year, instead of simulating an observed period.
        crs : str, optional
            The CRS of layers that have none.
        encoding : str, optional
            That of files which are not in UTF-8 and do not name theirs, such as "cp1252".
        """
        paths, path = [Path(file) for file in files], Path(save_as)
        with refusing_excess():
            write_draft(
                paths, path, use=use, year_built=year_built, until=until, crs=crs, encoding=encoding
            )
        return cls.from_file(path)

    def with_settings(self, changes: Mapping[str, Any]) -> Study:
        """A copy of the study with some settings changed.

        Parameters
        ----------
        changes : dict
            Values by dotted key, such as `{"model.radius": 100}`. What a key does not name is
            kept: `demand.gain_ha.houses` leaves the demand of other classes as it is.
        """
        return self._of(with_changes(self.settings.tables, changes, self.folder))

    @cached_property
    def space(self) -> CellSpace:
        """The cells, for building a neighbourhood or a factor by hand."""
        return read_space(self.settings)

    def check(self, *, workers: int | None = None) -> Check:
        """Find every problem in the inputs, and simulate nothing. Problems raise no error.

        Parameters
        ----------
        workers : int, optional
            Threads to use; all cores by default.
        """
        with working(workers, None, progress=False):
            return Check(self.settings)

    def fit(
        self, *, neighbourhood: Any = None, workers: int | None = None, progress: bool = True
    ) -> FittedStudy:
        """Read the files and fit the model, once for any number of runs and what-ifs.

        Parameters
        ----------
        neighbourhood : Neighbourhood, networkx.Graph or libpysal.graph.Graph, optional
            Replaces the model's own. The nodes of a graph are the cells' ids.
        workers : int, optional
            Threads to use; all cores by default. The result does not depend on it.
        progress : bool
            Whether to show a progress bar.
        """
        with working(workers, None, progress) as stages:
            return self._read(stages, neighbourhood).fit_now(stages)

    def run(
        self,
        *,
        neighbourhood: Any = None,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Result:
        """Fit, simulate the study and its scenarios, and score them if the last year was observed.

        A forecast also hindcasts the last period, where the maps allow it: see `Result.hindcast`.

        Parameters
        ----------
        neighbourhood, workers, progress
            As in `fit`.
        scheduler : str or distributed.Client, optional
            A Dask cluster to run on, or its scheduler's address. The result does not depend on it.
        """
        with working(workers, scheduler, progress) as stages:
            result = (
                self._read(stages, neighbourhood).fit_now(stages).simulate_with_scenarios(stages)
            )
            if result.run_test:
                with stages.stage("hindcast"):
                    result.run_test()
            with stages.stage("validate"):  # Now, while the progress bar shows.
                _ = [each.metrics for each in (result, *result.scenarios.values())]
        return result

    def calibrate(
        self,
        *,
        resume: str | Path | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Calibration[Study]:
        """Search the model's settings on the training years, as the table `[calibrate]` says.

        Parameters
        ----------
        resume : str or Path, optional
            A folder in which the search keeps a record, to go on from where it was stopped.
        workers, scheduler, progress
            As in `run`.
        """
        with working(workers, scheduler, progress) as stages:
            folder = Path(resume) if resume else None
            return Calibration(self._read_to_refit(stages), stages, folder, self._of)

    def sensitivity(
        self, *, workers: int | None = None, scheduler: Any = None, progress: bool = True
    ) -> Sensitivity:
        """Vary one thing at a time over several seeds, as the table `[sensitivity]` says.

        Parameters
        ----------
        workers, scheduler, progress
            As in `run`.
        """
        with working(workers, scheduler, progress) as stages:
            return Sensitivity(self._read_to_refit(stages), stages)

    def compare(
        self,
        cell_sizes: float | Iterable[float],
        *,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Comparison:
        """Run on the study's own cells and on grids, with one demand, and score all alike.

        Parameters
        ----------
        cell_sizes : float or list of float
            The side of each grid's cells, in metres.
        workers, scheduler, progress
            As in `run`.
        """
        sizes = checked_cell_sizes(cell_sizes)
        with working(workers, scheduler, progress) as stages:
            return Comparison(self._read_to_refit(stages), sizes, stages)

    def _read(self, stages: Stages, graph: Any = None) -> FittedStudy:
        with stages.stage("read"):
            return FittedStudy.of(checked_inputs(self.settings), graph)

    def _read_to_refit(self, stages: Stages) -> FittedStudy:
        if self.settings.model.file:
            raise InputError(
                "model.file: this compares many fits, and a saved model cannot be fitted again. "
                "Name a model instead."
            )
        return self._read(stages)

    @classmethod
    def _of(cls, settings: StudyFile) -> Study:
        return cls(folder=settings.folder, **settings.tables)
