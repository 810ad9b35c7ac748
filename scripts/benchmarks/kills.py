"""Twenty kills at random moments of the exact election run, against an undisturbed one."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from harness import Result, election_command

import wtsne_dask as wt

KILLS = 20
FILES = ("units.csv", "map.png")


def measure(folder: Path) -> Iterator[Result]:
    command = [*election_command(folder), "--method", "exact", "--workers", "2", "-o"]
    start = time.perf_counter()
    subprocess.run([*command, folder / "calm"], check=True, capture_output=True)
    whole = time.perf_counter() - start
    rng = np.random.default_rng(0)
    kills, attempts, same = 0, [], True
    # Each folder is hit until its run gets through, so that kills reach the last stages too.
    while kills < KILLS:
        out = folder / f"hit-{len(attempts)}"
        attempts.append(0)
        while True:
            process = subprocess.Popen(
                [*command, out],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            attempts[-1] += 1
            with suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0.1, 0.6) * whole if kills < KILLS else None)
            if process.poll() is None:
                kills += 1
                kill(process, kills)
            if process.wait() != -signal.SIGKILL:
                break
        same &= process.returncode == 0 and same_results(out, folder / "calm")
    measured = f"{kills} kills over {len(attempts)} folders: {'no' if same else 'A'} difference"
    yield Result("kill -9 of a worker, the client or both", measured, "no difference", same)


def kill(process: subprocess.Popen, number: int) -> None:
    children = psutil.Process(process.pid).children()
    if number % 4 == 0 and len(children) > 1:
        max(children, key=lambda child: child.memory_info().rss).kill()
    elif number % 2:
        process.kill()  # its workers live on for a moment, beside the next attempt
    else:
        os.killpg(process.pid, signal.SIGKILL)


def same_results(first: Path, second: Path) -> bool:
    summaries = [json.loads((out / "summary.json").read_bytes()) for out in (first, second)]
    return (
        all((first / name).read_bytes() == (second / name).read_bytes() for name in FILES)
        and wt.open_run(first).equals(wt.open_run(second))
        and summaries[0]["warnings"] == summaries[1]["warnings"]
    )
