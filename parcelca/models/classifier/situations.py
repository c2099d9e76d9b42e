"""A cell's situation as a string of bits, each a yes/no fact that a rule can ask for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.errors import InputError, suggestion
from parcelca.factors.classes import ClassScheme
from parcelca.factors.drivers import Drivers, Encoding
from parcelca.runtime.compiled import inner, kernel
from parcelca.space.neighbourhood import Adjacency, links, neighbour

# Each class has a bit for exceeding each of so many equal parts of the neighbours' area.
PARTS = 4
SHARES = ("", "a quarter", "half", "three quarters")


class Surroundings(NamedTuple):
    """All that kernels need to tell a cell's situation on any map."""

    attributes: np.ndarray  # [cell, word]: the bits that never change.
    adjacency: Adjacency
    areas: np.ndarray
    visible: np.ndarray


class Attribute(NamedTuple):
    """A driver above a cut, or equal to a level."""

    driver: str
    value: float | str
    adjacent: bool | None = None
    """If set, the fact is that some touching cell gives this answer."""

    def holds(self, drivers: Drivers) -> np.ndarray:
        values = drivers[self.driver]
        return values == self.value if isinstance(values, pd.Categorical) else values > self.value

    def wording(self) -> tuple[str, str]:
        """For no and for yes."""
        if isinstance(self.value, float):
            cut = np.format_float_positional(self.value, trim="-")
            no, yes = f"{self.driver} is at most {cut}", f"{self.driver} is above {cut}"
        else:
            no, yes = f"{self.driver} is not {self.value}", f"{self.driver} is {self.value}"
        if self.adjacent is None:
            return no, yes
        whose = yes if self.adjacent else no
        return f"it touches no land whose {whose}", f"it touches land whose {whose}"


@dataclass(frozen=True)
class Facts:
    """The meaning of the bits: classes among the neighbours, attributes, then protected land."""

    scheme: ClassScheme
    attributes: list[Attribute]

    @classmethod
    def fit(
        cls,
        scheme: ClassScheme,
        drivers: Drivers,
        cells: np.ndarray,
        classes: int,
        cuts: Mapping[str, Sequence[float]],
    ) -> Facts:
        """Cut numeric drivers into `classes` of equally many cells, unless `cuts` names them."""
        levels = Encoding.fit(drivers, cells).levels
        numeric = [name for name in drivers if name not in levels]
        for name in cuts:
            if name not in numeric:
                raise InputError(f"cuts: no numeric driver '{name}'. {suggestion(name, numeric)}")
        attributes = []
        for name, values in drivers.items():
            if name in levels:
                own = [Attribute(name, level) for level in levels[name]]
            else:
                at = sorted(set(cuts[name])) if name in cuts else _cuts(values, cells, classes)
                own = [Attribute(name, float(cut)) for cut in at]
            attributes += own
            if len(own) == 1:  # A yes/no attribute. What can be adjacent is its rarer side.
                is_rare = bool(own[0].holds(drivers).mean() <= 0.5)
                attributes.append(own[0]._replace(adjacent=is_rare))
        return cls(scheme, attributes)

    def wording(self) -> list[tuple[str, str]]:
        """For each bit, what 0 and 1 say."""
        around = [
            (
                f"at most {share} of the land around is {k}",
                f"over {share} of the land around is {k}",
            )
            if share
            else (f"no neighbour is {k}", f"a neighbour is {k}")
            for k in self.scheme.known_names
            for share in SHARES
        ]
        protected = "it touches no protected land", "it touches protected land"
        return [*around, *(attribute.wording() for attribute in self.attributes), protected]

    def attribute_bits(
        self, drivers: Drivers, is_protected: np.ndarray, touching: Adjacency, is_seen: np.ndarray
    ) -> np.ndarray:
        """[cell, word], with the neighbours' bits left at 0."""

        def answers() -> Iterator[np.ndarray]:
            for attribute in self.attributes:
                holds = attribute.holds(drivers)
                if attribute.adjacent is not None:
                    holds = _touches((holds == attribute.adjacent) & is_seen, touching)
                yield holds
            yield _touches(is_protected & is_seen, touching)

        words = np.zeros((len(is_seen), -(-len(self.wording()) // 64)), np.uint64)
        for bit, answer in enumerate(answers(), PARTS * len(self.scheme.known_names)):
            words.view(np.uint8)[:, bit // 8] |= answer.view(np.uint8) << bit % 8
        return words


def packed(bits: np.ndarray) -> np.ndarray:
    """Rows of bits as rows of 64-bit words."""
    padded = np.pad(bits, [(0, 0), (0, -bits.shape[1] % 64)])
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def situations(
    surroundings: Surroundings, land_use: np.ndarray, cells: np.ndarray, facts: int
) -> np.ndarray:
    """[fact, cell]: 0 or 1."""
    words = _situations(surroundings, land_use, cells).view(np.uint8)
    return np.unpackbits(words, axis=1, count=facts, bitorder="little").T.copy()


def _cuts(values: np.ndarray, cells: np.ndarray, classes: int) -> list[float]:
    """Quantiles, rounded as far as the gaps between them allow."""
    low, high = values.min(), values.max()
    quantiles = np.quantile(values[cells], np.arange(1, classes) / classes, method="lower")
    at = np.unique(quantiles[quantiles < high]).astype(float)
    if not len(at):  # Nearly all cells have the highest value.
        at = np.array([values.max(where=values < high, initial=low)], float)
    gaps = np.diff([low, *at, high])
    gaps[gaps == 0] = np.inf
    nearest = np.minimum(gaps[:-1], gaps[1:])
    return [
        round(cut, int(np.ceil(-np.log10(gap / 2))))
        for cut, gap in zip(at.tolist(), nearest, strict=True)
        if np.isfinite(gap)
    ]


@inner
def read_situation(
    surroundings: Surroundings, land_use: np.ndarray, cell: int, area: np.ndarray, words: np.ndarray
) -> None:
    """Write a cell's bits into `words`. `area` is scratch, with a place for each class."""
    total = 0.0
    for k in range(len(area)):
        area[k] = 0
    for link in links(surroundings.adjacency, cell):
        other = neighbour(surroundings.adjacency, cell, link)
        if other >= 0 and surroundings.visible[land_use[other]]:
            area[land_use[other]] += surroundings.areas[other]
            total += surroundings.areas[other]
    for word in range(len(words)):
        words[word] = surroundings.attributes[cell, word]
    # Classes of later maps have no bits. They have no area either, so they would set none.
    for bit in range(min(PARTS * (len(area) - 1), 64 * len(words))):
        exceeds = PARTS * area[bit // PARTS] > bit % PARTS * total
        words[bit // 64] |= np.uint64(exceeds) << np.uint64(bit % 64)


@kernel
def _situations(surroundings: Surroundings, land_use: np.ndarray, cells: np.ndarray) -> np.ndarray:
    words = np.empty((len(cells), surroundings.attributes.shape[1]), np.uint64)
    area = np.empty(len(surroundings.visible))
    for row, cell in enumerate(cells):
        read_situation(surroundings, land_use, cell, area, words[row])
    return words


@kernel
def _touches(marked: np.ndarray, touching: Adjacency) -> np.ndarray:
    touches = np.zeros(len(marked), np.bool_)
    for cell in range(len(marked)):
        for link in links(touching, cell):
            other = neighbour(touching, cell, link)
            touches[cell] |= other >= 0 and marked[other]
    return touches
