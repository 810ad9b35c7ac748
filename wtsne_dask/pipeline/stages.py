"""The stages from units to results, each timed, and kept if it was slow."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from wtsne_dask import __version__
from wtsne_dask.analysis.clustering import cluster_with
from wtsne_dask.analysis.embedding import embed_with
from wtsne_dask.analysis.gaussian_check import check_gaussian
from wtsne_dask.analysis.noise import noise_with
from wtsne_dask.analysis.permutation import permutations_with
from wtsne_dask.analysis.resampling import bootstrap_with
from wtsne_dask.distances.route import nearest_units
from wtsne_dask.distances.source import UnitSource
from wtsne_dask.options.run import RunOptions
from wtsne_dask.pipeline.records import describe_map
from wtsne_dask.store.format import read_attrs
from wtsne_dask.store.results import load_group, save_group
from wtsne_dask.store.units import WRITE_KEY

# A quicker stage costs less to repeat than to store.
WORTH_KEEPING_SECONDS = 2.0


class Stages:
    """The clock and the checkpoints of one run."""

    def __init__(self, store: Path | None) -> None:
        self.store = store
        self.timings: dict[str, float] = {}

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Record the seconds that the stage inside takes."""
        start = time.perf_counter()
        yield
        self.timings[name] = round(time.perf_counter() - start, 3)

    def kept(self, name: str, inputs: object, compute: Callable[[], xr.Dataset]) -> xr.Dataset:
        """Return the stage's stored result for these inputs, or else compute it."""
        key = hashlib.sha256(repr((__version__, inputs)).encode()).hexdigest()
        with self.timed(name):
            stored = None if self.store is None else load_group(self.store, f"stages/{name}")
            if stored is not None and stored.attrs.pop("inputs") == key:
                return stored
            result = compute()
        if self.store is not None and self.timings[name] > WORTH_KEEPING_SECONDS:
            save_group(self.store, f"stages/{name}", result.assign_attrs(inputs=key))
        return result


def analyse(
    units: UnitSource, options: RunOptions, stages: Stages
) -> tuple[xr.Dataset, dict[str, Any]]:
    """Return the results, and what they add to the summary."""
    metric, k = options.metric, options.neighbors_needed(len(units.ids))
    with stages.timed("distances"):
        nearest = nearest_units(units, k, metric, stages.store, options.job.matrix)
    given = (units.fingerprint, metric)
    mapped = stages.kept(
        "embedding", (given, options.map), lambda: embed_with(nearest, options.map).to_dataset()
    )
    grouped = stages.kept(
        "clusters",
        (given, options.clusters),
        lambda: cluster_with(nearest, options.clusters).to_dataset(),
    )
    embedding, clusters = mapped["embedding"], grouped["cluster"]
    checks = _checks(units, nearest, clusters, options, stages)
    parts = [mapped, grouped, *checks, _moments(units), nearest]
    results = xr.merge(parts, join="exact", compat="override", combine_attrs="override")
    results.attrs = {}
    summary = {
        "pairs_solved": int(nearest.attrs["pairs_solved"]),
        "pot_fallbacks": int(nearest.attrs.get("pot_fallbacks", 0)),
        **describe_map(embedding, clusters, units.dataset.get("label")),
    }
    findings = [line for check in checks for line in check.attrs["summary"].get("findings", ())]
    for check in checks:
        summary.update(check.attrs["summary"])
    warnings = [text for part in (embedding, clusters, *checks) for text in part.attrs["warnings"]]
    return results, {**summary, "findings": findings, "warnings": list(dict.fromkeys(warnings))}


def _checks(
    units: UnitSource,
    nearest: xr.Dataset,
    clusters: xr.DataArray,
    options: RunOptions,
    stages: Stages,
) -> list[xr.Dataset]:
    metric, asked, grouping = options.metric, options.checks, options.clusters
    # Names and sampling units matter here, which the fingerprint of the samples leaves out.
    given = (stages.store and read_attrs(stages.store)[WRITE_KEY], metric, asked.seed)
    k = nearest.sizes["neighbor"]
    checks = [
        stages.kept("noise", (given, k), lambda: noise_with(units, nearest, metric, asked)),
        stages.kept(
            "gaussian_check", (given, k), lambda: check_gaussian(units, nearest, metric, asked)
        ),
    ]
    if asked.bootstrap:
        resample = partial(bootstrap_with, units, clusters, metric, grouping, asked)
        inputs = (given, grouping, asked.bootstrap, asked.pair)
        checks.append(stages.kept("bootstrap", inputs, resample))
    if asked.permutations:
        shuffle = partial(permutations_with, units, metric, asked)
        checks.append(stages.kept("permutations", (given, asked.permutations), shuffle))
    return checks


def _moments(units: UnitSource) -> xr.Dataset:
    moments, features = units.moments, units.dataset["feature"].values
    covariance = moments.factor @ moments.factor.transpose(0, 2, 1)
    return xr.Dataset(
        {
            "mean": (("unit", "feature"), moments.mean),
            "covariance": (("unit", "feature", "other_feature"), covariance),
        },
        {"unit": units.ids, "feature": features, "other_feature": features},
    )
