"""Fitting a study's model, with each period on the lot lines of its own start."""

from dataclasses import replace
from typing import Any

from parcelca.io.inputs import Inputs
from parcelca.io.periods import past_periods
from parcelca.models.evidence import Evidence
from parcelca.models.model import Fit
from parcelca.models.patches import observed_patches
from parcelca.models.signature import Adapter


def fit_model(inputs: Inputs, adapter: Adapter, graph: Any) -> Fit:
    """`graph` is the user's own neighbourhood."""
    evidence = _evidence_to_fit(inputs, adapter, graph)
    patches = evidence.shared("observed patches", lambda: observed_patches(evidence))
    return replace(inputs.study.model.fit(evidence), patches=patches)


def _evidence_to_fit(inputs: Inputs, adapter: Adapter, graph: Any) -> Evidence:
    model, evidence, train = inputs.study.model, adapter.evidence, inputs.study.train
    if (most := model.most_periods) is None:
        has_other_lines = (
            train and (inputs.tracts_in(train[0]) or inputs.space) is not evidence.space
        )
        if not (has_other_lines and model.learns_from_change):
            return evidence

    def gather() -> Evidence:
        periods = [*map(adapter.see_period, past_periods(inputs, most or 1, graph))]
        return periods[0].as_training() if most is None else replace(evidence, periods=periods)

    return evidence.shared(("periods", most), gather)
