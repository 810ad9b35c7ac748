"""The command, stopped in every way that a job can be, and then repeated."""

import errno
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
import zarr.storage._local

from tests.support import listening_addresses, start_wtsne, wait_until
from wtsne_dask.cli.main import main


def finish(job, out):
    assert main([*map(str, job.arguments), "-o", str(out)]) == 0
    return job.check(out)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_client_resumes(job, tmp_path, stop):
    default_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    process = start_wtsne(*job.arguments, "-o", tmp_path, preexec_fn=default_ctrl_c)
    wait_until(lambda: job.finished_tiles(tmp_path))
    process.send_signal(stop)
    _, errors = process.communicate()
    if stop == signal.SIGINT:
        assert process.returncode == 1
        assert "the same command resumes" in errors
        assert "Traceback" not in errors
    assert not (tmp_path / "summary.json").exists()
    assert 0 < finish(job, tmp_path) < job.pairs


def test_a_killed_worker_and_a_rival_run_change_nothing(job, tmp_path, capsys):
    process = start_wtsne(*job.arguments, "--workers", 2, "-o", tmp_path)
    wait_until(lambda: job.finished_tiles(tmp_path))
    assert listening_addresses(process.pid) == {"127.0.0.1"}
    max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
    assert main([*map(str, job.arguments), "-o", str(tmp_path)]) == 2
    assert "Another run is writing" in capsys.readouterr().err
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    job.check(tmp_path)


def test_a_worker_killed_as_it_starts_gives_a_message(job, tmp_path):
    def starting():
        children = psutil.Process(process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    process = start_wtsne(*job.arguments, "--workers", 2, "-o", tmp_path)
    wait_until(starting)
    starting()[0].kill()
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "The workers did not start" in errors
    assert "the same command resumes" in errors
    assert "Traceback" not in errors


def test_a_full_disk_resumes(job, tmp_path, monkeypatch, capsys):
    put = zarr.storage._local._put

    def put_until_full(path, value, *arguments, **options):
        if job.finished_tiles(tmp_path) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return put(path, value, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(zarr.storage._local, "_put", put_until_full)
        assert main([*map(str, job.arguments), "-o", str(tmp_path)]) == 1
    assert "No space left on device. Finished work is kept" in capsys.readouterr().err
    assert 0 < finish(job, tmp_path) < job.pairs


def test_a_scheduler_whose_workers_all_leave(job, tmp_path):
    def dask(*words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *words, "--scheduler-file", contact, *local]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    contact, out = tmp_path / "scheduler.json", tmp_path / "out"
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    started = [dask("scheduler", "--port", "0"), dask(*worker)]
    try:
        setting = {**os.environ, "DASK_WTSNE__WORKER_WAIT": "2"}
        process = start_wtsne(*job.arguments, "--scheduler-file", contact, "-o", out, env=setting)
        wait_until(lambda: job.finished_tiles(out))
        started[1].kill()
        _, errors = process.communicate()
        assert process.returncode == 1
        assert "No Dask worker is left" in errors
        assert "the same command resumes" in errors
        started.append(dask(*worker))
        address = json.loads(contact.read_text())["address"]
        assert main([*map(str, job.arguments), "--scheduler", address, "-o", str(out)]) == 0
        assert 0 < job.check(out) < job.pairs
    finally:
        for each in started:
            each.kill()
            each.wait()
