"""q-SNE, Figure 9 and Table II: the words nearest to "man"."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from swiss_roll import QS
from workspace import Workspace, table

import wtsne_dask as wt
from wtsne_dask.views.canvas import new_figure

WORD = "man"
DRAWN, LISTED = 30, 25


def reproduce(work: Workspace) -> Iterator[str]:
    path = work.data / "vectors/glove6b_50d_5000.csv.gz"
    vectors = pd.read_csv(path, index_col="word", keep_default_na=False)
    if work.quick:
        vectors = vectors.loc[_nearest(vectors, 80)]

    def solve(q: float) -> dict[str, np.ndarray]:
        return {"points": wt.embed_vectors(vectors, q=q, schedule="paper").values}

    lists = {"the vectors": _nearest(vectors, LISTED)[1:]}
    figure = new_figure(2, 2, (5.2, 4.2))
    for ax, q in zip(figure.axes, QS, strict=True):
        points = pd.DataFrame(work.kept(f"words-{q}", partial(solve, q))["points"], vectors.index)
        lists[f"q = {q}"] = _nearest(points, LISTED)[1:]
        near = points.loc[_nearest(points, DRAWN)]
        drawn = xr.DataArray(near, dims=("unit", "axis"))
        wt.plot_map(
            drawn, color=np.where(near.index == WORD, WORD, "others"), names=len(near), ax=ax
        )
        ax.set_title(f"q = {q}", fontsize=10)
    yield work.save(figure, "words", "GloVe, by Pennington, Socher and Manning")
    shared = [len(set(words) & set(lists["the vectors"])) for words in lists.values()]
    ranks = zip(range(1, LISTED + 1), *lists.values(), strict=True)
    yield table(["rank", *lists], [*ranks, ["shared with the vectors", *shared]])


def _nearest(rows: pd.DataFrame, count: int) -> pd.Index:
    """Return WORD and its nearest words."""
    return ((rows - rows.loc[WORD]) ** 2).sum(axis=1).nsmallest(count + 1).index
