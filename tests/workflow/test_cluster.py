"""A real cluster of two worker processes, on the loopback interface."""

import os
import signal
import threading
import time

import dask
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import mixspec
from mixspec.runtime.cluster import cluster, spread
from tests.spectra_data import samples


@pytest.fixture(scope="module")
def client():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def same_on_both(client, function, table, *arguments, **options):
    def finished():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = finished()
    there = function(*arguments, **options, scheduler=client.scheduler.address)
    here = function(*arguments, **options)
    pd.testing.assert_frame_equal(
        getattr(there, table), getattr(here, table), rtol=1e-9, atol=1e-12
    )
    assert finished() > before + 1


def test_validation_splits_and_prediction(client, tmp_path):
    same_on_both(
        client,
        mixspec.calibrate,
        "predictions",
        samples(),
        trait="fat",
        method="local",
        neighbours=30,
        folds=3,
    )
    same_on_both(
        client,
        mixspec.compare,
        "splits",
        samples(),
        trait="fat",
        method="pls,pcr",
        factors=3,
        folds=3,
    )
    for k in range(3):
        samples(k).iloc[:, :: 1 if k else -1].to_parquet(tmp_path / f"part-{k}.parquet")
    same_on_both(
        client,
        mixspec.predict,
        "table",
        tmp_path,
        mixspec.calibrate(samples(), trait="fat", factors=3),
    )


def test_a_scan(client):
    study = mixspec.simulate(400)
    options = {
        "model": "~ dim + animal(cow) + (1 | herd:date)",
        "records": study.records,
        "region": "1700-1900",
    }
    same_on_both(client, mixspec.scan, "heritability", study.spectra, study.pedigree, **options)


def test_a_study_survives_a_killed_worker(client):
    options = {
        "r2": 0.5,
        "factors": 1,
        "scores": "pls",
        "difference": 1,
        "cows": 300,
        "reference_cows": 0,
        "replicates": 6,
    }
    pids = client.run(os.getpid)
    killed = []

    def kill_a_busy_worker():
        for _ in range(2000):
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if busy:
                os.kill(pids[busy[0]], signal.SIGKILL)
                return killed.append(busy[0])
            time.sleep(0.005)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    survivor = mixspec.study(**options, scheduler=client.scheduler.address)
    killer.join()
    assert killed
    pd.testing.assert_frame_equal(
        survivor.replicates, mixspec.study(**options).replicates, rtol=1e-9
    )


def test_a_lost_scheduler_is_named():
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, processes=False, **settings) as local,
        pytest.raises(mixspec.InputError, match=r"scheduler at .* was lost"),
        cluster(local.scheduler_address),
    ):
        threading.Timer(0.3, local.sync, [local.scheduler.close]).start()
        list(spread(lambda shared, job: time.sleep(job), None, [0.5] * 4))
