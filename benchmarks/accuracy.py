"""Print the first table of docs/accuracy.md: every model on the real studies, out of time."""

from yardsticks import data_folder

from parcelca import Study
from parcelca.models import MODELS

STUDIES = ("easthampton", "lebanon", "plum_island", "wuhan")
SCORES = {
    "fom": "Figure of merit",
    "overall_accuracy": "Overall accuracy",
    "brier_skill": "Brier skill",
}


def main():
    data, rows = data_folder(__doc__), {f"`{model}`": {} for model in MODELS}
    for name in STUDIES:
        for model in MODELS:
            study = Study.from_file(data / name / "study.toml", {"model": {"name": model}})
            metrics = rows[f"`{model}`"][name] = study.run(progress=False).metrics
        for baseline, scores in metrics["baselines"].items():
            rows.setdefault(f"baseline: {baseline}", {})[name] = scores
    for score, title in SCORES.items():
        print(f"\n| {title} | {' | '.join(STUDIES)} |\n|---|{'--:|' * len(STUDIES)}")
        for label, by_study in rows.items():
            values = [by_study.get(name, {}).get(score) for name in STUDIES]
            if any(value is not None for value in values):
                cells = ("" if value is None else f"{value:.3f}" for value in values)
                print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
