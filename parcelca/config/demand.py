"""The `[demand]` table of the study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from parcelca.config.sources import Sheet

Quantity = Literal["gain_ha", "total_ha", "population_gain"]


def _as_range(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float | str) else value


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("a range is [lowest, highest].")
    if max(map(abs, ends)) > 1e11:
        raise ValueError("that is more than there is on Earth.")
    return ends


Range = Annotated[tuple[float, float], BeforeValidator(_as_range), AfterValidator(_in_order)]
"""A number stands for the range from itself to itself."""

STATED = ("gain_ha", "population_gain")
OF_A_TABLE = ("file", "holds", "sheet", "decimal", "encoding")


class DemandTable(Sheet):
    source: Literal["observed", "trend", "markov", "none"] | None = None
    gain_ha: dict[str, Range] | None = None
    population_gain: dict[str, Range] | None = None
    people_per_ha: dict[str, Range] | None = None
    homes: Range | None = None
    holds: Quantity | None = None
    flows: bool | None = None

    @property
    def kind(self) -> str:
        """`file`, the source, or `stated`. Beside the first two, stated gains replace some."""
        if self.file is not None:
            return "file"
        return self.source or ("stated" if self._is_stated else "observed")

    @property
    def _is_stated(self) -> bool:
        return any(
            stated is not None for stated in (self.gain_ha, self.population_gain, self.homes)
        )

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if self.source and self.file is not None:
            raise ValueError("give just one of 'source', 'file'.")
        if self.source == "none" and self._is_stated:
            raise ValueError("source 'none' leaves all to the model, so no gain can be stated.")
        given = [key for key in OF_A_TABLE if getattr(self, key) is not None]
        if given and self.file is None:
            raise ValueError(f"'{given[0]}' describes a table. Name its 'file' too.")
        if any(low <= 0 for low, _ in (self.people_per_ha or {}).values()):
            raise ValueError("people_per_ha must be above 0.")
        if self.homes and self.homes[0] < 0:
            raise ValueError("homes is the number of new homes, so it cannot be below 0.")
        if self.flows and self.source == "none":
            raise ValueError("flows are a kind of demand, so they do not go with source 'none'.")
        return self
