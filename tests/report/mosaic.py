"""A synthetic town in which three classes give land, to a demand by region and year."""

import numpy as np
import pandas as pd

from tests import towns

SHAPE = (36, 40)
RUNS = 20
WOOD, ORCHARD = 6, 7
FREQUENCIES = ["Up to 5%", "5 to 20%", "20 to 40%", "40 to 60%", "60 to 80%", "Over 80%"]
AGREEMENT = {
    "hit": "Hit: real and simulated",
    "wrong_hit": "Hit, wrong class",
    "miss": "Miss: real only",
    "false_alarm": "False alarm: model only",
}
CLASSES = towns.CLASSES | {
    "wood": {"codes": [WOOD], "role": "open"},
    "orchard": {"codes": [ORCHARD], "role": "open"},
}


def study(space, folder, prefix="", **changes):
    """Parcels are shuffled, and their ids are `prefix` and the number of their pixel."""
    maps, slope = towns.town()
    kind = np.random.default_rng(0).choice([towns.FIELD, WOOD, ORCHARD], SHAPE)
    maps = {year: np.where(use == towns.FIELD, kind, use) for year, use in maps.items()}
    maps[2020][5:30, 12] = towns.ROAD  # Land that is not scored.
    side = np.broadcast_to(np.where(np.arange(SHAPE[1]) < 20, 2, 1), SHAPE)
    demand = folder / "demand.csv"
    demand.write_text("year,region,houses,works\n2015,1,6,1\n2015,2,5,2\n2020,1,4,1\n2020,2,9,1\n")
    tables = {
        "classes": CLASSES,
        "model": "mugica",
        "regions": {"file": towns.raster(side.astype(np.uint8))},
        "demand": {"file": demand, "holds": "gain_ha"},
        "run": {"train": [2000, 2010], "simulate": [2010, 2020], "runs": RUNS},
        "output": {"formats": []},
    }
    if space == "grid":
        return towns.grid_study(maps, slope, **tables | changes)
    layer = towns.town_parcels(maps, slope).sample(frac=1, random_state=0)
    layer["pixel"] = prefix + layer["pixel"].astype(str)
    return towns.parcel_study(layer, **tables | changes)


def years_of_runs(study):
    """[run, pixel]: the year of change, from runs that are kept whole."""
    simulation, years = study.fit().simulation(), np.full((RUNS, np.prod(SHAPE)), np.inf)
    for number in range(RUNS):
        run = simulation.run(1, number)
        years[number, run.cells] = run.years
    return years


def class_of(frequency):
    runs = (frequency * RUNS).round()
    return pd.cut(runs, [0, 1, 4, 8, 12, 16, 20], labels=FREQUENCIES).astype(object)


def legend_labels(cells):
    """By map, the label that each cell must have, or none if the backdrop must show."""
    unscored = cells["agreement"].isna() & (cells["start"] != "road")
    return {
        "frequency": class_of(cells["freq_change"]),
        "simulated": cells["simulated"].astype(object).where(cells["simulated"] != cells["start"]),
        "agreement": cells["agreement"].astype(object).map(AGREEMENT).mask(unscored, "Not scored"),
    }


def assert_shows(labels, expected):
    """Where nothing is expected, the map has none of the layer's own colours."""
    labels, is_due = np.asarray(labels), expected.notna().to_numpy()
    assert is_due.any()
    assert labels[is_due].tolist() == expected[is_due].tolist()
    own = [*FREQUENCIES, *AGREEMENT.values(), "Not scored", "houses", "works"]
    assert not np.isin(labels[~is_due], own).any()
