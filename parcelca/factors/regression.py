"""Logistic regression in statsmodels that always gives finite coefficients and errors."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
lazy from statsmodels.discrete.discrete_model import Logit
lazy from statsmodels.stats.sandwich_covariance import cov_cluster

from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.sampling import stratified_sample
from parcelca.runtime.threads import map_chunks

LEAST_ROWS_PER_OUTCOME = 2_000
MOST_ROWS_PER_OUTCOME = 15_000


@dataclass(frozen=True, eq=False)
class Regression:
    """A fitted logistic regression."""

    intercept: float
    coefficients: np.ndarray
    """For every term; 0 if it was dropped."""
    table: pd.DataFrame
    """A row for each term: coefficient, standard error, z, p, and whether it was kept."""

    def probability(self, matrix: np.ndarray) -> np.ndarray:
        return expit(self.intercept + matrix @ self.coefficients)


def sample_outcomes(outcome: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, float]:
    """That share of the rows of each outcome, and the log of how it overstates an event's odds.

    A rare outcome keeps more of its rows, and a very common one fewer.
    """
    strata = np.flatnonzero(outcome), np.flatnonzero(~outcome)
    limits = LEAST_ROWS_PER_OUTCOME, MOST_ROWS_PER_OUTCOME
    sizes = np.clip([round(share * len(rows)) for rows in strata], *limits)
    sample = stratified_sample(strata, sizes, np.random.default_rng(seed))
    return np.sort(sample.cells), float(np.log(sample.weight[-1] / sample.weight[0]))


def logistic_regression(
    matrix: np.ndarray,
    outcome: np.ndarray,
    terms: list[str],
    *,
    significance: float = 0.05,
    oversampling: float = 0.0,
    parents: np.ndarray | None = None,
) -> Regression:
    """Fit, dropping the least significant term until all that are left have p <= `significance`.

    Constant and collinear terms are set aside first. `oversampling` is taken off the intercept.
    Rows with the same `parents` are pieces of one parcel, and no independent observations.
    """
    matrix = matrix.astype(float)
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0)
    is_constant = spread <= 1e-6 * np.abs(mean)
    # A 0/1 term keeps its unit, so that the prior weighs the same on a rare zone as on a large one.
    scale = np.where(is_constant | np.isin(matrix, (0, 1)).all(axis=0), 1, spread)
    scaled = (matrix - mean) / scale
    kept = independent(scaled, np.flatnonzero(~is_constant))
    status = np.where(is_constant, "constant", "collinear").astype(object)
    estimates = np.full((len(terms) + 1, 2), np.nan)
    while True:
        unscale = np.diag(np.append(1, 1 / scale[kept]))
        unscale[0, 1:] = -mean[kept] / scale[kept]
        coefficient, covariances = _fit_with_prior(scaled[:, kept], outcome, parents)
        rows = np.append(0, kept + 1)
        estimates[rows, 0] = unscale @ coefficient
        variances = [np.diag(unscale @ covariance @ unscale.T) for covariance in covariances]
        estimates[rows, 1] = np.sqrt(np.max(variances, axis=0))
        p = _two_sided_p(estimates[kept + 1, 0] / estimates[kept + 1, 1])
        if not (p > significance).any():
            break
        status[kept[p.argmax()]] = "not significant"
        kept = np.delete(kept, p.argmax())
    status[kept] = "kept"
    estimates[0, 0] -= oversampling
    table = pd.DataFrame(estimates, columns=["coefficient", "std_error"])
    table.insert(0, "term", ["intercept", *terms])
    table["z"] = table["coefficient"] / table["std_error"]
    table["p"] = _two_sided_p(table["z"].to_numpy())
    table["status"] = ["kept", *status]
    return Regression(estimates[0, 0], np.where(status == "kept", estimates[1:, 0], 0), table)


def _two_sided_p(z: np.ndarray) -> np.ndarray:
    return 2 * ndtr(-np.abs(z))


def independent(centred: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns that are no combination of those before them."""
    gram, kept = centred.T @ centred, np.zeros(0, int)
    for j in columns:
        explained = gram[j, kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, j])
        if explained < (1 - 1e-8) * gram[j, j]:
            kept = np.append(kept, j)
    return kept


def _fit_with_prior(
    matrix: np.ndarray, outcome: np.ndarray, parents: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The intercept and coefficients, and their covariance: plain, and for pieces clustered too.

    Each term gets one extra row with half an event: the log-F(1, 1) prior of Greenland and
    Mansournia 2015. It keeps a zone where nothing ever changed from an infinite coefficient.
    """
    design = np.column_stack([np.ones(len(matrix)), matrix])
    prior = np.eye(design.shape[1])[1:]
    events = np.append(outcome, np.full(len(prior), 0.5))
    model = Logit(events, np.vstack([design, prior]), hasconst=True, check_rank=False)
    with warnings.catch_warnings(action="ignore"):  # Overflow in exp, which is harmless here.
        fitted = model.fit(method="newton", maxiter=100, disp=False)
        covariances = [fitted.cov_params()]
        if parents is not None and len(np.unique(parents)) < len(parents):
            groups = pd.factorize(np.append(parents, -1 - np.arange(len(prior))))[0]
            covariances.append(cov_cluster(fitted, groups))
    return fitted.params, covariances


@dataclass(frozen=True, eq=False)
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
        parents: np.ndarray | None = None,
    ) -> Suitability:
        """Fit on `cells`, of which some `grew` and some did not."""
        rows, oversampling = sample_outcomes(grew, 1.0, seed)
        encoding = Encoding.fit(drivers, cells[rows])
        regression = logistic_regression(
            encoding.matrix(drivers, cells[rows]),
            grew[rows],
            encoding.terms,
            significance=significance,
            oversampling=oversampling,
            parents=None if parents is None else parents[rows],
        )
        return cls(encoding, regression)

    def probability(self, drivers: Drivers, cells: np.ndarray) -> np.ndarray:
        def predict(chunk: slice) -> np.ndarray:
            return self.regression.probability(self.encoding.matrix(drivers, cells[chunk]))

        return np.concatenate(map_chunks(predict, len(cells), 50_000))
