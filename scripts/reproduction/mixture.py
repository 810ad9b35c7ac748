"""Wasserstein t-SNE, Figures 4 and 5, and the baselines: the hierarchical Gaussian mixture."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scoring import (
    SCORES,
    baselines,
    class_colors,
    draw_lambda_curves,
    lambda_scores,
    lambda_table,
    scores_of,
)
from workspace import Workspace, draw_points, table

import wtsne_dask as wt
from wtsne_dask.simulate import figure5_classes
from wtsne_dask.views.canvas import new_figure
from wtsne_dask.views.ellipses import draw_ellipses

# The paper gives the sizes of Figure 4 but not its classes. These follow its description: two
# classes overlap in their means, and one of the two has a peculiar scale.
FIGURE_4 = (
    ((-14, 12), [[9, 3], [3, 5]], [[0.3, 0], [0, 0.3]]),
    ((12, 14), [[5, -2], [-2, 8]], [[0.5, 0.2], [0.2, 0.3]]),
    ((-4, -10), [[10, 0], [0, 5]], [[0.3, 0], [0, 0.2]]),
    ((8, -9), [[9, 2], [2, 6]], [[1.0, -1.1], [-1.1, 1.3]]),
)


def reproduce(work: Workspace) -> Iterator[str]:
    classes = [
        wt.UnitClass(mean=mean, mean_covariance=spread, scale=scale, dof=4, samples=15)
        for mean, spread, scale in FIGURE_4
    ]
    figure = new_figure(panel=(5, 4.6))
    _draw_mixture(figure.axes[0], wt.simulate_units(classes), classes)
    yield "## Figure 4"
    yield work.save(figure, "figure_4")

    toy = wt.read_units(work.data / "hgmm/toy.csv", unit="unit", label="class")
    toy = wt.select_units(toy, toy["unit"].values[::10]) if work.quick else toy
    published = pd.read_csv(work.data / "hgmm/published_sweep.csv", index_col=0) / 100
    ours = lambda_scores(work, toy)
    figure = new_figure(2, 3, (3.0, 2.6))
    _draw_mixture(figure.axes[3], toy, figure5_classes())
    for ax, lam in zip(figure.axes, (0, 0.5, 1), strict=False):
        points = wt.embed(wt.distance_matrix(toy, lam=lam))
        draw_points(ax, points, class_colors(toy["label"]), f"λ = {lam}")
    draw_lambda_curves(figure.axes[4:], ours, published, "published")
    yield "## Figure 5"
    yield work.save(figure, "figure_5", "Bachmann et al.")
    yield lambda_table(ours, published, "published")

    drawn = wt.simulate_units(figure5_classes(10 if work.quick else 100))
    rows = [
        [lam, *scores_of(work, wt.distance_matrix(drawn, lam=lam), drawn["label"].values)]
        for lam in (0, 0.5, 0.75, 1)
    ]
    yield "The same model, drawn by `wt.simulate_units`:"
    yield table(["λ", *SCORES], rows)
    yield from baselines(work, toy, "mixture", "Bachmann et al.")


def _draw_mixture(ax: Axes, units: xr.Dataset, classes: Sequence[wt.UnitClass]) -> None:
    """Draw the samples, each unit's ellipse, and dashed, where each class has its unit means."""
    clouds = units["samples"].values.reshape(units.sizes["unit"], -1, 2)
    ax.scatter(*clouds.reshape(-1, 2).T, s=1, color="0.75", linewidths=0)
    covariances = np.array([np.cov(cloud.T) for cloud in clouds])
    colors = class_colors(units["label"])
    draw_ellipses(ax, clouds.mean(axis=1), covariances, fc="none", ec=colors, lw=0.4)
    spreads = np.array([np.dot(np.eye(2), each.mean_covariance) for each in classes])
    centres = np.array([each.mean for each in classes])
    draw_ellipses(ax, centres, 4 * spreads, fc="none", ec="black", ls="--")
    ax.set_aspect("equal", adjustable="datalim")
    ax.spines[["top", "right"]].set_visible(False)
