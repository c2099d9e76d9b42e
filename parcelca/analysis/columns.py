"""A result's value at each cell. Every file, map and table of cells reads these columns."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.validation import Validation
from parcelca.engine.simulation import Changes
from parcelca.factors.classes import ClassScheme
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.pieces import PieceSpace
from parcelca.space.transfer import Transfer

CLASS_COLUMNS = ("start", "simulated", "observed")
"""Categorical. Their code for no class, -1, also indexes the `unknown` of an array by class."""
AMOUNTS = (
    *("buildable_ha", "homes_now", "capacity", "capacity_available", "capacity_landlocked"),
    "homes_new",
)
"""These add up over cells."""


class Columns(Mapping[str, Any]):
    """The columns of result.gpkg. Each is derived when asked for: one can take 400 MB."""

    def __init__(
        self,
        scheme: ClassScheme,
        ensemble: Ensemble,
        simulated: Changes,
        validation: Validation | None,
        of_plan: Mapping[str, np.ndarray],
        of_model: Mapping[str, Any],
    ) -> None:
        self._derive: dict[str, Callable[[], Any]] = {
            "start": lambda: scheme.named(ensemble.start),
            "simulated": lambda: scheme.named(simulated.applied_to(ensemble.start)),
            "freq_change": ensemble.frequency_of_change,
            **{f"freq_{n}": partial(ensemble.frequency_of, k) for k, n in enumerate(scheme.names)},
            "year": partial(_likely_year, ensemble),
            "buildable_ha": lambda: of_plan["buildable_m2"] / SQUARE_METRES_PER_HA,
            **{name: partial(of_plan.get, name) for name in AMOUNTS if name in of_plan},
        }
        if validation:
            self._derive["observed"] = partial(scheme.named, validation.observed)
            self._derive["agreement"] = partial(validation.agreement, simulated)
        self._derive |= {name: partial(of_model.get, name) for name in of_model}

    def __getitem__(self, name: str) -> Any:
        return self._derive[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._derive

    def __iter__(self) -> Iterator[str]:
        return iter(self._derive)

    def __len__(self) -> int:
        return len(self._derive)


class RunColumns(NamedTuple):
    """One run's value at each cell."""

    scheme: ClassScheme
    start: np.ndarray
    run: Changes
    buildable_m2: np.ndarray

    @property
    def names(self) -> list[str]:
        homes = [] if self.run.homes is None else ["homes_new"]
        return ["start", "simulated", "year", "changed_ha", *homes]

    def derive(self, name: str) -> Any:
        start, run = self.start, self.run
        if name in CLASS_COLUMNS:
            return self.scheme.named(start if name == "start" else run.applied_to(start))
        if name == "year":
            year = np.zeros(len(start), np.int16)
            year[run.cells] = run.years
            return pd.arrays.IntegerArray(year, year == 0)
        amounts = np.zeros(len(start))
        if name == "changed_ha":
            areas = self.buildable_m2[run.cells] if run.areas is None else run.areas
            amounts[run.cells] = areas / SQUARE_METRES_PER_HA
        elif run.homes is not None:
            np.add.at(amounts, run.homes["cell"], run.homes["homes"])
        return amounts


def table_of(space: CellSpace, columns: dict[str, Any]) -> Any:
    """The columns with a row for each input feature, or for each cell of a grid."""
    table = space.to_table(columns)
    for name, values in columns.items():
        if name in (*AMOUNTS, "changed_ha"):
            table[name] = space.shared_among_rows(table[name].fillna(0))
        elif name.startswith("freq_"):
            table[name] = table[name].fillna(0)  # A row that was set aside never changes.
        elif isinstance(values, pd.Categorical) and space.has_form:
            table[name] = table[name].astype(values.categories.dtype)
    return table


