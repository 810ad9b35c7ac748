"""Tasks on real worker processes."""

import os
import signal
import threading
import time
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
import xarray as xr
from distributed import Client, Future, get_worker, wait

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from tests.tables.cutting import small_parts, survey
from wtsne_dask.cli.workers import local_cluster
from wtsne_dask.errors import ComputeError
from wtsne_dask.execution.tasks import gather_tasks, run_tasks
from wtsne_dask.messages import spelled
from wtsne_dask.tables.prepare.cleaning import Cleaner

UNITS = units_from(random_clouds(24))


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        cluster.scale(2)
        connected.wait_for_workers(2, timeout=120)
        yield connected


@pytest.mark.parametrize("method", ["gaussian", "exact"])
def test_workers_give_the_bits_of_threads(client, tmp_path, method):
    with dask.config.set(scheduler="threads"):
        matrix = wt.distance_matrix(UNITS, method=method).values
        nearest = wt.neighbors(UNITS, 4, method=method)
    wt.save_units(UNITS, tmp_path)
    for units, store in ((UNITS, None), (wt.open_units(tmp_path), tmp_path)):
        assert wt.neighbors(units, 4, method=method, store=store).equals(nearest)
        assert np.array_equal(wt.distance_matrix(units, method=method, store=store, tile=5), matrix)


def test_tasks_run_on_the_workers_and_run_every_time(client):
    pids = gather_tasks(lambda: time.sleep(0.2) or os.getpid(), [()] * 6, stage="test")
    assert set(pids) == set(client.run(os.getpid).values())
    assert len(set(gather_tasks(time.time_ns, [()] * 4, stage="test"))) == 4


LARGE = "x" * 10**5


@pytest.mark.parametrize(
    ("shared", "count"),
    [
        ((), 0),
        (((1, 2),), 0),
        ((LARGE, (1, 2)), 1),
        (("a", None, [], LARGE), 1),
        ((LARGE, None, LARGE + "a", LARGE + "b"), 2),
    ],
    ids=range(5),
)
def test_shared_values_arrive_in_order_and_in_at_most_two_parcels(client, shared, count):
    def parcels(dask_scheduler):
        return {key for key in dask_scheduler.tasks if "wtsne-data" in key}

    before = client.run_on_scheduler(parcels)
    results = run_tasks(lambda *arguments: arguments, [(7,)], stage="test", shared=shared)
    assert next(results) == (0, (*shared, 7))
    assert len(client.run_on_scheduler(parcels) - before) == count


def test_workers_read_a_large_shared_value_from_a_folder_that_they_all_see(client, tmp_path):
    def job(values, small, number):
        task = get_worker().state.tasks[get_worker().get_current_task()]
        return values[number] + small, values.flags.writeable, len(task.dependencies)

    for factor in (2.0, 3.0):  # a later value is never taken for an earlier one
        shared = np.arange(10**5) * factor, 0.5
        found = gather_tasks(job, zip(range(9)), stage="test", shared=shared, folder=tmp_path)
        assert found == [(number * factor + 0.5, True, 0) for number in range(9)]
    assert len(list(tmp_path.iterdir())) == 2


def test_results_that_wait_are_fetched_together(client, monkeypatch):
    results = run_tasks(str, zip(range(100)), stage="test")
    first = next(results)
    wait([Future(key, client) for key in list(client.futures) if isinstance(key, tuple)], 60)
    gather = Mock(wraps=client.gather)
    monkeypatch.setattr(client, "gather", gather)
    assert dict([first, *results]) == {number: str(number) for number in range(100)}
    assert 0 < gather.call_count < 20


def test_shared_data_outlives_a_killed_worker(client, tmp_path):
    def die_once(shared, number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return shared[number]

    jobs = [(number,) for number in range(8)]
    assert gather_tasks(die_once, jobs, stage="test", shared=("abcdefgh",)) == list("abcdefgh")
    assert (tmp_path / "died").exists()


def test_a_task_that_kills_every_worker_is_named():
    # A cluster of its own: Dask does not replace a worker that is killed while it restarts.
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        local_cluster(2) as doomed,
        Client(doomed),
        pytest.raises(ComputeError, match=r"keep dying on tile 0.*`max_samples`"),
    ):
        gather_tasks(os._exit, [(1,)], stage="test", describe="tile {}".format)


