"""Land-use classes from a census: section 4.3.2 of the paper on Rome's learning automaton."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parcelca.errors import InputError


def prevailing_use(
    population: ArrayLike,
    jobs: pd.DataFrame,
    hectares: ArrayLike,
    *,
    residential_above: float = 0.9,
    productive_below: float = 0.7,
    dense_from: float = 250,
    empty_below: float = 10,
    least_jobs_per_ha: float = 10,
    lead_above: float = 0.1,
) -> pd.Series:
    """Each zone's prevailing or mixed use, on the index of `jobs`; NaN if a number is missing.

    Parameters
    ----------
    population, hectares : array_like
        Each zone's residents, and its area.
    jobs : pandas.DataFrame
        Jobs, with a row for each zone and a column for each activity.
    residential_above, productive_below : float
        Residents' share of residents and jobs. In between, residence mixes with the top activity.
    dense_from, empty_below : float
        Residents a hectare, by which a residential zone is dense, sparse or empty.
    least_jobs_per_ha : float
        A productive zone with fewer is empty.
    lead_above : float
        A productive zone takes its largest activity if that leads the next by more than this
        share of all jobs, and else both.

    Examples
    --------
    >>> jobs = pd.DataFrame({"shops": [0, 20, 50], "works": [5, 5, 45]})
    >>> prevailing_use([300, 100, 0], jobs, hectares=[1, 1, 1]).tolist()
    ['dense residence', 'residence + shops', 'shops + works']
    """
    people, area = np.asarray(population, float), np.asarray(hectares, float)
    by_activity, names = jobs.to_numpy(float), jobs.columns.astype(str).to_numpy(object)
    if not (people.shape == area.shape == (len(jobs),) and len(names)):
        raise InputError("give each zone a population, an area and a row of jobs by activity.")
    if (people < 0).any() or (by_activity < 0).any() or (area <= 0).any():
        raise InputError("counts must be 0 or more, and areas above 0. Give unknown ones as NaN.")
    if productive_below > residential_above or empty_below > dense_from:
        raise InputError(
            "productive_below cannot exceed residential_above, nor empty_below dense_from."
        )
    employed, zones = by_activity.sum(axis=1), np.arange(len(jobs))
    order = np.argsort(-by_activity, axis=1, kind="stable")
    first, second = order[:, 0], order[:, min(1, len(names) - 1)]
    with np.errstate(invalid="ignore"):
        residents = people / (people + employed)
        lead = (by_activity[zones, first] - by_activity[zones, second]) / employed
    is_residential, is_productive = residents > residential_above, residents < productive_below
    both = names[np.minimum(first, second)] + " + " + names[np.maximum(first, second)]
    cases = [
        (people + employed == 0, "empty"),
        (is_residential & (people / area < empty_below), "empty"),
        (is_residential & (people / area < dense_from), "sparse residence"),
        (is_residential, "dense residence"),
        (is_productive & (employed / area < least_jobs_per_ha), "empty"),
        (is_productive & ((lead > lead_above) | (first == second)), names[first]),
        (is_productive, both),
    ]
    conditions, uses = zip(*cases, strict=True)
    use = np.select(conditions, uses, "residence + " + names[first])
    return pd.Series(use, jobs.index, name="use").mask(np.isnan(people + employed + area))
