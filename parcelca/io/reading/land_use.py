"""From the labels on the observed maps to a scheme and maps of class numbers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.config.sources import DatedMap
from parcelca.errors import InputError, Problems, listed, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, LandClass, Role, spelling
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.layers import LayerReader, spelt_alike
from parcelca.io.reading.year_built import BuildingYears
from parcelca.space.cellspace import CellSpace
from parcelca.space.shares import Shares

MOST_CLASSES = 64
STRIP = "(strip)"
"""The code of a parcel that has no label, and the shape of a street."""


def read_land_use(
    study: StudyFile, reader: LayerReader, notes: list[str]
) -> tuple[ClassScheme, dict[int, np.ndarray]]:
    """The scheme, and each year's map."""
    scheme, start = declared_scheme(study), study.run.simulate[0]
    maps, problems, cadastres = {}, Problems(), {}
    # The start comes first and later years last, so that these cannot renumber the classes.
    for year in sorted(study.land_use, key=lambda year: (year > start, abs(year - start))):
        source = study.land_use[year]
        with problems.collect(), reader.about(f"land_use.{year}", source, notes):
            past = None
            if source.year_built:
                cadastre = BuildingYears.read(source, reader, scheme, max(study.land_use))
                cadastres[source.year_built], past = cadastre, cadastre.labels_in(year)
            shares = reader.shares(source, past)
            if not study.classes:
                _check_are_classes(shares)
            labels = _labels(shares, scheme)
            labels = _with_blanks_classed(labels, source, reader, scheme)
            if len(new := labels.categories.difference(scheme.names)):
                if study.classes:
                    reader.flag(f"a label in {year} that no class lists", labels.isin(new))
                    raise _unlisted(labels, new, shares, scheme)
                is_later = year > study.last_year_seen
                scheme = _extended(scheme, labels, new, reader.space.areas, is_later)
            if (blank := labels.isna()).all():
                raise InputError("it gives no cell a class.")
            if blank.any():
                reader.flag(f"no class in {year}", blank)
                count = f"{blank.sum():,}"
                notes.append(f"Cells without a class in {year}, set aside for that year: {count}.")
            numbers = pd.Index(scheme.names).get_indexer(labels.categories)
            maps[year] = np.append(numbers, MOST_CLASSES).astype(np.uint8)[labels.codes]
    if any(spelling(name) == "change" for name in scheme.names):
        problems.found.append(
            "classes: none can be called 'change', as in freq_change. Rename it in [classes]."
        )
    problems.raise_any()
    unbuilt: set[int] = set()
    for column, cadastre in cadastres.items():
        unbuilt |= cadastre.unbuilt_classes(scheme, start)
        if undated := cadastre.count_undated():
            notes.append(f"Rows without a year in '{column}', which keep today's use: {undated:,}.")
    if len(unbuilt) > 1:
        scheme = replace(scheme, indistinct=tuple(sorted(unbuilt)))
    return scheme, {year: np.minimum(numbers, scheme.unknown) for year, numbers in maps.items()}


def _labels(shares: Shares, scheme: ClassScheme) -> pd.Categorical:
    """The class on most of each cell. Of equals, as in a stack of two, built land comes first."""
    shares = spelt_alike(
        shares, {spelling(code): c.name for c in scheme.classes for code in c.codes}
    )
    if np.diff(shares.matrix.indptr).max() > 1:
        rank = {c.name: (c.role != "urban", k) for k, c in enumerate(scheme.classes)}
        extent = shares.matrix.sum(axis=0).round(6)
        keys = [
            rank.get(name, (2, -total)) for name, total in zip(shares.values, extent, strict=True)
        ]
        shares = shares.of_values(np.array(sorted(range(len(keys)), key=keys.__getitem__)))
    return shares.largest(gaps_compete=False).remove_unused_categories()


