"""The election from file to clusters, and the start-up of the command, on one core."""

import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import igraph
import leidenalg
import numpy as np
import openTSNE
import ot
import peers
from harness import (
    ELECTION_RECIPE,
    Result,
    best_time,
    best_times,
    duration,
    election_command,
    election_csv,
    one_thread,
    speedup,
)
from scipy.spatial.distance import cdist

import wtsne_dask as wt

PEER_PAIRS = 1500


def measure(folder: Path) -> Iterator[Result]:
    table = str(election_csv(folder))
    compileall.compile_dir(wt.__path__[0], quiet=1)  # as an install does, and did for the peer
    seconds = best_time(lambda: on_one_core([sys.executable, "-m", "wtsne_dask", "--help"]))
    yield Result("wtsne --help", duration(seconds), "< 0.5 s", seconds < 0.5)

    def gaussian_run() -> None:
        shutil.rmtree(folder / "out", ignore_errors=True)
        on_one_core([*election_command(folder), "--lambda", "0.75", "-o", str(folder / "out")])

    authors = [sys.executable, peers.__file__, table]
    times = best_times(gaussian_run, lambda: on_one_core(authors), repeats=5)
    job = "Gaussian election, whole process, against WassersteinTSNE"
    yield speedup(job, *times, 2)

    with one_thread():
        matrix = wt.run(table, matrix=True, **ELECTION_RECIPE)["matrix"].values
        wt.run(wt.simulate_units(), method="exact")  # loads the kernels, as the peer's are
        ours = best_time(lambda: wt.run(table, method="exact", **ELECTION_RECIPE), 1)
        peer = pot_pipeline_time(table, matrix)
    yield speedup("exact election, file to clusters, against a POT pipeline", ours, peer, 20)


def on_one_core(command: list[str]) -> None:
    core = {min(os.sched_getaffinity(0))}
    subprocess.run(
        command, check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, core)
    )


def pot_pipeline_time(table: str, matrix: np.ndarray) -> float:
    """Time pandas, a POT loop, openTSNE and leidenalg.

    The loop runs on a random sample of pairs and is scaled up by their share of all cost-matrix
    entries; the map and the clusters are timed on `matrix` instead of its result.
    """
    start = time.perf_counter()
    clouds = [rows.to_numpy() for _, rows in peers.election_shares(table).groupby(level=0)]
    openTSNE.TSNE(metric="precomputed", initialization="spectral", random_state=0).fit(matrix)
    edges = [(i, j) for i, row in enumerate(np.argsort(matrix)[:, 1:6]) for j in row]
    leidenalg.find_partition(
        igraph.Graph(edges, directed=True),
        leidenalg.RBConfigurationVertexPartition,
        resolution_parameter=0.08,
        seed=0,
    )
    around = time.perf_counter() - start
    first, second = np.triu_indices(len(clouds), 1)
    sizes = np.array([len(cloud) for cloud in clouds])
    entries = sizes[first] * sizes[second]
    chosen = np.random.default_rng(0).choice(len(first), PEER_PAIRS, replace=False)
    start = time.perf_counter()
    for i, j in zip(first[chosen], second[chosen], strict=True):
        ot.emd2([], [], cdist(clouds[i], clouds[j], "sqeuclidean"), numItermax=10**8)
    return around + (time.perf_counter() - start) * entries.sum() / entries[chosen].sum()
