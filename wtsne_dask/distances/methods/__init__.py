"""The ways to measure shape². A new one is a module with a `Method`, and a line in METHODS."""

from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.methods.exact import Exact
from wtsne_dask.distances.methods.gaussian import Gaussian
from wtsne_dask.options.declare import check_choice
from wtsne_dask.options.metric import Metric

METHODS: dict[str, type[Method]] = {"gaussian": Gaussian, "exact": Exact}


def method_for(metric: Metric) -> Method:
    """Return the metric's method, which refuses options that it cannot honour."""
    check_choice("method", metric.method, list(METHODS))
    return METHODS[metric.method](metric)
