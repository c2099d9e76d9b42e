"""What each map shows: a category for every cell, with its label and colour."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from parcelca.analysis.metrics import Agreement
from parcelca.errors import InputError, suggestion
from parcelca.study.outcome import Outcome

# Colours that stay apart for colour-blind readers: ColorBrewer's YlOrRd, and Okabe and Ito's.
FREQUENCY_CLASSES = {
    "Up to 20%": "#fee391",
    "20 to 40%": "#feb24c",
    "40 to 60%": "#fc7634",
    "60 to 80%": "#d7191c",
    "Over 80%": "#7a0026",
}
AGREEMENT_CLASSES = {
    Agreement.HIT: ("Hit", "#009e73"),
    Agreement.WRONG_HIT: ("Hit, wrong class", "#f0e442"),
    Agreement.MISS: ("Miss", "#0060a8"),
    Agreement.FALSE_ALARM: ("False alarm", "#e67e00"),
}
CLASS_COLOURS = (
    "#d55e00",
    "#0072b2",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#f0e442",
    "#333333",
)


@dataclass(frozen=True)
class Layer:
    title: str
    legend_title: str
    codes: np.ndarray
    """For each cell, its position in `categories`."""
    categories: list[tuple[str, str]]
    """Labels and colours. Those without a label are left out of the legend."""


def layer_named(name: str, outcome: Outcome) -> Layer:
    layers = {"frequency": _frequency, "simulated": _simulated, "agreement": _agreement}
    if name not in layers:
        raise InputError(f"there is no map '{name}'. {suggestion(name, layers)}")
    return layers[name](outcome)


def _frequency(outcome: Outcome) -> Layer:
    first, last = outcome.study.run.simulate
    steps = len(FREQUENCY_CLASSES)
    codes = np.ceil(outcome.ensemble.frequency_of_change() * steps - 1e-9).astype(np.int8) - 1
    title = f"How often each {_unit(outcome)} changes, {first} to {last}"
    return _over_backdrop(outcome, title, "Share of runs", codes, list(FREQUENCY_CLASSES.items()))


def _simulated(outcome: Outcome) -> Layer:
    codes = np.full(len(outcome.start), -1, np.int8)
    grown, codes[outcome.simulated.cells] = np.unique(
        outcome.simulated.classes, return_inverse=True
    )
    classes = [outcome.inputs.legend.classes[k] for k in grown]
    categories = [(c.name, c.color or colour) for c, colour in zip(classes, cycle(CLASS_COLOURS))]
    title = f"Consensus of the runs for {outcome.study.run.simulate[1]}"
    return _over_backdrop(outcome, title, "Changes to", codes, categories)


def _agreement(outcome: Outcome) -> Layer:
    last = outcome.study.run.simulate[1]
    if outcome.validation is None:
        raise InputError(f"there is no observed map of {last} to agree with.")
    codes = outcome.validation.agreement(outcome.simulated).codes - 1
    title = f"The consensus against the change observed by {last}"
    return _over_backdrop(outcome, title, "Change", codes, list(AGREEMENT_CLASSES.values()))


def _over_backdrop(
    outcome: Outcome, title: str, legend_title: str, codes: np.ndarray, shown: list[tuple[str, str]]
) -> Layer:
    """Cells with a negative code get a quiet colour that says what was there at the start."""
    legend, start = outcome.inputs.legend, outcome.start
    flows = outcome.ensemble.flows
    established = legend.having("urban") | (flows.sum(axis=0) > flows.sum(axis=1))

    def named(classes: np.ndarray) -> str:
        names = [legend.names[k] for k in np.flatnonzero(classes)]
        return ", ".join(names[:3]) + ", ..." * (len(names) > 3)

    year = outcome.study.run.simulate[0]
    backdrop = [
        (~legend.visible[start], "", "#ffffff"),
        (legend.having("fixed")[start], f"Fixed: {named(legend.having('fixed'))}", "#cfdbe4"),
        (established[start], f"In {year}: {named(established)}", "#bdbab4"),
        (outcome.inputs.zoning.is_protected, "Protected", "#d6e5cb"),
        (np.ones(len(start), bool), "Other land", "#f4f1e8"),
    ]
    kind = np.select([where for where, _, _ in backdrop], np.arange(len(backdrop), dtype=np.int8))
    codes = np.where(codes < 0, kind + len(shown), codes)
    used = np.bincount(codes, minlength=len(shown) + len(backdrop))[len(shown) :] > 0
    quiet = [
        (label * bool(on), colour) for (_, label, colour), on in zip(backdrop, used, strict=True)
    ]
    return Layer(title, legend_title, codes, shown + quiet)


def _unit(outcome: Outcome) -> str:
    return "parcel" if outcome.inputs.space.has_form else "cell"
