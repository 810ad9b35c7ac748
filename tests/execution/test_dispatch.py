"""Short jobs share a task on a large cluster, and the scheduler opens none of them."""

import os

import numpy as np
import pytest
from distributed import Client, get_worker
from hypothesis import given
from hypothesis import strategies as st

from wtsne_dask.cli.workers import local_cluster
from wtsne_dask.errors import InputError
from wtsne_dask.execution.dispatch import grouped_jobs
from wtsne_dask.execution.sealed import Sealed, SealedFile
from wtsne_dask.execution.tasks import gather_tasks


@given(st.integers(0, 3000), st.integers(0, 300), st.none() | st.floats(1e-4, 10))
def test_every_job_is_in_one_group_and_no_core_goes_without(jobs, cores, seconds):
    groups = grouped_jobs(range(jobs), cores, seconds)
    assert [job for group in groups for job in group] == list(range(jobs))
    assert all(groups)
    assert len(groups) == jobs or (len(groups) >= cores and len(groups) % cores == 0)


@pytest.mark.parametrize(("cores", "tasks"), [(2, 5000), (16, 5000), (256, 1024)])
def test_only_a_large_cluster_gets_fewer_tasks(cores, tasks):
    assert len(grouped_jobs(range(5000), cores, 0.4)) == tasks


def test_very_short_jobs_share_a_task_on_a_small_cluster_too():
    assert {len(group) for group in grouped_jobs(range(700), 2, 0.05)} == {7}


def test_grouped_jobs_keep_their_results_and_pass_the_scheduler_unopened(tmp_path):
    def opened(log):
        with log.open("a") as file:
            print(os.getpid(), file=file)

    class Witness:
        def __reduce__(self):
            return opened, (tmp_path / "log",)

    def job(values, _, number, __):
        return values[number], values.flags.writeable, get_worker().get_current_task()

    values, jobs = np.arange(10**6) * 2.0, [(number, Witness()) for number in range(30)]
    with local_cluster(1) as cluster, Client(cluster) as client:
        found = gather_tasks(job, jobs, stage="test", shared=(values, Witness()), job_seconds=1e-3)
        workers = set(client.run(os.getpid).values())
    results, writeable, tasks = zip(*found, strict=True)
    assert list(results) == list(range(0, 60, 2))
    assert all(writeable)
    assert len(set(tasks)) == 3
    assert set(map(int, (tmp_path / "log").read_text().split())) == workers


def test_a_worker_that_does_not_see_that_folder_says_so(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    saved = SealedFile(Sealed("value"), folder)
    folder.rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"cannot see or write .*scratch\."):
        _ = saved.value
