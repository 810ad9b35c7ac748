"""A hundred kills at random moments of all commands that write, against undisturbed ones."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from harness import Result

import wtsne_dask as wt
from wtsne_dask.cli.main import RESUME
from wtsne_dask.options.simulation import SimulationOptions
from wtsne_dask.simulate import simulate_table

RUN = "--unit unit --label class --perplexity 10 -o out"
# One after another in one folder, each with the number of kills that it is to take.
COMMANDS = {
    f"run ../small.csv {RUN} --method exact --matrix": 14,
    f"run ../grown.csv {RUN} --method exact --matrix": 14,
    f"run ../grown.csv {RUN} --method exact --p 1 --workers 2": 10,
    f"run ../grown.csv {RUN} --method sliced": 14,
    f"run ../grown.csv {RUN} --shrink --bootstrap 20 --permutations 99": 14,
    "sweep out --lambda 0,0.5,1 --seeds 1": 10,
    "place out ../small.csv": 8,
    "explain out u001 u002": 6,
    "plot out -o out/figure.png": 5,
    "embed out/units.csv --features x,y --perplexity 10 -o embedded": 5,
}
# These tell of the call that finished the work: its time, and what it found done.
OF_THE_CALL = ("timings", "pairs_solved", "pot_fallbacks")


def measure(folder: Path) -> Iterator[Result]:
    table = simulate_table(SimulationOptions(classes=4, dimension=4, units=26, samples="60:160"))
    table.to_csv(folder / "grown.csv", index=False)
    table[table["unit"].str[1:].astype(int) % 4 > 0].to_csv(folder / "small.csv", index=False)
    calm, hit = folder / "calm", folder / "hit"
    calm.mkdir()
    rng, kills, found = np.random.default_rng(0), Counter[str](), []
    for line, wanted in COMMANDS.items():
        subprocess.run(["cp", "-a", calm, folder / "before"], check=True)
        start = time.perf_counter()
        status, said = attempt(line, calm, None, 0)
        whole = time.perf_counter() - start
        if status:
            raise RuntimeError(said)
        # Each copy is hit until its command gets through, so that kills reach the last stages too.
        while kills[line] < wanted:
            subprocess.run(["cp", "-a", folder / "before", hit], check=True)
            status = None
            while status is None:
                due = rng.uniform(0.25, 1) * whole if kills[line] < wanted else None
                status, said = attempt(line, hit, due, kills[line])
                kills[line] += "killed" in said
            problems = [said.strip().rpartition("\n")[2]] if status else differences(hit, calm)
            found += [f"{line}: {problem}" for problem in problems]
            subprocess.run(["rm", "-r", hit], check=True)
        subprocess.run(["rm", "-r", folder / "before"], check=True)
    measured = f"{kills.total()} kills: {', '.join(found) or 'no difference'}"
    yield Result("kill -9 of a worker, the client or both", measured, "no difference", not found)


def attempt(line: str, home: Path, due: float | None, number: int) -> tuple[int | None, str]:
    """Return the exit status, or None if the command is to be repeated, and what it said."""
    command, log = [sys.executable, "-m", "wtsne_dask", *shlex.split(line)], home.parent / "log"
    with log.open("wb") as said:
        process = subprocess.Popen(
            command, cwd=home, stdout=said, stderr=said, start_new_session=True
        )
    with suppress(subprocess.TimeoutExpired):
        process.wait(due)
    if hit := process.poll() is None:
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            kill(process, number)
    status, text = process.wait(), log.read_text(encoding="utf-8")
    # A run outlives a worker, unless that was still starting. Then it asks to be repeated.
    again = status == -signal.SIGKILL or (hit and RESUME in text)
    return None if again else status, "killed\n" * hit + text.replace("killed", "stopped")


def kill(process: subprocess.Popen, number: int) -> None:
    children = psutil.Process(process.pid).children()
    if number % 3 == 0 and len(children) > 1:
        max(children, key=lambda child: child.memory_info().rss).kill()
    elif number % 2:
        process.kill()  # its workers live on for a moment, beside the next attempt
    else:
        os.killpg(process.pid, signal.SIGKILL)


def differences(first: Path, second: Path) -> list[str]:
    one, other = contents(first), contents(second)
    found = [
        f"other {name}" for name in one.keys() | other.keys() if one.get(name) != other.get(name)
    ]
    return found + ["other store"] * (
        not wt.open_run(first / "out").equals(wt.open_run(second / "out"))
    )


def contents(home: Path) -> dict[str, object]:
    """Return the visible files. Of the report, which quotes the call, only that it is whole."""
    files: dict[str, object] = {}
    for path in filter(Path.is_file, home.glob("*/[!.]*")):
        content: object = path.read_bytes()
        if path.name == "report.html":
            content = path.read_text(encoding="utf-8").rstrip().endswith("</html>")
        elif path.name == "summary.json":
            summary = json.loads(path.read_bytes())
            summary["warnings"] = [w for w in summary["warnings"] if not w.startswith("Removed")]
            content = {name: value for name, value in summary.items() if name not in OF_THE_CALL}
        files[str(path.relative_to(home))] = content
    return files
