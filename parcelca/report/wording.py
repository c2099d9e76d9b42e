"""Sentences and tables that the terminal, the maps and the report share."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.indicators import HECTARES_BUILT, HECTARES_CHANGED, NEW_HOMES, REDEVELOPED
from parcelca.config.schema import StudyFile
from parcelca.io.reading.files import is_sidecar
from parcelca.io.writing.reportable import Reportable

SCORES = {
    "fom": "Figure of merit",
    "gsa": "Growth located (GSA)",
    "kappa": "Kappa",
    "overall_accuracy": "Overall accuracy",
}
SCORES_EXPLAINED = (
    "Scores are by area, and 1 is perfect. The figure of merit is the change that was simulated in "
    "the right place, as a share of all change, real or simulated. Growth located, or growth "
    "simulation accuracy (GSA), is the share of the real change that the model found."
)
BASELINES = {
    "persistence": "No change",
    "random": "Random cells",
    "neighbours": "Most neighbours first",
    "smallest_first": "Smallest parcels first",
}
BASE_STUDY = "Base study"
FEWEST_CASES = 30
"""No claim is made that rests on fewer cells."""
MOST_FILES = 4
RELIABLE_WITHIN = 0.1
"""How far frequencies may lie from the observed shares of change, to be called probabilities."""


def what_was_run(result: Reportable) -> str:
    study, space = result.study, result.inputs.space
    first, last = study.run.simulate
    runs = counted(study.run.runs, "run")
    cells = f"{space.size:,} {'parcels' if space.has_form else 'grid cells'}"
    if study.cells.split_above_ha and space.has_form:
        cells += " and pieces of parcels"
    return f"{runs} of the model {study.model.name!r} on {cells}, from {first} to {last}."


def describe_fit(study: StudyFile) -> str:
    first, last = study.fitted_years
    maps = f"the map of {first}" if first == last else f"{first} to {last}"
    earliest = min(study.land_use)
    reaches_back = earliest < first or study.land_use[earliest].year_built
    if (
        reaches_back
        and first < last
        and (study.model.most_periods or 1) > 1
        and not study.model.file
    ):
        maps += " and any earlier periods that the maps show"
    return f"fitted on {maps}" + (
        f" and saved as {study.model.file.name}" if study.model.file else ""
    )


def what_it_rests_on(result: Reportable) -> str:
    fitted, last = describe_fit(result.study), result.study.run.simulate[1]
    if result.hindcast:
        return f"A forecast, {fitted}. {describe_test(result.hindcast)}"
    if result.standing == "not_validated":
        return f"Not validated: {fitted}, with no map of {last} to compare."
    kind = "In-sample, so flattering" if result.standing == "in_sample" else "Validated out of time"
    return f"{kind}: {fitted}; figure of merit {number(result.figure_of_merit)} for {last}."


def describe_test(hindcast: Reportable) -> str:
    """A forecast's test, with the good or bad news in plain words."""
    (first, last), metrics = hindcast.study.run.simulate, hindcast.metrics
    fom, rules = metrics["fom"] or 0, {n: s["fom"] or 0 for n, s in metrics["baselines"].items()}
    names = {"smallest_first": "smallest parcels first", "neighbours": "most neighbours first"}
    names = {rule: name for rule, name in (names | {"random": "chance"}).items() if rule in rules}
    beside = ", ".join(f"{name} {number(rules[rule])}" for rule, name in names.items())
    better = [name for rule, name in names.items() if not beats(fom, rules[rule])]
    outcome = f"did no better than {' or '.join(better)}" if better else "beat every simple rule"
    if len(real_changes(hindcast)) < FEWEST_CASES:
        outcome = "had too little change to be judged by"
    return (
        f"Tested on {first} to {last} with a fit on earlier maps, the model {outcome}: figure of "
        f"merit {number(fom)} ({beside}); Brier skill {number(metrics['brier_skill'], '.2f')}."
    )


def verdict(result: Reportable) -> str:
    """How the model compares with the best simple rule."""
    if result.figure_of_merit is None:
        return ""
    if len(real_changes(result)) < FEWEST_CASES:
        return "Too little changed to compare the model with simple rules."
    return f"The model {against_best_rule(result.metrics)}."


def against_best_rule(metrics: dict[str, Any]) -> str:
    rule, score = best_baseline(metrics)
    how = "beats" if beats(metrics["fom"], score) else "does not beat"
    return f"{how} the best simple rule, {rule} ({number(score)})"


def beats(score: float | None, other: float) -> bool:
    """A lead that the printed figures do not show is none."""
    return round(score or 0, 3) > round(other, 3)


def real_changes(result: Reportable) -> np.ndarray:
    """The area of each scored cell that really changed."""
    return result.validation.real_changes if result.validation else np.zeros(0)


def best_baseline(metrics: dict[str, Any]) -> tuple[str, float]:
    """Its name and figure of merit."""
    name, scores = max(metrics["baselines"].items(), key=lambda pair: pair[1]["fom"] or 0)
    return BASELINES[name].lower(), scores["fom"] or 0


def reliability_gap(result: Reportable) -> float | None:
    """The mean distance of frequency from observed share, weighted by the simulated change."""
    table = pd.DataFrame(result.metrics.get("reliability", {}), dtype=float)
    if table.empty or result.metrics["brier_skill"] is None:
        return None
    weights = table["area_ha"] * table["mean_frequency"]
    gaps = (table["mean_frequency"] - table["observed_share"]).abs()
    return float(weights @ gaps / weights.sum()) if weights.any() else None


