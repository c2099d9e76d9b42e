"""All that can be found wrong with a study before any long work."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.errors import listed, prefix_errors
from parcelca.factors.classes import ClassScheme
from parcelca.factors.regression import independent
from parcelca.io.inputs import Inputs
from parcelca.io.loading import read_inputs
from parcelca.io.reading.layers import Findings
from parcelca.runtime.memory import check_fits
from parcelca.runtime.threads import thread_count
from parcelca.space.cellspace import CellSpace
from parcelca.space.parcels import BYTES_PER_LINK, ParcelSpace

SAMPLE = 20_000
LEAST_CELLS = 20
"""That nothing changed among fewer cells than this is no news."""


def checked_inputs(study: StudyFile, findings: Findings | None = None) -> Inputs:
    """The study's inputs, or an error with all its problems. `findings` keeps what was learnt."""
    findings, inputs = findings or Findings(), None
    problems = findings.problems
    with problems.collect():
        inputs = read_inputs(study, findings)
    if study.model.needs_two_maps and study.train is None and not study.model.file:
        problems.found.append(
            f"model: {study.model.name} learns from change, so it needs two maps. Add an earlier "
            "one to [land_use], or use a model that fits on one map, such as 'acca'."
        )
    if scheme := findings.scheme:
        for setting, name in _class_names(study):
            with problems.collect(), prefix_errors(setting):
                scheme.number(name)
    if findings.space is not None:
        with problems.collect():
            needed = memory_needed(study, findings.space, scheme)
            check_fits(sum(needed.values()), "the run", max(needed, key=needed.__getitem__))
    if inputs is not None:
        findings.notes += [
            *_isolated_parcels(study, inputs, findings),
            *_idle_drivers(inputs),
            *_protected_change(study, inputs),
        ]
    problems.raise_any()
    assert inputs is not None
    return inputs


def memory_needed(
    study: StudyFile, space: CellSpace, scheme: ClassScheme | None
) -> dict[str, float]:
    """Roughly the bytes that a run takes on top of the libraries, by what to do about them.

    A model's default radius is not known here. It is checked when its neighbourhood is built.
    """
    model, classes = study.model, scheme.size if scheme else 8
    with prefix_errors("model"):
        links = space.count_links(model.radius, window=model.window, size=model.window_size)
    # A grid's cells share their links, but each of ACCA's runs has a buffer for every one.
    buffers = min(thread_count(), study.run.runs) * (model.schedule == "acca")
    per_link = BYTES_PER_LINK * space.has_form + buffers
    per_cell = 1_500 * space.has_form + 30 + 4 * len(study.drivers) + 8 * classes
    cases = 1 + len(study.scenarios)
    return {
        "Use fewer or larger cells.": space.size * (per_cell + (cases - 1) * 2 * classes),
        "Lower model.radius or model.window_size.": links * per_link,
        "Lower run.runs.": study.run.runs * cases * 100 * (classes + 8),
    }


def _class_names(study: StudyFile) -> Iterator[tuple[str, str]]:
    model, demand = study.model, study.demand
    costs = [name for source, row in model.cost.items() for name in (source, *row)]
    yield from (("model", name) for name in (*model.weights, *costs))
    for by_class in (demand.gain_ha, demand.population_gain, demand.people_per_ha):
        yield from (("demand", name) for name in by_class or ())


def _protected_change(study: StudyFile, inputs: Inputs) -> Iterator[str]:
    if study.train and study.model.learns_from_change:
        changed = inputs.scheme.convertible[*(inputs.maps[year] for year in study.train)]
        parts = changed & inputs.zoning.was_protected, changed
        inside, total = (inputs.space.areas.sum(where=part) for part in parts)
        if inside > 0.2 * total:
            yield (
                f"The zones in protected_in_training hold {inside / total:.0%} of the change in "
                "training, which the fit leaves out. List only zones that were closed then."
            )


def _isolated_parcels(study: StudyFile, inputs: Inputs, findings: Findings) -> Iterator[str]:
    space, is_seen = inputs.space, inputs.scheme.visible[inputs.maps[study.run.simulate[0]]]
    if not is_seen.any():
        findings.problems.found.append("classes: all the land is ignored. Give it another role.")
    elif isinstance(space, ParcelSpace):
        radius = space.local_radius if study.model.radius is None else study.model.radius
        if len(cells := space.isolates(radius, is_seen)):
            findings.flag(f"with no neighbour within {radius:g} m", space, cells)
            yield f"Parcels with no neighbour within {radius:g} m: {len(cells):,}."


def _idle_drivers(inputs: Inputs) -> Iterator[str]:
    drivers, train = inputs.conditions.drivers, inputs.study.train
    constant = [name for name, values in drivers.items() if (values == values[0]).all()]
    if constant:
        yield f"Drivers that are the same on every cell: {listed(constant)}."
    varied = {name: values for name, values in drivers.items() if name not in constant}
    categorical = {name: v for name, v in varied.items() if isinstance(v, pd.Categorical)}
    stride = inputs.space.size // SAMPLE + 1
    numeric = pd.DataFrame({n: v[::stride] for n, v in varied.items() if n not in categorical})
    numeric = numeric.astype(float).loc[:, numeric.nunique() > 1]
    if 1 < numeric.shape[1] < len(numeric):
        scaled = ((numeric - numeric.mean()) / numeric.std(ddof=0)).to_numpy()
        if len(rest := numeric.columns.delete(independent(scaled, np.arange(numeric.shape[1])))):
            yield f"Drivers that only repeat what others say: {listed(rest)}."
    if train is None or not categorical:
        return
    before, after = (inputs.maps[year] for year in train)
    could_change = inputs.scheme.gives[before] & ~inputs.zoning.was_protected
    for name, values in categorical.items():
        cells, changes = (values[among].value_counts() for among in (could_change, before != after))
        if changes.any() and len(still := cells.index[(cells >= LEAST_CELLS) & (changes == 0)]):
            yield f"No land changed in training where '{name}' is {listed(still)}."