def sum_up_pieces(space: PieceSpace, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of the parcels that the pieces were cut from.

    Amounts are sums, other numbers are means by buildable area, and the year is the mean over the
    land that changed. Classes and other text are those of the largest piece of the class that is
    simulated on most of the parcel, so that a row's `simulated` and `agreement` fit together.
    """
    parent, areas, buildable = space.parent, space.areas, columns["buildable_ha"]
    buildable = np.where(np.bincount(parent, buildable)[parent] > 0, buildable, areas)

    def mean(values: Any, weights: np.ndarray) -> np.ndarray:
        numbers = pd.Series(values).to_numpy(float, na_value=np.nan)
        weights = weights * ~np.isnan(numbers)
        with np.errstate(invalid="ignore"):
            total = np.bincount(parent, weights * np.nan_to_num(numbers))
            return total / np.bincount(parent, weights)

    simulated = columns["simulated"].codes
    class_area = pd.Series(areas).groupby([parent, simulated]).transform("sum").to_numpy()
    leading_first = np.lexsort((-areas, -class_area))
    leading = leading_first[np.unique(parent[leading_first], return_index=True)[1]]
    summed = {
        name: mean(values, buildable) if pd.api.types.is_float_dtype(values) else values[leading]
        for name, values in columns.items()
    }
    summed |= {name: np.bincount(parent, columns[name]) for name in AMOUNTS if name in columns}
    year = mean(columns["year"], buildable * columns["freq_change"])
    return summed | {
        "year": pd.array(year.round(), dtype="Int16"),
        "pieces": pd.array(np.bincount(parent), dtype="Int32"),
        "simulated_share": mean(simulated != columns["start"].codes, buildable),
    }


def move_columns(
    columns: Mapping[str, Any], scheme: ClassScheme, transfer: Transfer
) -> dict[str, Any]:
    """The columns on other cells, with the shares that change and overlap."""
    numbers = {
        name: np.arange(scheme.size, dtype=np.uint8)[columns[name].codes]
        for name in CLASS_COLUMNS
        if name in columns
    }
    moved = {
        name: scheme.named(transfer.classes(values, unknown=scheme.unknown))
        for name, values in numbers.items()
    }
    if "covered_share" not in columns:
        columns = _over_whole_cells(columns, numbers, scheme, transfer.source.areas)
    frequencies = (name for name in columns if name.startswith("freq_"))
    for name in (*frequencies, "simulated_share", "covered_share"):
        moved[name] = transfer.frequencies(columns[name]).clip(0, 1)
    for name in (name for name in AMOUNTS if name in columns):
        moved[name] = transfer.overlap @ (columns[name] / transfer.source.areas)
    often, year = columns["freq_change"], columns["year"].to_numpy(float, na_value=0)
    with np.errstate(invalid="ignore"):
        year = transfer.overlap @ (year * often) / (transfer.overlap @ often)
    return moved | {"year": pd.array(year.round(), dtype="Int16")}


def _over_whole_cells(
    columns: Mapping[str, Any],
    classes: Mapping[str, np.ndarray],
    scheme: ClassScheme,
    areas: np.ndarray,
) -> Mapping[str, Any]:
    """A result's shares are of the buildable land. The rest of a cell stays as it is."""
    part, start = columns["buildable_ha"] * SQUARE_METRES_PER_HA / areas, classes["start"]
    shares = {
        "freq_change": part * columns["freq_change"],
        "simulated_share": part * columns.get("simulated_share", classes["simulated"] != start),
        "covered_share": np.ones(len(areas)),
    }
    for k, name in enumerate(scheme.names):
        shares[f"freq_{name}"] = part * columns[f"freq_{name}"] + (1 - part) * (start == k)
    return {name: columns[name] for name in ("year", *AMOUNTS) if name in columns} | shares


def _likely_year(ensemble: Ensemble) -> pd.arrays.IntegerArray:
    year = np.zeros(len(ensemble.start), np.int16)
    year[ensemble.cells] = np.nan_to_num(ensemble.year_of_change()[ensemble.cells]).round()
    return pd.arrays.IntegerArray(year, year == 0)
