"""AnnData: in memory, backed, or as an .h5ad file or zarr store."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from wtsne_dask.errors import InputError, listed
from wtsne_dask.tables.cells.columns import fold
from wtsne_dask.tables.formats.frames import to_arrow
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, numbered, optional, reading

# Rows are stored whole, so this many values pass through memory to get at a few columns.
_VALUES_AT_ONCE = 2**24


class _Parts(NamedTuple):
    """What both an object and a file give, of which nothing large is loaded yet."""

    rows: int
    obs: Mapping[str, Any]
    variables: Sequence[str]
    layers: Mapping[str | None, Any]  # X is the layer None
    obsm: Mapping[str, Any]


class Annotated(Table):
    """The columns of obs, then X's variables, then obsm as X_pca_1, X_pca_2, …"""

    row_word = "cell"

    def __init__(self, source: Any, layer: str | None) -> None:
        self.source, self.layer = source, layer
        title = source.name if isinstance(source, Path) else "the AnnData"
        with self._open() as parts:
            if layer is not None and layer not in parts.layers:
                known = listed([name for name in parts.layers if name]) or "none"
                raise InputError(f"{title} has no layer {layer!r} (--layer). It has {known}.")
            self.obs_names = list(parts.obs)
            header = [*parts.obs, *(parts.variables if layer in parts.layers else ())]
            # Each matrix, by its key in obsm, and the positions of its columns.
            self.spans: dict[str | None, range] = {None: range(len(parts.obs), len(header))}
            for key, matrix in parts.obsm.items():
                if len(getattr(matrix, "shape", ())) == 2:
                    self.spans[key] = range(len(header), len(header) + matrix.shape[1])
                    header += [f"{key}_{number + 1}" for number in range(matrix.shape[1])]
        super().__init__(title, header)
        for name, span in self.spans.items():
            self.columns.groups[fold(name or "X")] = self.columns.names[span.start : span.stop]
        self.measured = self.columns.groups["x"] or self.measured

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        positions, step = {name: self.columns.position[name] for name in names}, batch_rows(names)
        with self._open() as parts:
            obs = {n: self._obs(parts, at) for n, at in positions.items() if at < len(parts.obs)}
            blocks = {}
            for key, span in self.spans.items():
                inside = {name: at - span.start for name, at in positions.items() if at in span}
                if inside:
                    matrix = parts.layers[self.layer] if key is None else parts.obsm[key]
                    blocks[tuple(inside)] = _blocks(matrix, list(inside.values()), step)
            for start in range(0, parts.rows, step):
                cells = {name: values.iloc[start : start + step] for name, values in obs.items()}
                for inside_names, block in blocks.items():
                    cells.update(zip(inside_names, next(block).T, strict=True))
                self.progress = min(1, (start + step) / parts.rows)
                yield numbered({name: to_arrow(cells[name]) for name in names}, start)

    def dtype(self, column: str) -> Any:
        at = self.columns.position[column]
        with self._open() as parts:
            return self._obs(parts, at).dtype if at < len(parts.obs) else None

    def _obs(self, parts: _Parts, position: int) -> pd.Series:
        values = parts.obs[self.obs_names[position]]
        return values if isinstance(values, pd.Series) else pd.Series(_load(values))

    @contextmanager
    def _open(self) -> Iterator[_Parts]:
        if not isinstance(path := self.source, Path):
            yield _of_object(self.source)
            return
        anndata = optional("anndata", "anndata", path)
        with reading(path, "AnnData", KeyError, TypeError, ValueError), ExitStack() as stack:
            if path.is_dir():
                group = optional("zarr", "anndata", path).open_group(path, mode="r")
            else:
                group = stack.enter_context(optional("h5py", "anndata", path).File(path))
            if group.attrs.get("encoding-type") == "anndata":
                yield _of_group(group, anndata.io)
                return
            with warnings.catch_warnings(action="ignore"):  # from before AnnData 0.8
                whole = anndata.read_h5ad(path)
            yield _of_object(whole)


def is_annotated(source: Any) -> bool:
    """Say whether an object, file or zarr store is an AnnData, without importing that."""
    if not isinstance(source, Path):
        return all(hasattr(source, name) for name in ("obs", "var_names", "obsm"))
    return not source.is_dir() or all((source / name).is_dir() for name in ("obs", "var", "obsm"))


def _of_object(data: Any) -> _Parts:
    layers = {**data.layers, **({} if data.X is None else {None: data.X})}
    return _Parts(data.n_obs, dict(data.obs.items()), data.var_names, layers, data.obsm)


def _of_group(group: Any, io: Any) -> _Parts:
    def matrices(parent: Any, keys: Any) -> dict[Any, Any]:
        openers = {"csr_matrix": io.sparse_dataset, "csc_matrix": io.sparse_dataset}
        openers |= {"array": lambda array: array, "dataframe": io.read_elem}
        kinds = {key: parent[key].attrs.get("encoding-type") for key in keys if key in parent}
        return {key: openers[kind](parent[key]) for key, kind in kinds.items() if kind in openers}

    obs, var = group["obs"], group["var"]
    layers, obsm = (group.get(name, {}) for name in ("layers", "obsm"))
    index = obs[obs.attrs["_index"]]
    return _Parts(
        (index if hasattr(index, "shape") else index["values"]).shape[0],
        {name: obs[name] for name in obs.attrs["column-order"]},
        list(_load(var[var.attrs["_index"]])),
        matrices(layers, layers) | dict(zip([None], matrices(group, ["X"]).values(), strict=False)),
        matrices(obsm, sorted(obsm)),
    )


def _load(element: Any) -> Any:
    from anndata.io import read_elem

    return read_elem(element)


def _blocks(matrix: Any, columns: list[int], step: int) -> Iterator[np.ndarray]:
    """Yield these columns as dense arrays of `step` rows."""
    if getattr(matrix, "format", None) == "csc":  # stored by column, and slow to cut by row
        distinct, places = np.unique(columns, return_inverse=True)
        matrix, columns = matrix[:, distinct].tocsr(), places.tolist()
    matrix = matrix.to_numpy() if isinstance(matrix, pd.DataFrame) else matrix
    count, at_once = matrix.shape[0], max(1, _VALUES_AT_ONCE // matrix.shape[1])
    for start in range(0, count, step):
        stop, pieces = min(count, start + step), []
        for first in range(start, stop, at_once):
            piece = matrix[first : min(stop, first + at_once)][:, columns]
            piece = piece.compute() if dask.is_dask_collection(piece) else piece
            pieces.append(piece.toarray() if hasattr(piece, "toarray") else np.asarray(piece))
        yield np.concatenate(pieces)
