"""The tables of the study file."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from parcelca.errors import listed, suggestion
from parcelca.models import DEFAULT_MODEL, MODELS, model_named
from parcelca.models.model import Model
from parcelca.settings import Settings
from parcelca.study.experiment_tables import CalibrateTable, SensitivityTable
from parcelca.study.output_table import OutputTable
from parcelca.study.source_tables import (
    CellsTable,
    ClassEntry,
    Crs,
    DriverEntry,
    RoadsTable,
    Values,
    Year,
    ZoningTable,
)

MOST_RUNS = 1_000_000
MOST_YEARS = 1_000


class DemandTable(Settings):
    source: Literal["observed", "none"] | None = None
    gain_ha: dict[str, float] | None = None

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if self.source is not None and self.gain_ha is not None:
            raise ValueError("give 'source' or 'gain_ha', not both.")
        return self


class RunTable(Settings):
    train: tuple[Year, Year] | None = None
    simulate: tuple[Year, Year]
    runs: int = Field(100, ge=1, le=MOST_RUNS)
    seed: int = Field(1, ge=0)

    @field_validator("train", "simulate")
    @classmethod
    def _runs_forward(cls, years: tuple[int, int] | None) -> tuple[int, int] | None:
        if years is not None and not 0 < years[1] - years[0] <= MOST_YEARS:
            raise ValueError(f"give a first year, then one 1 to {MOST_YEARS:,} years later.")
        return years


class StudyFile(Settings):
    """A whole study."""

    title: str = "Land-use simulation"
    crs: Crs = None
    cells: CellsTable
    land_use: dict[Year, Values] = Field(min_length=1)
    classes: dict[str, ClassEntry] = Field(default_factory=dict)
    drivers: dict[str, DriverEntry] = Field(default_factory=dict)
    roads: RoadsTable | None = None
    zoning: ZoningTable | None = None
    model: SerializeAsAny[Model] = Field(default_factory=dict, validate_default=True)
    demand: DemandTable = DemandTable()
    run: RunTable
    output: OutputTable = OutputTable()
    calibrate: CalibrateTable = CalibrateTable()
    sensitivity: SensitivityTable = SensitivityTable()

    @field_validator("model", mode="before")
    @classmethod
    def _settings_of_named_model(cls, table: Any) -> Any:
        table = {"name": table} if isinstance(table, str) else table
        if not isinstance(table, dict):
            return table
        name = table.get("name", DEFAULT_MODEL)
        if not isinstance(name, str) or name not in MODELS:
            raise ValueError(f"there is no model '{name}'. {suggestion(name, MODELS)}")
        return model_named(name).model_validate(table)

    @model_validator(mode="after")
    def _has_the_maps_it_needs(self) -> Self:
        start, end = self.run.simulate
        known = f"[land_use] has {listed(sorted(self.land_use))}."
        for key, years in (("simulate", [start]), ("train", self.run.train or [])):
            for year in years:
                if year not in self.land_use:
                    raise ValueError(f"run.{key} needs a map of {year}, but {known}")
        if (
            self.demand.gain_ha is None
            and self.demand.source != "none"
            and end not in self.land_use
        ):
            raise ValueError(
                f"observed demand needs a map of {end}, but {known} "
                "For a forecast give [demand] gain_ha = { class = hectares }."
            )
        return self

    @property
    def train(self) -> tuple[int, int] | None:
        """The stated training years, or else the last two maps up to the start."""
        earlier = [year for year in sorted(self.land_use) if year <= self.run.simulate[0]]
        return self.run.train or ((earlier[-2], earlier[-1]) if len(earlier) > 1 else None)
