"""Print the table of docs/accuracy.md on whether each paper's claims hold on the real studies."""

from common import read_arguments

from parcelca import Study
from parcelca.experiments.versions import mean_with_interval

STUDIES = ("easthampton", "plum_island")


def mugica_claims(path):
    """By claim, whether it held and what was measured. In-sample, as in the paper."""
    found = Study.from_file(path, {"model": {"name": "mugica"}}).calibrate(progress=False)
    plain, random = (found.table[found.table["disturbance"] == d] for d in ("off", "multiply"))
    best, later = plain.loc[plain["gsa"].idxmax()], found.metrics["later"]["winner"]["gsa"]
    line = [key for key in ("curves", "accessibility") if key in plain]
    spread = plain.groupby(line)["gsa"].agg(lambda gsa: gsa.max() - gsa.min())
    top = random.loc[random["gsa"].idxmax()]
    claims = {
        "locates over 60% of growth": (
            best["gsa"] > 0.6,
            f"GSA {best['gsa']:.3f}, and {later:.3f} out of time",
        ),
        "distance moves GSA by under 4 points": (
            spread.max() < 0.04,
            f"in {(spread < 0.04).sum()} of {len(spread)} versions; at most {spread.max():.3f}",
        ),
        "curves C are best": (
            best["curves"] == "C",
            f"the best is {''.join(map(str, best[line]))} at {best['radius']} m",
        ),
        "alpha 0.3 to 0.5 is best": (
            0.3 <= top["alpha"] <= 0.5,
            f"{top['alpha']}; mean GSA {random['gsa'].min():.3f} to {top['gsa']:.3f}",
        ),
    }
    if "accessibility" in plain:
        by_time, by_metres = plain.groupby(plain["accessibility"] <= 2)["gsa"].mean()
        measured = f"mean GSA {by_metres:.3f} against {by_time:.3f}"
        claims["access in metres beats access in time"] = by_metres > by_time, measured
    return claims


def acca_claims(path):
    """Under free competition, as in the paper, but out of time and in ten steps a year."""
    experiments = {"experiments": ["schedule", "selection", "surface"], "seeds": 5, "runs": 1}
    study = Study.from_file(path, {"model": {"name": "acca"}, "sensitivity": experiments})
    table = study.sensitivity(progress=False).table
    changed = table.dropna(subset="against")

    def claim(experiment, sign):
        """It holds if every interval of kappa's change lies on the paper's side of 0."""
        rows = changed[changed["experiment"] == experiment]
        ends = sign * rows[["kappa_change_low", "kappa_change_high"]]
        clear = (ends > 0).all(axis=1)
        spans = [
            f"{name} {min(values):+{form}} to {max(values):+{form}}"
            for name, values, form in (
                ("kappa", sign * rows["kappa_change"], ".4f"),
                ("figure of merit", sign * rows["fom_change"], ".4f"),
                ("changed ha", sign * rows["changed_ha_change"], ",.0f"),
            )
        ]
        return clear.all(), f"clearly in {clear.sum()} of {len(rows)}; {'; '.join(spans)}"

    return {
        "ACCA has a higher kappa than CA and ACA": claim("schedule", 1),
        "roulette has a higher kappa than the highest": claim("selection", 1),
        "the fitted surface has a higher kappa than a constant or noise": claim("surface", -1),
    }


def run(path, model, **changes):
    return Study.from_file(path, {"model": model, **changes}).run(progress=False)


def monte_carlo_claims(path):
    """With no demand, as in the paper, but out of time."""
    result = run(path, {"name": "monte_carlo"}, demand={"source": "none"})
    mean, unchanged = result.runs.mean(), result.metrics["baselines"]["persistence"]
    measured = "; ".join(
        f"{name}{scores['overall_accuracy']:.3f} and {scores['kappa']:.3f}"
        for name, scores in (("", mean), ("the unchanged map has ", unchanged))
    )
    held = mean["overall_accuracy"] > 0.819 and mean["kappa"] > 0.71
    return {"accuracy above 0.819 and kappa above 0.71": (held, measured)}


def lnca_claims(path):
    """The two versions share their random numbers, so runs are compared in pairs."""
    full, plain = (
        run(path, {"name": "lnca", "large_neighbourhood": large}).runs["fom"]
        for large in (True, False)
    )
    gain = mean_with_interval("gain", (full - plain).to_numpy())
    measured = "figure of merit {gain:+.4f} ({gain_low:+.4f} to {gain_high:+.4f})".format(**gain)
    return {"far rings beat Logistic-CA": (gain["gain_low"] > 0, measured)}


def classifier_claims(path):
    """As in the paper: the training period again, and the rules decide how much changes."""
    again = {"run.simulate": list(Study.from_file(path).settings.train), "run.runs": 1}
    model = {"name": "classifier", "selection": "highest"}
    result = run(path, model, demand={"source": "none"}, **again)
    rules = result.tables["rules"]
    cells = result.cells[result.cells["start"].isin(rules["from"])]
    wrong, unchanged = (
        (cells[map_] != cells["observed"]).mean() for map_ in ("simulated", "start")
    )
    measured = f"{wrong:.1%}; the unchanged map has {unchanged:.1%}"
    return {"at most 4% of cells are wrong, in-sample": (wrong <= 0.04, measured)}


def main():
    data, _ = read_arguments(__doc__)
    print("| Model | Claim | Study | Held | Measured |\n|---|---|---|---|---|")
    for claims_of in (
        mugica_claims,
        acca_claims,
        monte_carlo_claims,
        lnca_claims,
        classifier_claims,
    ):
        model, rows = claims_of.__name__.removesuffix("_claims"), {}
        for name in STUDIES:
            for claim, (held, measured) in claims_of(data / name / "study.toml").items():
                rows.setdefault(claim, []).append(
                    f"{name} | {'yes' if held else 'no'} | {measured}"
                )
        for claim, findings in rows.items():
            for finding in findings:
                print(f"| `{model}` | {claim} | {finding} |", flush=True)


if __name__ == "__main__":
    main()
