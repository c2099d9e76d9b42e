"""The classes of a study, and what each may do."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from parcelca.errors import InputError, suggestion

Role = Literal["dynamic", "open", "urban", "fixed", "ignored"]


def spelling(label: object) -> str:
    """A label without case, padding or accents, and 1.0 as 1.

    >>> spelling(" Forêt "), spelling(1.0), spelling("01")
    ('foret', '1', '01')
    """
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    text = unicodedata.normalize("NFKD", str(label)).casefold()
    # Only the accents of Latin, Greek and Cyrillic: in other scripts marks tell words apart.
    text = " ".join(re.sub("[\u0300-\u036f\u200b\ufeff]", "", text).split())
    return re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", text)


def label_key(label: object) -> str:
    """Its spelling, and a whole number without its leading zeros."""
    return re.sub(r"^(-?)0+(?=\d+$)", r"\1", spelling(label))


def match_labels(labels: Iterable[object], known: Iterable[object]) -> np.ndarray:
    """Each label's position among the known ones, or -1.

    Leading zeros count only where either side has two codes that differ by nothing else.

    >>> match_labels(["01", "0130", "130"], [1, 130]).tolist()
    [0, -1, 1]
    """
    own = [spelling(label) for label in labels]
    exact = {spelling(label): at for at, label in enumerate(known)}
    counts = Counter(map(label_key, set(own))) | Counter(map(label_key, exact))
    loose = {key: at for text, at in exact.items() if counts[key := label_key(text)] == 1}
    return np.array([exact.get(text, loose.get(label_key(text), -1)) for text in own], int)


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

    @cached_property
    def gives(self) -> np.ndarray:
        return self.having("dynamic", "open")

    @cached_property
    def takes(self) -> np.ndarray:
        return self.having("dynamic", "urban")

    @cached_property
    def visible(self) -> np.ndarray:
        return self.scored & ~np.array([*(c.is_later for c in self.classes), False])

    @cached_property
    def scored(self) -> np.ndarray:
        return self.having("dynamic", "open", "urban", "fixed")

    @cached_property
    def convertible(self) -> np.ndarray:
        """[m, k]: whether the roles let m become k."""
        return np.outer(self.gives, self.takes) & ~np.eye(self.size, dtype=bool)

    def number(self, name: str) -> int:
        """The position of the class that a setting names."""
        if (k := int(match_labels([name], self.names)[0])) < 0:
            raise InputError(f"there is no class '{name}'. {suggestion(name, self.names)}")
        return k

    def numbers_of(self, labels: Iterable[object]) -> np.ndarray:
        """The class that lists each of a column's labels, or `unknown`."""
        numbers = [k for k, c in enumerate(self.classes) for _ in c.codes]
        codes = [code for c in self.classes for code in c.codes]
        return np.array([*numbers, self.unknown])[match_labels(labels, codes)]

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
