"""The classes and drivers that a model is fitted on, and how a study's own are matched to them."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parcelca.engine.inputs import Rescore, Rule
from parcelca.errors import InputError, listed, suggestion
from parcelca.factors.classes import ClassScheme, LandClass, label_key, match_labels
from parcelca.models.evidence import Conditions, Evidence, Outlook, Period
from parcelca.space.cellspace import CellSpace

UNKNOWN_LEVEL = "(unknown)"


@dataclass(frozen=True)
class NumericDriver:
    low: float
    median: float
    high: float
    shape: str | None
    """The measure of form that it is, if any."""


@dataclass(frozen=True)
class CategoricalDriver:
    levels: list[str]
    digest: str
    """Of the whole layer, by which it is known again."""


@dataclass(frozen=True)
class Signature:
    """What a fit takes. Its arrays follow the order of these classes and drivers."""

    scheme: ClassScheme
    class_areas: list[float]
    drivers: dict[str, NumericDriver | CategoricalDriver]
    has_form: bool
    typical_area: float

    @classmethod
    def of(cls, evidence: Evidence) -> Signature:
        drivers: dict[str, NumericDriver | CategoricalDriver] = {}
        for name, values in evidence.conditions.drivers.items():
            if isinstance(values, pd.Categorical):
                drivers[name] = CategoricalDriver(list(values.categories), _digest(values))
            else:
                ends = values.min(), np.median(values[:: len(values) // 100_000 + 1]), values.max()
                low, median, high = map(float, ends)
                drivers[name] = NumericDriver(low, median, high, evidence.shape_drivers.get(name))
        scheme, space = evidence.scheme, evidence.space
        classes = tuple(LandClass(c.name, c.role, is_later=c.is_later) for c in scheme.classes)
        areas = scheme.totals(evidence.start, space.areas).round().tolist()
        own = ClassScheme(classes, scheme.indistinct)
        return cls(own, areas, drivers, space.has_form, evidence.typical_area)


class Adapter:
    """Shows a study to a model in the terms of its signature, and turns its rule back."""

    def __init__(self, signature: Signature, study: Evidence, shared: Collection[str] = ()) -> None:
        self.signature, self.study, self.notes = signature, study, list[str]()
        self._seen_as = self._match_classes()
        self._is_same = np.array_equal(self._seen_as, np.arange(signature.scheme.size))
        self._foreign = self._foreign_categories(shared)
        self.evidence = self.see(study, self.notes)
        """The study as the model sees it."""
        self.notes += self._unused_and_unlike()

    def see(self, evidence: Evidence, notes: list[str]) -> Evidence:
        """The study area, now or in the past, as the model sees it."""
        training, specs = evidence.training, self.signature.drivers.items()
        if training is not None:
            before, after = self._seen(training.before), self._seen(training.after)
            training = replace(training, before=before, after=after)
        return replace(
            evidence,
            scheme=self.signature.scheme,
            start=self._seen(evidence.start),
            training=training,
            conditions=self._conditions(evidence.conditions, evidence.space, notes),
            shape_drivers={
                n: d.shape for n, d in specs if isinstance(d, NumericDriver) and d.shape
            },
        )

    def see_period(self, period: Period) -> Period:
        return replace(
            period, evidence=self.see(period.evidence, []), after=self._seen(period.after)
        )

    def outlook(self, outlook: Outlook, notes: list[str]) -> Outlook:
        """The outlook as the model sees it. What is odd in other drivers goes into `notes`."""
        conditions, demand = self.evidence.conditions, outlook.demand
        if outlook.conditions is not self.study.conditions:

            def as_seen() -> tuple[Conditions, list[str]]:
                said: list[str] = []
                return self._conditions(outlook.conditions, self.study.space, said), said

            conditions, said = self.evidence.shared("as seen", as_seen, under=outlook.conditions)
            notes += said
        if demand is not None:
            size = self.signature.scheme.size
            total = np.bincount(self._seen_as, np.nan_to_num(demand), size)
            is_open = np.bincount(self._seen_as, np.isnan(demand), size) > 0
            demand = np.where(is_open & (total <= 0), np.nan, total)
        return replace(outlook, conditions=conditions, demand=demand)

    def rule(self, rule: Rule) -> Rule:
        """A model's rule for the study's own classes."""
        if self._is_same:
            return rule
        seen_as, start, size = self._seen_as, self.study.start, self.signature.scheme.size
        # Between two classes that the model sees as one, it expects no change.
        counts = (seen_as[:, None] != seen_as) | np.eye(len(seen_as), dtype=bool)

        def rescorer(cells: np.ndarray, run: int) -> Rescore:
            assert rule.rescorer is not None
            inner, seen = rule.rescorer(cells, run), np.zeros((0, size), np.float32)

            def rescore(year: int, land_use: np.ndarray, scores: np.ndarray) -> np.ndarray | slice:
                nonlocal seen
                if len(seen) < len(cells):
                    seen = np.zeros((len(cells), size), np.float32)
                    for k, column in enumerate(() if rule.rescores_all else seen_as):
                        np.maximum(seen[:, column], scores[:, k], out=seen[:, column])
                rows = inner(year, seen_as.take(land_use), seen)
                scores[rows] = seen[rows][:, seen_as] * counts[land_use[cells[rows]]]
                return rows

            return rescore

        effect, flows = rule.effect, rule.expected_flows
        if flows is not None:
            areas = self.study.scheme.totals(start, self.study.space.areas)
            share = areas / np.maximum(np.bincount(seen_as, areas)[seen_as], 1e-9)
            flows = flows[np.ix_(seen_as, seen_as)] * share[:, None] / np.bincount(seen_as)[seen_as]
        return replace(
            rule,
            score=lambda cells: rule.score(cells)[:, seen_as] * counts[start[cells]],
            rescorer=rescorer if rule.rescorer else None,
            effect=None if effect is None else effect[:, seen_as][:, :, seen_as],
            expected_flows=flows,
        )

    def _seen(self, land_use: np.ndarray) -> np.ndarray:
        return land_use if self._is_same else self._seen_as[land_use]

    def _match_classes(self) -> np.ndarray:
        """For each of the study's classes the model's: by name, or else the largest in its role."""
        own, fitted = self.study.scheme, self.signature.scheme
        gives, takes, class_areas = fitted.gives, fitted.takes, self.signature.class_areas
        seen_as = np.full(own.size, fitted.unknown, np.uint8)
        for k, named in enumerate(match_labels(own.names, fitted.names).tolist()):
            can_stand_in = (gives >= own.gives[k]) & (takes >= own.takes[k])
            can_stand_in &= fitted.visible == own.visible[k]
            match: int | None = named
            if named < 0 or not can_stand_in[named]:
                alike = can_stand_in & (gives == own.gives[k]) & (takes == own.takes[k])
                options = np.flatnonzero(alike if alike.any() else can_stand_in)
                match = max(options.tolist(), key=class_areas.__getitem__, default=None)
                self._explain_stand_in(k, match)
            seen_as[k] = fitted.unknown if match is None else match
        if fitted.indistinct:
            seen_as[np.isin(seen_as, fitted.indistinct)] = fitted.indistinct[0]
        if own.indistinct:
            seen_as[list(own.indistinct)] = seen_as[own.indistinct[0]]
        return seen_as

    def _explain_stand_in(self, k: int, match: int | None) -> None:
        own, fitted = self.study.scheme, self.signature.scheme
        missing = f"model knows no {own.classes[k].role} class '{own.names[k]}'"
        if match is None and (own.gives[k] or own.takes[k]):
            raise InputError(
                f"the {missing}, nor any that can give and take land as it does. Its classes are "
                f"{', '.join(f'{c.name} ({c.role})' for c in fitted.classes)}. Match [classes] to "
                "these."
            )
        if own.visible[k]:
            taken = "does not see it" if match is None else f"takes it for '{fitted.names[match]}'"
            self.notes.append(f"The {missing}, and {taken}.")

    def _foreign_categories(self, shared: Collection[str]) -> list[str]:
        """Zone 'R1' of one town is not 'R1' of another, so categories are not carried over."""
        drivers = self.signature.drivers.items()
        specs = {name: spec for name, spec in drivers if isinstance(spec, CategoricalDriver)}
        for name in set(shared) - specs.keys():
            hint = suggestion(name, specs)
            raise InputError(f"shared_categories: it has no categorical driver '{name}'. {hint}")
        foreign = [
            name
            for name, values in self.study.conditions.drivers.items()
            if name in specs.keys() - set(shared)
            and isinstance(values, pd.Categorical)
            and _digest(values) != specs[name].digest
        ]
        if foreign:
            self.notes.append(
                f"Left out, as their categories are those of another place: {listed(foreign)}. If "
                "the names mean the same here, list the driver in model.shared_categories."
            )
        return foreign

    def _conditions(self, conditions: Conditions, space: CellSpace, notes: list[str]) -> Conditions:
        drivers = {}
        for name, spec in self.signature.drivers.items():
            values = None if name in self._foreign else conditions.drivers.get(name)
            if values is None and isinstance(spec, NumericDriver) and spec.shape and space.has_form:
                values = space.form(spec.shape).astype(np.float32)
            if values is not None:
                drivers[name] = _as_fitted(name, spec, values, notes)
                continue
            if isinstance(spec, NumericDriver):
                drivers[name] = np.full(space.size, spec.median, np.float32)
            else:
                drivers[name] = pd.Categorical([UNKNOWN_LEVEL])[np.zeros(space.size, int)]
            if name not in self._foreign:
                notes.append(
                    f"The study lacks the model's driver '{name}', which is taken to be the same "
                    "on all cells."
                )
        return Conditions(drivers, conditions.roads)

    def _unused_and_unlike(self) -> list[str]:
        study, signature, notes = self.study, self.signature, []
        if unused := [name for name in study.conditions.drivers if name not in signature.drivers]:
            notes.append(f"The model was fitted without {listed(unused)}, and does not use them.")
        if not 1 / 4 <= study.typical_area / signature.typical_area <= 4:
            notes.append(
                f"The model was fitted on cells of {signature.typical_area:,.0f} m² at the median, "
                f"and these have {study.typical_area:,.0f} m²."
            )
        return notes


def _as_fitted(
    name: str,
    spec: NumericDriver | CategoricalDriver,
    values: np.ndarray | pd.Categorical,
    notes: list[str],
) -> np.ndarray | pd.Categorical:
    """A driver's values, spelt as the fit knows them."""
    if isinstance(values, pd.Categorical) != isinstance(spec, CategoricalDriver):
        kind = "categories" if isinstance(spec, CategoricalDriver) else "numbers"
        raise InputError(f"drivers.{name}: give the same kind of values as in the fit, {kind}.")
    if isinstance(spec, NumericDriver):
        margin = (spec.high - spec.low) / 2
        if beyond := ((values < spec.low - margin) | (values > spec.high + margin)).sum():
            notes.append(
                f"Cells whose '{name}' is far outside the range that was fitted, {spec.low:,.4g} "
                f"to {spec.high:,.4g}: {beyond:,}."
            )
        return values
    assert isinstance(values, pd.Categorical)
    matches = zip(values.categories, match_labels(values.categories, spec.levels), strict=True)
    levels = [spec.levels[at] if at >= 0 else level for level, at in matches]
    if unseen := [level for level in levels if level not in spec.levels]:
        notes.append(f"Values of '{name}' that the fit never saw: {listed(unseen)}.")
    return values if levels == [*values.categories] else values.rename_categories(levels)


def _digest(values: pd.Categorical) -> str:
    digest = hashlib.sha256(repr([label_key(level) for level in values.categories]).encode())
    digest.update(values.codes.astype("<i2").tobytes())
    return digest.hexdigest()[:16]
