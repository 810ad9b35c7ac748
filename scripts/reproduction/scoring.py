"""The Wasserstein t-SNE paper's scores, baselines and λ curves, for any labelled units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from workspace import Workspace, draw_points, table

import wtsne_dask as wt
from wtsne_dask.clusters.leiden import leiden
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.views.canvas import new_figure
from wtsne_dask.views.coloring import PALETTE

SCORES = ("accuracy", "authors' accuracy", "ARI", "authors' ARI", "authors' clusters")
_MOST_SAMPLES = 12_000


def class_colors(labels: Any) -> np.ndarray:
    """Return a colour per label."""
    return np.array(PALETTE)[np.unique(labels, return_inverse=True)[1] % len(PALETTE)]


def authors_accuracy(points: Any, labels: Any, k: int = 5) -> float:
    """As in the WassersteinTSNE package: each unit votes for itself, then a rescaling."""
    right = KNeighborsClassifier(k + 1).fit(points, labels).score(points, labels)
    return (right * (k + 1) - 1) / k


def authors_clusters(matrix: np.ndarray, seed: int) -> np.ndarray:
    """As in the WassersteinTSNE package: neighbours among the rows of the matrix, as vectors."""
    index = kneighbors_graph(matrix, 5).indices.reshape(-1, 5)
    return leiden(np.sort(index), ClusterOptions(seed=seed))


def scores_of(work: Workspace, matrix: Any, labels: np.ndarray, maps: Any = None) -> pd.Series:
    """Return SCORES as means over the seeds. `maps` has one for each seed, if already made."""
    matrix, rows = np.asarray(matrix), []
    for seed in work.seeds:
        points = (wt.embed(matrix, seed=seed) if maps is None else maps[seed]).values
        theirs = authors_clusters(matrix, seed)
        rows.append(
            [
                wt.knn_accuracy(points, labels),
                authors_accuracy(points, labels),
                wt.adjusted_rand_index(wt.cluster(matrix, seed=seed), labels),
                wt.adjusted_rand_index(theirs, labels),
                theirs.max() + 1,
            ]
        )
    return pd.DataFrame(rows, columns=SCORES).mean()


def lambda_scores(work: Workspace, units: xr.Dataset) -> pd.DataFrame:
    """Return SCORES at the paper's 15 values of λ, and at 0.75."""
    lambdas = [0, 0.5, 0.75, 1] if work.quick else [*np.arange(15) / 14, 0.75]
    swept = wt.sweep(units, lam=lambdas, seeds=len(work.seeds))
    maps = swept["embedding"].isel(covariance=0, q=0, perplexity=0)
    labels = units["label"].values
    return pd.DataFrame(
        {
            lam: scores_of(work, wt.distance_matrix(units, lam=lam), labels, maps.sel(lam=lam))
            for lam in maps["lam"].values
        }
    ).T


def draw_lambda_curves(
    axes: list[Axes], ours: pd.DataFrame, published: pd.DataFrame, source: str
) -> None:
    """Draw accuracy and ARI against λ: ours by both conventions, and the published ones."""
    for ax, score, column in zip(axes, ("accuracy", "ARI"), ("kNN", "ARI"), strict=True):
        ax.plot(published[column], "o", color="black", ms=4, label=source, zorder=3)
        ax.plot(ours[f"authors' {score}"], color=PALETTE[1], label="ours, authors' scoring")
        ax.plot(ours[score], color=PALETTE[0], label="ours")
        ax.set(xlabel="λ", ylabel=score, ylim=(0, 1.03))
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].legend(frameon=False, fontsize=8, loc="lower center")


def lambda_table(ours: pd.DataFrame, published: pd.DataFrame, source: str) -> str:
    """Return our scores beside the published ones, which lack λ = 0.75."""
    theirs = published.set_axis(published.index.to_numpy().round(6))
    theirs = theirs.reindex(ours.index.to_numpy().round(6)).astype(object)
    rows = np.column_stack([ours.index, ours, theirs.where(theirs.notna(), "")])
    return table(["λ", *SCORES, f"{source}: accuracy", f"{source}: ARI"], rows)


def baselines(work: Workspace, units: xr.Dataset, name: str, credit: str = "") -> Iterator[str]:
    """Compare with means only, means and variances, and a map of the samples themselves."""
    labels, samples, sizes = (units[each].values for each in ("label", "samples", "row_size"))
    owner = np.repeat(np.arange(len(sizes)), sizes)
    by_unit = pd.DataFrame(samples).groupby(owner)
    means = by_unit.mean().to_numpy()
    appended = np.hstack([means, by_unit.var().fillna(0)])
    standard = (appended - appended.mean(axis=0)) / appended.std(axis=0)
    matrices = {
        "means": cdist(means, means),
        "means and variances": cdist(appended, appended),
        "the same, standardised": cdist(standard, standard),
        "Wasserstein, λ = 0.75": wt.distance_matrix(units, lam=0.75).values,
    }
    figure, rows = new_figure(1, len(matrices) + 1, (2.6, 2.8)), []
    for ax, (title, matrix) in zip(figure.axes, matrices.items(), strict=False):
        draw_points(ax, wt.embed(matrix), class_colors(labels), title)
        rows.append([title, *scores_of(work, matrix, labels)[["accuracy", "ARI"]]])
    drawn = np.random.default_rng(0).permutation(len(samples))[
        : 200 if work.quick else _MOST_SAMPLES
    ]
    points, classes = wt.embed_vectors(samples[drawn]), labels[owner[drawn]]
    title = f"{len(drawn):,} samples"
    draw_points(figure.axes[-1], points, class_colors(classes), title)
    rows.append([f"{title} (scored per sample)", wt.knn_accuracy(points, classes), ""])
    yield "## Baselines"
    yield work.save(figure, f"{name}_baselines", credit)
    yield table(["t-SNE of", "accuracy", "ARI"], rows)
