"""The tables of the study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from parcelca.config.demand import DemandTable
from parcelca.config.experiments import CalibrateTable, SensitivityTable
from parcelca.config.planning import Constraints, HomesTable, Indicator
from parcelca.config.sources import (
    BasemapTable,
    CellsTable,
    ClassEntry,
    Crs,
    DatedMap,
    DriverEntry,
    RoadsTable,
    Values,
    Year,
    ZoningTable,
    file_or_data,
)
from parcelca.config.variations import Change, Scenario, ScenarioName, filled_in
from parcelca.errors import listed, suggestion
from parcelca.factors.classes import ClassScheme, LandClass
from parcelca.models.fitted import model_of
from parcelca.models.model import Model
from parcelca.settings import Settings, is_same

MOST_RUNS = 1_000_000
MOST_YEARS = 1_000
Paper = Literal["a4", "a3", "a2", "a1", "a0", "letter", "tabloid"]


class RunTable(Settings):
    train: tuple[Year, Year] | None = None
    simulate: tuple[Year, Year]
    runs: int = Field(100, ge=1, le=MOST_RUNS)
    seed: int = Field(1, ge=0)
    test: bool = True
    """Whether a forecast also hindcasts the last period before its start."""

    @field_validator("train", "simulate")
    @classmethod
    def _runs_forward(cls, years: tuple[int, int] | None) -> tuple[int, int] | None:
        if years is not None and not 0 < years[1] - years[0] <= MOST_YEARS:
            raise ValueError(f"give a first year, then one 1 to {MOST_YEARS:,} years later.")
        return years


def _in_lower_case(value: Any) -> Any:
    values = [value] if isinstance(value, str) else value
    return [str(one).lower() for one in values] if isinstance(values, list) else values


class OutputTable(Settings):
    credit: str = Field(default="", max_length=400)
    """Where the data come from; printed on every map."""
    maps: Annotated[
        list[
            Literal[
                "frequency", "simulated", "example", "agreement", "homes", "capacity", "constraints"
            ]
        ],
        BeforeValidator(_in_lower_case),
    ] = Field(default=["frequency"])
    formats: Annotated[list[Literal[Paper, "png", "gif"]], BeforeValidator(_in_lower_case)] = Field(
        default=["a3", "png"]
    )
    runs: int = Field(default=0, ge=0, le=1_000)
    """How many of the first runs are saved one by one."""


class StudyFile(Settings):
    """A whole study."""

    title: str = "Land-use simulation"
    crs: Crs = None
    cells: CellsTable
    land_use: dict[Year, DatedMap] = Field(min_length=1)
    classes: dict[str, ClassEntry] = Field(default_factory=dict)
    drivers: dict[str, DriverEntry] = Field(default_factory=dict)
    roads: RoadsTable | None = None
    zoning: ZoningTable | None = None
    constraints: Constraints = Field(default_factory=dict)
    homes: HomesTable | None = None
    indicators: dict[str, Indicator] = Field(default_factory=dict)
    model: SerializeAsAny[Model] = Field(default_factory=dict, validate_default=True)
    demand: DemandTable = DemandTable()
    regions: Values | None = None
    run: RunTable
    basemap: BasemapTable | None = None
    output: OutputTable = OutputTable()
    changes: dict[Year, Change] = Field(default_factory=dict)
    scenarios: dict[ScenarioName, Scenario] = Field(default_factory=dict)
    calibrate: CalibrateTable = CalibrateTable()
    sensitivity: SensitivityTable = SensitivityTable()

    _tables: Mapping[str, Any] = PrivateAttr(default_factory=dict)
    _folder: Path = PrivateAttr(default_factory=Path)

    @classmethod
    def of(cls, tables: Mapping[str, Any], folder: Path) -> StudyFile:
        """From plain tables, whose relative paths start at `folder`."""
        study = cls.model_validate(dict(tables), context=folder)
        study._tables, study._folder = tables, folder
        return study

    @property
    def tables(self) -> Mapping[str, Any]:
        """As they were given."""
        return self._tables

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def declared(self) -> ClassScheme:
        """The classes of `[classes]`."""
        entries = self.classes.items()
        return ClassScheme(
            tuple(LandClass(n, c.role, tuple(c.codes or [n]), c.color) for n, c in entries)
        )

    @field_validator("model", mode="before")
    @classmethod
    def _settings_of_named_model(cls, table: Any, info: ValidationInfo) -> Any:
        table = {"name": table} if isinstance(table, str) else table
        if not isinstance(table, dict):
            return table
        if "file" in table:
            if not isinstance(path := file_or_data(table["file"]), Path):
                raise ValueError("'file' is the name of a saved model.")
            table = table | {"file": path}
        return model_of(table, info.context or Path())

    @model_validator(mode="after")
    def _has_the_maps_it_needs(self) -> Self:
        start, end = self.run.simulate
        known = f"[land_use] has {listed(sorted(self.land_use))}."
        for key, years in (("simulate", [start]), ("train", self.run.train or [])):
            for year in years:
                if year not in self.land_use:
                    raise ValueError(f"run.{key} needs a map of {year}, but {known}")
        if "agreement" in self.output.maps and end not in self.land_use:
            raise ValueError(f"output.maps: the map 'agreement' needs a map of {end}, but {known}")
        if {"homes", "capacity"} & set(self.output.maps) and not (self.homes or self.demand.homes):
            raise ValueError("output.maps: a map of homes needs the table [homes].")
        for where, study in self._cases():
            if study.demand.kind == "observed" and end not in self.land_use:
                raise ValueError(
                    f"{where}observed demand needs a map of {end}, but {known} For a forecast "
                    'give [demand] gain_ha = { class = hectares }, or source = "trend".'
                )
            if (study.demand.kind in ("trend", "markov") or study.demand.flows) and not self.train:
                raise ValueError(
                    f"{where}this demand is taken from the training period, which needs two maps "
                    f"up to {start}, but {known} Give gain_ha = {{ class = hectares }} instead."
                )
        return self

    @model_validator(mode="before")
    @classmethod
    def _fill_in_variations(cls, tables: Any, info: ValidationInfo) -> Any:
        return filled_in(tables, info.context or Path()) if isinstance(tables, dict) else tables

    @model_validator(mode="after")
    def _varies_only_what_was_fitted(self) -> Self:
        if len({name.casefold() for name in self.scenarios}) < len(self.scenarios):
            raise ValueError("scenarios: two names differ only in case, and would share a folder.")
        changes: dict[str, Change] = {f"scenarios.{name}": s for name, s in self.scenarios.items()}
        for where, study in self._cases():
            for year, change in study.changes.items():
                changes[f"{where}changes.{year}"] = change
                if year <= self.run.simulate[0]:
                    raise ValueError(
                        f"{where}changes.{year}: the year must be after the start of the "
                        "simulation. What holds from the start belongs in the study's own tables."
                    )
                if change.homes and not is_same(
                    *(t.without_rules() for t in (change.homes, study.homes or change.homes))
                ):
                    raise ValueError(f"{where}changes.{year}: of [homes], only zones can change.")
                share = study.zoning.protected_development if study.zoning else {}
                if change.zoning and change.zoning.protected_development != share:
                    raise ValueError(
                        f"{where}changes.{year}: protected_development holds for all years."
                    )
        for where, change in changes.items():
            for name in change.drivers.keys() - self.drivers.keys():
                hint = suggestion(name, self.drivers)
                raise ValueError(f"{where}: the study is fitted on no driver '{name}'. {hint}")
            if change.roads and not self.roads:
                raise ValueError(f"{where}: other roads need a study that is fitted with [roads].")
        return self

    def in_scenario(self, name: str) -> StudyFile:
        """The study as a scenario has it."""
        scenario = self.scenarios[name]
        differences = {key: getattr(scenario, key) for key in scenario.model_fields_set}
        drivers = self.drivers | scenario.drivers
        own = {
            "title": f"{self.title}: {name.replace('_', ' ')}",
            "drivers": drivers,
            "scenarios": {},
        }
        return self.model_copy(update=differences | own)

    def from_year(self, year: int) -> StudyFile:
        """The study with the layers and rules of one of its changes."""
        change = self.changes[year]
        drivers = {name: change.drivers.get(name, entry) for name, entry in self.drivers.items()}
        layers = {key: getattr(change, key) for key in change.model_fields_set}
        return self.model_copy(update=layers | {"drivers": drivers})

    def bare(self) -> StudyFile:
        """The study with nothing but its cells and maps."""
        nothing = {"drivers": {}, "demand": DemandTable(source="none"), "changes": {}}
        layers = dict.fromkeys(("roads", "regions", "basemap"))
        return self.without_plans().model_copy(update=layers | nothing)

    def without_plans(self) -> StudyFile:
        return self.model_copy(
            update={"zoning": None, "constraints": {}, "homes": None, "indicators": {}}
        )

    @property
    def fitted_years(self) -> tuple[int, int]:
        """The first and last map that the model learns from, or has learnt from if it is saved."""
        start = self.run.simulate[0]
        own = self.train if self.model.learns_from_change else None
        return self.model.saved_years or own or (start, start)

    @property
    def last_year_seen(self) -> int:
        """The last map of which a fit or a demand may know anything, even which classes it has."""
        is_observed = any(study.demand.kind == "observed" for _, study in self._cases())
        return max(self.run.simulate[is_observed], *self.train or [0])

    def _cases(self) -> list[tuple[str, StudyFile]]:
        return [("", self), *((f"scenarios.{n}: ", self.in_scenario(n)) for n in self.scenarios)]

    @property
    def train(self) -> tuple[int, int] | None:
        """The stated training years, or else the last two maps up to the start."""
        earlier = [year for year in sorted(self.land_use) if year <= self.run.simulate[0]]
        return self.run.train or ((earlier[-2], earlier[-1]) if len(earlier) > 1 else None)
