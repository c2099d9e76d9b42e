"""Suitability: how the drivers bear on the chance of growth."""

from dataclasses import dataclass

import numpy as np

from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.regression import Regression, logistic_regression, stratified_sample
from parcelca.threads import in_chunks


@dataclass(frozen=True)
class Suitability:
    """A logistic regression of growth on the drivers."""

    encoding: Encoding
    regression: Regression

    @classmethod
    def fit(
        cls,
        drivers: Drivers,
        cells: np.ndarray,
        grew: np.ndarray,
        *,
        significance: float = 0.05,
        seed: int = 0,
    ) -> "Suitability":
        """Fit on `cells`, of which some `grew` and some did not."""
        rows, oversampling = stratified_sample(grew, 1.0, np.random.default_rng(seed))
        encoding = Encoding.fit(drivers, cells[rows])
        regression = logistic_regression(
            encoding.matrix(drivers, cells[rows]),
            grew[rows],
            encoding.terms,
            significance=significance,
            oversampling=oversampling,
        )
        return cls(encoding, regression)

    def probability(self, drivers: Drivers, cells: np.ndarray) -> np.ndarray:
        def predict(chunk: slice) -> np.ndarray:
            return self.regression.probability(self.encoding.matrix(drivers, cells[chunk]))

        return np.concatenate(in_chunks(predict, len(cells), 50_000))
