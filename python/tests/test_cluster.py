"""Shards on a cluster of separate processes."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import congruo
import congruo.dask

RULE = "cycle: G(a,b)&G(b,c)  ->  !G(c,a)\nlong: G(a,b) & G(b,c) & G(c,d) -> G(a,d)\nG is asymmetric"
DATA = {"G": np.random.default_rng(0).uniform(size=(56, 56)).astype(np.float32)}


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


def test_the_very_same_answer(client):
    expected = congruo.check(RULE, DATA, baseline=True).to_json()
    for shards in (None, 1, 13):
        assert congruo.dask.check(RULE, DATA, client=client, shards=shards, baseline=True).to_json() == expected
    left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("congruo")])
    assert not any(left.values())


def test_sparse_data_and_errors(client):
    frame = pd.DataFrame({"relation": "G", "a": list("xyz"), "b": list("yzx"), "p": 0.9})
    assert congruo.dask.check(RULE, frame, missing=0) == congruo.check(RULE, frame, missing=0)
    with pytest.raises(congruo.DataError, match="is missing"):
        congruo.dask.check(RULE, frame)


def test_a_worker_is_killed_midway(client, tmp_path):
    victim = next(iter(client.nthreads()))

    class Killer(WorkerPlugin):
        """Notes each copy of the data that a worker uses, and kills one worker as it starts its second shard."""

        def setup(self, worker):
            self.worker, self.started = worker, 0

        def transition(self, key, start, finish, **others):
            if finish == "executing":
                job = self.worker.plugins[key.rpartition("-")[0]]
                (tmp_path / f"{os.getpid()} {id(job.beliefs)}").touch()
                self.started += 1
                if self.started == 2 and self.worker.address == victim:
                    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    client.register_plugin(Killer())
    found = congruo.dask.check(RULE, DATA, client=client, shards=16)
    assert victim not in client.nthreads()
    assert found.to_json() == congruo.check(RULE, DATA).to_json()
    processes = [path.name.split()[0] for path in tmp_path.iterdir()]
    assert len(processes) == len(set(processes)) >= 2
