"""A study that has been read and fitted once, and is run under any number of changes."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.allocation import demand_table, district_table
from parcelca.analysis.consensus import consensus, ranks_of_changes
from parcelca.analysis.ensemble import Scorer, count_examples, run_ensemble
from parcelca.analysis.indicators import Indicators
from parcelca.analysis.members import Members
from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import keys_needing_fit, with_changes
from parcelca.engine.inputs import Rule
from parcelca.engine.simulation import Simulation
from parcelca.errors import InputError, listed, prefix_errors
from parcelca.hindcast import Hindcast
from parcelca.io.inputs import Inputs, with_classes_of_tracts
from parcelca.io.loading import update_inputs
from parcelca.io.periods import evidence_in, on_lines_of_start, years_learnt_from
from parcelca.io.plans import Planner
from parcelca.io.rezoned_drivers import with_zones_as_fitted
from parcelca.models.archive import reading_model
from parcelca.models.evidence import Conditions, Outlook
from parcelca.models.fitted import FittedModel
from parcelca.models.model import Binding, Explanation
from parcelca.models.signature import Adapter, Signature
from parcelca.outcome import capacity_by_zone, deferred_scores, plan_columns
from parcelca.report.capacity_notes import capacity_notes
from parcelca.report.demand_notes import allocation_notes, swap_notes
from parcelca.report.notebook import describe_study, render_card
from parcelca.report.wording import describe_fit
from parcelca.result import Result
from parcelca.runtime.memory import hand_back_freed
from parcelca.runtime.stages import Stages
from parcelca.settings import is_same
from parcelca.timeline import rule_if_other, set_up_simulation
from parcelca.training import fit_model
from parcelca.working import working


class FittedStudy:
    """A study whose files have been read and whose model is fitted. `Study.fit` gives one.

    Examples
    --------
    >>> import numpy as np
    >>> from parcelca import Study
    >>> town = np.pad(np.full((4, 4), 2), 8, constant_values=1)
    >>> fitted = Study(
    ...     cells={"file": town, "cell_size": 100},
    ...     land_use={2020: town},
    ...     classes={"field": {"codes": [1]}, "town": {"codes": [2], "role": "urban"}},
    ...     model={"name": "acca"},
    ...     demand={"gain_ha": {"town": 30}},
    ...     run={"simulate": [2020, 2030], "runs": 4},
    ... ).fit()
    >>> float(fitted.run({"demand.gain_ha.town": 50}).cells["freq_change"].sum())
    50.0
    """

    def __init__(
        self, inputs: Inputs, adapter: Adapter, model: FittedModel | None = None, graph: Any = None
    ) -> None:
        self.inputs, self.settings, self.adapter = inputs, inputs.study, adapter
        self._model, self._graph, self.seconds = model, graph, dict[str, float]()

    @classmethod
    def of(cls, inputs: Inputs, graph: Any = None) -> FittedStudy:
        """The model is fitted when it is first needed. `graph` is the user's own neighbourhood."""
        study, inputs = inputs.study, with_classes_of_tracts(inputs)
        evidence = evidence_in(inputs, study.run.simulate[0], study.train, graph)
        with prefix_errors("model"):
            file = study.model.file
            saved = FittedModel.load(study.model, study.folder / file) if file else None
            signature = saved.signature if saved else Signature.of(evidence)
            adapter = Adapter(signature, evidence, study.model.shared_categories)
        return cls(inputs, adapter, saved, graph)

    def __repr__(self) -> str:
        return f"<FittedStudy {self.settings.title!r}: {self.settings.model.name}>"

    def _repr_html_(self) -> str:
        learnt = [("Cells", f"{self.inputs.space.size:,}"), ("Fitted", describe_fit(self.settings))]
        return render_card(self.settings.title, [*describe_study(self.settings), *learnt])

    @property
    def model(self) -> FittedModel:
        """What was learnt. `model.save(path)` writes it to a file."""
        if self._model is None:
            settings, evidence = self.settings.model, self.adapter.evidence
            with prefix_errors("model"):
                key = "fit", repr(settings.fit_settings)
                fit = evidence.shared(
                    key, partial(fit_model, self.inputs, self.adapter, self._graph)
                )
            self._model = FittedModel(
                settings, self.adapter.signature, fit, years_learnt_from(self.inputs)
            )
        return self._model

    @cached_property
    def features(self) -> pd.DataFrame:
        """What the model sees of each cell at the start: its class, surroundings and drivers.

        The rows are those of `Result.cells`, or of `Result.pieces` if parcels are cut.
        """
        evidence = self.adapter.evidence
        seen = self.model.settings.features(self.model.fit, evidence)
        table = evidence.space.to_table({"start": evidence.scheme.named(evidence.start), **seen})
        return pd.DataFrame(table.select_dtypes(exclude="geometry"))

    def run(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Result:
        """Simulate the study and its scenarios, without reading or fitting again.

        The result is that of `study.with_settings(changes).run()`, cell for cell.

        Parameters
        ----------
        changes : dict, optional
            Dotted keys as in `Study.with_settings`, such as `{"run.runs": 50}`.
        workers : int, optional
            Threads to use; all cores by default.
        scheduler : str or distributed.Client, optional
            A Dask cluster to run on.
        progress : bool
            Whether to show a progress bar.

        Raises
        ------
        InputError
            If a change would need a new fit, as other maps, classes, drivers or roads do.
        """
        with working(workers, scheduler, progress) as stages:
            stages.seconds |= self.seconds
            return self.with_changes(changes, stages).simulate_with_scenarios(stages)

    def run_scenario(
        self,
        changes: Mapping[str, Any],
        *,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = True,
    ) -> Result:
        """Simulate one scenario alone. The fit stays, also under other roads or drivers.

        Parameters
        ----------
        changes : dict
            Dotted keys of a table under `[scenarios]`, such as `{"roads": "bypass.gpkg"}`.
        workers, scheduler, progress
            As in `run`.
        """
        keys = {f"scenarios.scenario.{key}": value for key, value in changes.items()}
        with working(workers, scheduler, progress) as stages:
            fitted = self.with_changes({"scenarios": {"scenario": {}}} | keys, stages)
            return fitted._simulate_scenario("scenario", stages)

    def with_changes(self, changes: Mapping[str, Any] | None, stages: Stages) -> FittedStudy:
        if not changes:
            return self
        old = self.settings
        study = with_changes(old.tables, changes, old.folder)
        if keys := keys_needing_fit(old, study, self.inputs.has_later_classes):
            what_if = " To keep the fit under other roads or drivers, use run_scenario."
            raise InputError(
                f"changing {listed(keys)} needs a new fit: use study.with_settings(changes).fit()."
                + (what_if if {"roads", "drivers"} & set(keys) else "")
            )
        with stages.stage("read"):
            return self.vary(study)

    # What follows is for the experiments, which also vary what needs a new fit.

    def fit_now(self, stages: Stages) -> FittedStudy:
        with stages.stage("fit"):
            self._model = self.model
        self.seconds = dict(stages.seconds)
        return self

    def vary(self, study: StudyFile) -> FittedStudy:
        """The same cells and maps under other settings, with a new fit if these need one."""
        return self.with_inputs(update_inputs(self.inputs, study))

    def with_inputs(self, inputs: Inputs) -> FittedStudy:
        model, settings = self._model, inputs.study.model
        if model and is_same(model.settings.fit_settings, settings.fit_settings):
            return FittedStudy(inputs, self.adapter, replace(model, settings=settings), self._graph)
        return FittedStudy(inputs, self.adapter, None, self._graph)

    @cached_property
    def on_past_lines(self) -> tuple[Inputs, Members]:
        """The study on the lot lines of its start, and the way from these to today's lots."""
        cells, members = on_lines_of_start(self.inputs)
        return with_zones_as_fitted(cells, self.adapter.study.conditions), members

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.inputs, self.on_past_lines[0])

    @cached_property
    def validation(self) -> Validation | None:
        """None unless the last year was observed."""
        inputs, last = self.inputs, self.settings.run.simulate[1]
        if last not in inputs.maps:
            return None
        return Validation(inputs.start, inputs.maps[last], inputs.space.areas, inputs.scheme)

    def bind(self, conditions: Conditions | None, notes: list[str]) -> Binding:
        """The fit under some drivers and roads, by default the study's, and under its demand."""
        inputs, run, file = self.on_past_lines[0], self.settings.run, self.settings.model.file
        outlook = Outlook(
            conditions or inputs.conditions,
            run.simulate,
            self.planner.demand_in_area(),
            inputs.buildable.is_closed,
            run.seed,
        )
        model = self.model
        with prefix_errors("model"), reading_model(file) if file else nullcontext():
            binding = model.bind(self.adapter, outlook, notes)
            if file:  # What is wrong in a file should show here, and not in the middle of a run.
                binding.rule.score(np.flatnonzero(inputs.scheme.gives[inputs.start])[:1_000])
            return binding

    def simulation(self, rule: Rule | None = None, notes: list[str] | None = None) -> Simulation:
        """The engine, set up to run the study. `rule` stands in for the model's own."""
        notes = [] if notes is None else notes
        rule = rule or self.bind(None, notes).rule
        return set_up_simulation(self.planner, rule, self.bind, notes)

    def simulate(
        self,
        stages: Stages,
        score: Scorer | None = None,
        *,
        runs: int | None = None,
        keep: int = 0,
        explain: bool = True,
    ) -> Result:
        """The study without its scenarios. `score` replaces the usual scores of each run.

        Only the first `runs` are made, and `keep` kept whole. `explain` adds the model's tables.
        """
        (cells, members), run, notes = self.on_past_lines, self.settings.run, self.inputs.notes
        scheme, districts = self.inputs.scheme, cells.districts()
        score = score or (self.validation.scores if self.validation else None)
        scorer = members.scoring(score) if score else None
        with stages.stage("prepare"):
            binding = self.bind(None, notes)
            has_own_flows = binding.rule.expected_flows is not None
            hand_back_freed()
            simulation = self.simulation(binding.rule, notes)
            land, limits, plans = simulation.land, simulation.limits, self.planner.plans
            in_force = [plans[year] for year in land.rooms()]
        with stages.stage("simulate", runs or run.runs):
            ensemble = run_ensemble(
                simulation,
                runs or run.runs,
                run.seed,
                score=scorer,
                measure=Indicators.of(land, in_force, scheme),
                district=districts[1],
                zone=[*plans.values()][-1].zoning.zone,
                keep=max(keep, self.settings.output.runs, count_examples(self.inputs.space.size)),
                advance=stages.advance,
            )
        with stages.stage("consensus"):
            ranks = ranks_of_changes(ensemble, simulation)
            del simulation  # Its arrays are the largest, and what follows makes its own.
            hand_back_freed()
            explanation = binding.explain() if explain else Explanation({}, {}, [])
            del binding
            hand_back_freed()
            placed = ensemble, consensus(ensemble, ranks, land, limits, run.seed, scheme.indistinct)
        demand = demand_table(self.inputs.demand, scheme, land, *placed, run.simulate, run.seed)
        of_plan = plan_columns(self.planner, members, land, ensemble)
        buildable = land.buildable, of_plan["buildable_m2"]
        on_lots = (
            members.ensemble(ensemble, self.inputs.start, *buildable),
            members.changes(placed[1]),
        )
        notes += [*explanation.notes, *allocation_notes(self.inputs, demand, on_lots[1])]
        notes += swap_notes(self.inputs, ensemble.flows) if has_own_flows else ()
        notes += capacity_notes(self.planner)
        return Result(
            study=self.settings,
            inputs=self.inputs,
            ensemble=on_lots[0],
            simulated=on_lots[1],
            validation=self.validation,
            tables=explanation.tables,
            model_columns={n: members.values(v) for n, v in explanation.columns.items()},
            demand=demand,
            districts=district_table(districts, scheme, land, *placed),
            capacity=capacity_by_zone(self.planner, land, ensemble),
            plan_columns=of_plan,
            notes=list(dict.fromkeys(notes)),
            score=deferred_scores(
                self.inputs, members, self.adapter.evidence, self.validation, land, limits, *on_lots
            ),
            seconds=stages.seconds,
        )

    def simulate_with_scenarios(self, stages: Stages) -> Result:
        result = self._with_test(self.simulate(stages))
        for name in self.inputs.scenarios:
            scenario = replace(
                self._simulate_scenario(name, stages), scenario=name, base=result.ensemble.totals
            )
            result.scenarios[name] = scenario
            own, base = scenario.ensemble, result.ensemble
            if is_same(*((e.cells, e.counts, e.year_sums, e.totals, e.homes) for e in (own, base))):
                scenario.notes.append("This scenario has no effect: every run is as in the study.")
        return result

    def _simulate_scenario(self, name: str, stages: Stages) -> Result:
        with prefix_errors(f"scenarios.{name}"):
            return self.simulate_variant(self.with_inputs(self.inputs.scenarios[name]), stages)

    def simulate_variant(self, scenario: FittedStudy, stages: Stages, **options: Any) -> Result:
        """With the forecast's test, and a note if the model ignores what differs from this."""
        result = self._with_test(scenario.simulate(stages, **options))
        cells = self.on_past_lines[0], scenario.on_past_lines[0]
        rule_if_other(*cells, self.bind, "The scenario", result.notes)
        result.notes[:] = dict.fromkeys(result.notes)
        return result

    def _with_test(self, result: Result) -> Result:
        """A forecast's what-ifs and scenarios share one test, while their model is the same."""
        study = self.settings
        if self.validation or not study.run.test:
            return result
        test = partial(Hindcast, self.inputs, partial(_fit_and_simulate, self._graph))
        key = "hindcast", repr(study.model), study.demand.flows
        return replace(result, run_test=self.adapter.evidence.shared(key, test))


def _fit_and_simulate(graph: Any, inputs: Inputs) -> Result:
    return FittedStudy.of(inputs, graph).simulate(Stages())