def frequency_or_probability(result: Reportable) -> str:
    scored, when = (result.hindcast, "in the test, ") if result.hindcast else (result, "")
    gap = reliability_gap(scored)
    if gap is None or scored.standing != "out_of_time" or len(real_changes(scored)) < FEWEST_CASES:
        why = "their reliability could not be checked"
    elif scored.metrics["brier_skill"] <= 0:
        why = "they did no better than one rate for all open land"
    elif gap > RELIABLE_WITHIN:
        why = "real change did not come at these rates"
    elif result.hindcast:  # That is no promise for other years and another demand.
        return "In the test, frequencies came close to the real rates of change."
    else:
        return "Frequencies held against the real change, and can be read as probabilities."
    return f"Frequencies are not probabilities: {when}{why}."


def credit(result: Reportable) -> str:
    """The study's credit, or else the names of its files."""
    paths = map(PurePath, result.inputs.checksums)
    files = sorted({path.name for path in paths if not is_sidecar(path.name)})
    named = ", ".join(files[:MOST_FILES]) + (" and others" if len(files) > MOST_FILES else "")
    given = result.study.output.credit.strip() or named
    return f"Data: {given.rstrip('.')}." if given else ""


def scores_table(metrics_by_name: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Results above the baselines of the first, by area."""
    rows: dict[str, Any] = {}
    for name, metrics in metrics_by_name.items():
        rows |= {f"{name}, consensus": metrics, f"{name}, mean of runs": metrics["mean_of_runs"]}
    baselines = next(iter(metrics_by_name.values()))["baselines"]
    rows |= {BASELINES[name]: scores for name, scores in baselines.items()}
    cells = [[name, *(number(scores[key]) for key in SCORES)] for name, scores in rows.items()]
    return pd.DataFrame(cells, columns=["Map", *SCORES.values()])


def demand_table(result: Reportable) -> pd.DataFrame:
    demand = result.demand_by_class
    table = pd.DataFrame({"Class": demand["class"]})
    table["Requested ha"] = [number(area, "+,.1f", "as needed") for area in demand["requested_ha"]]
    table["Allocated ha"] = [number(area, "+,.1f") for area in demand["allocated_ha"]]
    table["Missing ha"] = [number(area, ",.1f", "") for area in demand["missing_ha"]]
    for name in demand.filter(like="_homes"):
        table[plain(name)] = [number(count, ",.0f", "") for count in demand[name]]
    return table[["Class", "Allocated ha"]] if result.study.demand.kind == "none" else table


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Any table, as a reader wants it."""

    def word(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if value is None or value is pd.NA or value != value:
            return ""
        if isinstance(value, float):
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else figure(value)
        return f"{value:,}" if isinstance(value, int) and abs(value) > 9999 else str(value)

    return table.astype(object).map(word).rename(columns=plain)


def number(value: Any, form: str = ".3f", missing: str = "n/a") -> str:
    return missing if pd.isna(value) else format(value, form)


def unit(result: Reportable) -> str:
    return "parcel" if result.inputs.space.has_form else "cell"


def built(result: Reportable) -> str:
    """The word for what happens to the land."""
    grows = result.ensemble.flows.sum(axis=0) > 0
    return "built" if result.inputs.scheme.having("urban")[: len(grows)][grows].all() else "changed"


def name_indicator(name: str, unit: str, names: Iterable[str]) -> str:
    """`names` are those of all the indicators.

    >>> name_indicator("farm_lost", "ha", []), name_indicator("flood", "ha", [HECTARES_CHANGED])
    ('Farm lost, ha', 'Flood: ha changed')
    """
    if name in (NEW_HOMES, HECTARES_BUILT, HECTARES_CHANGED, REDEVELOPED):
        return "Homes on built land" if name == REDEVELOPED else plain(name)
    if unit == "homes":
        return f"{plain(name)}: new homes"
    if name.endswith("_lost"):
        return f"{plain(name)}, ha"
    return f"{plain(name)}: ha {'changed' if HECTARES_CHANGED in set(names) else 'built'}"


def joined(words: list[str]) -> str:
    """
    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spaced(name: object) -> str:
    """A name from the study file within a sentence."""
    return str(name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def plain(name: object) -> str:
    """A name from the study file as a heading.

    >>> plain("to_CBD")
    'To CBD'
    """
    text = spaced(name)
    return text[:1].upper() + text[1:]


def percent(share: float) -> str:
    """Only never and always are 0% and 100%.

    >>> percent(0.001), percent(0.374), percent(0.999), percent(1)
    ('under 1%', '37%', 'over 99%', '100%')
    """
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def hectares(area: float, sign: str = "") -> str:
    decimals = 0 if abs(area) >= 100 or area == 0 else 1 if abs(area) >= 1 else 2
    return f"{area + 0.0:{sign if area else ''},.{decimals}f}"


def homes(count: float, sign: str = "") -> str:
    """A mean of few homes keeps a decimal."""
    decimals = 1 if abs(count) < 10 and round(count, 1) % 1 else 0
    count = round(count, decimals) + 0.0
    return f"{count:{sign if count else ''},.{decimals}f}"


def figure(value: float, digits: int = 3) -> str:
    """So many significant digits, with an exponent only at the extremes.

    >>> figure(12345.0), figure(0.012345), figure(140, 2), figure(3.2e-9)
    ('12,300', '0.0123', '140', '3.2e-09')
    """
    short = f"{value:.{digits}g}"
    if not 1e-7 <= abs(float(short)) < 1e12:
        return short
    return f"{Decimal(short):,f}"


def rounded(values: np.ndarray, digits: int = 3) -> np.ndarray:
    """To so many significant digits."""
    size = np.abs(values)
    power = np.floor(np.log10(size, out=np.zeros(size.shape), where=size > 1e-100))
    scale = 10.0 ** (digits - 1 - power)
    return np.round(values * scale) / scale + 0.0
