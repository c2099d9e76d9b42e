"""How far to trust a map, in a sentence or two without jargon."""

from typing import Literal, NamedTuple

import numpy as np

from parcelca.analysis.allocation import SCARCE_ABOVE
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.demand_notes import scarcity

FOR_LOTS, FOR_AREAS = 0.65, 0.25
"""The shares of the real change that a model must find, to be called a guide to these."""
TIMES_CHANCE = 1.5
HANDFUL = 3


class Verdict(NamedTuple):
    trust: Literal["good", "rough", "poor", "unknown"]
    text: str


def judge(result: Reportable) -> Verdict:
    """By the result's own score or, for a forecast, by that of its test."""
    tested = result.hindcast or result
    if tested.standing == "not_validated":
        what = "what this model assumes, and nobody knows how often it is right"
        return Verdict("unknown", f"Not tested against real growth. The maps show {what}.")
    when = "{} to {}".format(*tested.study.run.simulate)
    areas, unit = wording.real_changes(tested), wording.unit(result)
    if len(areas) < wording.FEWEST_CASES:
        few = f"only {wording.counted(len(areas), unit)}" if len(areas) else "nothing"
        return Verdict("unknown", f"From {when} {few} changed: too little to judge the model by.")
    found, chance = tested.metrics["gsa"], tested.metrics["baselines"]["random"]["gsa"]
    text = (
        f"Tested on {when}, the model found {_odds(found)} of the hectares {wording.built(tested)}"
        f", where chance finds {_odds(chance)}"
    )
    # Too large a demand finds much too. This share also counts the false alarms.
    merit = tested.metrics["fom"]
    right = min(found, 2 * merit / (1 + merit))
    rule, score = wording.best_baseline(tested.metrics)
    if tested.standing == "in_sample":
        return Verdict("unknown", f"{text}. But it had learnt from those years: no fair test.")
    if not wording.beats(merit, score):
        text += f". A simple rule, {rule}, did as well or better: do not rely on where it grows."
        verdict = Verdict("poor", text)
    elif right < FOR_AREAS or found < TIMES_CHANCE * chance:
        verdict = Verdict("rough", f"{text}: at best a rough guide to broad areas.")
    elif right < FOR_LOTS:
        verdict = Verdict("good", f"{text}: good for areas, not for single {unit}s.")
    else:
        verdict = Verdict("good", f"{text}: good for areas, and a fair guide to single {unit}s.")
    if np.sort(areas)[-HANDFUL:].sum() > areas.sum() / 2:
        luck = f"Over half of that land lies in {HANDFUL} {unit}s, so much of this is luck."
        return Verdict("unknown", f"{verdict.text} {luck}")
    return verdict


def warning(result: Reportable) -> str:
    """Where the demand takes most of the land or of the homes that are open to it; else nothing."""
    told, demand = scarcity(result.inputs), result.demand
    if result.capacity is None or "requested_homes" not in demand:
        return told
    asked, room = demand["requested_homes"].sum(), result.capacity["capacity_available"].sum()
    if asked <= SCARCE_ABOVE * room:
        return told
    return (
        f"The demand asks for {wording.homes(asked)} homes, and there is room for "
        f"{wording.homes(room)}. The maps show where room is left, more than where growth is "
        f"drawn. {told}"
    ).strip()


def _odds(share: float) -> str:
    """
    >>> _odds(0.41), _odds(0.08), _odds(0.002), _odds(0.97)
    ('4 in 10', '8 in 100', 'under 1 in 100', '97 in 100')
    """
    if 0.095 <= share < 0.95:
        return f"{share * 10:.0f} in 10"
    return f"{share * 100:.0f} in 100" if share >= 0.01 else "under 1 in 100"
