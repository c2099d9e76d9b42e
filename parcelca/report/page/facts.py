"""What the page says of a cell that is clicked. All wording is done here, once for each value."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps.excerpt import REASONS, Excerpt
from parcelca.report.maps.factor_layers import factors
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace


class Fact(NamedTuple):
    heading: str
    name: str
    codes: np.ndarray
    """For each cell, its position in `texts`."""
    texts: list[str]
    """An empty one is not shown."""


def facts(shown: Excerpt, scenarios: dict[str, Excerpt]) -> Iterator[Fact]:
    names = [*shown.scheme.names, ""]

    def in_runs(frequency: float) -> str:
        return f"{round(frequency * shown.runs):,} of {shown.runs:,} ({wording.percent(frequency)})"

    yield _fact("", "Area", shown.hectares, lambda ha: f"{wording.figure(ha)} ha", digits=3)
    yield Fact("", f"Use in {shown.first}", shown.start, names)
    yield _fact("", "Runs with change", shown.frequency, in_runs)
    for k in shown.growing if len(shown.growing) > 1 else ():
        to_class = shown.frequency_of_becoming(k)
        yield _fact("", f"… to {names[k]}", to_class, lambda f: in_runs(f) if f else "")
    yield _fact("", "Likely year", shown.years, lambda n: str(shown.first + int(n)) if n else "")
    yield Fact("", f"Consensus for {shown.last}", shown.simulated, names)
    if shown.result.validation:
        yield Fact("", f"Observed in {shown.last}", shown.observed, names)
        kinds = [label.partition(":")[0] for label, _ in palette.AGREEMENT_CLASSES.values()]
        yield Fact("", "Agreement", shown.agreement, ["", *kinds])
    for name, scenario in scenarios.items():
        yield _fact("Scenarios", wording.plain(name), scenario.frequency, wording.percent)
    yield _obstacle(shown)
    for name in REASONS:
        if name in shown.model_columns:
            label = f"{name.capitalize()} its chance"
            yield _fact("Why", label, shown.model_columns[name], str)
    for name, _, values in factors(shown):
        if isinstance(values, pd.Categorical):
            yield _fact("Factors", name, values, str)
        else:
            yield _fact("Factors", name, values.astype(float), wording.figure, digits=3)


def parcel_ids(space: ParcelSpace) -> list[list[str]]:
    """For each cell, the ids of the input's rows that lie on it; without ids, the rows' numbers."""
    if isinstance(space, PieceSpace):
        whole, count = parcel_ids(space.parents), np.bincount(space.parent)
        return [
            [f"{id} (one of {count[parent]:,} pieces)" for id in whole[parent]]
            if count[parent] > 1
            else whole[parent]
            for parent in space.parent.tolist()
        ]
    given = space.rows[space.id] if space.id else [None] * len(space.rows)
    ids: list[list[str]] = [[] for _ in range(space.size)]
    for row, (cell, id) in enumerate(zip(space.cell_of_row.tolist(), given, strict=True), start=1):
        if cell >= 0:
            ids[cell].append(f"row {row}" if pd.isna(id) else str(id))
    return ids


def _obstacle(shown: Excerpt) -> Fact:
    """Why a cell never changes, where its class or its zone is the reason."""
    land = shown.result.inputs.zoning
    is_open = (shown.scheme.convertible @ land.admits.T)[shown.start, shown.zone]
    reasons = {
        "": shown.frequency > 0,
        "its use is not open to change": ~shown.scheme.gives[shown.start],
        "it is protected": shown.is_protected,
        "its zone admits no other use": ~is_open,
    }
    codes = np.select(list(reasons.values()), np.arange(len(reasons), dtype=np.uint8))
    return Fact("Why", "Stays because", codes, list(reasons))


def _fact(
    heading: str, name: str, values: Any, worded: Callable[[Any], str], digits: int | None = None
) -> Fact:
    codes, distinct = pd.factorize(wording.rounded(values, digits) if digits else values, sort=True)
    return Fact(heading, name, codes + 1, ["", *map(worded, distinct)])
