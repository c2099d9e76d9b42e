"""The classes of a study, and what each may do."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from parcelca.errors import InputError, suggestion

Role = Literal["dynamic", "open", "urban", "fixed", "ignored"]


def label_key(label: object) -> str:
    """What all spellings of a label share: no case, padding or accents, and 1.0 as 1.

    >>> label_key(" Forêt "), label_key(1.0), label_key("01")
    ('foret', '1', '1')
    """
    text = unicodedata.normalize("NFKD", str(label)).casefold()
    # Only the accents of Latin, Greek and Cyrillic: in other scripts marks tell words apart.
    text = " ".join(re.sub("[\u0300-\u036f]", "", text).split())
    whole_number = re.fullmatch(r"([+-]?\d{1,18})(\.0*)?", text)
    return str(int(whole_number[1])) if whole_number else text


@dataclass(frozen=True)
class LandClass:
    name: str
    role: Role = "dynamic"
    codes: tuple[object, ...] = ()
    color: str | None = None
    is_later: bool = False
    """Whether it was found only on a later map. It is scored, but no model may know of it."""


@dataclass(frozen=True)
class ClassScheme:
    """Maps hold a class's position here. One more number, `unknown`, stands for no class."""

    classes: tuple[LandClass, ...]
    indistinct: tuple[int, ...] = ()
    """Classes that maps from a year built cannot tell apart. Models see them as one."""

    @property
    def names(self) -> list[str]:
        return [land_class.name for land_class in self.classes]

    @property
    def known_names(self) -> list[str]:
        """Without the classes of later maps, which come last."""
        return [land_class.name for land_class in self.classes if not land_class.is_later]

    @property
    def unknown(self) -> int:
        return len(self.classes)

    @property
    def size(self) -> int:
        """The length of an array by class, `unknown` included."""
        return len(self.classes) + 1

    def having(self, *roles: Role) -> np.ndarray:
        """For each class, whether it has one of the roles."""
        return np.array([*(land_class.role in roles for land_class in self.classes), False])

    @property
    def gives(self) -> np.ndarray:
        return self.having("dynamic", "open")

    @property
    def takes(self) -> np.ndarray:
        return self.having("dynamic", "urban")

    @property
    def visible(self) -> np.ndarray:
        return self.scored & ~np.array([*(c.is_later for c in self.classes), False])

    @property
    def scored(self) -> np.ndarray:
        return self.having("dynamic", "open", "urban", "fixed")

    @property
    def convertible(self) -> np.ndarray:
        """[m, k]: whether the roles let m become k."""
        return np.outer(self.gives, self.takes) & ~np.eye(self.size, dtype=bool)

    def number(self, name: str) -> int:
        """The position of the class that a setting names."""
        keys = [label_key(known) for known in self.names]
        if label_key(name) not in keys:
            raise InputError(f"there is no class '{name}'. {suggestion(name, self.names)}")
        return keys.index(label_key(name))

    def by_class(self, values: Mapping[str, float], default: float) -> np.ndarray:
        """Settings by class name as an array."""
        array = np.full(self.size, default, float)
        for name, value in values.items():
            array[self.number(name)] = value
        return array

    def named(self, numbers: np.ndarray) -> pd.Categorical:
        """A map with names for numbers, and no value for `unknown`."""
        codes = np.where(numbers == self.unknown, -1, numbers.astype(np.int8))
        return pd.Categorical.from_codes(codes, self.names)

    def totals(self, numbers: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """The area of each class on a map."""
        return np.bincount(numbers, areas, self.size)
