"""The learned model out of time on many splits, with and without parcel form."""

from pathlib import Path

import geopandas as gpd
from yardsticks import data_folder

from parcelca import Study

SAMPLE = Path(__file__).parents[1] / "sample_data" / "study.toml"
LEARNED = {"model": {"name": "learned"}}


def decade(start):
    return {"run.train": [start - 10, start], "run.simulate": [start, start + 10]}


def parcel_splits(data):
    """Rows of a name, a study file and the changes to it."""
    both, lebanon = (data / name / "study.toml" for name in ("easthampton", "lebanon"))
    lots = gpd.read_file(both.with_name("parcels.gpkg"))
    for start in (2000, 2010):
        yield f"Easthampton and Southampton, {start}", both, decade(start)
        for town, own in lots.groupby("town"):
            yield f"{town} alone, {start}", both, decade(start) | {"cells.file": own}
        yield f"Lebanon, {start}", lebanon, decade(start)
    yield "Sample town (synthetic), 2010", SAMPLE, {}


def metrics_of(path, changes):
    return Study.from_file(path, LEARNED | changes).run(progress=False).metrics


def row(name, *numbers):
    print("|", " | ".join([name, *(f"{number:.3f}" for number in numbers)]), "|", flush=True)


def best_baseline(metrics):
    return max(baseline["fom"] for baseline in metrics["baselines"].values())


if __name__ == "__main__":
    data = data_folder(__doc__)
    print("| Parcels | Baseline | FoM | Brier skill | FoM without form | Brier skill without |")
    for name, path, changes in parcel_splits(data):
        on, off = (metrics_of(path, changes | {"model.form": form}) for form in (True, False))
        row(name, best_baseline(on), on["fom"], on["brier_skill"], off["fom"], off["brier_skill"])
    print("| Grid | Baseline | FoM | Brier skill | Overall accuracy |")
    for name in ("plum_island", "wuhan"):
        found = metrics_of(data / name / "study.toml", {})
        row(name, best_baseline(found), *map(found.get, ("fom", "brier_skill", "overall_accuracy")))
