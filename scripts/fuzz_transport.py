"""Compare the exact solver with POT and HiGHS on a long seeded run of awkward problems.

Both peers work to absolute tolerances, so each is judged only as far as it proves its own answer:
our value must lie between the bounds that its plan and duals give. Tiny problems are also solved
in rational arithmetic, which has no tolerances.

    .venv/bin/python scripts/fuzz_transport.py --seconds 300 --seed 0

With --sparse, every problem goes to the solver for large pairs, however small it is.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import ot
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from wtsne_dask.kernels.transport import pairs, solve_pairs
from wtsne_dask.units.packed import PackedUnits, offsets_of

TOLERANCE = 1e-9
Unit = tuple[np.ndarray, np.ndarray]


def draw_points(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    """Draw Gaussian, Likert, clustered, heavy-tailed, flat or badly scaled samples."""
    normal = rng.normal(size=(n, d))
    return [
        normal @ rng.normal(size=(d, d)),
        rng.integers(rng.integers(2, 8), size=(n, d)).astype(float),
        normal * 10.0 ** rng.integers(-4, 0) + rng.normal(size=(4, d))[rng.integers(4, size=n)],
        rng.standard_cauchy(size=(n, d)),
        normal[:, :1] * rng.integers(-1, 2, size=d),
        normal * 10.0 ** rng.integers(-4, 5, size=d),
    ][rng.integers(6)]


def draw_weights(rng: np.random.Generator, n: int) -> np.ndarray:
    """Draw equal, whole, survey-like or extreme weights, some of them zero."""
    weight = [
        np.ones(n),
        np.full(n, 0.1),
        rng.integers(0, 5, size=n).astype(float),
        rng.lognormal(size=n),
        10.0 ** rng.uniform(-15, 15, size=n),
        np.ones(n) + 1e12 * (np.arange(n) == 0),
    ][rng.integers(6)]
    weight[0] = weight[0] or 1
    return weight


def draw_problem(rng: np.random.Generator, large: bool = False) -> tuple[Unit, Unit, float]:
    """Draw two units and an order p. `large` ones suit the sparse solver, and have d > 1."""
    shares = [0.25, 0.25, 0.35, 0.14, 0.01] if large else [0.5, 0.35, 0.135, 0.015, 0]
    largest = rng.choice([7, 40, 150, 700, 2500], p=shares)
    n, m = rng.integers(1, largest + 1, size=2)
    m = n if rng.random() < 0.3 else m
    if large and rng.random() < 0.15:
        m = rng.integers(1, 8)
    d = rng.choice([1 + large, 2, 2, 3, 6, 20])
    x, a = draw_points(rng, n, d), draw_weights(rng, n)
    y, b = draw_points(rng, m, d), draw_weights(rng, m)
    twist = rng.integers(12)
    if twist == 0:  # near twins
        y, b = x + rng.normal(size=x.shape) * 10.0 ** rng.integers(-10, -1), a
    elif twist == 1:  # the same points with other weights
        y, b = x.copy(), draw_weights(rng, n)
    elif twist == 2:  # a missing-value code in both, with the same share
        y, b = draw_points(rng, n, d), a
        x[0, 0] = y[0, 0] = 99999999
    elif twist == 3:
        x[0, 0] = y[0, 0] = 99999999
    elif twist == 4:
        x, y = x + 1e8, y + 1e8
    scale = 10.0 ** rng.choice([0, 0, 0, -9, 9, -40, 40])
    p = rng.choice([2, 2, 2, 2, 2, 1.37 if large else 2, 1, 1.5, 3, 16])
    return (x * scale, a), (y * scale, b), float(p)


@contextmanager
def only_sparse() -> Iterator[None]:
    """Send every pair of more than one feature to the sparse solver."""
    with patch.multiple(
        pairs, goes_dense=lambda n, *_: np.zeros(len(n), bool), suits_pot=lambda *_: False
    ):
        yield


def rational_optimum(first: Unit, second: Unit, p: float) -> float:
    """Return Wₚ² by successive shortest paths in fractions. Only a root of a cost is rounded."""
    exact = np.vectorize(Fraction, otypes=[object])
    x, a, y, b = (exact(part) for part in (*first, *second))
    a, b = a / a.sum(), b / b.sum()
    if p == 2:
        x, y = x - a @ x, y - b @ y
    cost = ((x[:, None] - y) ** 2).sum(axis=2)
    cost = cost ** int(p / 2) if p % 2 == 0 else exact(cost.astype(float) ** (p / 2))
    n, m = cost.shape
    flow = np.zeros((n, m), object)
    while a.any():
        arcs = [(i, n + j, cost[i, j]) for i in range(n) for j in range(m)]
        arcs += [(n + j, i, -cost[i, j]) for i, j in np.argwhere(flow)]
        paths = {i: (0, [i]) for i in np.flatnonzero(a)}
        settled = False
        while not settled:
            settled = True
            for u, v, price in arcs:
                if u in paths and (v not in paths or paths[u][0] + price < paths[v][0]):
                    paths[v], settled = (paths[u][0] + price, [*paths[u][1], v]), False
        path = np.array(min(paths[n + j] for j in np.flatnonzero(b))[1])
        rows, columns = path[::2], path[1::2] - n
        amount = min(a[rows[0]], b[columns[-1]], *flow[rows[1:], columns[:-1]])
        flow[rows, columns] += amount
        flow[rows[1:], columns[:-1]] -= amount
        a[rows[0]] -= amount
        b[columns[-1]] -= amount
    value = (flow * cost).sum()
    if value == 0:
        return 0.0
    octaves = value.numerator.bit_length() - value.denominator.bit_length()
    return float(value / Fraction(2) ** octaves) ** (2 / p) * 2.0 ** (octaves * 2 / p)


def rational_bounds(first: Unit, second: Unit, p: float, value: float) -> tuple[float, float]:
    """Return the exact Wₚ², widened if it differs by as much as rounding the weights moves it."""
    exact, (x, a) = rational_optimum(first, second, p), first
    if abs(value - exact) <= TOLERANCE * exact:
        return exact, exact
    nudged = [rational_optimum((x, a + 1e-13 * one * a), second, p) for one in np.eye(len(a))]
    play = max(abs(other - exact) for other in nudged)
    return exact - play, exact + play


def by_pot(cost: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return POT's plan and the targets' duals."""
    with warnings.catch_warnings(action="ignore"):
        plan, log = ot.emd(a, b, cost, numItermax=10**8, log=True)
    return plan, log["v"]


