"""The study file's table `[output]`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from parcelca.settings import Settings


def _in_lower_case(value: Any) -> Any:
    values = [value] if isinstance(value, str) else value
    return [str(one).lower() for one in values] if isinstance(values, list) else values


class OutputTable(Settings):
    credit: str = Field(default="", max_length=400)
    """Where the data come from; printed on every map."""
    maps: Annotated[
        list[Literal["frequency", "simulated", "agreement"]], BeforeValidator(_in_lower_case)
    ] = Field(default=["frequency"])
    formats: Annotated[list[Literal["a3", "a0", "png", "gif"]], BeforeValidator(_in_lower_case)] = (
        Field(default=["a3", "png"])
    )
