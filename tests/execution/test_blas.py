from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from wtsne_dask.distances.methods.gaussian import Gaussian
from wtsne_dask.execution.blas import one_blas_thread


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_blas_threads():
    """Set from a thread that then ends, since a living one would keep others from changing it."""
    with ThreadPoolExecutor(1) as passing:
        before = passing.submit(threadpool_limits, 2).result()
    yield
    with ThreadPoolExecutor(1) as passing:
        passing.submit(before.restore_original_limits).result()


def test_the_limit_lasts_until_the_last_task_ends_and_no_longer():
    before = blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        tasks = {first: ExitStack(), second: ExitStack()}
        for thread, task in tasks.items():
            thread.submit(task.enter_context, one_blas_thread()).result()
        first.submit(tasks[first].close).result()
        assert second.submit(blas_threads).result() == {1}
        second.submit(tasks[second].close).result()
        assert blas_threads() == before
        with threadpool_limits(3):
            assert blas_threads() == {3}


def test_distances_are_solved_on_one_blas_thread(monkeypatch):
    seen = []

    def watch(name):
        solve = getattr(Gaussian, name)

        def watched(*arguments):
            seen.append(blas_threads())
            return solve(*arguments)

        monkeypatch.setattr(Gaussian, name, watched)

    watch("solve_tile")
    watch("solve")
    units, before = units_from(random_clouds(20)), blas_threads()
    with dask.config.set(num_workers=2):
        wt.distance_matrix(units, tile=7).compute()
        wt.neighbors(units, 4)
    assert set().union(*seen) == {1}
    assert blas_threads() == before
