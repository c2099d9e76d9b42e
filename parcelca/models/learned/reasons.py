"""Each cell's reasons in words. A reason is true of the cell and fit to print, or it is not given.

A factor is named only if the fit is sure of its effect, the cell is among the highest or lowest
third of its class, and the effect goes the way that it goes for most such cells.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.models.learned.bins import BINS
from parcelca.models.learned.features import Feature
from parcelca.models.learned.odds import CHUNK, CellFeatures, Odds, chances
from parcelca.models.model import Columns
from parcelca.runtime.compiled import inner, kernel
from parcelca.runtime.threads import map_chunks

REASONS = 3
LEAST_EFFECT = 0.1
"""In log odds. A weaker factor is not given as a reason."""
SAMPLE, DRAWS = 2_000, 6
OUTER_SHARE = 1 / 3
DISTANCE = re.compile(r"(?:dist(?:ance)?(?: to| from)?|to) (.+)", re.IGNORECASE)
HAZARDS = re.compile(r"flood|wetland|hazard|risk|landslide|wildfire|nois|pollut|contamin", re.I)
"""Growth may have come with these, but never because of them."""
PEOPLE = re.compile(r"\b(race|racial|ethnic|minorit|relig|immigra|foreign|poverty|income)", re.I)
"""Who lives somewhere is not printed as the reason for a parcel's fate."""


class Wording(NamedTuple):
    factor: np.ndarray
    """For each feature."""
    factors: int
    plain: np.ndarray
    """For each feature, the one that a reader takes its words to be about."""
    phrase: np.ndarray
    """[raises or lowers, m, feature, bin]: the number of the phrase, or -1 for none."""
    base: int


def reasons(odds: Odds, measured: CellFeatures) -> dict[str, pd.Categorical]:
    """`raises` and `lowers`: for each cell, its strongest factors in words, strongest first."""
    start, described = odds.features.evidence.start, odds.describe()
    factor, factors = pd.factorize(np.array([feature.factor for feature in described]))
    texts = _phrases(odds, measured, factor)
    phrase, phrases = pd.factorize(texts.ravel())
    wording = Wording(
        factor, len(factors), _plain_features(odds), phrase.reshape(texts.shape), len(phrases) + 1
    )
    found, every = np.zeros((2, len(start)), np.int64), odds.cells()

    def fill(chunk: slice) -> None:
        cells = every[chunk]
        bins, chance = _bins_and_destinations(odds, measured, cells)
        found[:, cells] = _strongest(odds.best.tables, start[cells], bins, chance, wording)

    map_chunks(fill, len(every), CHUNK)

    def in_words(numbers: np.ndarray) -> pd.Categorical:
        codes, distinct = pd.factorize(numbers)
        digits = np.array(np.unravel_index(distinct, (wording.base,) * REASONS)).T.tolist()
        texts = ["; ".join(phrases[d - 1] for d in row if d) or None for row in digits]
        return pd.Categorical(texts, pd.Index([t for t in texts if t], dtype=str).unique())[codes]

    return {"raises": in_words(found[0]), "lowers": in_words(found[1])}


def without_cells(columns: Columns, cells: np.ndarray) -> Columns:
    """Land that is closed to change has no chance to raise or lower."""
    return {
        name: pd.Categorical.from_codes(np.where(cells, -1, texts.codes), dtype=texts.dtype)
        for name, texts in columns.items()
    }


