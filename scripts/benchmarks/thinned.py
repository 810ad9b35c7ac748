"""Small samples of populations that are known, for judging shrinkage."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import DATA, election, mice

import wtsne_dask as wt
from wtsne_dask.units.layout import load_packed

Clouds = list[np.ndarray]


class Trial(NamedTuple):
    """Each unit's population, as rows that have its moments, and the sample drawn from it."""

    populations: Clouds
    samples: Clouds
    classes: np.ndarray | None = None


def log_uniform(low: int, high: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return sizes of units."""
    return np.exp(rng.uniform(np.log(low), np.log(high), count)).round().astype(int)


def thinned(populations: Clouds, low: int, high: int, rng: np.random.Generator) -> Trial:
    """Draw from each population with replacement."""
    sizes = log_uniform(low, high, len(populations), rng)
    return Trial(populations, [rng.choice(p, n) for p, n in zip(populations, sizes, strict=True)])


def gaussians(
    means: np.ndarray, factors: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> Trial:
    """Draw from Gaussians whose rows are standard normals times `factors`."""
    d = means.shape[1]
    corners = np.vstack([np.eye(d), -np.eye(d)]) * np.sqrt(d - 0.5)  # mean 0, covariance I
    units = list(zip(means, factors, sizes, strict=True))
    return Trial(
        [mean + corners @ factor for mean, factor, _ in units],
        [mean + rng.standard_normal((n, d)) @ factor for mean, factor, n in units],
    )


def four_classes(rng: np.random.Generator, rows: tuple[int, int] = (4, 100)) -> Trial:
    """400 units in four overlapping classes."""
    classes = np.arange(400) % 4
    means = 0.6 * rng.standard_normal((4, 4))[classes] + 0.25 * rng.standard_normal((400, 4))
    factors = (np.eye(4) + rng.standard_normal((4, 4, 4)) / 4)[classes]
    factors += 0.08 * rng.standard_normal((400, 4, 4))
    return gaussians(means, factors, log_uniform(*rows, 400, rng), rng)._replace(classes=classes)


def along_a_line(rng: np.random.Generator, length: float) -> Trial:
    """300 units whose means lie evenly along a line. At length 0 they are one population."""
    means = np.outer(np.linspace(0, length, 300), [1, 0, 0, 0])
    factors = np.tile(np.eye(4), (300, 1, 1))
    return gaussians(means, factors, log_uniform(8, 200, 300, rng), rng)


def trials(folder: Path) -> dict[str, Callable[[np.random.Generator], Trial]]:
    """Return the five data sets by name."""
    counties = load_packed(election(folder))
    stations = np.split(counties.samples, counties.offsets[1:-1])
    survey = pd.read_csv(DATA / "surveys/ess1_values_trust.csv.gz")
    items = survey.filter(regex="^trust_").where(lambda answers: answers <= 10).dropna()
    ages = pd.cut(survey["age"].where(survey["age"] < 120), [0, 30, 45, 60, 120], right=False)
    groups = [
        rows.to_numpy() for _, rows in items.groupby([survey["country"], ages], observed=True)
    ]
    parts = [part for mouse in mice() for part in np.array_split(mouse, 6)]
    return {
        "election": lambda rng: thinned(stations, 3, 40, rng),
        "ESS trust": lambda rng: thinned(groups, 8, 200, rng),
        "four classes": four_classes,
        "one population": lambda rng: along_a_line(rng, 0),
        "mice": lambda rng: thinned(parts, 300, 2000, rng),
    }


def distances(clouds: Clouds, **options: object) -> np.ndarray:
    """Return the matrix of some clouds, in their order."""
    units = wt.read_units({f"{number:05}": cloud for number, cloud in enumerate(clouds)})
    return wt.distance_matrix(units, **options).values
