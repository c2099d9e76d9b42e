"""The tables of the study file that say what to read."""

import re
from collections.abc import Mapping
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
    field_validator,
    model_validator,
)
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.transform import Affine

from parcelca.errors import suggestion
from parcelca.factors.classes import Role
from parcelca.settings import Settings, Share
from parcelca.space.geometry.polygons import MEASURES
from parcelca.space.raster import Raster


def file_or_data(value: Any) -> Any:
    if isinstance(value, str | Path):
        if re.match(r"\s*([a-z][\w+.-]+:[/\\]|[/\\]vsi\w+[/\\?])", str(value), re.IGNORECASE):
            raise ValueError("parcelca opens no URL. Download the file, and name its path.")
        if "\0" in str(value):
            raise ValueError("that is no file's name.")
        # A study file written on Windows is to run anywhere.
        return Path(str(value).replace("\\", "/"))
    if isinstance(value, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=value)
    if not isinstance(value, gpd.GeoDataFrame | Raster | np.ndarray | pd.Series | None):
        raise ValueError("give a file's name or, in Python, a GeoDataFrame, an array or a Raster.")
    return value


def described(data: Any) -> str:
    """Data given in Python is recorded by its type, so that none of it reaches an output."""
    if isinstance(data, list):
        return ", ".join(map(described, data))
    return data.as_posix() if isinstance(data, Path) else f"<{type(data).__name__}>"


def _known_crs(value: Any) -> str:
    try:
        return CRS.from_user_input(value).to_string()
    except CRSError:
        raise ValueError(f"'{value}' is no known CRS. Write it like \"EPSG:26986\".") from None


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | dict | Path) else value


def _as_pair(value: Any) -> Any:
    return (value, value) if isinstance(value, str) else value


Data = Annotated[Any, AfterValidator(file_or_data), PlainSerializer(described)]
"""A path or, from Python, the data itself."""
Crs = Annotated[Any, AfterValidator(_known_crs)]
Labels = Annotated[list[bool | int | float | str], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Year = Annotated[int, Field(ge=1, le=9999)]


class Source(Settings):
    """A file, and how to read it. A bare name is short for `{ file = name }`."""

    file: Data = None
    layer: str | None = None
    band: int | None = Field(None, ge=1)
    crs: Crs = None
    encoding: str | None = None
    nodata: Annotated[list[float], BeforeValidator(_as_list)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_file(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Source) else {"file": value}

    @property
    def data(self) -> Any:
        return self.file


def _table_or_file(value: Any) -> Any:
    return value if isinstance(value, pd.DataFrame) else file_or_data(value)


class Sheet(Settings):
    """A CSV file, a workbook or a DataFrame that someone has typed, and how to read it."""

    file: Annotated[Any, AfterValidator(_table_or_file), PlainSerializer(described)] = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @property
    def data(self) -> Any:
        return self.file


Additions = Annotated[
    list[Source], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one])
]
"""Layers whose features count beside those of a table's own."""


