"""Wasserstein t-SNE, Figures 2 and 3: the exact distance as a linear program."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.linalg import sqrtm
from workspace import Workspace, table

import wtsne_dask as wt
from wtsne_dask.views.canvas import new_figure
from wtsne_dask.views.coloring import PALETTE

_TURN = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
MEANS = np.array([[10.0, 15], [20, 15]])
COVARIANCES = (_TURN @ np.diag([25, 3]) @ _TURN.T, _TURN @ np.diag([5, 50]) @ _TURN.T)
SIZES = (50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 1000)


def reproduce(work: Workspace) -> Iterator[str]:
    yield from _figure_2(work)
    yield from _figure_3(work)


def _figure_2(work: Workspace) -> Iterator[str]:
    """The paper gives no counts, so these two sets of ratings from 1 to 10 are our own."""
    scale = np.arange(1.0, 11)
    counts = {"μ": [1, 2, 4, 3, 1, 1, 0, 0, 1, 0], "ν": [0, 1, 0, 1, 1, 2, 3, 2, 1, 1]}
    on_scale = pd.concat(
        pd.DataFrame({"unit": name, "rating": scale, "count": count})
        for name, count in counts.items()
    )
    forms = {
        "A: masses on the scale": wt.read_units(on_scale, unit="unit", weight="count"),
        "B: samples of equal mass": wt.read_units(
            {name: np.repeat(scale, count)[:, None] for name, count in counts.items()}
        ),
    }
    figure, rows = new_figure(1, 2, (4.4, 3.8)), []
    for ax, (title, units) in zip(figure.axes, forms.items(), strict=True):
        plan = wt.transport_plan(units, "μ", "ν")
        mass = plan["plan"].values
        x, y = (plan[f"{side}_samples"].values[:, 0] for side in ("source", "target"))
        _draw_plan(ax, mass, x, y, title)
        dual = mass.sum(axis=1) @ plan["source_potential"].values
        dual += mass.sum(axis=0) @ plan["target_potential"].values
        rows.append([title, mass.size, plan.attrs["distance"], np.sqrt(dual)])
    yield "## Figure 2"
    yield work.save(figure, "figure_2")
    yield table(["form", "variables", "W₂, primal", "W₂, dual"], rows)


def _draw_plan(ax: Axes, mass: np.ndarray, x: np.ndarray, y: np.ndarray, title: str) -> None:
    image = ax.imshow((x[:, None] - y) ** 2, cmap="Greys", vmin=0, vmax=100)
    ax.figure.colorbar(image, ax=ax, label="cost", shrink=0.7)
    row, column = np.nonzero(mass)
    ax.scatter(column, row, s=1200 * mass[row, column], color=PALETTE[2])
    ax.set_xticks(range(len(y)), y.astype(int))
    ax.set_yticks(range(len(x)), x.astype(int))
    ax.set(xlabel="ν", ylabel="μ", title=title)


def _draw_pair(size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    gaussians = zip("ab", MEANS, COVARIANCES, strict=True)
    return {name: rng.multivariate_normal(mean, cov, size) for name, mean, cov in gaussians}


def _timed_distance(pair: dict[str, np.ndarray]) -> tuple[float, float]:
    matrix = wt.distance_matrix(wt.read_units(pair), method="exact")
    start = time.process_time()
    return matrix.values[0, 1], time.process_time() - start


def _figure_3(work: Workspace) -> Iterator[str]:
    rng = np.random.default_rng(0)
    sizes, repeats = (SIZES[:2], 2) if work.quick else (SIZES, 50)
    first, second = COVARIANCES
    of_means = np.linalg.norm(MEANS[0] - MEANS[1])
    of_shapes = np.sqrt(np.trace(first + second - 2 * sqrtm(second @ first)).real)
    whole = np.hypot(of_means, of_shapes)
    example = _draw_pair(50, rng)
    _timed_distance(example)  # loads the kernels
    distance, seconds = np.transpose(
        [[_timed_distance(_draw_pair(size, rng)) for _ in range(repeats)] for size in sizes],
        (2, 0, 1),
    )
    figure = new_figure(1, 3, (3.6, 3.2))
    clouds, accuracy, cost = figure.axes
    wt.plot_pair(wt.read_units(example), "a", "b", ax=clouds)
    accuracy.errorbar(sizes, distance.mean(axis=1), distance.std(axis=1), color=PALETTE[0])
    accuracy.axhline(whole, color="black", linestyle="--")
    accuracy.set(xlabel="samples", ylabel="W₂")
    cost.plot(sizes, 1000 * seconds.mean(axis=1), color=PALETTE[3])
    cost.set(xlabel="samples", ylabel="CPU time of one call (ms)", ylim=0)
    yield "## Figure 3"
    yield work.save(figure, "figure_3")
    closed = [["d_W", "11.7", whole], ["d_E", "10.0", of_means], ["d_C", "6.0", of_shapes]]
    yield table(["closed form", "published", "ours"], closed)
    columns = (sizes, distance.mean(axis=1), distance.std(axis=1), seconds.mean(axis=1))
    yield table(["samples", "mean W₂", "deviation", "seconds"], zip(*columns, strict=True))
