"""Wasserstein t-SNE and q-SNE: maps of units that respect each unit's whole distribution."""

from importlib import import_module
from typing import Any

__version__ = "1.2.0"

# Names load on first use, so that `wtsne --help` and Dask workers import only what they need.
_HOMES = {
    "InputError": "errors",
    "read_units": "pipeline.reading",
    "gaussian_units": "units.gaussians",
    "save_units": "store.writing",
    "open_units": "store.units",
    "select_units": "units.layout",
    "to_frame": "units.frame",
    "open_run": "store.results",
    "distance_matrix": "distances.matrix.lazy",
    "paired_distances": "distances.paired",
    "neighbors": "distances.neighbors.nearest",
    "transport_plan": "distances.plan",
    "embed": "maps.embedding",
    "embed_vectors": "maps.euclidean",
    "cluster": "clusters.clustering",
    "knn_accuracy": "maps.scores",
    "adjusted_rand_index": "maps.scores",
    "trustworthiness": "maps.ranks",
    "coranking": "maps.ranks",
    "sweep": "maps.sweeping",
    "place": "maps.placement",
    "sampling_noise": "uncertainty.noise",
    "bootstrap": "uncertainty.bootstrap",
    "permutation_test": "uncertainty.permutation",
    "explain": "findings.explanation",
    "estimates": "findings.estimates",
    "associations": "findings.associations",
    "cluster_profiles": "findings.profiles",
    "rank_correlations": "findings.profiles",
    "plot_map": "views.map",
    "plot_matrix": "views.matrix",
    "plot_pair": "views.pair",
    "plot_transport": "views.transport",
    "plot_choropleth": "views.choropleth",
    "plot_sweep": "views.sweep",
    "write_report": "views.report.page",
    "summary": "views.summary",
    "show": "views.notebook",
    "UnitClass": "simulate",
    "simulate_units": "simulate",
    "WassersteinTSNE": "estimator",
    "WassersteinDistances": "estimator",
    "run": "pipeline.running",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module(f"{__name__}.public").as_public(found)
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
