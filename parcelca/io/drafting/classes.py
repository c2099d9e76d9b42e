"""A class and a role for each label, from its description and its history."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.factors.classes import Role, spelling
from parcelca.io.drafting.cadastre import NO_BUILDING, Cadastre
from parcelca.io.drafting.columns import BUILDING_SIZE, amount_column
from parcelca.io.drafting.words import WORDS, group_of
from parcelca.io.reading.columns import as_amounts
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.land_use import MOST_CLASSES, STRIP, are_strips
from parcelca.io.reading.layers import LayerReader, prevailing_label, spelt_alike
from parcelca.planning.past_homes import RECENT_YEARS
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.space.parcels import ParcelSpace

GROUP_OF_ROLE = {"open": "vacant", "urban": "built", "fixed": "other", "dynamic": "changing"}
NOISE = 0.03
USUAL_LOTS = 0.05, 0.95
"""The quantiles between which lie the sizes of the lots that get built on."""
LEAST_ALIKE = 0.75
FEWEST_RECENT = 20
MOST_KEPT_APART = 20
"""More labels than this are grouped into a few classes."""


@dataclass
class Code:
    label: str
    description: str
    cells: int
    hectares: float


@dataclass
class GuessedClass:
    role: Role
    codes: list[Code] = field(default_factory=list)
    is_doubtful: bool = False
    """Whether it has no buildings, and nothing describes it."""

    @property
    def hectares(self) -> float:
        return sum(code.hectares for code in self.codes)


def guess_classes(
    study: StudyFile, reader: LayerReader, cadastre: Cadastre | None
) -> dict[str, GuessedClass]:
    """Roles follow the change seen up to the start; for a label that never changed, its words.

    In doubt land is fixed. `cadastre` is given if the maps come from its column of use.
    """
    maps = _label_maps(study, reader, cadastre)
    start, hectares = study.run.simulate[0], reader.space.areas / SQUARE_METRES_PER_HA
    described = cadastre.descriptions if cadastre else {}
    texts = {spelling(code): text for code, text in described.items()}
    found = {spelling(label): label for m in maps.values() for label in m.categories}
    labels = pd.Index(sorted(({spelling(code): code for code in described} | found).values()))
    before, after = (maps[y].set_categories(labels).codes for y in study.train or (start, start))
    changed = (before != after) & (before >= 0) & (after >= 0)
    lost, gained = (
        np.bincount(m[changed], hectares[changed], len(labels)) for m in (before, after)
    )
    extent = np.bincount(after[after >= 0], hectares[after >= 0], len(labels))
    counts = np.bincount(after[after >= 0], minlength=len(labels))
    built_on, like_built = _history(study, reader, cadastre)
    by_start = {label for y, m in maps.items() if y <= start for label in m.categories}
    groups = [_group(label, texts, built_on.get(spelling(label))) for label in labels]
    is_of_buildings = bool(cadastre and cadastre.is_of_buildings)
    tells_open = is_of_buildings or not {"vacant", "farmland"}.isdisjoint(groups)

    classes: dict[str, GuessedClass] = {}
    for at in np.argsort(-extent, kind="stable"):
        label, group = labels[at], groups[at]
        share_built, text = built_on.get(spelling(label)), texts.get(spelling(label), "")
        # A stray relabelling or demolition does not make a role.
        least = NOISE * max(lost[at], gained[at], min(extent[at], lost.sum()))
        gives, takes = bool(lost[at] > least), bool(gained[at] > least)
        is_unknown = False
        role: Role
        if label == "":
            role, text = "open" if is_of_buildings or not tells_open else "fixed", "no use given"
        elif (gives or takes) and group != "road":
            role = "dynamic" if gives and takes else "open" if gives else "urban"
        elif group:
            role = "fixed" if group == "farms" else WORDS[group][0]
        elif share_built is not None:
            is_unknown = share_built <= 0.5 and not tells_open
            is_open = is_unknown and spelling(label) in like_built
            role = "urban" if share_built > 0.5 else "open" if is_open else "fixed"
        else:
            role = "fixed" if study.train or study.cells.join else "dynamic"
        name = f"class_{label}" if spelling(label).strip("-").isdigit() else label
        is_one_of_many = label not in by_start and len(labels) > MOST_CLASSES
        if len(by_start) > MOST_KEPT_APART or is_one_of_many or text or study.cells.join:
            is_as_named = group == "farms" or (group and WORDS[group][0] == role)
            name = group if group and is_as_named else GROUP_OF_ROLE[role]
            name = "unknown" if is_unknown and role == "fixed" else name
        if label == STRIP:
            name, text = "road", "no use given, and as narrow as a street or stream"
        if spelling(name) == "change":
            name += " (class)"
        guessed = classes.setdefault(name, GuessedClass(role))
        guessed.codes.append(Code(label, text, counts[at], extent[at]))
        is_blind = role == "open" and (text == NO_BUILDING or not (group or gives))
        guessed.is_doubtful |= is_unknown or is_blind
    rest, productive = classes.get("built"), classes.get("productive")
    if rest and productive and texts and 3 * rest.hectares < productive.hectares:
        productive.codes += classes.pop("built").codes  # Too few to learn from on their own.
    order = ("open", "dynamic", "urban", "fixed", "ignored")
    return dict(sorted(classes.items(), key=lambda item: order.index(item[1].role)))


def _label_maps(
    study: StudyFile, reader: LayerReader, cadastre: Cadastre | None
) -> dict[int, pd.Categorical]:
    """Each map's labels. Those from a year built all show today's use."""
    maps: dict[int, pd.Categorical] = {}
    for year, source in sorted(study.land_use.items()):
        with reader.about(f"land_use.{year}", source, []):
            known = {spelling(label): label for m in maps.values() for label in m.categories}
            maps[year] = prevailing_label(
                spelt_alike(reader.shares(source), known), gaps_compete=False
            )
        is_blank = maps[year].isna()
        if cadastre and (study.cells.join or (source.year_built and is_blank.mean() > 0.05)):
            blank = np.where(are_strips(reader.space), STRIP, "")
            maps[year] = pd.Categorical(np.where(is_blank, blank, maps[year].to_numpy(object)))
    return maps


def _group(label: str, texts: dict[str, str], share_built: float | None) -> str | None:
    """A farm that has its buildings is neither open land nor urban growth."""
    if label == STRIP:
        return "road"
    is_built = None if share_built is None else share_built > 0.5
    group = group_of(texts.get(spelling(label)) or label, is_built)
    return "farms" if group == "farmland" and is_built else group


def _history(
    study: StudyFile, reader: LayerReader, cadastre: Cadastre | None
) -> tuple[dict[str, float], set[str]]:
    """By label, the share of its rows that have a building, leaving out those after the start.

    And the labels of which nearly all lots have the sizes of those that were last built on.
    """
    if cadastre is None or not isinstance(space := reader.space, ParcelSpace):
        return {}, set()
    start, table = study.run.simulate[0], reader.files.layer(reader.cells)
    source = study.land_use[start]
    size = amount_column(table, BUILDING_SIZE)
    is_built = pd.Series(as_amounts(table[size]) > 0 if size else np.nan, range(len(table)), float)
    if cadastre.is_of_buildings:
        is_built[:] = 1
    years = np.full(len(table), np.nan)
    if source.year_built:
        years = read_years(table[source.year_built])
        is_built = is_built.fillna(0).mask(years <= start, 1).mask(years > start)
    elif is_built.isna().all():
        return {}, set()
    keys = reader.column(source).astype(object).map(spelling).to_numpy()
    areas = pd.Series(np.append(space.areas, 0)[space.cell_of_row])
    is_recent = (start - RECENT_YEARS < years) & (years <= start)
    built = areas[is_recent if is_recent.sum() >= FEWEST_RECENT else is_built == 1]
    least, most = built.quantile(USUAL_LOTS)
    share_alike = areas.between(least - 1, most + 1).groupby(keys).mean()
    like_built = set(share_alike.index[share_alike >= LEAST_ALIKE])
    return is_built.groupby(keys).mean().fillna(1).to_dict(), like_built
