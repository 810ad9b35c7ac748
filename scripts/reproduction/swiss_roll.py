"""q-SNE, Figures 1 to 3: the kernels and the Swiss roll."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from rivals import conditional_sne
from scipy import stats
from scipy.special import beta
from sklearn.datasets import make_swiss_roll
from workspace import Workspace, draw_points, table

import wtsne_dask as wt
from wtsne_dask.views.canvas import new_figure

QS = (1.1, 1.5, 2.0, 2.5)


def reproduce(work: Workspace) -> Iterator[str]:
    yield from _kernels(work)
    yield from _swiss_roll(work)


def q_gaussian(s: np.ndarray, q: float) -> np.ndarray:
    """Return the density with μ = 0 and σ = 1, for 1 < q < 3."""
    area = np.sqrt((3 - q) / (q - 1)) * beta((3 - q) / (2 * (q - 1)), 0.5)
    return (1 + (q - 1) / (3 - q) * s**2) ** (-1 / (q - 1)) / area


def _kernels(work: Workspace) -> Iterator[str]:
    s = np.linspace(-5, 5, 401)
    figure = new_figure(1, 2, (4.2, 3))
    for ax, heights in zip(figure.axes, ("density", "relative to the peak"), strict=True):
        curves = {"Gaussian": stats.norm.pdf(s), **{f"q = {q}": q_gaussian(s, q) for q in QS}}
        for name, curve in curves.items():
            shown = curve if heights == "density" else curve / curve.max()
            ax.plot(s, shown, "k--" if name == "Gaussian" else "-", label=name)
        ax.set(xlabel="s", ylabel=heights)
    figure.axes[0].legend(frameon=False, fontsize=8)
    rows = []
    for q in QS:
        freedom = 2 / (q - 1) - 1
        gap = np.abs(q_gaussian(s, q) - stats.t.pdf(s, freedom)).max()
        rows.append([q, q_gaussian(s, q).max(), freedom, f"{gap:.0e}"])
    yield "## Figure 1"
    yield work.save(figure, "kernels")
    yield table(["q", "peak", "Student's degrees of freedom", "largest gap to Student's t"], rows)


def _swiss_roll(work: Workspace) -> Iterator[str]:
    vectors, along = make_swiss_roll(100 if work.quick else 1500, random_state=0)
    # The roll is flat: arc length along its spiral, and height.
    sheet = np.column_stack([(along * np.hypot(1, along) + np.arcsinh(along)) / 2, vectors[:, 1]])

    def solve(q: float | None, seed: int) -> dict[str, np.ndarray]:
        if q is None:
            return {"points": conditional_sne(vectors, 30, seed, 100 if work.quick else 1000)}
        return {"points": wt.embed_vectors(vectors, q=q, schedule="paper", seed=seed).values}

    methods = {"SNE": None, "symmetric SNE": 1.0, **{f"q = {q}": q for q in QS}}
    figure, rows = new_figure(1, len(methods) + 1, (1.9, 2.1)), []
    draw_points(figure.axes[0], vectors[:, [0, 2]], along, "the roll, from above")
    for ax, (title, q) in zip(figure.axes[1:], methods.items(), strict=True):
        maps = [
            work.kept(f"roll-{q}-{seed}", partial(solve, q, seed))["points"] for seed in work.seeds
        ]
        draw_points(ax, maps[0], along, title)
        criteria = [wt.coranking(sheet, points, metric="euclidean") for points in maps]
        rows.append(
            [title, *(np.mean([c[name] for c in criteria]) for name in ("q_local", "q_global"))]
        )
    yield "## Figures 2 and 3"
    yield work.save(figure, "swiss_roll")
    yield table(["against the unrolled sheet", "Q_local", "Q_global"], rows)
