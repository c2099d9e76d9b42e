"""What the model knows of a cell: its near surroundings, the far rings, its drivers and form."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from parcelca.errors import InputError
from parcelca.factors.composition import areas_around
from parcelca.factors.rings import Rings
from parcelca.models.evidence import Conditions, Evidence
from parcelca.models.learned.bins import Values
from parcelca.models.learned.near import among_lots, lots_around, shares_by_disc
from parcelca.space.neighbourhood import Adjacency, Neighbourhood

SECONDS_ALONG_ROADS = 4
FAR_RINGS = (1, 4, 12)
"""Their borders, as multiples of the near radius."""
MOST_CLASSES_SEEN = 8
"""The growing classes and then the largest. The cost of a fit grows with the cube of this."""
# Class shares are many and vary together, and the far ones can memorise where a boom was.
NEAR_SPREAD, FAR_SPREAD = 0.5, 0.4


class Feature(NamedTuple):
    """Features of one factor are explained together."""

    factor: str
    low: str  # A low value in plain words,
    high: str  # and a high one.
    spread: float = 1.0  # How large an effect is expected before the data are seen.
    share_of: int = -1  # The class, if it is the share of one in the surroundings.

    @classmethod
    def of_share(cls, what: str, spread: float = 1.0, k: int = -1) -> Feature:
        return cls(what, f"little {what}", f"much {what}", spread, k)


FORM = {
    "area": Feature("lot area", "small lot", "large lot", 3.0),
    "perimeter": Feature("lot perimeter", "short outline", "long outline"),
    "compactness": Feature("lot compactness", "sprawling shape", "compact shape"),
    "rectangularity": Feature("lot rectangularity", "irregular shape", "rectangular shape"),
}
FRONTAGE = Feature("frontage", "little frontage", "much frontage", 1.5)
TRAVEL = Feature("travel time", "short drive to a centre", "long drive to a centre")
SIMILAR, RELATIVE = "similar lots nearby", "size against neighbours"
AMONG_LOTS = [
    Feature(SIMILAR, "few similar lots in the same use", "many similar lots in the same use"),
    Feature(SIMILAR, "few similar lots developed", "many similar lots developed"),
    Feature(SIMILAR, "few similar lots developed", "many similar lots developed"),
    Feature(SIMILAR, "unlike its neighbours in size", "like its neighbours in size"),
    Feature(RELATIVE, "smaller than its neighbours", "larger than its neighbours"),
    Feature(RELATIVE, "smaller than developed neighbours", "larger than developed neighbours"),
    Feature("size of neighbours", "small lots nearby", "large lots nearby"),
]
AGES = (4, 10, 25)
RECENT = Feature(
    "recent building nearby", "little recent building nearby", "much recent building nearby", 0.7
)
BY_AGE = {
    "lots touching that are under 4 years old": RECENT,
    "similar lots nearby that are under 4 years old": RECENT,
    "share of buildings nearby under 4 years old": RECENT,
    "share of buildings nearby under 10 years old": RECENT,
    "share of buildings nearby under 25 years old": Feature(
        "age of neighbours", "few newer buildings nearby", "many newer buildings nearby", 0.7
    ),
    "share of land farther off built on within 10 years": Feature.of_share(
        "recent building farther off", FAR_SPREAD
    ),
}
LOT_MEASURES = (
    *("similar lots in the same use", "similar lots developed", "developed share of similar lots"),
    *("share of lots that are similar", "log size against lots", "log size against developed lots"),
    "log size of lots",
)


@dataclass(frozen=True)
class FeatureSet:
    """Which features a fit has, so that they can be measured anywhere."""

    radius: float
    """Of the neighbourhood, unless the settings name another."""
    discs: list[float]
    """The radii of the near discs but the last, which holds the whole neighbourhood."""
    rings: list[float]
    classes: list[int]
    """Those whose shares nearby are features."""
    has_form: bool
    usual_travel: float | None
    """The median seconds to a target, if there were roads."""
    has_ages: bool

    @classmethod
    def of(cls, evidence: Evidence, radius: float, reach: float, has_form: bool) -> FeatureSet:
        scheme, areas = evidence.scheme, evidence.space.areas
        held = scheme.totals(evidence.start, areas) + scheme.totals(evidence.first_map, areas)
        seen = np.flatnonzero(scheme.visible & (held > 0))
        foremost = seen[np.lexsort((-held[seen], ~evidence.growing[seen]))][:MOST_CLASSES_SEEN]
        travel = evidence.travel_cost(evidence.conditions, SECONDS_ALONG_ROADS)
        return cls(
            radius=radius,
            discs=[0.0, reach / 2] if reach else [],
            rings=[multiple * max(reach, radius) for multiple in FAR_RINGS],
            classes=sorted(foremost.tolist()),
            has_form=has_form,
            has_ages=evidence.ages is not None,
            usual_travel=None if travel is None else float(np.median(travel)),
        )


class Features:
    """A feature set on a place. The near ones come first, and alone are measured during a run."""

    def __init__(
        self, chosen: FeatureSet, evidence: Evidence, neighbourhood: Neighbourhood
    ) -> None:
        if chosen.has_form and not evidence.space.has_form:
            raise InputError(
                "it was fitted on the size and shape of parcels, which a grid lacks. Fit it with "
                "form = false."
            )
        self.evidence, self.neighbourhood, self._usual_travel = (
            evidence,
            neighbourhood,
            chosen.usual_travel,
        )
        self.radii, self.has_form = (*chosen.discs, np.inf), chosen.has_form
        self.classes, self._has_ages = np.array(chosen.classes, int), chosen.has_ages
        self.rings = Rings.of(evidence.space, chosen.rings)

    @cached_property
    def seen_by(self) -> Adjacency:
        return self.neighbourhood.transposed().adjacency

    def describe_near(self) -> list[Feature]:
        names = self.evidence.scheme.names
        shares = [Feature.of_share(f"{names[k]} nearby", NEAR_SPREAD, k) for k in self.classes]
        return [f for f in shares + AMONG_LOTS * self.has_form for _ in self.radii]

    def describe_far(self) -> list[Feature]:
        names = self.evidence.scheme.names
        rings = range(len(self.rings.radii) - 1)
        return [
            Feature.of_share(f"{names[k]} farther off", FAR_SPREAD, k)
            for k in self.classes
            for _ in rings
        ]

    def near(self, land_use: np.ndarray, cells: np.ndarray, own: np.ndarray) -> np.ndarray:
        """[feature, cell], for cells that are taken to be of the classes `own`."""
        around = self.neighbourhood, cells, land_use, self.evidence.scheme.visible, self.radii
        features = shares_by_disc(areas_around(*around), self.classes)
        if self.has_form:
            of_cells = self.evidence.scheme.takes, own, self.evidence.space.areas[cells]
            lots = among_lots(lots_around(*around), self.classes, *of_cells)
            features = np.concatenate([features, lots])
        return features.reshape(-1, len(cells))

    def far(self, land_use: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """[feature, block]"""
        shares = self.rings.shares(land_use, self.evidence.scheme.visible, blocks)
        return shares.T[self.classes].reshape(-1, len(blocks))

    def own(self, conditions: Conditions) -> list[tuple[Feature, Values]]:
        """What does not depend on the map, for all cells."""
        evidence = self.evidence
        found = [
            (self._of_driver(name), values)
            for name, values in conditions.drivers.items()
            if self.has_form or name not in evidence.shape_drivers
        ]
        if self._usual_travel is not None:
            seconds = evidence.travel_cost(conditions, SECONDS_ALONG_ROADS)
            usual = np.broadcast_to(self._usual_travel, evidence.start.shape)
            found.append((TRAVEL, usual if seconds is None else seconds))
        if self._has_ages:
            found += evidence.shared(("ages", *self.radii, *self.rings.radii), self._ages)
        if self.has_form:
            found += evidence.shared("form", self._form)
        return found

    def _of_driver(self, name: str) -> Feature:
        if (measure := self.evidence.shape_drivers.get(name)) in FORM:
            return FORM[measure]._replace(factor=name)
        return Feature(name, f"low {name}", f"high {name}")

    def _ages(self) -> list[tuple[Feature, Values]]:
        """As in BY_AGE. Without years built, all buildings count as old."""
        evidence, cells = self.evidence, np.arange(self.evidence.space.size)
        ages = np.full(len(cells), np.nan) if evidence.ages is None else evidence.ages
        # A map of ages: the classes of AGES, older, not built on, and not seen.
        age = np.searchsorted(AGES, np.nan_to_num(ages, nan=np.inf), side="right").astype(np.uint8)
        age[np.isnan(ages) & ~evidence.scheme.having("urban")[evidence.start]] = len(AGES) + 1
        age[~evidence.scheme.visible[evidence.start]] = len(AGES) + 2
        is_seen = np.arange(len(AGES) + 3) < len(AGES) + 2
        lots, similar, _ = lots_around(self.neighbourhood, cells, age, is_seen, self.radii)
        touching, near = (by_band.cumsum(axis=1) for by_band in (lots[:, 0], lots.sum(axis=1)))
        alike, built = similar.sum(axis=1).cumsum(axis=1), near[:, len(AGES)] + 1
        blocks, block = self.rings.blocks_of(cells)
        far = self.rings.shares(age, is_seen, blocks)[:, 0, :2].sum(axis=1)[block]
        values = (
            touching[:, 0],
            alike[:, 0],
            near[:, 0] / built,
            near[:, 1] / built,
            near[:, 2] / built,
            far,
        )
        return list(zip(BY_AGE.values(), values, strict=True))

    def _form(self) -> list[tuple[Feature, Values]]:
        evidence, space = self.evidence, self.evidence.space
        given = {evidence.shape_drivers.get(name) for name in evidence.conditions.drivers}
        measures = [(f, space.form(name)) for name, f in FORM.items() if name not in given]
        # Streets are gaps or ignored parcels, so frontage is the outline that no neighbour shares.
        lots, lot = space.uncut()
        is_seen, perimeter = np.zeros(lots.size, bool), lots.form("perimeter")
        is_seen[lot] = evidence.scheme.visible[evidence.start]
        borders = lots.borders(is_seen)
        cell, _, _ = Neighbourhood(lots, borders.adjacency).pairs()
        frontage = (perimeter - np.bincount(cell, borders.length, lots.size)).clip(0).round()
        scales = np.ones(lots.size), perimeter, np.sqrt(lots.areas)
        return [*measures, *((FRONTAGE, (frontage / scale)[lot]) for scale in scales)]

    def columns(self, land_use: np.ndarray, cells: np.ndarray, own: np.ndarray) -> list[Values]:
        """All features of some cells, under the conditions of the fit."""
        blocks, block = self.rings.blocks_of(cells)
        static = (values[cells] for _, values in self.as_fitted)
        return [*self.near(land_use, cells, own), *self.far(land_use, blocks)[:, block], *static]

    @cached_property
    def as_fitted(self) -> list[tuple[Feature, Values]]:
        return self.own(self.evidence.conditions)

    def names(self) -> list[str]:
        """A name of its own for each of `columns`."""
        discs = ["touching", *(f"within {radius:g} m" for radius in self.radii[1:-1]), "nearby"]
        scheme, discs = self.evidence.scheme, discs[-len(self.radii) :]
        classes = [scheme.names[k] for k in self.classes]
        near = [*classes, *(LOT_MEASURES if self.has_form else ())]
        rings = [f"from {a:g} to {b:g} m" for a, b in pairwise(self.rings.radii)]
        frontages = ["frontage", "frontage over perimeter", "frontage over root of area"]
        several = {FRONTAGE: iter(frontages)} | dict.fromkeys(BY_AGE.values(), iter(BY_AGE))
        own = [next(several[f]) if f in several else f.factor for f, _ in self.as_fitted]
        return [*map(" ".join, product(near, discs)), *map(" ".join, product(classes, rings)), *own]

    def describe(self) -> list[Feature]:
        return [*self.describe_near(), *self.describe_far(), *(f for f, _ in self.as_fitted)]