def by_highs(cost: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return HiGHS's plan and the targets' duals."""
    n, m = cost.shape
    sums = [sparse.kron(sparse.eye(n), np.ones(m)), sparse.kron(np.ones(n), sparse.eye(m))]
    found = linprog(cost.ravel(), A_eq=sparse.vstack(sums), b_eq=np.concatenate([a, b]))
    if not found.success:
        return np.outer(a, b), np.zeros(m)
    return found.x.reshape(n, m).clip(0), found.eqlin.marginals[n:]


def peer_bounds(first: Unit, second: Unit, p: float) -> dict[str, tuple[float, float]]:
    """Return the interval in which each peer proves Wₚ² to lie."""
    (x, a), (y, b) = first, second
    a, b = a / a.sum(), b / b.sum()
    if p == 2:
        x, y = x - x[a.argmax()], y - y[b.argmax()]
        x, y = x - a @ x, y - b @ y
    distance = cdist(x, y)
    length = distance.max() or 1.0
    cost = (distance / length) ** p
    peers = {"POT": by_pot, "HiGHS": by_highs} if cost.size <= 1600 else {"POT": by_pot}
    bounds = {}
    for name, peer in peers.items():
        plan, g = peer(cost, a, b)
        f = (cost - g).min(axis=1)
        astray = abs(plan.sum(axis=1) - a).sum() + abs(plan.sum(axis=0) - b).sum()
        lower = max(a @ f + b @ g - 1e-14 * (1 + abs(g).max()), 0)
        upper = (plan * cost).sum() + 2 * astray + 1e-14
        bounds[name] = (lower ** (2 / p) * length**2, upper ** (2 / p) * length**2)
    return bounds


def check(first: Unit, second: Unit, p: float) -> list[str]:
    """Return what happened on one problem. Findings in capitals are failures."""
    (x, a), (y, b) = first, second
    sizes = offsets_of(np.array([len(a), len(b), len(a)]))
    packed = PackedUnits(np.concatenate([x, y, x[::-1]]), np.concatenate([a, b, a[::-1]]), sizes)
    (value, mirrored), fallbacks = solve_pairs(packed, np.array([0, 1]), np.array([1, 2]), p)
    findings = ["problems"] + ["left by the dense solver"] * bool(fallbacks)
    if np.isnan(value):
        return [*findings, "declined as unproved"]
    if value != mirrored:
        findings.append("DEPENDS ON ORDER")
    bounds = peer_bounds(first, second, p)
    if max(len(a), len(b)) <= 7:
        bounds["fractions"] = rational_bounds(first, second, p, value)
    # Shifted copies are 0 apart only to within the rounding of their means.
    blur = 1e-29 * np.ptp(x[a > 0], axis=0).max() ** 2 if p == 2 else 0
    for name, (lower, upper) in bounds.items():
        if not lower * (1 - TOLERANCE) - blur <= value <= upper * (1 + TOLERANCE) + blur:
            findings.append(f"DISAGREES WITH {name.upper()}")
        elif upper - lower <= TOLERANCE * upper:
            findings.append(f"confirmed to 1e-9 by {name}")
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=300, help="CPU time to spend")
    parser.add_argument("--seed", type=int, default=0, help="seed of the first problem")
    parser.add_argument("--sparse", action="store_true", help="use the sparse solver alone")
    args = parser.parse_args()
    tally: Counter[str] = Counter()
    seed, start = args.seed, time.process_time()
    while time.process_time() - start < args.seconds:
        with only_sparse() if args.sparse else nullcontext():
            findings = check(*draw_problem(np.random.default_rng(seed), args.sparse))
        for finding in findings:
            if finding.isupper() or finding.startswith("declined"):
                print(f"seed {seed}: {finding}", flush=True)
        tally.update(findings)
        seed += 1
    for finding, count in tally.most_common():
        print(f"{count:9,} {finding}")
    return int(any(finding.isupper() for finding in tally))


if __name__ == "__main__":
    raise SystemExit(main())
