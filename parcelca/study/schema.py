"""The tables of the study file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import geopandas as gpd
import numpy as np
import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    PositiveFloat,
    SerializeAsAny,
    field_validator,
    model_validator,
)
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.transform import Affine

from parcelca.errors import listed, suggestion
from parcelca.factors.legend import Role
from parcelca.models import DEFAULT_MODEL, MODELS, model_named
from parcelca.models.model import Model
from parcelca.settings import Settings, Share
from parcelca.space.form import MEASURES
from parcelca.space.raster import Raster
from parcelca.study.experiment_tables import CalibrateTable, SensitivityTable

MOST_RUNS = 1_000_000
MOST_YEARS = 1_000


def _file_or_data(value: Any) -> Any:
    if isinstance(value, str | Path):
        # A study file written on Windows is to run anywhere.
        return Path(str(value).replace("\\", "/"))
    if isinstance(value, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=value)
    if not isinstance(value, gpd.GeoDataFrame | Raster | np.ndarray | pd.Series | None):
        raise ValueError("give a file's name or, in Python, a GeoDataFrame, an array or a Raster.")
    return value


def _described(data: Any) -> str:
    """Data given in Python is recorded by its type, so that none of it reaches an output."""
    return data.as_posix() if isinstance(data, Path) else f"<{type(data).__name__}>"


def _known_crs(value: Any) -> str:
    try:
        return CRS.from_user_input(value).to_string()
    except CRSError:
        raise ValueError(f"'{value}' is no known CRS. Write it like \"EPSG:26986\".") from None


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Data = Annotated[Any, AfterValidator(_file_or_data), PlainSerializer(_described)]
"""A path or, from Python, the data itself."""
Crs = Annotated[Any, AfterValidator(_known_crs)]
Labels = Annotated[list[int | float | str], BeforeValidator(_as_list)]
Year = Annotated[int, Field(ge=1, le=9999)]


class Source(Settings):
    """A file, and how to read it. A bare name is short for `{ file = name }`."""

    file: Data = None
    layer: str | None = None
    band: int | None = Field(None, ge=1)
    crs: Crs = None
    encoding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_file(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Source) else {"file": value}

    @property
    def data(self) -> Any:
        return self.file


class CellsTable(Source):
    id: str | None = None
    cell_size: PositiveFloat | None = None
    transform: Annotated[InstanceOf[Affine], PlainSerializer(lambda t: t[:6])] | None = None

    @model_validator(mode="after")
    def _needs_file(self) -> Self:
        if self.file is None:
            raise ValueError('name the cells\' file, as in file = "parcels.gpkg".')
        return self


class Values(Source):
    """A raster, a column of the cells file, or a column of other polygons."""

    column: str | None = None

    @model_validator(mode="after")
    def _needs_something(self) -> Self:
        if self.data is None and self.column is None and getattr(self, "shape", None) is None:
            raise ValueError("give a 'file' or a 'column'.")
        return self


class DriverEntry(Values):
    categorical: bool = False
    distance_to: Data = None
    cover: Data = None
    shape: str | None = None

    @property
    def data(self) -> Any:
        return next((d for d in (self.file, self.distance_to, self.cover) if d is not None), None)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = (self.column if self.file is None else self.file, self.distance_to, self.cover)
        if sum(kind is not None for kind in (*kinds, self.shape)) > 1:
            raise ValueError(
                "give just one of 'file' or 'column', 'distance_to', 'cover', 'shape'."
            )
        if self.shape is not None and self.shape not in MEASURES:
            raise ValueError(
                f"there is no shape '{self.shape}'. {suggestion(self.shape, MEASURES)}"
            )
        return self


class ClassEntry(Settings):
    role: Role = "dynamic"
    codes: Labels | None = Field(None, min_length=1)
    color: str | None = Field(None, pattern="^#[0-9a-fA-F]{6}$")


class RoadsTable(Source):
    file: Data
    targets: Source
    speed: PositiveFloat | str = 50.0


class ZoningTable(Values):
    protected: Labels = Field(default_factory=list)
    only: dict[str, Labels] = Field(default_factory=dict)
    protected_development: dict[str, Share] = Field(default_factory=dict)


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
