"""Under a limit of 2 GiB, the largest jobs that are accepted, and the next that are refused."""

from collections.abc import Iterator
from pathlib import Path

import jobs
import numpy as np
from harness import Result
from simulated import GIB

SLURM = ["env", "SLURM_MEM_PER_NODE=2048"]
ULIMIT = ["prlimit", f"--as={2 * GIB}"]
_GROWTH = 1.3
# What grows: how the limit is told, the flags, and the first shape (units, samples, features).
KINDS = {
    "units": (SLURM, "", (330_000, 5, 3), 0),
    "units of a matrix": (SLURM, "--matrix", (6500, 5, 2), 0),
    "features": (SLURM, "--resolution 1", (30, 40, 1400), 2),
    "features, shrunk": (SLURM, "--shrink --resolution 1", (30, 400, 900), 2),
    "samples": (SLURM, "--resolution 1", (3, 1_600_000, 8), 1),
    "samples, resampled": (SLURM, "--bootstrap 4 --resolution 1", (12, 200_000, 8), 1),
    "sliced units": (SLURM, "--method sliced --resolution 1", (6000, 20, 13), 0),
    "features, under ulimit": (ULIMIT, "--resolution 1", (30, 40, 300), 2),
}


def measure(folder: Path) -> Iterator[Result]:
    for kind, (before, flags, first, growing) in KINDS.items():
        shape, accepted = list(first), None
        while True:
            clouds = np.random.default_rng(0).normal(size=shape)
            outcome = jobs.run(jobs.stored(clouds, folder), flags.split(), before=before)
            if outcome.status or outcome.peak > 2 * GIB:
                break
            accepted = f"{shape[growing]:,} took {outcome.peak / GIB:.2f} GiB"
            shape[growing] = int(shape[growing] * _GROWTH)
        refused = outcome.status == 2 and "2.00 GiB" in outcome.said
        end = "refused" if refused else f"status {outcome.status}, {outcome.peak / GIB:.2f} GiB"
        measured = f"{accepted}; {shape[growing]:,}: {end}"
        met = bool(accepted) and refused and outcome.peak < 2 * GIB
        yield Result(f"limit of 2 GiB: {kind}", measured, "below it, or refused", met)
