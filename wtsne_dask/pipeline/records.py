"""What every command that makes a map records of it: a table of units and a summary."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from wtsne_dask.analysis.scores import label_scores
from wtsne_dask.store.files import replacing
from wtsne_dask.tables.export import write_csv

_LEADING = ("cluster", "row_size", "name", "label")


def write_units(result: xr.Dataset, path: Path) -> None:
    """Write the ids, the coordinates, and whatever else there is per unit."""
    columns = {"unit": result["unit"].values}
    columns.update(zip(result["axis"].values, result["embedding"].values.T, strict=True))
    # Sorted, because a store lists its arrays in no fixed order.
    others = [sorted(map(str, group)) for group in (result.data_vars, result.coords)]
    for name in (*_LEADING, *others[0], *others[1]):
        if name in result and result[name].dims == ("unit",):
            columns.setdefault("n" if name == "row_size" else name, result[name].values)
    write_csv(pd.DataFrame(columns), path)


def describe_map(embedding: xr.DataArray, clusters: xr.DataArray, labels: Any) -> dict[str, Any]:
    """Return the summary's figures on a map and its clusters. `labels` may be None."""
    return {
        "perplexity_used": embedding.attrs["perplexity"],
        **{name: embedding.attrs[name] for name in ("kl_divergence", "components", "duplicates")},
        **{name: clusters.attrs[name] for name in ("n_clusters", "seed_agreement")},
        **({} if labels is None else label_scores(embedding, clusters, labels)),
    }


def write_summary(summary: dict[str, Any], path: Path) -> None:
    """Write strict JSON, which has no NaN."""
    with replacing(path) as partial:
        text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
        partial.write_text(text + "\n", encoding="utf-8")
