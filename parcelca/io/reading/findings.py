"""What reading a study's inputs brings to light."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parcelca.errors import Problems
from parcelca.factors.classes import ClassScheme
from parcelca.space.cellspace import CellSpace

MOST_FLAGGED = 10_000


class Flagged(NamedTuple):
    """Some cells that share a fault."""

    problem: str
    space: CellSpace
    cells: np.ndarray


@dataclass
class Findings:
    """Filled in as far as the reading gets."""

    problems: Problems = field(default_factory=Problems)
    notes: list[str] = field(default_factory=list)
    flagged: list[Flagged] = field(default_factory=list)
    space: CellSpace | None = None
    scheme: ClassScheme | None = None
    maps: dict[int, np.ndarray] = field(default_factory=dict)

    def flag(self, problem: str, space: CellSpace, cells: np.ndarray) -> None:
        if len(cells):
            self.flagged.append(Flagged(problem, space, cells[:MOST_FLAGGED].copy()))
