"""What a report says of a cell that is picked, and the words by which it can be found."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps.factor_layers import REASONS, Factor
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.packing import pack
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace

HOMES = {
    "homes_new": "New homes, mean",
    "capacity_available": "Room for homes",
    "homes_now": "Homes now",
}

Fact = dict[str, Any]


def list_facts(
    base: ResultMap, scenarios: dict[str, ResultMap], factors: list[Factor]
) -> Iterator[Fact]:
    """A fact with a `study` is shown only beside the maps of that one: 0 for the base."""
    column = base.column
    yield _fact("", "Area", wording.rounded(base.hectares), _in_hectares)
    yield _fact("", f"Use in {base.first}", column("start"))
    if tracts := base.result.inputs.tracts_in(base.first):
        areas = tracts.areas[tracts.tract[base.cells]] / SQUARE_METRES_PER_HA
        areas = wording.rounded(np.where(areas > base.hectares, areas, np.nan))
        yield _fact("", "Then part of a tract of", areas, _in_hectares)
    for study, (name, mapped) in enumerate([("", base), *scenarios.items()]):
        for fact in _outcome(mapped, f"Under “{wording.plain(name)}”" if study else ""):
            yield fact | {"study": study}
    if "observed" in base.result.columns:
        yield _fact("What happened", f"Observed in {base.last}", column("observed"))
        kinds = [label.partition(":")[0] for label, _ in palette.AGREEMENT_CLASSES.values()]
        agreement = column("agreement").rename_categories(["", *kinds])
        yield _fact("What happened", "Agreement", agreement)
    for name, mapped in ({wording.BASE_STUDY: base} | scenarios).items() if scenarios else ():
        frequency = mapped.column("freq_change")
        yield _fact("Share of runs", wording.plain(name), frequency, wording.percent)
    for factor in factors:
        if isinstance(factor.values, pd.Categorical):
            yield _fact("Factors", factor.name, factor.values)
        else:
            yield _fact("Factors", factor.name, wording.rounded(factor.numbers), factor.word)


def _outcome(mapped: ResultMap, heading: str) -> Iterator[Fact]:
    names, column, runs = mapped.scheme.names, mapped.column, mapped.runs

    def in_runs(frequency: float) -> str:
        if abs(frequency * runs - round(frequency * runs)) > 1e-3:  # Some built only a part.
            return f"{wording.percent(frequency)} (some in part)"
        return f"{round(frequency * runs):,} of {runs:,} ({wording.percent(frequency)})"

    yield _fact(heading, "Runs with change", column("freq_change"), in_runs)
    for k in mapped.growing if len(mapped.growing) > 1 else ():
        to_class, name = mapped.frequency_of_becoming(k), f"… to {wording.spaced(names[k])}"
        yield _fact(heading, name, to_class, lambda share: in_runs(share) if share else "")
    yield from _plan(mapped, heading)
    yield _fact(heading, "Likely year", column("year"))
    yield _fact(heading, f"Consensus for {mapped.last}", column("simulated"))
    yield _fact(heading, "Stays because", obstacles := _obstacles(mapped))
    for name in REASONS:
        if name in mapped.result.columns:
            reasons = pd.Series(column(name)).where(obstacles.codes == 0).array
            yield _fact(heading, f"{name.capitalize()} its chance", reasons)


def _plan(mapped: ResultMap, heading: str) -> Iterator[Fact]:
    column, inputs = mapped.column, mapped.result.inputs
    if mapped.has_homes:
        for name, label in HOMES.items():
            homes = wording.rounded(column(name).astype(float))
            yield _fact(heading, label, np.where(homes > 0, homes, np.nan), wording.figure)
    is_part = column("buildable_ha") < mapped.hectares * 0.999
    if is_part.any():
        left = np.where(is_part, wording.rounded(column("buildable_ha")), np.nan)
        yield _fact(heading, "Can be built on", left, _in_hectares)
    for name, cover in inputs.constraints.items():
        shares = cover.on_all(inputs.space.size)[mapped.cells].round(3)
        label = f"Under {wording.spaced(name)}"
        yield _fact(heading, label, np.where(shares > 0, shares, np.nan), wording.percent)


def _in_hectares(area: float) -> str:
    return f"{wording.figure(area)} ha"


def _fact(
    heading: str, name: str, values: Any, word: Callable[[Any], str] = wording.spaced
) -> Fact:
    """Each distinct value is worded once. An empty text is not shown."""
    is_coded = isinstance(values, pd.Categorical)
    codes, distinct = (values.codes, values.categories) if is_coded else pd.factorize(values, True)
    texts = ["", *map(word, distinct)]
    return {"heading": heading, "name": name, "codes": pack(codes + 1), "texts": texts}


def _obstacles(mapped: ResultMap) -> pd.Categorical:
    """Why a cell never changes, where its class or its zone is the reason."""
    inputs, zoning = mapped.result.inputs, mapped.result.inputs.zoning
    is_open = (mapped.scheme.convertible @ zoning.admits.T)[mapped.start, mapped.zone]
    reasons = {
        "": mapped.column("freq_change") > 0,
        "its use is not open to change": ~mapped.scheme.gives[mapped.start],
        "it is protected": zoning.protected[mapped.zone],
        "too little of it can be built on": inputs.buildable.is_closed[mapped.cells],
        "its zone admits no other use": ~is_open,
    }
    if mapped.has_homes:
        reasons[""] |= mapped.column("homes_new") > 0
        reasons["no street reaches it"] = mapped.column("capacity_landlocked") > 0
    codes = np.select(list(reasons.values()), np.arange(len(reasons), dtype=np.int8))
    return pd.Categorical.from_codes(codes, list(reasons))


def parcel_ids(space: CellSpace) -> list[list[str]]:
    """For each cell, the ids of the input's rows that lie on it; without ids, the rows' numbers."""
    if isinstance(space, PieceSpace):
        whole, count = parcel_ids(space.parents), np.bincount(space.parent)
        return [
            [f"{id} (one of {count[p]:,} pieces)" if count[p] > 1 else id for id in whole[p]]
            for p in space.parent.tolist()
        ]
    assert isinstance(space, ParcelSpace)
    given = space.rows[space.id].tolist() if space.id else [None] * len(space.rows)
    ids = [f"row {row}" if pd.isna(id) else str(id) for row, id in enumerate(given, start=1)]
    return texts_by_cell(space, ids)


def texts_by_cell(space: CellSpace, by_row: Any) -> list[list[str]]:
    """For each cell, the texts of the input's rows that lie on it, but for empty ones."""
    if isinstance(space, PieceSpace):
        whole = texts_by_cell(space.parents, by_row)
        return [whole[p] for p in space.parent.tolist()]
    assert isinstance(space, ParcelSpace)
    texts: list[list[str]] = [[] for _ in range(space.size)]
    for cell, text in zip(space.cell_of_row.tolist(), by_row, strict=True):
        if cell >= 0 and text:
            texts[cell].append(text)
    return texts
