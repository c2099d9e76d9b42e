"""Print the tables of docs/accuracy.md: hindcasts of years that no fit has seen."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import (
    DOWNLOADS,
    SAMPLE,
    STARTS,
    draft_study,
    hindcast_from,
    print_heading,
    print_row,
    read_arguments,
)

from parcelca import Study
from parcelca.models import DEFAULT_MODEL, MODELS
from parcelca.sample import make_sample_town

SCORES = ("FoM", "Brier skill", "Smallest first", "Chance")


def metrics_of(study, changes=None):
    return study.with_settings(changes or {}).run(progress=False).metrics


def scores_of(study, changes=None):
    """In the order of SCORES."""
    metrics = metrics_of(study, changes)
    baselines = (metrics["baselines"][name]["fom"] for name in ("smallest_first", "random"))
    return metrics["fom"], metrics["brier_skill"], *baselines


def four_hindcasts(data):
    for towns in (("Easthampton", "Southampton"), ("Lebanon",)):
        draft = draft_study(data, *towns)
        for start in STARTS:
            yield f"{' and '.join(towns)}, {start} to {start + 10}", hindcast_from(start, draft)


def hindcasts(data):
    studies = dict(four_hindcasts(data))
    for title, changes in (("Rebuilt", {}), ("Today's", {"cells.lot_lines": "today"})):
        print_heading(f"{title} lot lines", *SCORES)
        rows = []
        for name, study in studies.items():
            rows.append(scores_of(study, changes))
            print_row(name, *rows[-1])
        print_row("**Mean**", *np.mean(rows, axis=0))


def sample(_):
    print_heading("Synthetic", *SCORES)
    print_row("Sample town, 2010 to 2020", *scores_of(Study.from_file(SAMPLE)))


def synthetic_hindcast(town, start, lines):
    roles = {"vacant": "open", "residential": "urban", "productive": "urban"}
    roles |= {"public": "fixed", "water": "fixed", "road": "ignored"}
    by_year_built = {"column": "use", "year_built": "year_built"}
    maps = dict.fromkeys((start - 10, start, start + 10), by_year_built)
    if lines == "true":
        past = town.past_parcels
        maps |= {year: {"file": past[year], "column": "use"} for year in past if year <= start}
    return Study(
        cells={"file": town.parcels, "lot_lines": "today" if lines == "today's" else "past"},
        land_use=maps,
        classes={name: {"role": role} for name, role in roles.items()},
        drivers={
            "to_centre": {"distance_to": town.centres},
            "to_road": {"distance_to": town.past_roads[start - 10]},
        },
        run={"train": [start - 10, start], "simulate": [start, start + 10], "runs": 40},
    )


def lot_lines(_):
    print_heading("Synthetic growth, and lot lines", *SCORES)
    for growth, by_chance in (("By a rule", False), ("By chance", True)):
        towns = [make_sample_town(seed=seed, by_chance=by_chance) for seed in range(1, 7)]
        for lines in ("true", "rebuilt", "today's"):
            studies = [synthetic_hindcast(t, start, lines) for t in towns for start in STARTS]
            print_row(f"{growth}, {lines}", *np.mean([scores_of(s) for s in studies], axis=0))


def saved_models(data):
    """Each town with no map before its start. A model is saved with what was known by then."""
    drafts = {town: draft_study(data, town) for town in DOWNLOADS}
    scores = {town: {} for town in drafts}
    for start in STARTS:
        with TemporaryDirectory() as folder:
            choices = {"No saved model": {}}
            for town, draft in drafts.items():
                file = Path(folder, f"{town}.parcelca")
                hindcast_from(start, draft).fit(progress=False).model.save(file)
                choices[f"Saved on {town}"] = {"model": {"file": str(file)}}
            for town, draft in drafts.items():
                study = hindcast_from(start, draft, earlier_maps=0).with_settings({"run.runs": 40})
                for name, changes in choices.items():
                    scores[town].setdefault(name, []).append(scores_of(study, changes))
    means = np.array([list(of_town.values()) for of_town in scores.values()]).mean(axis=2)
    print_heading("FoM (Brier skill)", *drafts)
    print_row("Smallest first", *means[:, 0, 2])
    for name, of_towns in zip(choices, means.swapaxes(0, 1), strict=True):
        print_row(name, *(f"{fom:.3f} ({skill:.3f})" for fom, skill, *_ in of_towns))


def other_models(data):
    studies = [study for _, study in four_hindcasts(data)]
    print_heading("Mean of the four hindcasts", *SCORES[:2])
    for model in MODELS:
        if model != DEFAULT_MODEL:
            rows = [scores_of(study, {"model": {"name": model}})[:2] for study in studies]
            print_row(f"`{model}`", *np.mean(rows, axis=0))


def print_grid(path):
    print_heading(path.parent.name, *SCORES[:2], "Overall accuracy")
    for model in MODELS:
        metrics = metrics_of(Study.from_file(path), {"model": {"name": model}})
        print_row(
            f"`{model}`", *(metrics[key] for key in ("fom", "brier_skill", "overall_accuracy"))
        )
    for name, scores in metrics["baselines"].items():
        print_row(f"baseline: {name}", scores["fom"], "", scores["overall_accuracy"])


def plum_island(data):
    print_grid(data / "plum_island" / "study.toml")


def wuhan(data):
    print_grid(data / "wuhan" / "study.toml")


def main():
    usual = [hindcasts, sample, lot_lines, saved_models, other_models, plum_island]
    data, parts = read_arguments(__doc__, usual, on_request=[wuhan])
    for part in parts:
        part(data)


if __name__ == "__main__":
    main()
