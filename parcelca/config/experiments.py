"""The study file's tables `[calibrate]` and `[sensitivity]`."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, field_validator, model_validator

from parcelca.settings import Metres, Settings

ScoreName = Literal["fom", "gsa", "kappa", "overall_accuracy"]
ExperimentName = Literal[
    "drivers", "neighbourhood", "cell_size", "schedule", "selection", "surface"
]


class Interval(Settings):
    """The numbers between which Optuna may choose: whole ones if both ends are whole."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("give a 'low' below 'high', and above 0 if 'log' is true.")
        return self


def _kind_of_choice(value: Any) -> str:
    return "interval" if isinstance(value, dict | Interval) else "values"


Choice = Annotated[
    Annotated[list[Any], Field(min_length=1), Tag("values")] | Annotated[Interval, Tag("interval")],
    Discriminator(_kind_of_choice),
]


class CalibrateTable(Settings):
    """What is left out here is up to the model's design."""

    space: dict[str, Choice] | None = Field(default=None, min_length=1)
    method: Literal["grid", "optuna"] = "grid"
    trials: int = Field(default=40, ge=1, le=100_000)
    score: ScoreName | None = None
    runs: int | None = Field(default=None, ge=1, le=10_000)
    folds: int | None = Field(default=None, ge=1, le=20)

    @field_validator("space", mode="before")
    @classmethod
    def _with_dotted_keys(cls, space: Any) -> Any:
        return dict(_flattened(space)) if isinstance(space, dict) else space

    @model_validator(mode="after")
    def _grid_has_lists(self) -> Self:
        for key, choice in (self.space or {}).items():
            if self.method == "grid" and isinstance(choice, Interval):
                raise ValueError(f"list the values of '{key}', or set method = \"optuna\".")
        return self


class SensitivityTable(Settings):
    """What is left out here follows from the study's cells."""

    experiments: list[ExperimentName] | None = Field(default=None, min_length=1)
    score: ScoreName = "fom"
    seeds: int = Field(default=5, ge=2, le=1_000)
    runs: int = Field(default=2, ge=1, le=10_000)
    radii: list[Metres] | None = None
    windows: list[int] | None = None
    cell_sizes: list[PositiveFloat] | None = None
    alphas: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        default=[0.3, 0.5, 0.7, 0.9, 1.0], min_length=1
    )


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `weights.built = [1, 2]` as a table within a table."""
    for key, value in table.items():
        if isinstance(value, dict) and any(isinstance(v, dict | list) for v in value.values()):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
