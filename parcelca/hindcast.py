"""A forecast's own test: the same model on the last period before the start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from parcelca.config.demand import DemandTable
from parcelca.config.schema import RunTable, StudyFile
from parcelca.errors import InputError
from parcelca.io.inputs import Inputs
from parcelca.io.loading import read_inputs, update_inputs
from parcelca.io.periods import years_before_maps
from parcelca.result import Result

MOST_RUNS, FEWEST_RUNS = 50, 5
CELLS_OF_ALL_RUNS = 20_000_000
USUAL_YEARS = 10
"""Between maps that are turned back by the year built."""


@dataclass(eq=False)
class Hindcast:
    """The test of a forecast's inputs. It is worked out when first asked for, and then kept."""

    forecast: Inputs
    simulate: Callable[[Inputs], Result]

    def __call__(self) -> Result | str:
        """Its result, or else why there is none."""
        return self._outcome

    @cached_property
    def _outcome(self) -> Result | str:
        try:
            study = _hindcast_study(self.forecast)
        except InputError as error:
            return str(error)
        period = "{} to {}".format(*study.run.simulate)
        try:
            inputs = _hindcast_inputs(self.forecast, study)
            if inputs.demand is None or not (inputs.demand.total > 0).any():
                return f"No class gained land from {period}, so there is nothing to test against."
            result = self.simulate(inputs)
            scores = result.score()
        except (ValueError, ArithmeticError, MemoryError) as error:  # The forecast must go on.
            return f"The test on {period} could not be run: {str(error) or 'memory ran out.'}"
        # Neither the neighbour graphs nor what the baselines needed are kept.
        return replace(result, inputs=_without_graphs(result.inputs), score=scores.copy)


def _hindcast_study(forecast: Inputs) -> StudyFile:
    """Nothing in it depends on the forecast's demand, plans, runs or seed."""
    study, model = forecast.study, forecast.study.model
    start = study.run.simulate[0]
    maps = {year: study.land_use[year] for year in sorted(study.land_use) if year <= start}
    years = list(maps)
    step = years[1] - years[0] if study.train and years[1:] else USUAL_YEARS
    earlier = years_before_maps(forecast, (3 if study.train else 2) - len(years), step)
    maps, years = maps | dict.fromkeys(earlier, maps[years[0]]), [*earlier, *years]
    learns = study.demand.flows or (model.learns_from_change and not model.file)
    # A forecast that is fitted on one map is tested with a fit on one map.
    if len(years) < (3 if learns and study.train else 2):
        raise InputError(
            f"A test needs {3 if learns else 2} maps up to {start}, and the study has "
            f"{len(years)}. Add earlier ones to [land_use], or derive them from a year_built."
        )
    first, train = years[-2], study.run.train
    if model.saved_years and model.saved_years[1] > first:
        raise InputError(
            f"The saved model has seen the map of {model.saved_years[1]}, so {first} to {start} "
            "would be no fair test. To test its settings, name the model instead of its file."
        )
    train = (train[0], min(train[1], first)) if train and train[0] < first else None
    runs = int(np.clip(CELLS_OF_ALL_RUNS // forecast.space.size, FEWEST_RUNS, MOST_RUNS))
    # Today's plans know where building has happened. Only what was closed then is closed.
    closed, zoning = study.zoning.protected_in_training if study.zoning else [], None
    if study.zoning and closed:
        rules = {"protected": closed, "only": {}, "protected_development": {}, "rezone": {}}
        zoning = study.zoning.model_copy(update=rules)
    return study.without_plans().model_copy(
        update={
            "land_use": maps,
            "run": RunTable(train=train, simulate=(first, start), runs=runs, seed=1),
            "demand": DemandTable(source="observed", flows=study.demand.flows),
            "zoning": zoning,
            "regions": None,
            "basemap": None,
            "changes": {},
            "scenarios": {},
        }
    )


def _hindcast_inputs(forecast: Inputs, study: StudyFile) -> Inputs:
    # Which parcels were cut tells which stayed open, and a joined use may be of a later building.
    if study.cells.split_above_ha or study.cells.join:
        return read_inputs(study)
    maps = {year: forecast.map_in(year) for year in study.land_use}
    return update_inputs(replace(_without_graphs(forecast), maps=maps), study)


def _without_graphs(inputs: Inputs) -> Inputs:
    """A neighbour graph leaves out what its own years ignore, so two periods must not share one."""
    lines = inputs.lot_lines
    return replace(inputs, lot_lines=replace(lines, spaces=dict(lines.spaces), graphs={}))
