"""What running a study gives."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

from parcelca.analysis.allocation import by_class
from parcelca.analysis.columns import Columns, RunColumns, sum_up_pieces, table_of
from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.indicators import BASE, indicator_table
from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.engine.simulation import Changes
from parcelca.errors import InputError
from parcelca.io.inputs import Inputs
from parcelca.io.periods import years_learnt_from
from parcelca.io.writing.folder import replacing_file, replacing_results
from parcelca.io.writing.reportable import Standing
from parcelca.report.notebook import render_result
from parcelca.report.terminal import print_summary
from parcelca.report.wording import describe_test
from parcelca.saving import write_result
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.pieces import PieceSpace
from parcelca.transferred import Transferred
lazy from parcelca.report.maps.drawing import draw_map
lazy from parcelca.report.maps.prints import animate, print_map


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The runs of a study: its maps, scores and tables. `Study.run` gives one.

    Attributes
    ----------
    study, inputs
        The settings, and the layers as they were read.
    ensemble, simulated, validation
        The sums over all runs, their consensus, and the observed end year if there is one.
    demand : pandas.DataFrame
        Requested, allocated and missing hectares, as in demand.csv.
    districts : pandas.DataFrame
        The hectares that each class gains in each region or zone, and their range.
    capacity : pandas.DataFrame or None
        With `[homes]`, each zone's land, homes and capacity, as in capacity.csv.
    tables : dict of pandas.DataFrame
        What the model learnt, such as `coefficients` and `curves`.
    notes : list of str
        What was repaired, dropped or missed.
    scenarios : dict of Result
        The result of each scenario, by name.

    Examples
    --------
    >>> from parcelca import Study
    >>> town = np.pad(np.full((4, 4), 2), 8, constant_values=1)
    >>> result = Study(
    ...     cells={"file": town, "cell_size": 100},
    ...     land_use={2020: town},
    ...     classes={"field": {"codes": [1]}, "town": {"codes": [2], "role": "urban"}},
    ...     model={"name": "acca"},
    ...     demand={"gain_ha": {"town": 30}},
    ...     run={"simulate": [2020, 2030], "runs": 4},
    ... ).run()
    >>> float(result.cells["freq_change"].sum())  # Each cell is a hectare.
    30.0
    >>> round(4 * result.on_grid(200).cells["freq_change"].sum())
    30
    """

    study: StudyFile
    inputs: Inputs
    ensemble: Ensemble
    simulated: Changes
    validation: Validation | None
    tables: dict[str, pd.DataFrame]
    model_columns: dict[str, Any]
    demand: pd.DataFrame
    districts: pd.DataFrame
    capacity: pd.DataFrame | None
    plan_columns: dict[str, np.ndarray]
    notes: list[str]
    score: Callable[[], dict[str, Any]]
    """Works out the scores, which on a large map take longer than a few runs."""
    seconds: dict[str, float]
    scenarios: dict[str, Result] = field(default_factory=dict)
    run_test: Callable[[], Result | str] | None = None
    """Gives a forecast's hindcast, or else why there is none."""
    scenario: str = BASE
    base: pd.DataFrame | None = None
    """Of a scenario, the indicators of the study's own runs."""

    def __repr__(self) -> str:
        first, last = self.study.run.simulate
        return f"<Result {self.study.title!r}: {self.study.model.name}, {first} to {last}>"

    def _repr_html_(self) -> str:
        return render_result(self)

    @property
    def space(self) -> CellSpace:
        """The cells that were simulated."""
        return self.inputs.space

    @property
    def runs(self) -> pd.DataFrame:
        """The scores of each run, as in runs.csv."""
        return self.ensemble.runs

    @property
    def start(self) -> np.ndarray:
        """Each cell's class number at the start."""
        return self.ensemble.start

    @property
    def standing(self) -> Standing:
        """What the maps rest on: `out_of_time`, `in_sample` or `not_validated`."""
        if self.validation is None:
            return "not_validated"
        saw_later = (
            max(*self.study.fitted_years, *self.study.train or ()) > self.study.run.simulate[0]
        )
        return "in_sample" if saw_later else "out_of_time"

    @property
    def hindcast(self) -> Result | None:
        """A forecast's test: its model on the last period before the start, fitted without it.

        It is worked out once for a fit. If a forecast has none, `why_untested` says why.
        """
        outcome = self.run_test() if self.run_test else None
        return outcome if isinstance(outcome, Result) else None

    @property
    def why_untested(self) -> str | None:
        """Why a forecast has no `hindcast`, and what would give it one."""
        if self.validation or self.hindcast:
            return None
        if self.run_test:
            return str(self.run_test())
        return (
            "Experiments run no test." if self.study.run.test else "The study has run.test = false."
        )

    @property
    def demand_by_class(self) -> pd.DataFrame:
        """`demand`, summed over its years and regions."""
        return by_class(self.demand)

    @cached_property
    def indicators(self) -> pd.DataFrame:
        """As in indicators.csv: homes and hectares with their ranges, also of all scenarios."""
        totals = {case.scenario: case.ensemble.totals for case in (self, *self.scenarios.values())}
        return indicator_table(totals, self.ensemble.totals if self.base is None else self.base)

    @property
    def by_year(self) -> pd.DataFrame:
        """The mean hectares that have changed by each year, and with `[homes]` the new homes."""
        ensemble, first = self.ensemble, self.study.run.simulate[0]
        hectares = ensemble.gains.sum(axis=(1, 2)).cumsum() / SQUARE_METRES_PER_HA
        table = pd.DataFrame({"year": first + np.arange(len(hectares)), "changed_ha": hectares})
        if ensemble.homes:
            table["homes_new"] = ensemble.homes.by_region.sum(axis=1).cumsum()
        return table.round(4)

    @cached_property
    def figure_of_merit(self) -> float | None:
        """`metrics["fom"]`, from 0 to 1, without the cost of all other scores."""
        if self.validation is None:
            return None
        return _without_nan(float(self.validation.scores([self.simulated])["fom"][0]))

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """As in metrics.json. A score that is undefined, or has no observed map, is None."""
        runs = self.ensemble.runs.drop(columns="run")
        return _without_nan(
            {
                "model": self.study.model.name,
                "validation": self.standing,
                **dict.fromkeys(("fom", "gsa", "kappa", "overall_accuracy")),
                "fallback_share": self.simulated.fallback_share,
                "baselines": {},
                **self.score(),
                "hindcast": _scores_of_test(self.hindcast) if self.hindcast else None,
                "why_untested": self.why_untested,
                "runs": len(runs),
                "mean_of_runs": runs.mean().to_dict(),
                "std_of_runs": runs.std().to_dict(),
            }
        )

    @property
    def columns(self) -> Mapping[str, Any]:
        """The columns of `cells`, in the order of `space`. Each is derived when it is asked for."""
        of_runs = self.inputs.scheme, self.ensemble, self.simulated, self.validation
        return Columns(*of_runs, self.plan_columns, self.model_columns)

    @cached_property
    def cells(self) -> Any:
        """A GeoDataFrame with a row for each input feature, or a DataFrame of a grid's cells."""
        if isinstance(self.space, PieceSpace):
            return table_of(self.space.parents, sum_up_pieces(self.space, dict(self.columns)))
        return table_of(self.space, dict(self.columns))

    @cached_property
    def pieces(self) -> Any:
        """A GeoDataFrame with a row for each piece; None if no parcels were cut."""
        is_cut = isinstance(self.space, PieceSpace)
        return table_of(self.space, dict(self.columns)) if is_cut else None

    def single_run(self, number: int = 1) -> Any:
        """One possible future: each cell's class at the end, year, changed hectares and new homes.

        The rows are those of `cells`, or of `pieces` if parcels were cut.

        Parameters
        ----------
        number : int
            As in `runs`, from 1. The first few are kept, or as many as `output.runs` asks for.
        """
        run = self.run_columns(number)
        return table_of(self.space, {name: run.derive(name) for name in run.names})

    def run_columns(self, number: int) -> RunColumns:
        """The columns of `single_run`, in the order of `space`."""
        kept = self.ensemble.first_runs
        if number not in range(1, len(kept) + 1):
            more = " Set output.runs to keep more." if len(kept) < len(self.runs) else ""
            raise InputError(f"there is no run {number}: runs 1 to {len(kept)} were kept.{more}")
        buildable = self.plan_columns["buildable_m2"]
        return RunColumns(self.inputs.scheme, self.start, kept[number - 1], buildable)

    def summary(self) -> None:
        """Print the scores, the demand and the notes."""
        print_summary(self)

    def on_grid(self, cell_size: float) -> Transferred:
        """Move the result to a grid, by the exact area that the cells have in common.

        Parameters
        ----------
        cell_size : float
            The side of a cell in metres. Cells that the result covers by half or more are kept.
        """
        return Transferred(self.space, self.inputs.scheme, self.columns).on_grid(cell_size)

    def on(self, cells: Any, *, id: str | None = None) -> Transferred:
        """Move the result to other cells, by the exact area that the cells have in common.

        Parameters
        ----------
        cells : GeoDataFrame, Raster or the `space` of another result
            They may be in any CRS.
        id : str, optional
            A column of the GeoDataFrame to keep.
        """
        return Transferred(self.space, self.inputs.scheme, self.columns).on(cells, id=id)

    def plot(self, layer: str = "frequency", *, ax: Axes | None = None) -> Axes:
        """Draw a map with its legend and scale bar.

        Parameters
        ----------
        layer : str
            "frequency" is how often each cell changes, "simulated" the consensus, "agreement" its
            hits and misses, and "example" the first run. "homes" maps the new homes, "capacity"
            the room for homes, and "constraints" the land that cannot be built on.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        """
        ax = ax or plt.subplots(figsize=(11, 7.2), layout="constrained")[1]
        draw_map(ax, self, layer)
        return ax

    def print_map(self, path: str | Path, layer: str = "frequency", *, paper: str = "A3") -> Path:
        """Write a map for paper, with its title, legend, scale bar, north arrow and credit.

        Parameters
        ----------
        path : str or Path
            A file that ends in .pdf, .png or .svg.
        layer : str
            As in `plot`, or "scenarios" for the study and all its scenarios on one sheet.
        paper : {"A4", "A3", "A2", "A1", "A0", "letter", "tabloid"}
            The size. The sheet is upright if that makes the map larger.
        """
        with replacing_file(Path(path)) as unfinished:
            print_map(self, unfinished, layer, paper)
        return Path(path)

    def animate(self, path: str | Path) -> Path:
        """Write a GIF to `path`: year by year, the share of runs in which each cell has changed."""
        with replacing_file(Path(path)) as unfinished:
            animate(self, unfinished)
        return Path(path)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. Scenarios go into its folder `scenarios`.
        report : bool
            Whether to write report.html and the print maps.
        """
        with replacing_results(Path(folder), self.inputs.paths) as staging:
            write_result(self, staging, report)
        return Path(folder)


def _scores_of_test(hindcast: Result) -> dict[str, Any]:
    study, kept = hindcast.study, ("runs", "fom", "baselines", "brier_skill", "roc_auc")
    return {
        "years": list(study.run.simulate),
        "fitted_years": list(years_learnt_from(hindcast.inputs)),
        **{key: hindcast.metrics[key] for key in kept},
        "in_words": describe_test(hindcast),
    }


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
