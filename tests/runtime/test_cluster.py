"""A real Dask cluster of worker processes, on the loopback address."""

import os
import socket
from functools import partial

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from parcelca import InputError
from parcelca.analysis.ensemble import run_ensemble
from parcelca.models import MODELS
from parcelca.runtime.cluster import connected
from parcelca.runtime.threads import map_parallel, using_cluster
from parcelca.settings import is_same
from tests.analysis.test_ensemble import simulation_on
from tests.engine.cases import grid
from tests.planning.test_homes import MARSH, homes_study
from tests.towns import grid_study, parcel_study

pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture(scope="module")
def client():
    grid_study(model="acca").run()  # So that the workers find the kernels compiled.
    where = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    web = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **where, **web) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("model", MODELS)
def test_ensembles_and_scenarios_are_identical_to_local_ones(client, model):
    study = parcel_study(
        model=model, scenarios={"few": {"demand": {"gain_ha": {"houses": [3, 9]}}}}
    )
    local, remote = study.run(), study.run(scheduler=client)
    assert remote.cells.equals(local.cells)
    assert remote.runs.equals(local.runs)
    assert remote.scenarios["few"].cells.equals(local.scenarios["few"].cells)


@pytest.mark.parametrize("study", [grid_study, parcel_study])
def test_homes_constraints_and_saved_runs_are_identical_to_local_ones(client, study):
    tables = {"constraints": {"marsh": MARSH}, "output": {"runs": 3}}
    study = homes_study(study, model="learned").with_settings(tables)
    local, remote = study.run(workers=1), study.run(scheduler=client)
    assert remote.cells.equals(local.cells) and remote.indicators.equals(local.indicators)
    assert is_same(remote.ensemble.first_runs, local.ensemble.first_runs)


def test_experiments_are_identical_and_an_address_will_do(client):
    study = grid_study(
        model="mugica",
        calibrate={"space": {"radius": [0, 100], "curves": ["A", "C"]}},
        sensitivity={"experiments": ["drivers"], "seeds": 2},
    )
    address = client.scheduler.address
    assert study.calibrate(scheduler=address).table.equals(study.calibrate().table)
    assert study.sensitivity(scheduler=address).table.equals(study.sensitivity().table)


def test_arrays_reach_each_worker_once(client):
    def identify(array, _task):
        return os.getpid(), id(array)

    with connected(client) as cluster, using_cluster(cluster):
        copies = set(map_parallel(partial(identify, np.zeros(100_000)), range(60)))
    assert len(copies) == len({pid for pid, _ in copies}) == 2
    assert not any(
        client.run(lambda dask_worker: "parcelca" in str(list(dask_worker.plugins))).values()
    )


def test_a_worker_killed_midway_changes_nothing(client):
    simulation, done = simulation_on(grid(150, 150), (np.nan, np.nan, 900, 300)), []
    victim = psutil.Process(next(iter(client.run(os.getpid).values())))

    def kill_after_a_while(runs):
        done.append(runs)
        if len(done) == 5:
            victim.kill()

    with connected(client) as cluster, using_cluster(cluster):
        remote = run_ensemble(simulation, 80, 1, advance=kill_after_a_while)
    local = run_ensemble(simulation, 80, 1)
    assert len(done) > 20
    np.testing.assert_array_equal(remote.counts, local.counts)
    np.testing.assert_array_equal(remote.gains, local.gains)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("parcelca.runtime.cluster.SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
            grid_study().run(scheduler=address)
