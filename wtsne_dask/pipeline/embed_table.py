"""`wtsne embed`: from a table of vectors or distances to an output folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.analysis.clustering import cluster_with
from wtsne_dask.analysis.embedding import embed_with
from wtsne_dask.analysis.neighbor_lists import NeighborLists, neighbor_lists
from wtsne_dask.analysis.vectors import checked_vectors, vector_neighbors
from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.mapping import ClusterOptions, MapOptions
from wtsne_dask.options.table import FileOptions
from wtsne_dask.options.vectors import VectorOptions
from wtsne_dask.pipeline.folder import OutputFolder
from wtsne_dask.pipeline.records import describe_map, write_summary, write_units
from wtsne_dask.store.layout import make_neighbors
from wtsne_dask.tables.names import Columns
from wtsne_dask.tables.plain import read_table
from wtsne_dask.tables.sources import open_table
from wtsne_dask.views.outputs import write_map


def embed_table(
    table: str,
    out: Path,
    file: FileOptions,
    reading: VectorOptions,
    mapping: MapOptions,
    clustering: ClusterOptions,
) -> dict[str, Any]:
    """Write units.csv, map.png and summary.json, and return the summary."""
    folder = OutputFolder(out, ["summary.json", "units.csv", "map.png"])
    if folder.store.exists():
        raise InputError(f"{out} holds a run, whose files would be replaced. Name another folder.")
    if Path(table).resolve() in [(out / name).resolve() for name in folder.names]:
        raise InputError(f"The results would replace {table}. Name another folder.")
    numbers, labels, warnings = _read(table, file, reading)
    k = max(group.neighbors_needed(len(numbers)) for group in (mapping, clustering))
    lists = _nearest(numbers, reading, k)
    nearest = make_neighbors(lists.ids, lists.index, lists.distance)
    embedding, clusters = embed_with(nearest, mapping), cluster_with(nearest, clustering)
    result = xr.Dataset({"embedding": embedding, "cluster": clusters})
    if labels is not None:
        result = result.assign_coords(label=("unit", labels))
    warnings += [*lists.warnings, *embedding.attrs["warnings"], *clusters.attrs["warnings"]]
    folder.clear()
    write_units(result, out / "units.csv")
    summary = {
        "parameters": {**asdict(file), **asdict(reading), **asdict(mapping), **asdict(clustering)},
        "n_units": len(numbers),
        "features": None if reading.distances else list(numbers.columns),
        **describe_map(embedding, clusters, labels),
        "warnings": warnings + write_map(result, out / "map.png"),
    }
    write_summary(summary, out / "summary.json")
    return summary


def _nearest(numbers: pd.DataFrame, reading: VectorOptions, k: int) -> NeighborLists:
    if reading.distances:
        return neighbor_lists(numbers, lambda n: k)
    return vector_neighbors(*checked_vectors(numbers, reading.pca), k)


def _read(
    table: str, file: FileOptions, reading: VectorOptions
) -> tuple[pd.DataFrame, np.ndarray | None, list[str]]:
    """Return the numbers indexed by id, the labels and any warnings."""
    columns = open_table(table, file).columns
    label = columns.find(reading.label, "label") if reading.label else columns.get("label")
    first = next((name for name in columns.names if name != label), None)
    if reading.distances:
        key = first
    elif reading.unit:
        key = columns.find(reading.unit, "unit")
    else:  # pandas and R write ids under an empty name
        key = (
            columns.get("unit") or columns.get("id") or (None if first in columns.named else first)
        )
    frame = read_table(table, text=[name for name in (key, label) if name], options=file)
    warnings = frame.attrs["warnings"]
    labels = None if label is None else frame[label].to_numpy()
    if label not in (None, key):
        del frame[label]
    if reading.distances:
        headed_only = len(frame) == len(frame.columns) and key in columns.named
        return frame if headed_only else frame.set_index(key), labels, warnings
    text = [name for name, kind in frame.dtypes.items() if kind != np.float64]
    if key is None and first in text and frame[first].is_unique:
        key = first
    frame = frame.set_axis(range(1, len(frame) + 1)) if key is None else frame.set_index(key)
    if reading.features:
        return (
            frame[_chosen(reading.features, Columns(list(frame), columns.title))],
            labels,
            warnings,
        )
    text = [name for name in text if name != key]
    if len(text) == len(frame.columns):
        raise InputError(f"{columns.title} has no column of numbers to map.")
    if text:
        warnings.append(f"Columns that hold text are not used: {listed(text)}.")
    return frame.drop(columns=text), labels, warnings


def _chosen(features: str, columns: Columns) -> list[str]:
    found = columns.split(
        features, ",", lambda item: columns.matching(item) or [columns.find(item, "feature")]
    )
    return list(dict.fromkeys(name for names in found for name in names))
