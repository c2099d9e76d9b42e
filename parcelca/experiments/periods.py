"""The same study over other years."""

from dataclasses import replace

from parcelca.config.demand import DemandTable
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.io.inputs import Inputs


def over_training_years(study: StudyFile, inputs: Inputs) -> tuple[StudyFile, Inputs]:
    """The study that simulates its own training period, and inputs without any other map."""
    if study.train is None:
        raise InputError(
            "there is no observed change to score against. Give [land_use] two maps, and name "
            "their years as train = [first, last] in [run]."
        )
    maps = {year: inputs.maps[year] for year in study.train}
    return _over(study, study.train), replace(
        inputs, maps=maps, later={}, demand_rows=None, scenarios={}
    )


def after_training(study: StudyFile) -> StudyFile | None:
    """The study over an observed period that begins no sooner than training ends, if any.

    That is its own period where it can be, and else the one up to the next map.
    """
    first, last = study.run.simulate
    trained_to = study.train[1] if study.train else first
    if first >= trained_to and last in study.land_use:
        return study
    later = [year for year in study.land_use if year > trained_to]
    return _over(study, (trained_to, min(later))) if later else None


def _over(study: StudyFile, years: tuple[int, int]) -> StudyFile:
    # A stated demand is meant for the study's own years.
    demand = study.demand if study.demand.source == "none" else DemandTable(source="observed")
    run = study.run.model_copy(update={"train": study.train, "simulate": years})
    demand = demand.model_copy(update={"flows": study.demand.flows})
    return study.model_copy(update={"run": run, "demand": demand, "scenarios": {}})
