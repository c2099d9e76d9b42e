"""Print the table of docs/accuracy.md on homes: hindcasts that are given only the number built."""

from functools import partial

import numpy as np
import pandas as pd
from common import STARTS, draft_study, hindcast_from, print_heading, print_row, read_arguments

SQUARE = 500
DISTRICT = 2_000
"""The side, in metres, of the squares that stand for districts."""
TOWNS = ("Easthampton", "Southampton")


def squares_of(space, side):
    return pd.MultiIndex.from_arrays((space.centres() // side).T).factorize()[0]


def homes_hindcast(draft, start):
    """What gives the result, and each lot's real new homes."""
    study = hindcast_from(start, draft).with_settings({"homes.class": "residential"})
    fitted = study.fit(progress=False)
    inputs = fitted.inputs
    is_new = (inputs.start != inputs.homes.k) & (inputs.maps[start + 10] == inputs.homes.k)
    real, district = inputs.homes.counts * is_new, squares_of(inputs.space, DISTRICT)
    rows = inputs.space.to_table({"district": district})["district"].fillna(0).astype(int)
    changes = {"demand.homes": real.sum(), "regions": rows.astype(str).to_numpy()}
    return partial(fitted.run, changes, progress=False), real


def scores_of(result, real):
    space, columns = result.space, result.columns
    hectares = result.ensemble.gains[..., result.inputs.homes.k].sum() / 1e4
    real_hectares = space.areas[real > 0].sum() / 1e4
    square = squares_of(space, SQUARE)

    def misplaced(homes):
        by_square = np.bincount(square, homes * real.sum() / homes.sum() - real)
        return abs(by_square).sum() / 2 / real.sum()

    ranges = result.districts.dropna(subset="mean_homes").set_index("district")
    built = pd.Series(real).groupby(result.inputs.regions, observed=True).sum()[ranges.index]
    is_tried = (ranges["high_homes"] > 0) | (built > 0)
    held = built.between(ranges["low_homes"], ranges["high_homes"])[is_tried]
    errors = (misplaced(columns[name]) for name in ("homes_new", "capacity_available"))
    return (
        real.sum(),
        real.sum() / real_hectares,
        real.sum() / hectares,
        *errors,
        held.sum(),
        len(held),
    )


def main(starts=STARTS):
    data, _ = read_arguments(__doc__)
    print_heading(
        *("Hindcast", "Homes", "Real homes a ha", "Simulated", "Misplaced"),
        *("Misplaced by capacity", "Ranges that held"),
    )
    for town in TOWNS:
        draft = draft_study(data, town)
        for start in starts:
            run, real = homes_hindcast(draft, start)
            homes, *scores, held, tried = scores_of(run(), real)
            name = f"{town}, {start} to {start + 10}"
            print_row(name, f"{homes:,.0f}", *(f"{s:.2f}" for s in scores), f"{held} of {tried}")


if __name__ == "__main__":
    main()
