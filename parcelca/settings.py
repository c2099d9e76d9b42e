"""The base of every table of the study file."""

from typing import Annotated, Any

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
        faults = [
            f"unknown key '{key}'. {suggestion(key, cls.model_fields)}"
            for key in keys
            if key not in cls.model_fields
        ]
        if faults:
            raise ValueError(" Also: ".join(faults))
        return table
