"""Wasserstein t-SNE and q-SNE: maps of units that respect each unit's whole distribution."""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

# Names load on first use, so that `wtsne --help` and Dask workers import only what they need.
_HOMES = {
    "InputError": "errors",
    "read_units": "tables.read",
    "save_units": "store.units",
    "open_units": "store.units",
    "select_units": "store.layout",
    "open_run": "store.results",
    "distance_matrix": "distances.matrix",
    "neighbors": "distances.neighbors",
    "transport_plan": "distances.plan",
    "embed": "analysis.embedding",
    "embed_vectors": "analysis.vectors",
    "cluster": "analysis.clustering",
    "knn_accuracy": "analysis.scores",
    "adjusted_rand_index": "analysis.scores",
    "trustworthiness": "analysis.ranks",
    "coranking": "analysis.ranks",
    "sweep": "analysis.sweeping",
    "place": "analysis.placement",
    "sampling_noise": "analysis.noise",
    "bootstrap": "analysis.resampling",
    "permutation_test": "analysis.permutation",
    "explain": "analysis.explanation",
    "cluster_profiles": "analysis.profiles",
    "rank_correlations": "analysis.profiles",
    "plot_map": "views.map",
    "plot_matrix": "views.matrix",
    "plot_pair": "views.pair",
    "plot_transport": "views.transport",
    "plot_choropleth": "views.choropleth",
    "plot_sweep": "views.sweep",
    "write_report": "views.report",
    "UnitClass": "simulate",
    "simulate_units": "simulate",
    "WassersteinTSNE": "estimator",
    "run": "pipeline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
