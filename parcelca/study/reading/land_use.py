"""From the labels on the observed maps to a legend and maps of class numbers."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from parcelca.errors import InputError, concerning, listed, suggestion
from parcelca.factors.legend import LandClass, Legend, label_key
from parcelca.space.shares import Shares
from parcelca.study.reading.layers import Layers
from parcelca.study.schema import StudyFile
from parcelca.study.source_tables import ClassEntry

MOST_CLASSES = 64


def read_land_use(
    study: StudyFile, layers: Layers, notes: list[str]
) -> tuple[Legend, dict[int, np.ndarray]]:
    """The legend, and each year's map."""
    with concerning("classes"):
        legend = _declared_legend(study.classes)
    name_of = {label_key(code): c.name for c in legend.classes for code in c.codes}
    start = study.run.simulate[0]
    maps = {}
    # The start comes first and later years last, so that these cannot renumber the classes.
    for year in sorted(study.land_use, key=lambda year: (year > start, abs(year - start))):
        source = study.land_use[year]
        with layers.about(f"land_use.{year}", source):
            shares = layers.shares(source)
            if not study.classes:
                _check_count(len({label_key(value) for value in shares.values[:10_000]}), shares)
            labels = spelt_alike(shares, name_of).largest(gaps_compete=False)
            labels = labels.remove_unused_categories()
            if len(new := labels.categories.difference(legend.names)):
                if study.classes:
                    raise _unlisted(labels, new, shares, legend)
                legend = _extended(legend, labels, new, layers.space.areas)
                _check_count(len(legend.classes), shares)
                name_of |= {label_key(name): name for name in new}
            numbers = pd.Index(legend.names).get_indexer(labels.categories)
            maps[year] = np.append(numbers, MOST_CLASSES).astype(np.uint8)[labels.codes]
            if (blank := int(labels.isna().sum())) == len(labels):
                raise InputError("it gives no cell a class.")
        if blank:
            notes.append(f"Cells without a class in {year}, set aside for that year: {blank:,}.")
    if any(label_key(name) == "change" for name in legend.names):
        raise InputError(
            "a class cannot be called 'change', as in freq_change. Rename it in [classes]."
        )
    return legend, {year: np.minimum(numbers, legend.unknown) for year, numbers in maps.items()}


def spelt_alike(shares: Shares, name_of: Mapping[str, str]) -> Shares:
    """Merge the spellings of each label under its known name, or else its commonest spelling."""
    extent = shares.matrix.sum(axis=0)
    names = dict(name_of)
    for value in shares.values[np.argsort(-extent, kind="stable")]:
        key = label_key(value)
        names.setdefault(key, " ".join(value.split()) if isinstance(value, str) else key)
    return shares.renamed([names[label_key(value)] or None for value in shares.values])


def _declared_legend(entries: Mapping[str, ClassEntry]) -> Legend:
    classes = [
        LandClass(name, entry.role, tuple(entry.codes or [name]), entry.color)
        for name, entry in entries.items()
    ]
    if len(classes) > MOST_CLASSES:
        raise InputError(f"the limit is {MOST_CLASSES} classes. Merge some by listing their codes.")
    codes = Counter(key for c in classes for key in {label_key(code) for code in c.codes})
    for what, keys in (("code", codes), ("name", Counter(map(label_key, entries)))):
        if shared := [key for key, count in keys.items() if count > 1]:
            raise InputError(f"two classes share the {what} {listed(shared)}. Give it to one only.")
    return Legend(tuple(classes))


def _extended(legend: Legend, labels: pd.Categorical, new: pd.Index, areas: np.ndarray) -> Legend:
    """Add dynamic classes by falling area, so that their names have no bearing on a result."""
    code, found = pd.factorize(labels)
    largest_first = np.argsort(-np.bincount(code + 1, areas)[1:], kind="stable")
    added = [LandClass(found[at], codes=(found[at],)) for at in largest_first if found[at] in new]
    return Legend((*legend.classes, *added))


def _check_count(classes: int, shares: Shares) -> None:
    if classes > MOST_CLASSES:
        raise InputError(
            f"it has {max(classes, len(shares.values)):,} different values, and the limit is "
            f"{MOST_CLASSES} classes. If it holds measurements, it belongs under [drivers]; "
            "otherwise group its codes in [classes]."
        )


def _unlisted(labels: pd.Categorical, new: pd.Index, shares: Shares, legend: Legend) -> InputError:
    counts = labels.value_counts()[new].sort_values(ascending=False, kind="stable")
    first, codes = counts.index[0], [code for c in legend.classes for code in c.codes]
    others = f" Nor are {listed(counts.index[1:], 8)}." if len(counts) > 1 else ""
    if len(counts) > MOST_CLASSES:
        others = f" It has {len(shares.values):,} different values: is it a map of classes?"
    return InputError(
        f"the label '{first}' ({counts.iloc[0]:,} cells) is not listed by any class.{others} "
        f"Add it to a class's codes, or as a class of its own. {suggestion(first, codes)}"
    )
