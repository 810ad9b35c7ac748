"""The command, stopped in every way that a job can be, and then repeated."""

import errno
import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import psutil
import pytest
import zarr.storage._local

import wtsne_dask as wt
from tests.support import (
    listening_addresses,
    random_clouds,
    require,
    start_wtsne,
    wait_until,
    write_table,
)
from wtsne_dask.cli.main import main
from wtsne_dask.cli.workers import local_cluster, workers
from wtsne_dask.execution.tasks import active_client
from wtsne_dask.options.workers import WorkerOptions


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


@pytest.mark.parametrize("content", ["", '{"address": "tcp://127.0.0.1:%d"}'])
def test_a_stale_scheduler_file_is_waited_out(tmp_path, content):
    contact = tmp_path / "scheduler.json"
    with socket.socket() as deaf, local_cluster(0) as cluster:
        deaf.bind(("127.0.0.1", 0))
        contact.write_text(content and content % deaf.getsockname()[1])
        options = WorkerOptions(scheduler_file=str(contact), wait=1)
        with pytest.raises(wt.InputError, match="within 1 s"), workers(options):
            pass
        fresh = json.dumps({"address": cluster.scheduler_address})
        threading.Timer(1, contact.write_text, [fresh]).start()
        with workers(replace(options, wait=60)):
            assert active_client().scheduler.address == cluster.scheduler_address


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_lock_left_on_a_file_system_without_flock_is_named(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    store, lock = tmp_path / "store.zarr", tmp_path / ".store.zarr.lock"
    lock.write_text("4242\nanother-host\n")
    with pytest.raises(wt.InputError, match=f"delete {lock}"):
        wt.save_units(wt.simulate_units(), store)
    lock.unlink()
    wt.save_units(wt.simulate_units(), store)
    assert wt.open_units(store).sizes["unit"] == 400


def test_a_really_full_file_system_loses_nothing(tmp_path, capsys):
    table, disk = write_table(tmp_path / "table.csv", random_clouds(20)), tmp_path / "disk"
    arguments = ["run", str(table), "--unit=unit", "--method=exact", "--matrix", "--resolution=1"]
    disk.mkdir()

    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk]
        return (
            shutil.which("mount") and subprocess.run(command, capture_output=True).returncode == 0
        )

    require(mount("size=4k"), "mounting a small tmpfs is not allowed")
    try:
        failures = 0
        for kibibytes in (4, 24, 48, 72, 96, 128, 192, 256, 1024, 8192):
            assert mount(f"remount,size={kibibytes}k")
            if (status := main([*arguments, "-o", str(disk / "out")])) == 0:
                break
            failures += 1
            assert re.search("No space left|the disk of", capsys.readouterr().err)
            assert not (disk / "out/summary.json").exists()
        assert (status, failures > 5) == (0, True)
        assert main([*arguments, "-o", str(tmp_path / "out")]) == 0
        for name in ("units.csv", "distances.csv", "map.png"):
            assert (disk / "out" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
