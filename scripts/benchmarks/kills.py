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
from wtsne_dask.cli.main import RESUME

KILLS = 20
FILES = ("units.csv", "map.png")


def measure(folder: Path) -> Iterator[Result]:
    command = [*election_command(folder), "--method", "exact", "--workers", "2", "-o"]
    start = time.perf_counter()
    subprocess.run([*command, folder / "calm"], check=True, capture_output=True)
    whole = time.perf_counter() - start
    rng = np.random.default_rng(0)
    kills, folders, found = 0, 0, []
    # Each folder is hit until its run gets through, so that kills reach the last stages too.
    while kills < KILLS:
        folders += 1
        out = folder / f"hit-{folders}"
        while True:
            log = folder / f"hit-{folders}-after-{kills}.log"
            with log.open("wb") as said:
                process = subprocess.Popen(
                    [*command, out], stdout=said, stderr=said, start_new_session=True
                )
            with suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0.1, 0.6) * whole if kills < KILLS else None)
            if hit := process.poll() is None:
                kills += 1
                kill(process, kills)
            # A run outlives a worker, unless that was still starting. Then it asks to be repeated.
            killed = process.wait() == -signal.SIGKILL
            if not (killed or (hit and RESUME in log.read_text(encoding="utf-8"))):
                break
        if process.returncode:
            last_line = log.read_text(encoding="utf-8").strip().rpartition("\n")[2]
            found.append(f"exit {process.returncode} ({last_line})")
        else:
            found += differences(out, folder / "calm")
    measured = f"{kills} kills over {folders} folders: {', '.join(found) or 'no difference'}"
    yield Result("kill -9 of a worker, the client or both", measured, "no difference", not found)


def kill(process: subprocess.Popen, number: int) -> None:
    children = psutil.Process(process.pid).children()
    if number % 4 == 0 and len(children) > 1:
        max(children, key=lambda child: child.memory_info().rss).kill()
    elif number % 2:
        process.kill()  # its workers live on for a moment, beside the next attempt
    else:
        os.killpg(process.pid, signal.SIGKILL)


def differences(first: Path, second: Path) -> list[str]:
    summaries = [json.loads((out / "summary.json").read_bytes()) for out in (first, second)]
    same = {name: (first / name).read_bytes() == (second / name).read_bytes() for name in FILES}
    same["store.zarr"] = wt.open_run(first).equals(wt.open_run(second))
    same["warnings"] = summaries[0]["warnings"] == summaries[1]["warnings"]
    return [f"other {name} in {first.name}" for name, equal in same.items() if not equal]
