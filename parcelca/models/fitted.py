"""A fitted model: its settings, what it takes and what it learnt. It can be saved and applied."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from parcelca.engine.inputs import Selection
from parcelca.errors import InputError, listed, suggestion
from parcelca.models import DEFAULT_MODEL, MODELS
from parcelca.models.archive import read_archive, reading_model, write_archive
from parcelca.models.evidence import Outlook
from parcelca.models.model import Binding, Explanation, Fit, Model, require
from parcelca.models.patches import fitted_tiles
from parcelca.models.signature import Adapter, Signature

OF_ONE_STUDY = {"file", "shared_categories"}


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """What a model learnt, as plain arrays, numbers and names. It is `FittedStudy.model`.

    It holds no id and no geometry, so it can be handed on and applied to another town.

    Attributes
    ----------
    settings : Model
        The `[model]` table, with all defaults filled in.
    years : tuple of int
        The first and the last map that it was fitted on.
    """

    settings: Model
    signature: Signature
    fit: Fit
    years: tuple[int, int]

    def __repr__(self) -> str:
        first, last = self.years
        return f"<FittedModel {self.settings.name}, fitted on {first} to {last}>"

    def save(self, path: str | Path) -> Path:
        """Write the model to a file, which a study can name as `file` under `[model]`.

        Parameters
        ----------
        path : str or Path
            By custom it ends in `.parcelca`. An earlier model there is replaced, but no other file.

        Returns
        -------
        Path
            The file.

        Examples
        --------
        ```python
        study.fit().model.save("town.parcelca")
        other_town.with_settings({"model": {"file": "town.parcelca"}}).run()
        ```
        """
        settings = self.settings.model_dump(mode="json", exclude=OF_ONE_STUDY, exclude_none=True)
        if str(settings.get("learner")).startswith("<"):  # Its trees are in the fit.
            settings["learner"] = "forest"
        content = {"settings": settings, "years": self.years, "signature": self.signature}
        write_archive(Path(path), content | {"fit": self.fit})
        return Path(path)

    @classmethod
    def load(cls, settings: Model, path: Path) -> FittedModel:
        """The fit in a file, under the settings that `model_of` has read from it."""
        saved = read_archive(path)
        with reading_model(path):
            parts: Any = tuple[Signature, settings.fit_type, tuple[int, int]]  # type: ignore[name-defined]
            checker = TypeAdapter(parts, config=ConfigDict(arbitrary_types_allowed=True))
            given = saved["signature"], saved["fit"], saved["years"]
            return cls(settings, *checker.validate_python(given))

    def bind(self, adapter: Adapter, outlook: Outlook, notes: list[str]) -> Binding:
        """The engine's rule for a study and an outlook, both in the study's own terms."""
        model = self.settings.under(has_demand=outlook.demand is not None)
        notes += adapter.notes
        seen = adapter.outlook(outlook, notes)
        rule, explain = model.bind(self.fit, adapter.evidence, seen)
        require(rule.period_years > 0)
        rule = replace(adapter.rule(rule), **model.dynamics(adapter.study.scheme, rule.synchrony))
        if rule.selection == Selection.LOTTERY and model.patches:
            key = "tiles", self.fit, repr(model)
            rule = replace(rule, tile=adapter.evidence.shared(key, lambda: self._tiles(adapter)))
        is_gaining = seen.gaining(self.signature.scheme)
        notes += [text for text, k in self.fit.notes if k is None or is_gaining[k]]

        def explain_all() -> Explanation:
            found = explain()
            return Explanation(found.tables | self.fit.tables, found.columns, found.notes)

        return Binding(rule, explain_all)

    def _tiles(self, adapter: Adapter) -> np.ndarray | None:
        """Fitted as if the training period came again, so that all scenarios share them."""
        if (patches := self.fit.patches) is None:
            return None
        evidence, model = adapter.evidence, self.settings
        scheme, years = evidence.scheme, (0, patches.years)
        demand = np.where(scheme.gives, np.nan, 0)
        open_area = evidence.space.areas.sum(where=scheme.gives[evidence.start])
        demand[patches.classes] = patches.changed_share * open_area / len(patches.classes)
        outlook = Outlook(evidence.conditions, years, demand, evidence.was_protected, model.seed)
        score = model.bind(self.fit, evidence, outlook).rule.score
        return fitted_tiles(patches, evidence, score, model.seed)


def model_of(table: dict[str, Any], folder: Path) -> Model:
    """The settings in a `[model]` table, over those of the saved model that it may name."""
    if table.get("file") is None:
        name = table.get("name", DEFAULT_MODEL)
        if not isinstance(name, str) or name not in MODELS:
            raise InputError(f"there is no model '{name}'. {suggestion(name, MODELS)}")
        return MODELS[name].model_validate(table)
    header = read_archive(path := folder / table["file"], with_arrays=False)
    with reading_model(path):
        saved = MODELS[header["settings"]["name"]].model_validate(header["settings"])
        first, last = map(int, header["years"])
    if table.get("name", saved.name) != saved.name:
        raise InputError(f"the file holds a fit of '{saved.name}'. Leave out the name.")
    model = type(saved).model_validate(header["settings"] | table)
    fixed = saved.fit_settings.items()
    if other := [k for k, v in fixed if k not in OF_ONE_STUDY and model.fit_settings[k] != v]:
        raise InputError(
            f"{listed(other)} would need a new fit. Leave it out, or leave out 'file'."
        )
    model._saved_years = first, last
    return model
