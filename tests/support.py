"""Helpers that many tests share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from wtsne_dask.units.layout import make_units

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


def write_table(path, clouds):
    """A CSV file of units u0000, u0001, … in two classes."""
    frames = [
        pd.DataFrame(cloud).add_prefix("x").assign(unit=f"u{i:04}", kind="ab"[i % 2])
        for i, cloud in enumerate(clouds)
    ]
    pd.concat(frames).to_csv(path, index=False)
    return path


def start_wtsne(*arguments, **options):
    """The command as a process group of its own, with its output captured."""
    command = [sys.executable, "-m", "wtsne_dask", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return met


def summary_in(folder):
    return json.loads((folder / "summary.json").read_bytes())


def listening_addresses(pid):
    """Where a process and its descendants accept connections."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    sockets = [socket for process in family for socket in process.net_connections()]
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