def _bins_and_destinations(
    odds: Odds, measured: CellFeatures, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The latter are [cell, k]: the chance of becoming k, if the cell changes."""
    classes, bins = odds.features.evidence.start[cells], measured.bins(cells)
    chance = chances(odds.best.log_odds(classes, bins) + measured.correction(cells), 1.0)
    return bins, chance / np.maximum(chance.sum(axis=1, keepdims=True), 1e-30)


def _plain_features(odds: Odds) -> np.ndarray:
    """Of features with the same words: the widest band, or the plain measure, such as metres."""
    described, features = odds.describe(), odds.features
    near = len(features.describe_near())
    widest = {feature: j for j, feature in enumerate(described[:near])}
    return np.array([widest.get(feature, described.index(feature)) for feature in described])


def _phrases(odds: Odds, measured: CellFeatures, factor: np.ndarray) -> np.ndarray:
    """[raises or lowers, m, feature, bin]: what may be said of such a value, or None."""
    described, start = odds.describe(), odds.features.evidence.start
    phrases = np.full((2, len(odds.fit.usual_odds), len(described), BINS), None, object)
    draws = [odds.effects(2 * draw).tables for draw in range(DRAWS)]
    every = odds.cells()
    classes = start[every]
    for m in np.flatnonzero(np.bincount(classes)):
        cells = every[classes == m]
        cells = cells[:: len(cells) // SAMPLE + 1]
        bins, chance = _bins_and_destinations(odds, measured, cells)
        flow = chance.mean(axis=0)
        # [best fit or draw, cell, factor]
        tables = np.array([each[m] @ flow for each in (odds.best.tables, *draws)])
        effects = tables[:, np.arange(len(factor)), bins] @ np.eye(factor.max() + 1)[factor]
        best, doubt = effects[0], effects[1:] - effects[0]
        is_sure = best.var(axis=0) > 2 * doubt.var(axis=1).mean(axis=0)
        for j, feature in enumerate(described):
            if is_sure[factor[j]] and not PEOPLE.search(feature.factor.replace("_", " ")):
                if (levels := odds.fit.binning.levels.get(j)) is None:
                    phrases[:, m, j] = _of_numbers(feature, bins[:, j], best[:, factor[j]])
                else:
                    phrases[:, m, j] = _of_levels(feature, levels)
    return phrases


def _of_numbers(feature: Feature, bins: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """[raises or lowers, bin], from a sample of cells."""
    share = np.bincount(bins, minlength=BINS) / len(bins)
    below = share.cumsum() - share
    rank = below + share / 2
    # Where most cells have none of something, a trace of it is not yet much.
    is_high = (below + share > 1 - OUTER_SHARE) & (rank > 0.5) & (np.arange(BINS) > bins.max() / 2)
    is_low = (below < OUTER_SHARE) & (rank < 0.5)
    name, low, high = (words.replace("_", " ") for words in feature[:3])
    if distance := DISTANCE.fullmatch(name):
        low, high = f"short distance to {distance[1]}", f"long distance to {distance[1]}"
    rises = (rank[bins] - 0.5) @ effects > 0
    phrases = np.full((2, BINS), None, object)
    if not (HAZARDS.search(name) and rises != bool(distance)):
        phrases[int(not rises), is_high], phrases[int(rises), is_low] = high, low
    return phrases


def _of_levels(feature: Feature, levels: list[str]) -> np.ndarray:
    """A level too rare to have a bin of its own is not named."""
    phrases = np.full((2, BINS), None, object)
    phrases[:, : len(levels)] = [
        f"{feature.factor} is {level}".replace("_", " ") for level in levels
    ]
    phrases[0, [bool(HAZARDS.search(phrase or "")) for phrase in phrases[0]]] = None
    return phrases


@kernel
def _strongest(
    tables: np.ndarray,
    classes: np.ndarray,
    bins: np.ndarray,
    destinations: np.ndarray,
    wording: Wording,
) -> np.ndarray:
    """[raises or lowers, cell]: 1 + the phrase of each reason, as the digits of one number."""
    found, factor = np.zeros((2, len(bins)), np.int64), wording.factor
    effect, total = np.empty(len(factor)), np.empty(wording.factors)
    for i, m in enumerate(classes):
        for f in range(len(total)):
            total[f] = 0
        for j in range(len(factor)):
            summed = 0.0
            for k in range(tables.shape[3]):
                summed += destinations[i, k] * tables[m, j, bins[i, j], k]
            effect[j] = summed
            total[factor[j]] += summed
        for side in range(2):
            given = 0
            while given < REASONS:
                lead = _take_strongest(effect, total, factor, 1 - 2 * side)
                if lead < 0:
                    break
                j = wording.plain[lead]
                phrase = wording.phrase[side, m, j, bins[i, j]]
                if phrase >= 0:
                    found[side, i] = found[side, i] * wording.base + 1 + phrase
                    given += 1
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
