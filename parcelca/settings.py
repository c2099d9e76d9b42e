"""The base of every table of the study file."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from parcelca.errors import suggestion

Metres = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A frozen table of settings that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        keys = table if isinstance(table, dict) else ()
        known = [field.alias or name for name, field in cls.model_fields.items()]
        faults = [
            f"unknown key '{key}'. {suggestion(key, known)}" for key in keys if key not in known
        ]
        if faults:
            raise ValueError(" Also: ".join(faults))
        return table


def is_same(one: Any, other: Any) -> bool:
    """Whether two settings, or the data that they hold or name, are equal."""
    if one is other:
        return True
    if isinstance(one, Settings) or is_dataclass(one):
        names = (
            type(one).model_fields if isinstance(one, Settings) else [f.name for f in fields(one)]
        )
        return type(one) is type(other) and all(
            is_same(getattr(one, n), getattr(other, n)) for n in names
        )
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return list(one) == list(other) and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_same, one, other, strict=True))
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return all(
            np.array_equal(part(one), part(other)) for part in (np.ma.getdata, np.ma.getmask)
        )
    if hasattr(one, "equals") or hasattr(other, "equals"):  # Of pandas, whose == is by element.
        is_alike = type(one) is type(other) and getattr(one, "crs", None) == getattr(
            other, "crs", None
        )
        return is_alike and bool(one.equals(other))
    return bool(one == other)