def _files_or_data(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return file_or_data(value)
    files = [file_or_data(one) for one in value]
    if not files or not all(isinstance(one, Path | gpd.GeoDataFrame) for one in files):
        raise ValueError("a list of files needs a name for each town.")
    if len({one if isinstance(one, Path) else id(one) for one in files}) < len(files):
        raise ValueError("a file is listed twice.")
    return files if len(files) > 1 else files[0]


class Sources(Source):
    """One file, or one for each town. `layer` is then a list as well, or a pattern with *."""

    file: Annotated[Any, AfterValidator(_files_or_data), PlainSerializer(described)] = None
    layer: str | list[str] | None = None  # type: ignore[assignment]

    @field_validator("layer")
    @classmethod
    def _one_is_no_list(cls, layer: Any) -> Any:
        return layer[0] if isinstance(layer, list) and len(layer) == 1 else layer

    def parts(self, default_file: Any = None) -> list[Source]:
        files = default_file if self.file is None else self.file
        layers = self.layer if isinstance(self.layer, list) else [self.layer]
        files = files if isinstance(files, list) else [files] * len(layers)
        layers = layers if isinstance(self.layer, list) else layers * len(files)
        if len(files) != len(layers) or not layers:
            raise ValueError(f"give one layer for each of the {len(files)} files, or one pattern.")
        common = {key: getattr(self, key) for key in ("crs", "encoding") if getattr(self, key)}
        pairs = zip(files, layers, strict=True)
        return [Source(file=file, layer=layer, **common) for file, layer in pairs]


class Join(Sources):
    """A table or buildings whose columns the lots take. By default it is in the cells' own file.

    A lot with several rows takes the values of its main building, but for `earliest` and `sum`.
    """

    on: Annotated[tuple[str, str] | None, BeforeValidator(_as_pair)] = None
    """The key in the lots and in the table. Without one, buildings join by position."""
    main: str | None = None
    """A column that is largest for the main building, such as its floor area."""
    earliest: Names = Field(default_factory=list)
    """Columns of dates, beside the study's `year_built`."""
    sum: Names = Field(default_factory=list)


class CellsTable(Sources):
    id: str | None = None
    join: Annotated[list[Join], BeforeValidator(_as_list)] = Field(default_factory=list)
    fill_blanks: dict[str, str] = Field(default_factory=dict)
    """For a column, the one whose values stand in where it is blank."""
    lot_lines: Literal["past", "today"] = "past"
    split_above_ha: PositiveFloat | None = None
    cell_size: PositiveFloat | None = None
    transform: Annotated[InstanceOf[Affine], PlainSerializer(lambda t: t[:6])] | None = None

    @model_validator(mode="after")
    def _needs_file(self) -> Self:
        if self.file is None:
            raise ValueError('name the cells\' file, as in file = "parcels.gpkg".')
        self.parts()
        for join in self.join:
            join.parts(self.file)
        return self

    @property
    def is_assembled(self) -> bool:
        """Whether the cells are more than one layer as it stands."""
        return bool(self.join or self.fill_blanks or len(self.parts()) > 1)


class Values(Source):
    """A raster, a column of the cells file, or a column of other polygons."""

    column: str | None = None

    @model_validator(mode="after")
    def _needs_something(self) -> Self:
        has_other = any(
            getattr(self, key, None) for key in ("shape", "distance_to_streets", "rezone")
        )
        if self.data is None and self.column is None and not has_other:
            raise ValueError("give a 'file' or a 'column'.")
        return self


class DatedMap(Values):
    """With `year_built`, `column` is today's use, and what was built later counts as `before`."""

    year_built: str | None = None
    before: int | float | str | None = None

    @model_validator(mode="after")
    def _has_both_columns(self) -> Self:
        if self.year_built is not None and self.column is None:
            raise ValueError("'year_built' needs the 'column' of today's use.")
        if self.before is not None and self.year_built is None:
            raise ValueError("'before' needs the column 'year_built'.")
        return self


class DriverEntry(Values):
    categorical: bool = False
    distance_to: Data = None
    distance_to_streets: bool = False
    """To the streets of a cadastre: its ignored parcels, and the gaps between the others."""
    add: Additions = Field(default_factory=list)
    cover: Data = None
    shape: str | None = None
    unit: str = Field("", max_length=20)
    """Of its values, for legends."""

    @property
    def data(self) -> Any:
        return next((d for d in (self.file, self.distance_to, self.cover) if d is not None), None)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = (self.column if self.file is None else self.file, self.distance_to, self.cover)
        if sum(kind is not None for kind in (*kinds, self.shape)) + self.distance_to_streets > 1:
            raise ValueError(
                "give just one of 'file' or 'column', 'distance_to', 'cover', 'shape'."
            )
        if self.add and self.distance_to is None and not self.distance_to_streets:
            raise ValueError("'add' gives more features to measure to, so it needs a distance.")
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
    add: Additions = Field(default_factory=list)
    add_targets: Additions = Field(default_factory=list)


class NamedLayer(Source):
    file: Data
    column: str


class BasemapTable(Settings):
    """What maps show only so that readers find their way."""

    streets: NamedLayer | None = None
    places: NamedLayer | None = None
    address: Names = Field(default_factory=list)
    """Columns of the cells, such as a number and a street."""
    aerial: Source | None = None

    @field_validator("aerial")
    @classmethod
    def _is_file(cls, source: Source | None) -> Source | None:
        if source and not isinstance(source.file, Path):
            raise ValueError('name the image\'s file, as in aerial = "photo.tif".')
        return source


class Rezoning(Source):
    """Polygons whose cells get another zone: by default the one that the entry is named for."""

    file: Data
    zone: str | None = None
    like: str | None = None


def without_lifted(by_name: Any) -> Any:
    """A scenario or a change lifts an entry by setting it to false."""
    if not isinstance(by_name, Mapping):
        return by_name
    return {name: entry for name, entry in by_name.items() if entry is not False}


class ZoningTable(Values):
    rezone: Annotated[dict[str, Rezoning], BeforeValidator(without_lifted)] = Field(
        default_factory=dict
    )
    protected: Labels = Field(default_factory=list)
    protected_in_training: Labels = Field(default_factory=list)
    only: dict[str, Labels] = Field(default_factory=dict)
    protected_development: dict[str, Share] = Field(default_factory=dict)
