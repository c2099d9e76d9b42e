"""A class and a role for each label on the maps."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.factors.classes import Role, spelling
from parcelca.io.drafting.layers import is_like
from parcelca.io.reading.labels import prevailing_label, spelt_alike
from parcelca.io.reading.land_use import MOST_CLASSES
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.year_built import read_years
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

# The first that matches counts, so "vacant residential land" is vacant.
WORDS: dict[str, tuple[Role, str]] = {
    "undevelopable": ("fixed", r"un.?(developable|buildable)|conserv|protected|wetland"),
    "vacant": ("open", r"vacant|undevel|developable|unbuilt|farm|agri|crop|pasture|forest|field"),
    "road": ("ignored", r"\broad|street|right.?of.?way|^row$|highway|\brail"),
    "water": ("fixed", r"\bwater\b|\blake|\briver|\bpond"),
    "public": ("fixed", r"public|school|church|cemeter|munici|govern|exempt|\bparks?\b|institut"),
    "residential": ("urban", r"resid|\bhous|famil|condo|apartm|dwelling"),
    "productive": ("urban", r"product|commerc|industr|retail|office|warehouse|factory|\bworks"),
    "built": ("urban", r"built|urban|developed|mixed"),
}
GROUP_OF_ROLE = {"open": "vacant", "urban": "built", "fixed": "other", "dynamic": "changing"}
NOISE = 0.03
MOST_KEPT_APART = 20
"""More labels than this are grouped into a few classes."""


@dataclass
class GuessedClass:
    role: Role
    labels: list[str] = field(default_factory=list)
    hectares: float = 0


def guess_classes(study: StudyFile, reader: LayerReader) -> dict[str, GuessedClass]:
    """Roles follow the change seen up to the start; for a label that never changed, its words."""
    maps: dict[int, pd.Categorical] = {}
    for year, source in sorted(study.land_use.items()):
        with reader.about(f"land_use.{year}", source, []):
            known = {spelling(label): label for m in maps.values() for label in m.categories}
            maps[year] = prevailing_label(
                spelt_alike(reader.shares(source), known), gaps_compete=False
            )
    start, hectares = study.run.simulate[0], reader.space.areas / SQUARE_METRES_PER_HA
    labels = pd.Index(sorted({label for m in maps.values() for label in m.categories}))
    before, after = (maps[y].set_categories(labels).codes for y in study.train or (start, start))
    changed = (before != after) & (before >= 0) & (after >= 0)
    lost, gained = (
        np.bincount(m[changed], hectares[changed], len(labels)) for m in (before, after)
    )
    extent = np.bincount(after[after >= 0], hectares[after >= 0], len(labels))
    built_on = _share_built_on(study, reader)
    labels_by_start = {label for y, m in maps.items() if y <= start for label in m.categories}

    classes: dict[str, GuessedClass] = {}
    for at in np.argsort(-extent, kind="stable"):
        label = labels[at]
        group = next((name for name, (_, words) in WORDS.items() if is_like(label, words)), None)
        # A stray relabelling or demolition does not make a role.
        least = NOISE * max(lost[at], gained[at], min(extent[at], lost.sum()))
        gives, takes = bool(lost[at] > least), bool(gained[at] > least)
        role = _role(group, gives, takes, built_on.get(spelling(label)), study)
        name = f"class_{label}" if spelling(label).strip("-").isdigit() else label
        if len(labels_by_start) > MOST_KEPT_APART or (
            label not in labels_by_start and len(labels) > MOST_CLASSES
        ):
            name = group if group and WORDS[group][0] == role else GROUP_OF_ROLE[role]
        if spelling(name) == "change":
            name += " (class)"
        guessed = classes.setdefault(name, GuessedClass(role))
        guessed.labels.append(label)
        guessed.hectares += extent[at]
    return classes


def _role(
    group: str | None, gives: bool, takes: bool, built_on: float | None, study: StudyFile
) -> Role:
    if group and WORDS[group][0] == "ignored":
        return "ignored"
    if gives or takes:
        return "dynamic" if gives and takes else "open" if gives else "urban"
    if group:
        return WORDS[group][0]
    if built_on is not None:
        return "urban" if built_on > 0.5 else "open"
    return "fixed" if study.train else "dynamic"


def _share_built_on(study: StudyFile, reader: LayerReader) -> dict[str, float]:
    """By label, the share of its rows that have a year built, leaving out those after the start."""
    start = study.run.simulate[0]
    source = study.land_use[start]
    if source.year_built is None:
        return {}
    years = read_years(reader.column(source.model_copy(update={"column": source.year_built})))
    keys = reader.column(source).map(spelling).to_numpy()
    is_built = pd.Series(years <= start, dtype=float).mask(years > start)
    return is_built.groupby(keys).mean().fillna(1).to_dict()
