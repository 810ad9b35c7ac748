"""The map of 100,000 units against openTSNE's FFT, and their clusters against leidenalg."""

from collections.abc import Iterator
from pathlib import Path

import leidenalg
import numpy as np
import openTSNE
import xarray as xr
from harness import Result, best_time, best_times, one_thread, speedup
from scipy import sparse
from simulated import mixture

import wtsne_dask as wt
from wtsne_dask.clusters.leiden import directed_graph
from wtsne_dask.maps.objective import Objective
from wtsne_dask.options.clusters import ClusterOptions

UNITS, PERPLEXITY = 100_000, 30


def measure(folder: Path) -> Iterator[Result]:
    nearest = shuffled_neighbors(UNITS)
    with one_thread():
        yield from clusters(shuffled_neighbors(UNITS // 2))
        yield from clusters(nearest)
        yield from maps(nearest)


def shuffled_neighbors(count: int) -> xr.Dataset:
    """Return the mixture's neighbours in an order that says nothing, as real ids would."""
    nearest = wt.neighbors(mixture(count), 3 * PERPLEXITY)
    order = np.random.default_rng(0).permutation(count)
    nearest["index"].values = np.argsort(order)[nearest["index"].values[order]]
    nearest["distance"].values = nearest["distance"].values[order]
    return nearest


def clusters(nearest: xr.Dataset) -> Iterator[Result]:
    """Both start from the lists of neighbours."""
    options, found = ClusterOptions(), {}
    index = nearest["index"].values[:, : options.k]

    def by_leidenalg() -> None:
        found["peer"] = leidenalg.find_partition(
            directed_graph(index),
            leidenalg.RBConfigurationVertexPartition,
            resolution_parameter=options.resolution,
            seed=0,
        ).membership

    times = best_times(
        lambda: found.update(ours=wt.cluster(nearest).values), by_leidenalg, repeats=2
    )
    yield speedup(f"clusters of {len(index):,} units: leidenalg", *times, 8)
    graph = directed_graph(index)
    ours, peer = (graph.modularity(found[who], resolution=options.resolution) for who in found)
    measured = f"{ours:.5f} against {peer:.5f}"
    yield Result("their modularity", measured, "within 0.001", abs(ours - peer) <= 0.001)


def maps(nearest: xr.Dataset) -> Iterator[Result]:
    """Both go from the neighbours to the map, with a spectral start and 750 steps."""
    found = {}

    def by_opentsne() -> None:
        index = openTSNE.nearest_neighbors.PrecomputedNeighbors(
            nearest["index"].values.astype(int), nearest["distance"].values
        )
        affinities = openTSNE.affinity.PerplexityBasedNN(knn_index=index, perplexity=PERPLEXITY)
        embedder = openTSNE.TSNE(negative_gradient_method="fft", random_state=0)
        found["peer"] = embedder.fit(affinities=affinities, initialization="spectral")

    # Our first run may compile.
    ours = best_time(lambda: found.update(ours=wt.embed(nearest, perplexity=PERPLEXITY)), 2)
    job = f"map of {nearest.sizes['unit']:,} units: openTSNE's FFT"
    yield speedup(job, ours, best_time(by_opentsne, 1), 5)
    # One judge for both: openTSNE's affinities, and Σw from the tree, which neither map used.
    judge = Objective(sparse.csr_array(found["peer"].affinities.P, dtype=np.float32), 2, None)
    ours, peer = (judge.divergence(np.array(found[who])) for who in ("ours", "peer"))
    measured = f"{ours:.4f} against {peer:.4f}"
    yield Result("its KL divergence", measured, "at most 2% more", ours <= 1.02 * peer)
