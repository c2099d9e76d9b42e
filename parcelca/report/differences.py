"""What a scenario changes in a study, and how much growth that moves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from parcelca.config.planning import ANY_ZONE
from parcelca.config.schema import StudyFile
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.capacity_notes import rule_in_words
from parcelca.settings import Settings, is_same

TABLES = ("constraints", "zoning", "homes", "roads", "drivers")
"""Those that can change in a later year too."""
OF_ENTRIES = (("constraints",), ("zoning", "rezone"), ("homes", "zones"))
"""Each entry of these is told as a whole."""
OTHER: dict[tuple[str, ...], str] = {
    ("zoning",): "has other zones",
    ("homes",): "counts homes in another way",
    ("homes", "rules"): "has another table of zone rules",
    ("roads",): "has other roads",
    ("roads", "add"): "has new roads",
    ("roads", "add_targets"): "has new centres",
    ("homes", "add_streets"): "has new roads",
    ("roads", "targets"): "has other centres",
    ("roads", "speed"): "has other speeds on the roads",
}


def describe_changes(base: Reportable, scenario: Reportable) -> str:
    """One sentence, such as "It protects WSP, and asks for 300 ha of houses in place of 150."."""
    old, new = base.study, scenario.study
    clauses = [*_changed_tables(old, new), *_changed_demand(base, scenario)]
    if old.run.simulate != new.run.simulate:
        clauses.append(f"runs to {new.run.simulate[1]}")
    for year in sorted(old.changes.keys() - new.changes.keys()):
        clauses.append(f"drops the changes of {year}")
    state = new
    for year in sorted(new.changes):
        before, state = state, state.from_year(year)
        if not is_same(old.changes.get(year), new.changes[year]):
            clauses += [f"{clause} from {year}" for clause in _changed_tables(before, state)]
    return f"It {wording.joined(list(dict.fromkeys(clauses)))}." if clauses else ""


def _hectares_built(result: Reportable) -> np.ndarray:
    """For each cell, the mean over the runs."""
    hectares = result.columns["freq_change"]
    hectares *= result.columns["buildable_ha"]
    return hectares


def _hectares_moved(base: Reportable, scenario: Reportable) -> tuple[float, float]:
    """The mean hectares that the scenario spares, and those that it takes in addition."""
    change = _hectares_built(scenario)
    change -= _hectares_built(base)
    return abs(change.sum(where=change < 0)), change.sum(where=change > 0)


def describe_move(base: Reportable, scenario: Reportable) -> str:
    spared, taken = map(wording.hectares, _hectares_moved(base, scenario))
    return f"On average {spared} ha are spared, and {taken} ha are taken in addition."


def _changed_demand(base: Reportable, scenario: Reportable) -> Iterator[str]:
    if is_same(base.study.demand, scenario.study.demand):
        return
    old, new = (_requests(result) for result in (base, scenario))
    asked = []
    for name, amount in new.items():
        if amount != old.get(name):
            what = f"{amount} of {wording.spaced(name)}" if amount.endswith("ha") else amount
            asked.append(f"{what} in place of {old.get(name, 'none')}")
    yield f"asks for {wording.joined(asked)}" if asked else "has another demand"


def _requests(result: Reportable) -> dict[str, str]:
    """By class, the gain that is asked for."""
    found = {}
    for row in result.demand_by_class.to_dict("records"):
        if row.get("requested_homes", np.nan) >= 0:
            ends = dict.fromkeys(result.study.demand.homes or [row["requested_homes"]])
            found[row["class"]] = f"{' to '.join(map(wording.homes, ends))} homes"
        elif row["requested_ha"] >= 0:
            found[row["class"]] = f"{wording.hectares(row['requested_ha'])} ha"
    return found


def _changed_tables(old: StudyFile, new: StudyFile) -> Iterator[str]:
    for table in TABLES:
        for path, before, after in _differences(getattr(old, table), getattr(new, table), (table,)):
            is_entry = path[:-1] in OF_ENTRIES
            yield from (_entry_in_words if is_entry else _in_words)(path, before, after)


def _differences(
    old: Any, new: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """The key, old value and new value of each setting that differs."""
    if is_same(old, new) or not (_is_given(old) or _is_given(new)):
        return
    if not isinstance(new, Settings | dict) or path[:-1] in OF_ENTRIES:
        yield path, old, new
        return
    before, after = dict(old) if isinstance(old, Settings | dict) else {}, dict(new)
    for key in after | before:
        yield from _differences(before.get(key), after.get(key), (*path, str(key)))


def _is_given(value: Any) -> bool:
    return bool(value) if isinstance(value, list | dict | bool) else value is not None


def _in_words(path: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    match path:
        case "zoning", "protected":
            if added := [zone for zone in new if zone not in (old or ())]:
                yield f"protects {_named(added)}"
            if lifted := [zone for zone in old or () if zone not in new]:
                yield f"lifts the protection of {_named(lifted)}"
        case "zoning", "only", name:
            where = "anywhere" if new is None else f"only in {_named(new)}" if new else "nowhere"
            yield f"allows {wording.spaced(name)} {where}"
        case "zoning", "protected_development", name:
            share = wording.percent(new or 0)
            yield f"lets {share} of new {wording.spaced(name)} go on protected land"
        case "zoning", "file" if isinstance(new, Path):
            yield f"takes its zones from {new.name}"
        case "drivers", name, *_:
            yield f"measures “{wording.spaced(name)}” anew"
        case _:
            yield OTHER.get(path[:2]) or OTHER.get(path[:1]) or f"changes {'.'.join(path)}"


def _entry_in_words(path: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    name = "all other zones" if path[-1] == ANY_ZONE else wording.spaced(path[-1])
    if new is None:
        kind = {"constraints": "constraint", "zoning": "rezoning", "homes": "rule for"}[path[0]]
        yield f"lifts the {kind} {name}"
    elif path[0] == "constraints":
        buffer = f" (within {wording.figure(new.buffer)} m)" if new.buffer else ""
        yield f"{'changes the constraint' if old else 'bars building on'} “{name}”{buffer}"
    elif path[0] == "zoning":
        yield (
            f"rezones {name} to {wording.spaced(new.zone)}" if new.zone else f"adds the zone {name}"
        )
    else:
        rule = [rule_in_words(new) or "the usual density", "redevelopment" if new.redevelop else ""]
        yield f"sets the rule for {name} to {' with '.join(filter(None, rule))}"


def _named(values: list[Any]) -> str:
    return wording.joined([wording.spaced(value) for value in values])
