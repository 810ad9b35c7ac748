"""Under a limit of 2 GiB, the largest jobs that are accepted, and the next that are refused."""

from collections.abc import Iterator
from pathlib import Path

import jobs
import numpy as np
from harness import Result
from simulated import GIB

SLURM = ["env", "SLURM_MEM_PER_NODE=2048"]
ULIMIT = ["prlimit", f"--as={2 * GIB}"]
_GROWTH, _MOST_STEPS = 1.25, 4
# What grows: how the limit is told, the flags, and the first shape (units, samples, features).
KINDS = {
    "units": (SLURM, "", (190_000, 5, 3), 0),
    "units of a matrix": (SLURM, "--matrix", (9000, 5, 2), 0),
    "features": (SLURM, "--resolution 1", (30, 40, 1400), 2),
    "features, shrunk": (SLURM, "--shrink --resolution 1", (8, 40, 560), 2),
    "samples": (SLURM, "--resolution 1", (3, 1_600_000, 8), 1),
    "samples, resampled": (SLURM, "--bootstrap 4 --resolution 1", (12, 75_000, 8), 1),
    "sliced units": (SLURM, "--method sliced --resolution 1", (2200, 20, 13), 0),
    "features, under ulimit": (ULIMIT, "--resolution 1", (30, 40, 900), 2),
}


def measure(folder: Path) -> Iterator[Result]:
    for kind, (before, flags, first, growing) in KINDS.items():
        shape, taken, end, clean = list(first), {}, "none refused", True
        for _ in range(_MOST_STEPS):
            clouds = np.random.default_rng(0).normal(size=shape)
            outcome = jobs.run(jobs.stored(clouds, folder), flags.split(), before=before)
            if outcome.status:
                clean = outcome.status == 2 and "2.00 GiB" in outcome.said
                clean &= outcome.peak < 2 * GIB
                end = f"{shape[growing]:,} " + ("refused" if clean else outcome.said[-200:])
                break
            taken[shape[growing]] = outcome.peak / GIB
            shape[growing] = int(shape[growing] * _GROWTH)
        measured = ", ".join(f"{size:,} took {peak:.2f} GiB" for size, peak in taken.items())
        met = clean and max(taken.values(), default=np.inf) < 2
        yield Result(f"limit of 2 GiB: {kind}", f"{measured}; {end}", "below it, or refused", met)
