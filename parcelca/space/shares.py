"""How each cell is divided among the values of another layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# A value that covers less of a cell than this has only brushed its border.
SLIVER = 0.02


@dataclass(frozen=True)
class Shares:
    """The share of each cell (row) that each value (column) covers."""

    matrix: sparse.csr_array
    values: pd.Index

    @classmethod
    def of_pieces(
        cls, cells: int, cell: np.ndarray, value: np.ndarray | pd.Series, share: np.ndarray
    ) -> Shares:
        """Sum pieces, each a share of a cell with one value. Missing values cover nothing."""
        code, values = pd.factorize(value, sort=True)
        known = code >= 0
        places = cell[known].astype(np.int32), code[known].astype(np.int32)
        matrix = sparse.csr_array((share[known], places), shape=(cells, len(values)))
        return cls(matrix, pd.Index(values))

    @classmethod
    def of_rows(cls, cells: int, cell_of_row: np.ndarray, values: Any) -> Shares:
        """Split each cell evenly among its rows that have a value."""
        column = pd.Series(values)
        rows = np.flatnonzero((cell_of_row >= 0) & column.notna().to_numpy())
        cell = cell_of_row[rows]
        return cls.of_pieces(cells, cell, column.iloc[rows], 1 / np.bincount(cell)[cell])

    def renamed(self, names: Sequence[str | None]) -> Shares:
        """Give each value a name. Values of one name add up, and those without one are dropped."""
        code, values = pd.factorize(np.array(names, object), sort=True)
        kept = np.flatnonzero(code >= 0)
        ones, shape = np.ones(len(kept), self.matrix.dtype), (len(code), len(values))
        places = kept.astype(np.int32), code[kept].astype(np.int32)
        return Shares(self.matrix @ sparse.csr_array((ones, places), shape), pd.Index(values))

    def of_values(self, positions: np.ndarray) -> Shares:
        """Only some of the values, in the order given."""
        return Shares(self.matrix[:, positions], self.values[positions])

    def rarest_first(self) -> Shares:
        """The values by rising extent and then by their first cell, so no name settles a tie."""
        if np.diff(self.matrix.indptr).max() <= 1:
            return self
        columns = self.matrix.tocsc()
        first_cell = np.append(columns.indices, 0)[columns.indptr[:-1]]
        return self.of_values(np.lexsort((first_cell, columns.sum(axis=0).round(6))))

    def covered(self, which: np.ndarray | None = None) -> np.ndarray:
        """The share of each cell under the chosen values, or under any."""
        chosen = np.ones(len(self.values), bool) if which is None else which
        return np.minimum(self.matrix @ chosen.astype(self.matrix.dtype), 1)

    def mean(self) -> np.ndarray:
        """The mean of numeric values by area; NaN where there is none."""
        with np.errstate(invalid="ignore"):
            return self.matrix @ self.values.to_numpy(float) / self.matrix.sum(axis=1)

    def largest(self, *, gaps_compete: bool) -> pd.Categorical:
        """The value that covers most of each cell, or the first of equals.

        If gaps compete, it must beat the bare rest.
        """
        matrix = self.matrix
        counts = np.diff(matrix.indptr)
        codes = np.full(len(counts), -1, np.int32)
        filled = counts > 0
        # Rounded, so that noise does not settle an even split.
        share = top = total = matrix.data.round(6)
        winner = matrix.indices
        if counts.max() > 1:
            starts = matrix.indptr[:-1][filled]
            top, total = np.maximum.reduceat(share, starts), np.add.reduceat(share, starts)
            is_top = share == np.repeat(top, counts[filled])
            winner = np.minimum.reduceat(np.where(is_top, winner, len(self.values)), starts)
        codes[filled] = np.where(top >= (1 - total if gaps_compete else SLIVER), winner, -1)
        return pd.Categorical.from_codes(codes, self.values, validate=False)
