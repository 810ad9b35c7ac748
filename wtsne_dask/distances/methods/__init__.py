"""The ways to measure shape². A new one is a module with a `Method`, and a line in METHODS."""

import numpy as np

from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.methods.exact import Exact
from wtsne_dask.distances.methods.gaussian import Gaussian
from wtsne_dask.distances.methods.sliced import Sliced
from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_choice
from wtsne_dask.options.metric import Metric

METHODS: dict[str, type[Method]] = {"gaussian": Gaussian, "exact": Exact, "sliced": Sliced}


def method_for(metric: Metric, learnt: np.ndarray | None = None) -> Method:
    """Return the metric's method, or refuse options that belong to another."""
    check_choice("method", metric.method, list(METHODS))
    for name, value in metric.chosen.items():
        owners = [key for key, kind in METHODS.items() if hasattr(kind.options, name)]
        if metric.method not in owners:
            raise InputError(
                f"{name} = {value!r} is for the {' or '.join(owners)} method, not for "
                f"{metric.method}. Leave it out, or give --method {owners[0]}."
            )
    return METHODS[metric.method](metric, learnt)