def test_a_store_that_workers_cannot_see_is_refused_at_the_start(client, tmp_path, monkeypatch):
    # The workers keep their own folder, so this path leads them nowhere, as on another node.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(tmp_path), "resolve", lambda path: path)
    with pytest.raises(wt.InputError, match=r"cannot see or write.*share"):
        wt.distance_matrix(UNITS, store="store.zarr")


def test_no_workers_is_an_error_but_late_ones_are_fine(cluster, client):
    gather_tasks(int, [()], stage="test")
    cluster.scale(0)
    client.retire_workers(list(client.nthreads()), close_workers=True)
    with dask.config.set({"wtsne.worker-wait": 1}), pytest.raises(ComputeError, match="is left"):
        wt.neighbors(UNITS, 3)
    threading.Timer(1.5, cluster.scale, [1]).start()
    with dask.config.set({"wtsne.worker-wait": 120}):
        assert wt.neighbors(UNITS, 3).sizes["neighbor"] == 3


def on_workers_only(frame):
    """Stand for a loader, which fails in the process that made the graph."""
    assert get_worker()
    return frame


@pytest.mark.parametrize("kind", ["text", "files", "frame", "grid"])
def test_workers_read_the_units_that_threads_read(client, tmp_path, monkeypatch, kind):
    rows = survey()
    source = threaded = tmp_path / ("t.csv" if kind == "text" else "t")
    options = {"unit": "u", "features": "x,gappy,answer", "categorical": "answer", "gaps": "impute"}
    options |= {"psu": "psu", "covariates": "age,job", "scale": "standard", "max_samples": 50}
    if kind == "text":
        rows.to_csv(source)
    elif kind == "files":
        dd.from_pandas(rows, 5).to_parquet(source)
    elif kind == "frame":
        threaded = dd.from_pandas(rows, 5)
        source = threaded.map_partitions(on_workers_only, meta=threaded._meta)
    else:
        values = da.from_array(rows["gappy"].values.reshape(20, 5, 6), (4, 5, 6))
        threaded, source = (
            xr.DataArray(each, dims=["time", "lat", "lon"], name="t")
            for each in (values, values.map_blocks(on_workers_only, meta=values._meta))
        )
        options = {"unit": "lat,lon"}
    with small_parts(8000 if kind == "text" else 200):
        with dask.config.set(scheduler="threads"):
            expected = wt.read_units(threaded, **options)
        monkeypatch.setattr(Cleaner, "__iter__", Mock(side_effect=AssertionError("on the client")))
        units = wt.read_units(source, store=tmp_path / "store", **options)
    xr.testing.assert_identical(units.compute(), expected)


def test_workers_name_the_first_bad_line(client, tmp_path):
    rows = survey().astype({"x": str})
    rows.loc[[411, 412, 599], "x"] = "none given"
    rows.to_csv(tmp_path / "t.csv")
    with small_parts(8000), pytest.raises(wt.InputError, match=r"line 413 of t.csv") as raised:
        wt.read_units(tmp_path / "t.csv", unit="u", features="x", store=tmp_path / "store")
    assert "--missing-codes" in spelled(raised.value, "flags")


def test_workers_read_a_relative_path_from_another_folder(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey().to_csv("t.csv")
    assert wt.read_units("t.csv", unit="u", features="x", store="store").sizes["sample"] == 600


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("call", [partial(wt.read_units, store="store"), partial(wt.run, out="o")])
def test_a_worker_that_cannot_see_the_source_says_so(client, tmp_path, monkeypatch, call):
    # Each process has its own folder under this name, as each node has its own /tmp.
    monkeypatch.chdir(tmp_path)
    survey().to_csv("t.csv")
    with pytest.raises(wt.InputError, match=r"worker on .* cannot see .*t\.csv.*share"):
        call("/proc/self/cwd/t.csv", unit="u", features="x")
