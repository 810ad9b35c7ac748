"""A binary tree of boxes over the points of a map, for Barnes–Hut sums."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel

LEAF_SIZE = 32


class MapTree(NamedTuple):
    """Nodes in preorder. A flat map has a third coordinate of zero."""

    points: np.ndarray  # (n, 3), sorted so that each node owns a range of rows
    order: np.ndarray  # (n,) the row of the map behind each point
    span: np.ndarray  # (nodes, 3): first point, end of the points, next node outside this one
    centre: np.ndarray  # (nodes, 4): centre of mass, and the square of the box's longest side


def build_tree(coordinates: np.ndarray, order: np.ndarray) -> MapTree:
    """Sort a map into a tree. `order` is updated in place; the last tree's needs few swaps."""
    points, span, centre = _build(coordinates, order)
    return MapTree(points, order, span, centre)


def leaves_of(tree: MapTree) -> np.ndarray:
    """Return the nodes without children."""
    return np.flatnonzero(tree.span[:, 1] - tree.span[:, 0] <= LEAF_SIZE)


@kernel(fastmath=True)
def bounding_box(points: np.ndarray, start: int, stop: int, box: np.ndarray) -> None:
    """Write the lowest, highest and mean coordinates of a range of points into the rows of box."""
    owned = points[start:stop]
    for axis in range(3):
        low = high = owned[0, axis]
        total = 0.0
        for i in range(len(owned)):
            value = owned[i, axis]
            low, high, total = min(low, value), max(high, value), total + value
        box[0, axis], box[1, axis], box[2, axis] = low, high, total / len(owned)


@kernel()
def _split(
    points: np.ndarray, order: np.ndarray, start: int, stop: int, axis: int, middle: float
) -> int:
    """Move the points up to `middle` to the front, and return where the others begin."""
    left, right = start, stop - 1
    while left <= right:
        if points[left, axis] <= middle:
            left += 1
        elif points[right, axis] > middle:
            right -= 1
        else:
            order[left], order[right] = order[right], order[left]
            for each in range(3):
                points[left, each], points[right, each] = points[right, each], points[left, each]
    # Points that coincide are halved by count.
    return left if start < left < stop else (start + stop) // 2


@kernel()
def _build(coordinates: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n, dims = coordinates.shape
    points = np.zeros((n, 3))
    for i in range(n):
        for axis in range(dims):
            points[i, axis] = coordinates[order[i], axis]
    span = np.empty((2 * n, 3), np.int64)
    centre = np.empty((2 * n, 4))
    box = np.empty((3, 3))
    open_nodes = np.empty(n, np.int64)
    waiting = np.empty(n, np.int64)  # the ends of the ranges that are still to become nodes
    waiting[0] = n
    start, nodes, depth, pending = 0, 0, 0, 1
    while pending:
        stop = waiting[pending - 1]
        bounding_box(points, start, stop, box)
        longest = 0
        for axis in range(3):
            centre[nodes, axis] = box[2, axis]
            if box[1, axis] - box[0, axis] > box[1, longest] - box[0, longest]:
                longest = axis
        centre[nodes, 3] = (box[1, longest] - box[0, longest]) ** 2
        span[nodes, 0], span[nodes, 1] = start, stop
        open_nodes[depth] = nodes
        nodes, depth = nodes + 1, depth + 1
        if stop - start > LEAF_SIZE:
            middle = (box[0, longest] + box[1, longest]) / 2
            waiting[pending] = _split(points, order, start, stop, longest, middle)
            pending += 1
            continue
        start, pending = stop, pending - 1
        while depth and span[open_nodes[depth - 1], 1] == stop:
            depth -= 1
            span[open_nodes[depth], 2] = nodes
    return points, span[:nodes], centre[:nodes]
