"""A k-d tree that finds every unit that could be among the k nearest Gaussians.

With S the square root of a covariance, ½‖S₁ − S₂‖² ≤ Bures² ≤ ‖S₁ − S₂‖². Both ends are
Euclidean in the point (mean, S). The k-th smallest upper bound caps the k-th distance, so a
unit whose lower bound passes that cap is out.
"""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel

LEAF = 64
# Far wider than the rounding of a distance (relative) and of a point (relative to its length).
RELATIVE_MARGIN = 1e-7
ABSOLUTE_MARGIN = 1e-12
_CANDIDATES_PER_CALL = 2**19
_FAST = {"reassoc", "contract", "nsz"}


class SearchTree(NamedTuple):
    """Node 0 is the root. A node's children are both nodes, or −1 and the number of its leaf."""

    children: np.ndarray  # (nodes, 2)
    low: np.ndarray  # (nodes, dimensions), the corners of each node's box
    high: np.ndarray
    members: np.ndarray  # (leaves, LEAF) positions; −1 pads
    points: np.ndarray  # (leaves, dimensions, LEAF)
    share: np.ndarray  # (dimensions,) how much of each squared gap the lower bound may count


def root_coordinates(factors: np.ndarray) -> np.ndarray:
    """Return the square roots of the covariances, packed so that lengths are Frobenius norms."""
    # From the factor's SVD: the covariance's own eigenvalues lose half the digits when singular.
    axes, spreads, _ = np.linalg.svd(factors, full_matrices=False)
    roots = (axes * spreads[:, None, :]) @ axes.transpose(0, 2, 1)
    row, column = np.triu_indices(factors.shape[1])
    return roots[:, row, column] * np.where(row == column, 1, np.sqrt(2))


def build_tree(points: np.ndarray, members: np.ndarray, share: np.ndarray) -> SearchTree:
    """Index points[members]. The number of dimensions is a multiple of three."""
    leaves: list[np.ndarray] = []
    nodes: list[tuple[tuple[int, int], np.ndarray, np.ndarray]] = []

    def grow(inside: np.ndarray) -> int:
        node = len(nodes)
        if len(inside) <= LEAF:
            nodes.append(((-1, len(leaves)), points[inside].min(0), points[inside].max(0)))
            leaves.append(inside)
            return node
        nodes.append(((0, 0), share, share))  # holds the place until the children exist
        widest = np.argmax(points[inside[:: 1 + len(inside) // 256]].var(0) * share)
        half = LEAF * ((len(inside) + LEAF - 1) // LEAF // 2)
        order = inside[np.argpartition(points[inside, widest], half)]
        left, right = grow(order[:half]), grow(order[half:])
        low = np.minimum(nodes[left][1], nodes[right][1])
        nodes[node] = ((left, right), low, np.maximum(nodes[left][2], nodes[right][2]))
        return node

    grow(members)
    padded = np.full((len(leaves), LEAF), -1, np.int64)
    packed = np.zeros((len(leaves), points.shape[1], LEAF))
    for leaf, inside in enumerate(leaves):
        padded[leaf, : len(inside)] = inside
        packed[leaf, :, : len(inside)] = points[inside].T
    children, low, high = (np.array(part) for part in zip(*nodes, strict=True))
    return SearchTree(children, low, high, padded, packed, share)


def find_candidates(
    tree: SearchTree, points: np.ndarray, queries: np.ndarray, k: int
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """Return the queries served, the leaves visited, and the (query number, candidate) pairs.

    Stopping early keeps memory bounded where the bounds rule out little.
    """
    room = _CANDIDATES_PER_CALL + tree.members.size
    asked, found = np.empty(room, np.int64), np.empty(room, np.int64)
    served, leaves, count = _find_candidates(*tree, points, queries, k, asked, found)
    return served, leaves, asked[:count], found[:count]


@kernel(fastmath=_FAST, inline="always")
def _to_box(
    point: np.ndarray, low: np.ndarray, high: np.ndarray, node: int, share: np.ndarray
) -> float:
    total = 0.0
    for f in range(len(point)):
        below, above = low[node, f] - point[f], point[f] - high[node, f]
        gap = (below if below > 0 else 0.0) + (above if above > 0 else 0.0)
        total += share[f] * gap * gap
    return total


@kernel(inline="always")
def _lower_cap(caps: np.ndarray, value: float) -> None:
    """Replace the top of a max-heap that has one spare slot, holding −1, at its end."""
    hole, size = 0, len(caps) - 1
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += caps[child] < caps[child + 1]
        if caps[child] <= value:
            break
        caps[hole], hole = caps[child], child
    caps[hole] = value


@kernel(fastmath=_FAST)
def _find_candidates(
    children: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    members: np.ndarray,
    packed: np.ndarray,
    share: np.ndarray,
    points: np.ndarray,
    queries: np.ndarray,
    k: int,
    asked: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int, int]:
    caps, bounds = np.empty(k + 1), np.empty(members.size)
    lower, upper = np.empty(LEAF), np.empty(LEAF)
    stack, stack_bound = np.empty(64, np.int64), np.empty(64)
    count = leaves = 0
    for query in range(len(queries)):
        if count >= _CANDIDATES_PER_CALL:
            return query, leaves, count
        point = points[queries[query]]
        slack = ABSOLUTE_MARGIN * np.sqrt((point * point).sum())
        caps[:k], caps[k] = np.inf, -1.0
        reach, seen, depth = np.inf, 0, 1
        stack[0], stack_bound[0] = 0, 0.0
        while depth:
            depth -= 1
            if stack_bound[depth] > reach:
                continue
            left, right = children[stack[depth], 0], children[stack[depth], 1]
            if left >= 0:
                to_left = _to_box(point, low, high, left, share)
                to_right = _to_box(point, low, high, right, share)
                if to_right < to_left:
                    left, right, to_left, to_right = right, left, to_right, to_left
                stack[depth], stack_bound[depth] = right, to_right
                stack[depth + 1], stack_bound[depth + 1] = left, to_left
                depth += 2
                continue
            leaves += 1
            _scan_leaf(packed[right], point, share, lower, upper)
            for lane in range(LEAF):
                if lower[lane] > reach:
                    continue
                member = members[right, lane]
                if member >= 0 and member != queries[query]:
                    found[count + seen], bounds[seen] = member, lower[lane]
                    seen += 1
                    if upper[lane] < caps[0]:
                        _lower_cap(caps, upper[lane])
            reach = (np.sqrt(caps[0]) * (1 + RELATIVE_MARGIN) + slack) ** 2
        start = count
        for i in range(seen):
            asked[count], found[count] = query, found[start + i]
            count += bounds[i] <= reach
    return len(queries), leaves, count


@kernel(fastmath=_FAST)
def _scan_leaf(
    leaf: np.ndarray, point: np.ndarray, share: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> None:
    lower[:], upper[:] = 0.0, 0.0
    # Three dimensions a pass, so that the sums are loaded and stored a third as often.
    for f in range(0, len(point), 3):
        x, y, z = point[f], point[f + 1], point[f + 2]
        a, b, c = share[f], share[f + 1], share[f + 2]
        for lane in range(leaf.shape[1]):
            u, v, w = leaf[f, lane] - x, leaf[f + 1, lane] - y, leaf[f + 2, lane] - z
            u, v, w = u * u, v * v, w * w
            upper[lane] += u + v + w
            lower[lane] += a * u + b * v + c * w
