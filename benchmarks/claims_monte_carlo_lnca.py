"""Whether the main claims of Li and Li 2015 and of Liao and others 2016 hold on the real studies.

Every score is out of time, on the study's own years.
"""

import pandas as pd
from scipy.stats import t
from yardsticks import data_folder

from parcelca import Study

STUDIES = ("easthampton", "plum_island")


def run(data, name, model, **changes):
    study = Study.from_file(data / name / "study.toml", {"model": model, **changes})
    return study.run(progress=False)


def monte_carlo_claim(data, studies=STUDIES):
    """With no demand, one run has an overall accuracy above 0.819 and a kappa above 0.71."""
    rows = {}
    for name in studies:
        result = run(data, name, {"name": "monte_carlo"}, demand={"source": "none"})
        mean, baselines = result.runs.mean(), result.metrics["baselines"]
        rows[name] = {
            "up": result.tables["draw"]["up"][0],
            "accuracy": mean["overall_accuracy"],
            "kappa": mean["kappa"],
            "held": mean["overall_accuracy"] > 0.819 and mean["kappa"] > 0.71,
            "accuracy_unchanged": baselines["persistence"]["overall_accuracy"],
            "kappa_unchanged": baselines["persistence"]["kappa"],
            "fom": mean["fom"],
            "fom_random": baselines["random"]["fom"],
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def lnca_claim(data, studies=(*STUDIES, "wuhan")):
    """The large neighbourhood improves on plain Logistic-CA.

    The two share their random numbers, so runs are compared in pairs. The interval covers the
    luck of the runs, and not that of the fit's sample or of the test period.
    """
    rows = {}
    for name in studies:
        runs = {"run.runs": 3} if name == "wuhan" else {}
        full, plain = (
            run(data, name, {"name": "lnca", "large_neighbourhood": large}, **runs).runs["fom"]
            for large in (True, False)
        )
        gain = full - plain
        margin = t.ppf(0.975, len(gain) - 1) * gain.sem()
        rows[name] = {
            "runs": len(gain),
            "fom_lnca": full.mean(),
            "fom_logistic_ca": plain.mean(),
            "gain": gain.mean(),
            "margin_95": margin,
            "held": gain.mean() > margin,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    folder = data_folder(__doc__)
    for claim in (monte_carlo_claim, lnca_claim):
        print(
            claim.__doc__.splitlines()[0], claim(folder).round(4).to_string(), sep="\n", end="\n\n"
        )
