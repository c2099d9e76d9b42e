import numba
import numpy as np
from scipy import stats

from parcelca.engine.chance import lottery_key, stratified


@numba.njit
def draws(key):
    u = np.empty((100, 2000, 2))
    for run, cell, k in np.ndindex(u.shape):
        u[run, cell, k] = stratified(key, run, k, cell)
    return u


def test_lots_are_independent_within_a_run_and_even_over_the_runs():
    u = draws(lottery_key(1))
    assert stats.kstest(u[7].ravel(), "uniform").pvalue > 0.01
    assert (np.arange(10) == np.sort((u[:10] * 10).astype(int), axis=0).T).all()
    assert (np.arange(20) == np.sort((u[:20] * 20).astype(int), axis=0).T).all()
    assert (np.arange(100) == np.sort((u * 100).astype(int), axis=0).T).all()
    # A cell's two classes win equally often, and not always the same one.
    assert (u[..., 0] < u[..., 1]).mean(axis=0).std() < 0.1
