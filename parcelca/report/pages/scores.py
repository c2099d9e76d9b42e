"""How far a result can be trusted, in words that a planner follows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcelca.io.inputs import Inputs
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.charts import Lines, line_chart
from parcelca.report.pages.patches import class_pattern, growth_patches
from parcelca.report.sections import Bars, Section
from parcelca.space.tracts import TractSpace

DIAGONAL = (0, 1), (0, 1)


def score_sections(result: Reportable) -> list[Section]:
    metrics = result.metrics
    of_runs, pattern = [*growth_patches(result), *_lot_lines(result)], class_pattern(metrics)
    if result.hindcast:
        return [_test(result, result.hindcast), *of_runs, *pattern]
    if result.standing == "not_validated":
        text = (
            f"{wording.what_it_rests_on(result)} The maps show where this model would put the "
            f"demand, and nothing here says how often it is right.\n{result.why_untested}"
        )
        return [Section("These maps have not been tested", text), *of_runs, *pattern]
    about = (
        f"{wording.SCORES_EXPLAINED} Kappa and overall accuracy are high even for a map in which "
        "nothing changes."
    )
    by_class = {
        "Real growth that was simulated": metrics["producers_accuracy"],
        "Simulated growth that was real": metrics["users_accuracy"],
    }
    shares = pd.DataFrame(by_class, dtype=float).map(wording.percent, na_action="ignore")
    shares = shares.astype(object).fillna("n/a").reset_index(names="Class")
    cross = pd.DataFrame(metrics["cross_tabulation_ha"]).T.map(wording.hectares)
    cross = cross.reset_index(names="Observed (rows), simulated (columns)")
    scores = wording.scores_table({metrics["model"]: metrics})
    return [
        *_placement(result),
        *of_runs,
        Section("All scores", about, scores, is_folded=True),
        Section("Scores by class", table=shares, is_folded=True),
        Section("Observed against simulated hectares", table=cross, is_folded=True),
        *pattern,
    ]


def _test(forecast: Reportable, hindcast: Reportable) -> Section:
    study, period = hindcast.study, "{} to {}".format(*hindcast.study.run.simulate)
    text = (
        f"Nobody can score a forecast yet. So the same model, {wording.describe_fit(study)}, "
        f"simulated {period} in {study.run.runs} runs. It was told how much land changed, but not "
        "where, and it had the study's drivers and roads."
    )
    if forecast.study.zoning:
        text += " The zoning closed only the zones in protected_in_training."
    text += (
        f"\n{wording.describe_test(hindcast)} A Brier skill above 0 means that the frequencies "
        "said more than one rate for all open land."
    )
    if notes := [note for note in hindcast.notes if note not in forecast.notes]:
        text += f"\nIn the test: {' '.join(notes)}"
    placement, *others = *_placement(hindcast), *growth_patches(hindcast)
    folded = (replace(section, is_folded=True, view="") for section in others)
    return Section(f"The test on {period}", text, subsections=[placement, *folded])


def describe_lot_lines(inputs: Inputs) -> str:
    """Which lines the parcels had in the simulation."""
    start, lines = inputs.study.run.simulate[0], inputs.lot_lines
    if (tracts := inputs.tracts_in(start)) is None:
        text = f"The simulation from {start} used today's lot lines."
        if inputs.study.run.simulate[1] not in inputs.maps:
            return text
        if inputs.study.cells.lot_lines == "today":
            return f"{text} That flatters the scores if lots were cut since: see cells.lot_lines."
        if lines.built is None and start not in lines.cadastres:
            return (
                f"{text} Maps from a year_built, or a past cadastre, would give those of {start}."
            )
        return f"{text} No lot was found to have been cut since."
    whole = tracts.uncut()[0]
    assert isinstance(whole, TractSpace)
    sizes = np.bincount(whole.tract)
    merged = sizes[sizes > 1]
    source = "its own cadastre" if start in lines.cadastres else "the years built"
    return (
        f"The lot lines of {start} come from {source}: {merged.sum():,} of today's "
        f"{sizes.sum():,} lots were merged into {wording.counted(len(merged), 'tract')}. "
        "Maps and scores are given for today's lots."
    )


def _lot_lines(result: Reportable) -> list[Section]:
    if not result.inputs.space.has_form:
        return []
    text = describe_lot_lines(result.inputs)
    if result.hindcast:
        text += f"\n{describe_lot_lines(result.hindcast.inputs)}"
    return [Section("Which lot lines were used?", text)]


def _placement(result: Reportable) -> list[Section]:
    metrics, title = result.metrics, "Did it put change in the right place?"
    if metrics["fom"] is None:
        return [
            Section(title, "Nothing changed, in reality or in the model, so there is no score.")
        ]
    area = metrics["agreement_ha"]
    real = area["hit"] + area["wrong_hit"] + area["miss"]
    simple = {wording.BASELINES[name]: s["fom"] or 0 for name, s in metrics["baselines"].items()}
    scores = {"This model": metrics["fom"]} | dict(sorted(simple.items(), key=lambda s: -s[1]))
    text = (
        f"Of the {wording.hectares(real)} ha that really changed, the consensus has "
        f"{wording.hectares(area['hit'])} ha in the right place and class. It also changes "
        f"{wording.hectares(area['false_alarm'])} ha that stayed as they were. "
        f"{wording.verdict(result)}\n"
        "The bars show the figure of merit: the hits as a share of all change, real or simulated, "
        "where 1 is perfect. The grey ones are simple rules, given the same demand and zoning. "
        f"{wording.what_it_rests_on(result)}"
    )
    against_baselines = Section(title, text, bars=Bars(scores, "{:.3f}", marks_first=True))
    return [against_baselines, *_reliability(result), _near_misses(metrics)]


def _reliability(result: Reportable) -> list[Section]:
    metrics, gap = result.metrics, wording.reliability_gap(result)
    if gap is None:
        return []
    table, roc = pd.DataFrame(metrics["reliability"]), metrics["roc"]
    assert result.validation
    scored = result.columns["freq_change"][result.validation.is_scored]
    table = table[np.histogram(scored, [*table["from"], 1.1])[0] >= wording.FEWEST_CASES]
    if table.empty or len(wording.real_changes(result)) < wording.FEWEST_CASES:
        return []
    simulated, observed = map(wording.percent, table[["mean_frequency", "observed_share"]].iloc[-1])
    top = (
        f"Of the land that changed in about {simulated} of the runs, {observed} really changed. "
        f"That is the highest class with {wording.FEWEST_CASES} {wording.unit(result)}s or more, "
        "and the chart leaves out those with fewer."
    )
    text = (
        f"{wording.frequency_or_probability(result)} {top} On average the two lie "
        f"{100 * gap:.0f} points apart.\nAs for ranking, a hectare that changed "
        f"has a higher frequency than one that did not {wording.percent(metrics['roc_auc'])} of "
        "the time, where chance gives 50%."
    )
    reliability = Lines(
        "Reliability: on the dashed line, frequencies are probabilities (Brier skill "
        f"{metrics['brier_skill']:.2f})",
        {"": (table["mean_frequency"], table["observed_share"])},
        ("Share of runs", ".0%"),
        ("Share that really changed", ".0%"),
        DIAGONAL,
    )
    ranking = Lines(
        f"Ranking: the dashed line is chance (area under the ROC curve {metrics['roc_auc']:.2f})",
        {"": (roc["false_positive_rate"], roc["true_positive_rate"])},
        ("Unchanged land flagged", ".0%"),
        ("Real change found", ".0%"),
        DIAGONAL,
    )
    chart = line_chart([reliability, ranking])
    return [Section("Is a frequency a probability?", text, chart=chart)]


def _near_misses(metrics: dict[str, Any]) -> Section:
    table = metrics["fom_by_distance"]
    scores = {"In the exact place": metrics["fom"]} | {
        f"Within {metres:,} m" if metres else "Next door": fom
        for metres, fom in zip(table["distance_m"], table["fom"], strict=True)
    }
    text = (
        "The figure of merit again, if simulated change counts as right when real change to the "
        "same class lies near it. Any map scores higher this way, a random one too."
    )
    return Section("Was it at least close?", text, bars=Bars(scores, "{:.3f}", marks_first=True))
