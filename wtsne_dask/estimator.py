"""The stages behind scikit-learn's interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from wtsne_dask.analysis.clustering import cluster_with
from wtsne_dask.analysis.embedding import embed_with
from wtsne_dask.analysis.placement import place_with, prepared_like
from wtsne_dask.distances.methods import method_for
from wtsne_dask.distances.route import nearest_units
from wtsne_dask.distances.source import as_source
from wtsne_dask.options.declare import pick
from wtsne_dask.options.mapping import ClusterOptions, MapOptions
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.table import Names, TableOptions
from wtsne_dask.store.layout import check_enough_units
from wtsne_dask.tables.read import read_units


class WassersteinTSNE(TransformerMixin, BaseEstimator):
    """Map and cluster units; `transform` places new ones on the fitted map.

    X is units, anything that `read_units` takes, or a list of 2-D arrays, one per unit.
    `read_options` holds further keywords of `read_units`. Results are indexed by unit: in the
    order of a list or mapping, and otherwise by sorted id.

    Fitting sets `embedding_`, `labels_` (the clusters), `kl_divergence_` and `warnings_`.
    """

    def __init__(
        self,
        *,
        unit: Names = TableOptions.unit,
        features: Names = TableOptions.features,
        weight: str | None = TableOptions.weight,
        read_options: Mapping[str, Any] | None = None,
        method: str = Metric.method,
        lam: float = Metric.lam,
        p: float = Metric.p,
        covariance: str = Metric.covariance,
        perplexity: float = MapOptions.perplexity,
        q: float = MapOptions.q,
        dims: int = MapOptions.dims,
        schedule: str = MapOptions.schedule,
        k: int = ClusterOptions.k,
        resolution: float = ClusterOptions.resolution,
        seed: int = MapOptions.seed,
    ) -> None:
        self.unit = unit
        self.features = features
        self.weight = weight
        self.read_options = read_options
        self.method = method
        self.lam = lam
        self.p = p
        self.covariance = covariance
        self.perplexity = perplexity
        self.q = q
        self.dims = dims
        self.schedule = schedule
        self.k = k
        self.resolution = resolution
        self.seed = seed

    def fit(self, X: Any, y: None = None) -> Self:
        """Map and cluster the units of X."""
        given = self.get_params()
        groups = pick(Metric, given), pick(MapOptions, given), pick(ClusterOptions, given)
        metric, mapping, clustering = groups
        method_for(metric)
        units, ids = _keyed(X)
        if not isinstance(units, xr.Dataset):
            reading = {name: given[name] for name in ("unit", "features", "weight", "seed")}
            units = read_units(units, **{**reading, **(self.read_options or {})})
        source = as_source(units)
        n = len(source.ids)
        check_enough_units(n)
        k = max(mapping.neighbors_needed(n), clustering.neighbors_needed(n))
        found = nearest_units(source, k, metric)
        embedding, clusters = embed_with(found, mapping), cluster_with(found, clustering)
        self._groups = groups
        self._mapped = units.drop_dims(["neighbor", "axis"], errors="ignore").assign(
            embedding=embedding, cluster=clusters, distance=found["distance"][:, :1]
        )
        self.embedding_ = _by_unit(embedding, ids)
        self.labels_ = _by_unit(clusters, ids)
        self.kl_divergence_ = embedding.attrs["kl_divergence"]
        stages = (units, embedding, clusters)
        self.warnings_ = [each for stage in stages for each in stage.attrs.get("warnings", [])]
        return self

    def fit_transform(self, X: Any, y: None = None) -> pd.DataFrame:
        """Fit, and return the map."""
        return self.fit(X).embedding_

    def transform(self, X: Any) -> pd.DataFrame:
        """Return where the units of X belong on the fitted map."""
        return self._place(X, "embedding")

    def predict(self, X: Any) -> pd.Series:
        """Return the fitted clusters that the units of X belong to."""
        return self._place(X, "cluster")

    def _place(self, X: Any, result: str) -> Any:
        check_is_fitted(self)
        source, ids = _keyed(X)
        units = prepared_like(source, self._mapped, {})
        return _by_unit(place_with(units, self._mapped, *self._groups)[result], ids)


def _keyed(X: Any) -> tuple[Any, list[Any] | None]:
    """Return a source for `read_units` and, where X has an order of its own, its keys."""
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 3):
        X = dict(enumerate(X))
    return X, list(X) if isinstance(X, Mapping) and not isinstance(X, xr.Dataset) else None


def _by_unit(values: xr.DataArray, keys: list[Any] | None) -> Any:
    result = values.to_pandas().copy()
    if keys is None:
        return result
    kept = [key for key in keys if str(key) in result.index]
    return result.loc[list(map(str, kept))].set_axis(pd.Index(kept, name="unit"))
