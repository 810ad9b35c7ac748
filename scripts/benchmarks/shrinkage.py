"""Shrunk against plain distances, where the populations are known. Means of five seeds."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, one_thread
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from thinned import Trial, along_a_line, distances, four_classes, trials

import wtsne_dask as wt

SEEDS, NEIGHBORS = range(5), 15
MOST_ERROR = {"election": 0.8, "mice": 0.8}


def scores(trial: Trial, shrink: bool) -> list[float]:
    """Return the error, the size effect, the recall of neighbours and the ARI."""
    truth, found = distances(trial.populations), distances(trial.samples, shrink=shrink)
    error, sizes = found - truth, list(map(len, trial.samples))
    nearest = [np.argsort(m - np.eye(len(m)))[:, 1 : NEIGHBORS + 1] for m in (truth, found)]
    recall = np.mean([len(np.intersect1d(a, b)) for a, b in zip(*nearest, strict=True)]) / NEIGHBORS
    ari = (
        0
        if trial.classes is None
        else wt.adjusted_rand_index(wt.cluster(found).values, trial.classes)
    )
    return [np.sqrt((error**2).mean()), spearmanr(sizes, error.mean(axis=1))[0], recall, ari]


def measure(folder: Path) -> Iterator[Result]:
    with one_thread():
        for name, draw in trials(folder).items():
            drawn = [draw(np.random.default_rng(seed)) for seed in SEEDS]
            plain, shrunk = (
                np.mean([scores(t, on) for t in drawn], axis=0) for on in (False, True)
            )
            ratio, most = shrunk[0] / plain[0], MOST_ERROR.get(name, 0.6)
            yield Result(
                f"{name}: error, shrunk ÷ plain", f"{ratio:.2f}", f"≤ {most}", ratio <= most
            )
            change = [f"{a:.3f} → {b:.3f}" for a, b in zip(plain, shrunk, strict=True)]
            if name == "one population":  # any unit is as near as any other
                yield Result(f"{name}: size effect", change[1])
                continue
            yield Result(f"{name}: size effect", change[1], "within ±0.3", abs(shrunk[1]) <= 0.3)
            yield Result(f"{name}: recall", change[2], "no lower", shrunk[2] >= plain[2])
            if drawn[0].classes is not None:
                yield Result(f"{name}: ARI", change[3], "higher", shrunk[3] > plain[3])
        large = four_classes(np.random.default_rng(0), (5000, 5000)).samples
        moved = np.median(distances(large, shrink=True)) / np.median(distances(large)) - 1
        yield Result(
            "5,000 rows a unit: median distance", f"{moved:+.2%}", "< 2%", abs(moved) < 0.02
        )


def draw_maps(path: Path) -> None:
    """Draw the manual's picture: shrinkage must find no groups where there are none."""
    figure = Figure(figsize=(10, 5), layout="constrained")
    cases = {"One population": 0, "A gradient": 3}
    for row, (title, length) in zip(figure.subplots(2, 3), cases.items(), strict=True):
        samples = along_a_line(np.random.default_rng(0), length).samples
        sizes, order = np.array(list(map(len, samples))), np.linspace(0, 1, len(samples))
        plain, shrunk = (wt.embed(distances(samples, shrink=on)).values.T for on in (False, True))
        by_size = {"c": sizes, "norm": "log"}
        panels = [("plain", plain, by_size), ("shrunk", shrunk, by_size)]
        panels.append(("shrunk", shrunk, {"c": order, "cmap": "coolwarm"}))
        for ax, (name, points, colors) in zip(row, panels, strict=True):
            marks = ax.scatter(*points, s=12, **colors)
            ax.set(title=f"{title}, {name}", xticks=[], yticks=[])
            figure.colorbar(marks, label="rows" if colors is by_size else "position in the list")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    draw_maps(Path(sys.argv[1]))
