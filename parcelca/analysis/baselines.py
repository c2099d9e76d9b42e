"""Simple rules that a model has to beat, under the same demand, roles and zoning."""

from collections.abc import Iterator

import numpy as np

from parcelca.analysis import metrics
from parcelca.analysis.validation import Validation
from parcelca.engine.inputs import Land, Limits, Rule, Selection, equal_scores
from parcelca.engine.simulation import Changes, Simulation
from parcelca.space.neighbourhood import Neighbourhood

# Among few cells one draw is mostly luck, so a baseline is the mean of several.
MOST_DRAWS = 100
CELLS_TO_DRAW_OVER = 500_000


def baseline_scores(
    land: Land, limits: Limits, local: Neighbourhood, validation: Validation, seed: int
) -> dict[str, dict[str, float]]:
    """By baseline, its headline scores. `local` is what `neighbours` looks at."""
    none = np.zeros(0, int)
    nothing = Changes(none, none, none, fallback_share=0)
    tables = {"persistence": validation.tables([nothing])}
    for name, rule in _rules(land, local):
        simulation = Simulation(land.timeless(), rule, limits.at_once())
        draws = int(np.clip(CELLS_TO_DRAW_OVER // (len(simulation.cells) + 1), 1, MOST_DRAWS))
        tables[name] = validation.tables([simulation.run(seed, draw) for draw in range(draws)])
        del simulation  # On a large grid, two at once would be the peak of memory.
    return {
        name: {
            score: float(by_draw.mean()) for score, by_draw in metrics.headline_scores(t).items()
        }
        for name, t in tables.items()
    }


def _rules(land: Land, local: Neighbourhood) -> Iterator[tuple[str, Rule]]:
    yield "random", Rule(equal_scores, selection=Selection.ROULETTE)
    yield "neighbours", Rule(equal_scores, neighbourhood=local, effect=np.eye(land.classes)[None])
    if local.space.has_form:
        yield "smallest_first", Rule(lambda cells: 1 / land.areas[cells, None])
