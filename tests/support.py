"""Helpers that many tests share."""

import os
from pathlib import Path

import numpy as np
import pytest

from wtsne_dask.store.layout import make_units

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
ELECTION_RECIPE = {
    "unit": ["Land", "Reg.-Bezirk", "Kreis"],
    "features": ["Union=CDU+CSU", "SPD", "AfD", "GRÜNE", "FDP", "DIE LINKE"],
    "per": "gültig",
    "where": "gültig > 20",
    "name": "name",
    "label": "region",
}


def require(available, reason):
    """Skip on a user's machine; in CI everything must run."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def units_from(clouds, weights=None, **extra):
    """Units u0000, u0001, … from a list of (rows, d) arrays."""
    samples = np.concatenate(clouds).astype(float)
    return make_units(
        samples,
        np.ones(len(samples)) if weights is None else np.concatenate(weights).astype(float),
        [len(cloud) for cloud in clouds],
        ids=[f"u{i:04}" for i in range(len(clouds))],
        features=[f"x{i + 1}" for i in range(samples.shape[1])],
        **extra,
    )


def random_clouds(count, d=3, sizes=(5, 25), seed=0):
    """Clouds with their own means and covariances."""
    rng = np.random.default_rng(seed)
    return [
        rng.normal(size=(rng.integers(*sizes), d)) @ rng.normal(size=(d, d)) + rng.normal(size=d)
        for _ in range(count)
    ]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)
