"""The clusters of a run."""

import xarray as xr

from wtsne_dask.clusters.clustering import cluster
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.metric import Metric


def find_clusters(
    units: ScannedUnits, nearest: xr.Dataset, metric: Metric, options: ClusterOptions
) -> xr.DataArray:
    """Cluster units whose samples are at hand."""
    return cluster(nearest, options=options)
