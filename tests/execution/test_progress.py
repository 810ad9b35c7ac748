"""Progress in a terminal and in a log, and long pairs that stop when nobody waits for them."""

import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError

import dask
import numpy as np
import pytest
from distributed import Client

import wtsne_dask as wt
from tests.support import ROOT, units_from
from wtsne_dask import progress
from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.execution.watch import Watch
from wtsne_dask.kernels.transport import solve_pairs
from wtsne_dask.maps import descent
from wtsne_dask.units.layout import load_packed

ON_LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}


def an_hour_of_progress(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    with progress.showing(True), progress.bar("pairs", 3600) as bar:
        for _ in range(3600):
            now[0] += 1
            bar.update(1)


def test_a_log_gets_occasional_whole_lines(monkeypatch, capsys):
    an_hour_of_progress(monkeypatch)
    log = capsys.readouterr().err
    lines = log.split("\n")
    assert "\r" not in log
    assert 10 < len(lines) < 30
    assert lines[0] == "pairs:   0%, 00:01, 59:59 left"
    assert lines[-2:] == ["pairs: 100%, 1:00:00, 00:00 left", ""]


def test_a_terminal_gets_one_line_redrawn(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    an_hour_of_progress(monkeypatch)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert shown.count("\rpairs") >= 3600


def test_the_time_left_for_a_map_does_not_go_by_its_compilation(monkeypatch, capsys):
    now, take_step = [0.0], descent.take_step

    def timed_step(*arguments):
        now[0] += 1 / 64 if now[0] else 600
        take_step(*arguments)

    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    monkeypatch.setattr(descent, "take_step", timed_step)
    distances = wt.distance_matrix(units_from(np.random.default_rng(0).random((20, 5, 2))))
    with progress.showing(True):
        wt.embed(distances, perplexity=5)
    first = next(line for line in capsys.readouterr().err.splitlines() if line.startswith("map"))
    assert first.endswith("00:01, 00:10 left")


def test_a_long_pair_reports_as_it_goes():
    packed, shares = load_packed(units_from(np.random.default_rng(0).random((2, 2500, 2)))), []
    with progress.listening(shares.append):
        solve_pairs(packed, np.array([0]), np.array([1]), 2)
    assert len(set(shares)) > 10
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_running_task_moves_the_bar_and_stops_when_another_fails(
    monkeypatch, tmp_path, on_cluster
):
    def job(endless):
        if not endless:
            wait_for(tmp_path / "shown")
            raise ZeroDivisionError
        report = progress.reporter()
        try:
            for _ in range(3000):
                report(0.5)
                time.sleep(0.01)
        except CancelledError:
            (tmp_path / "stopped").touch()

    def spy(watch, number, share):
        show(watch, number, share)
        if watch.progress.n == watch.progress.total / 4:
            (tmp_path / "shown").touch()

    show = Watch._show
    monkeypatch.setattr(Watch, "_show", spy)
    scheduler = (
        Client(processes=False, n_workers=1, threads_per_worker=2, **ON_LOOPBACK)
        if on_cluster
        else dask.config.set(scheduler="threads", num_workers=2)
    )
    with scheduler, progress.showing(True):
        with pytest.raises(ZeroDivisionError):
            gather_tasks(job, [(True,), (False,)], stage="test")
        wait_for(tmp_path / "stopped")


def wait_for(path):
    for _ in range(2000):
        if path.exists():
            return
        time.sleep(0.01)
    raise AssertionError(f"never {path.name}")


@pytest.mark.parametrize(
    "call", ["wt.distance_matrix(units, {}).values", "wt.neighbors(units, 1, {})"]
)
def test_ctrl_c_stops_a_pair_on_dasks_threads(call):
    code = f"""
import signal, numpy as np, wtsne_dask as wt
from wtsne_dask.kernels.transport import pairs

def announced(*given, solve=pairs.solve_sparse):
    print("began", flush=True)
    solve(*given)
    print("ended", flush=True)

pairs.solve_sparse = announced
signal.signal(signal.SIGINT, signal.default_int_handler)
units = wt.read_units(dict(enumerate(np.random.default_rng(0).random((2, 30_000, 8)))))
{call.format("method='exact'")}
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes) as process:
        assert process.stdout.readline() == "began\n"
        process.send_signal(signal.SIGINT)
        assert "ended" not in process.stdout.read()
        assert "KeyboardInterrupt" in process.stderr.read()