def _with_blanks_classed(
    labels: pd.Categorical, source: DatedMap, reader: LayerReader, scheme: ClassScheme
) -> pd.Categorical:
    """A cell with no label and no dated building goes to the class that lists "", if any does."""
    of_blank, of_strip = scheme.numbers_of(["", STRIP])
    if of_blank == of_strip == scheme.unknown:
        return labels
    is_empty = labels.isna()
    if source.year_built:
        years = read_years(reader.column(source, source.year_built))
        dated = reader.shares(source, pd.Series("built", range(len(years))).where(years > 0))
        is_empty &= dated.matrix.sum(axis=1) == 0
    names = np.array([*scheme.names, None])
    filled = np.where(is_empty, names[of_blank], labels.to_numpy(object))
    if of_strip != scheme.unknown:
        filled[is_empty & are_strips(reader.space)] = names[of_strip]
    return pd.Categorical(filled)


def are_strips(space: CellSpace) -> np.ndarray:
    """Whether each cell is like a street: under 30 m wide, and over thirty times as long."""
    if not space.has_form:
        return np.zeros(space.size, bool)
    length = space.form("perimeter") / 2
    return space.areas / length < np.minimum(30, length / 30)


@prefix_errors("classes")
def declared_scheme(study: StudyFile) -> ClassScheme:
    classes = study.declared.classes
    if len(classes) > MOST_CLASSES:
        raise InputError(f"the limit is {MOST_CLASSES} classes. Merge some by listing their codes.")
    codes = Counter(key for c in classes for key in {spelling(code) for code in c.codes})
    for what, keys in (("code", codes), ("name", Counter(map(spelling, study.classes)))):
        if shared := [key for key, count in keys.items() if count > 1]:
            raise InputError(f"two classes share the {what} {listed(shared)}. Give it to one only.")
    return study.declared


def _extended(
    scheme: ClassScheme, labels: pd.Categorical, new: pd.Index, areas: np.ndarray, is_later: bool
) -> ClassScheme:
    """Add classes by falling area, so that their names have no bearing on a result."""
    code, found = pd.factorize(labels)
    largest_first = np.argsort(-np.bincount(code + 1, areas)[1:], kind="stable")
    role: Role = "fixed" if is_later else "dynamic"
    names = [found[at] for at in largest_first if found[at] in new]
    added = [LandClass(name, role, (name,), is_later=is_later) for name in names]
    if len(scheme.classes) + len(added) > MOST_CLASSES:
        raise InputError(f"the maps have over {MOST_CLASSES} classes. Group them in [classes].")
    return ClassScheme((*scheme.classes, *added))


def _check_are_classes(shares: Shares) -> None:
    values = shares.values
    has_fractions = values.dtype.kind == "f" and len(values) > 12 and (values % 1 != 0).any()
    if has_fractions or len({spelling(value) for value in values[:10_000]}) > MOST_CLASSES:
        raise InputError(
            f"it has {len(values):,} different values, which are "
            f"{'not whole numbers' if has_fractions else f'over the limit of {MOST_CLASSES}'}. If "
            "it holds measurements, it belongs under [drivers]; otherwise group its codes in "
            "[classes]."
        )


def _unlisted(
    labels: pd.Categorical, new: pd.Index, shares: Shares, scheme: ClassScheme
) -> InputError:
    counts = labels.value_counts()[new].sort_values(ascending=False, kind="stable")
    first, codes = counts.index[0], [code for c in scheme.classes for code in c.codes]
    others = f" Nor are {listed(counts.index[1:], 8)}." if len(counts) > 1 else ""
    if len(counts) > MOST_CLASSES:
        others = f" It has {len(shares.values):,} different values: is it a map of classes?"
    if not "".join(new).isascii():
        others += ' If that looks garbled, name the file\'s encoding, as in encoding = "cp1252".'
    if {"0", "255", "65535"} & set(new):
        others += " If a value stands for no class, say so beside the file, as in nodata = 0."
    return InputError(
        f"the label '{first}' ({counts.iloc[0]:,} cells) is not listed by any class.{others} "
        f"Add it to a class's codes, or as a class of its own. {suggestion(first, codes)}"
    )
