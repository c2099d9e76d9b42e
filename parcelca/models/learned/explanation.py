"""Why the model expects change: each factor's importance and response, and each cell's reasons."""

import numpy as np
import pandas as pd

from parcelca.models.learned.bins import BINS
from parcelca.models.learned.features import AMONG_LOTS
from parcelca.models.learned.odds import CHUNK, CellFeatures, Odds, chances
from parcelca.runtime.compiled import inner, kernel
from parcelca.runtime.threads import map_chunks

SAMPLE = 600
POINTS = 9
REASONS = 3
LEAST_EFFECT = 0.1
"""In log odds. A weaker factor is not given as a reason."""


def explanation_tables(
    odds: Odds, measured: CellFeatures, periods: float
) -> dict[str, pd.DataFrame]:
    """`importance` and `response`, for the chance of any change within `periods`."""
    evidence, described = odds.features.evidence, odds.describe()
    rng = np.random.default_rng(0)
    cells = odds.cells[~evidence.was_protected[odds.cells]]
    if not len(cells):
        return {}
    cells = rng.choice(cells, min(SAMPLE, len(cells)), replace=False)
    bins, classes = measured.bins[cells], evidence.start[cells]

    def chance(versions: np.ndarray) -> np.ndarray:
        """From [version, cell, feature] to [version, cell]."""
        rows, of_rows = versions.reshape(-1, bins.shape[1]), np.tile(classes, len(versions))
        log_odds = odds.best.log_odds(of_rows, rows) + odds.correction(of_rows, rows)
        return chances(log_odds, periods).sum(axis=1, dtype=float).reshape(len(versions), -1)

    factor, factors = pd.factorize(np.array([feature.factor for feature in described]))
    donor = np.arange(len(cells))
    for m in np.unique(classes):
        donor[classes == m] = rng.permutation(donor[classes == m])
    shuffled = np.where((factor == np.arange(len(factors))[:, None])[:, None], bins[donor], bins)
    moved = np.abs(chance(shuffled) - chance(bins[None])).mean(axis=1)
    importance = pd.DataFrame({"driver": factors, "importance": moved / (moved.sum() or 1)})

    columns = odds.features.columns(evidence.start, cells, classes)
    curves, on_map = [], len(columns) - len(odds.features.as_fitted)
    unitless = {feature.factor for feature in AMONG_LOTS}
    for f in np.unique(factor[: len(columns)]):
        members = np.flatnonzero(factor == f)
        if factors[f] not in unitless:
            if members[0] < on_map:  # A share is shown as in its widest band.
                members = members[::-1]
            values, versions = _versions(bins, members, columns[members[0]])
            curve = {"driver": factors[f], "value": values, "probability": chance(versions).mean(1)}
            curves.append(pd.DataFrame(curve))
    return {
        "importance": importance.sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        ),
        "response": pd.concat(curves, ignore_index=True),
    }


def _versions(
    bins: np.ndarray, members: np.ndarray, values: np.ndarray | pd.Categorical
) -> tuple[list[object], np.ndarray]:
    """Some values of a factor's first feature, and the sample's bins with the factor set to each.

    Its other features move along, to their median among the cells that have such a value.
    """
    lead = bins[:, members[0]]
    used = np.unique(lead)
    if not isinstance(values, pd.Categorical):
        used = np.unique(np.quantile(lead, np.linspace(0.01, 0.99, POINTS), method="lower"))
    versions = np.repeat(bins[None], len(used), axis=0)
    shown: list[object] = []
    for version, level in zip(versions, used, strict=True):
        version[:, members] = np.median(bins[lead == level][:, members], axis=0)
        found = values[lead == level]
        shown.append(found[0] if isinstance(found, pd.Categorical) else float(np.median(found)))
    return shown, versions


def reasons(odds: Odds, measured: CellFeatures) -> dict[str, pd.Categorical]:
    """`raises` and `lowers`: for each cell, its strongest factors in words, strongest first."""
    start, described = odds.features.evidence.start, odds.describe()
    factor, _ = pd.factorize(np.array([feature.factor for feature in described]))
    phrase, phrases = pd.factorize(_phrases(odds).ravel())
    phrase = phrase.reshape(-1, len(described), BINS)
    found = np.zeros((2, len(start)), np.int64)

    def fill(chunk: slice) -> None:
        cells = odds.cells[chunk]
        classes, bins = start[cells], measured.bins[cells]
        chance = chances(odds.best.log_odds(classes, bins) + measured.correction[cells], 1)
        chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-30)
        words = phrase, len(phrases) + 1
        found[:, cells] = _strongest(odds.best.tables, classes, bins, chance, factor, *words)

    map_chunks(fill, len(odds.cells), CHUNK)

    def in_words(numbers: np.ndarray) -> pd.Categorical:
        codes, distinct = pd.factorize(numbers)
        digits = np.array(np.unravel_index(distinct, (len(phrases) + 1,) * REASONS)).T.tolist()
        texts = ["; ".join(phrases[d - 1] for d in row if d) or None for row in digits]
        return pd.Categorical(texts, pd.Index([t for t in texts if t], dtype=str).unique())[codes]

    return {"raises": in_words(found[0]), "lowers": in_words(found[1])}


def _phrases(odds: Odds) -> np.ndarray:
    """[m, feature, bin]: the value in words. It is high if it is above the median in class m."""
    described, size = odds.describe(), len(odds.fit.usual_odds)
    is_high = np.ones((size, len(described), BINS), bool)
    for transition in reversed(odds.fit.transitions):
        is_high[transition.sources, : len(transition.terms.ranks)] = transition.terms.ranks > 0.5
    low, high = (
        np.array([[getattr(f, end)] for f in described], object) for end in ("low", "high")
    )
    phrases = np.where(is_high, high, low)
    for j, levels in odds.fit.binning.levels.items():
        phrases[:, j] = f"a rare {described[j].factor}"
        phrases[:, j, : len(levels)] = [f"{described[j].factor} is {level}" for level in levels]
    return phrases


@kernel
def _strongest(
    tables: np.ndarray,
    classes: np.ndarray,
    bins: np.ndarray,
    destinations: np.ndarray,
    factor: np.ndarray,
    phrase: np.ndarray,
    base: int,
) -> np.ndarray:
    """[raises or lowers, cell]: 1 + the phrase of each reason, as the digits of one number."""
    found = np.zeros((2, len(bins)), np.int64)
    effect, total = np.empty(len(factor)), np.empty(factor.max() + 1)
    for i, m in enumerate(classes):
        total[:] = 0
        for j in range(len(factor)):
            summed = 0.0
            for k in range(tables.shape[3]):
                summed += destinations[i, k] * tables[m, j, bins[i, j], k]
            effect[j] = summed
            total[factor[j]] += summed
        for side in range(2):
            for _ in range(REASONS):
                j = _take_strongest(effect, total, factor, 1 - 2 * side)
                found[side, i] *= base
                found[side, i] += 0 if j < 0 else 1 + phrase[m, j, bins[i, j]]
    return found


@inner
def _take_strongest(effect: np.ndarray, total: np.ndarray, factor: np.ndarray, sign: int) -> int:
    """The leading feature of the strongest factor that is left, or -1."""
    best, most = -1, LEAST_EFFECT
    for f in range(len(total)):
        if sign * total[f] > most:
            best, most = f, sign * total[f]
    if best < 0:
        return -1
    total[best], lead, most = 0, -1, 0.0
    for j in range(len(factor)):
        if factor[j] == best and sign * effect[j] > most:
            lead, most = j, sign * effect[j]
    return lead
