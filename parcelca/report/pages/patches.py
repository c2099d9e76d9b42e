"""The patches of a result beside the real ones."""

from typing import Any

import pandas as pd

from parcelca.analysis.pattern import SIZE_CLASSES
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.sections import Section

PATTERN = {
    "patch_count": "Patches",
    "mean_patch_ha": "Mean patch, ha",
    "largest_patch_ha": "Largest patch, ha",
    "edge_density_m_per_ha": "Edge, m per ha",
    "nearest_patch_m": "To the nearest patch, m",
}
ALIKE_WITHIN = 1.5
"""The factor between two mean sizes."""


def growth_patches(result: Reportable) -> list[Section]:
    found, unit = result.metrics["growth_patches"], wording.unit(result)
    runs, real = found["mean_of_runs"], found["observed"] or found["training"]
    if not runs["patch_count"]:
        return []
    classes = wording.joined([*map(wording.spaced, found["classes"])]).replace(" and ", " or ")
    text = (
        f"A patch of growth is a group of touching {unit}s that became {classes}. "
        f"{_compare_sizes(runs, real)} The last columns give the share of the new land in "
        "patches of each size."
    )
    rows = {"Run 1": found["example"], "Consensus": found["consensus"]}
    if found["runs"] > 1:
        rows = {f"Mean of runs 1 to {found['runs']}": runs} | rows
    if real:
        first, last = real.get("years", result.study.run.simulate)
        rows = {f"Observed, {first} to {last}": real} | rows
    if found["training"]:
        text += (
            "\nThe future cannot be observed, so the real patches are those of the training "
            f"period, {first} to {last}. This is no test: more growth makes more and larger "
            "patches."
        )
    table = pd.DataFrame([{"Growth": name} | _in_words(row) for name, row in rows.items()])
    title = "Does a run look like real growth?" if real else "In what patches does it grow?"
    return [Section(title, text, table, view="Land use: Run beside consensus")]


def _compare_sizes(runs: dict[str, Any], real: dict[str, Any] | None) -> str:
    text = f"In single runs the mean patch has {wording.hectares(runs['mean_patch_ha'])} ha"
    if not (real and real["patch_count"]):
        return f"{text}. There is no real growth to compare it with."
    text += f", and in reality it had {wording.hectares(real['mean_patch_ha'])} ha"
    if real["patch_count"] < wording.FEWEST_CASES:
        return f"{text}, but there were too few real patches to judge by."
    ratio = runs["mean_patch_ha"] / real["mean_patch_ha"]
    if 1 / ALIKE_WITHIN <= ratio <= ALIKE_WITHIN:
        return f"{text}: much the same."
    return f"{text}: the runs' patches are {'larger' if ratio > 1 else 'smaller'}."


def _in_words(row: dict[str, Any]) -> dict[str, str]:
    words = {"Land, ha": wording.hectares(row["area_ha"]), "Patches": f"{row['patch_count']:,.0f}"}
    sizes = {PATTERN[key]: key for key in ("mean_patch_ha", "largest_patch_ha")}
    shares = {wording.plain(size): f"share_{size}" for size in SIZE_CLASSES}
    for columns, word in ((sizes, wording.hectares), (shares, wording.percent)):
        words |= {
            name: word(row[key]) if row["patch_count"] else "" for name, key in columns.items()
        }
    return words


def class_pattern(metrics: dict[str, Any]) -> list[Section]:
    maps = metrics.get("pattern", {})
    rows = [
        {"Class": name, "Map": kind, **{PATTERN.get(m, m): v for m, v in by_class[name].items()}}
        for name in maps.get("simulated", ())
        for kind, by_class in maps.items()
    ]
    text = "A patch is land of one class that hangs together."
    table = wording.as_text(pd.DataFrame(rows))
    return [Section("Pattern", text, table, is_folded=True)] if rows else []
