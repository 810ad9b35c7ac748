"""The two sums in the gradient of q-SNE.

The kernel is w = (1 + tail·d²)^(−1/tail) with tail = q − 1: the paper's, in coordinates divided
by √(3 − q), where its peak has the same width for every q. A quarter of the gradient at i is

    Σⱼ (pᵢⱼ − wᵢⱼ/Σw) (yᵢ − yⱼ) / (1 + tail·d²).

Each point's sums are formed alone, so no result depends on how rows are shared among threads.
"""

import math

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.tsne.tree import LEAF_SIZE, MapTree, bounding_box

f32, i32 = np.float32, np.int32
_LANES = 16  # lists of sources are padded to whole vectors


def tail_of(q: float) -> float:
    """Return the kernel's parameter. At the floor it is the Gaussian of q = 1, to rounding."""
    return max(float(q) - 1, 1e-12)


@kernel(fastmath=True)
def attract(
    indptr: np.ndarray,
    indices: np.ndarray,
    affinity: np.ndarray,
    moving: np.ndarray,
    anchors: np.ndarray,
    tail: float,
    pull: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write Σⱼ pᵢⱼ (yᵢ − yⱼ)/(1 + tail·d²) for a range of rows of the sparse affinities."""
    solid = moving.shape[1] == 3
    for i in range(start, stop):
        x, y, z = moving[i, 0], moving[i, 1], moving[i, 2] if solid else 0.0
        fx = fy = fz = 0.0
        for edge in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            j = np.uint32(indices[edge])
            dx, dy, dz = x - anchors[j, 0], y - anchors[j, 1], z - anchors[j, 2] if solid else 0.0
            force = affinity[edge] / (1 + tail * (dx * dx + dy * dy + dz * dz))
            fx, fy, fz = fx + force * dx, fy + force * dy, fz + force * dz
        pull[i, 0], pull[i, 1] = fx, fy
        if solid:
            pull[i, 2] = fz


@kernel()
def log_ratio(
    indptr: np.ndarray, indices: np.ndarray, affinity: np.ndarray, points: np.ndarray, tail: float
) -> float:
    """Return Σ p·log(p/w), which lacks only log Σw to be the Kullback–Leibler divergence."""
    total = 0.0
    for i in range(len(points)):
        for edge in range(indptr[i], indptr[i + 1]):
            squared = 0.0
            for axis in range(points.shape[1]):
                squared += (points[i, axis] - points[indices[edge], axis]) ** 2
            p = np.float64(affinity[edge])
            if p > 0:
                total += p * (math.log(p) + math.log1p(tail * squared) / tail)
    return total


@kernel(fastmath={"contract", "nnan", "ninf", "nsz"})
def _power(x: np.float32, exponent: np.float32) -> np.float32:
    """Return (1 + x)^exponent for a negative exponent. Unlike libm's, this one vectorises."""
    bits = f32(f32(1) + x).view(i32)
    twos = i32(i32(bits - i32(0x3F3504F3)) >> i32(23))  # leaves a mantissa in [√½, √2)
    mantissa = i32(bits - i32(twos << i32(23))).view(f32)
    excess = x if twos == 0 else mantissa - f32(1)  # 1 + x would round a small x away
    s = excess / (f32(2) + excess)
    t = s * s + f32(1e-30)
    atanh = s * (f32(1) + t * (f32(1 / 3) + t * (f32(1 / 5) + t * f32(1 / 7))))
    log2 = max(exponent * (f32(twos) + f32(2 / math.log(2)) * atanh), f32(-80))
    whole = i32(log2 - f32(0.5))
    r = (log2 - f32(whole)) * f32(math.log(2))
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * series))
    return series * i32(i32(whole + i32(127)) << i32(23)).view(f32)


@kernel(fastmath=True)
def _push(
    sources: np.ndarray, count: int, x: np.float32, y: np.float32, z: np.float32, tail: float
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Sum the repulsion and the kernel over a list of sources, eight or sixteen at a time."""
    xs, ys, zs, mass = sources[0], sources[1], sources[2], sources[3]
    fx = fy = fz = total = f32(0)
    if tail == 1:
        for j in range(count):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            inverse = f32(1) / (f32(1) + dx * dx + dy * dy + dz * dz)
            w = mass[j] * inverse
            force = w * inverse
            fx, fy, fz, total = fx + force * dx, fy + force * dy, fz + force * dz, total + w
    else:
        scale, exponent = f32(tail), f32(-1 / tail)
        for j in range(count):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            scaled = scale * (dx * dx + dy * dy + dz * dz)
            w = mass[j] * _power(scaled, exponent)
            force = w / (f32(1) + scaled)
            fx, fy, fz, total = fx + force * dx, fy + force * dy, fz + force * dz, total + w
    return fx, fy, fz, total


@kernel(fastmath=True)
def _list_sources(
    tree: MapTree, box: np.ndarray, leaf: int, theta: float, sources: np.ndarray
) -> tuple[int, int]:
    """List what repels the points in a box: near points singly, far nodes as one mass.

    Positions are relative to the box's centre, which makes float32 enough. Returns the length
    of the list and the place in it of the points of `leaf`.
    """
    points, _, span, centre = tree
    node = count = own = 0
    while node < len(span):
        start, stop, after = span[node, 0], span[node, 1], span[node, 2]
        gap = 0.0
        for axis in range(3):
            at = centre[node, axis]
            gap += max(box[0, axis] - at, at - box[1, axis], 0.0) ** 2
        if centre[node, 3] <= theta * theta * gap and not node <= leaf < after:
            for axis in range(3):
                sources[axis, count] = centre[node, axis] - box[2, axis]
            sources[3, count] = stop - start
            count, node = count + 1, after
            continue
        if stop - start <= LEAF_SIZE:
            if node == leaf:
                own = count
            for i in range(np.uint64(start), np.uint64(stop)):
                for axis in range(3):
                    sources[axis, np.uint64(count)] = points[i, axis] - box[2, axis]
                sources[3, np.uint64(count)] = 1
                count += 1
        node += 1
    while count % _LANES:
        for row in range(4):
            sources[row, count] = 0
        count += 1
    return count, own


@kernel()
def repel(tree: MapTree, leaves: np.ndarray, tail: float, theta: float, push: np.ndarray) -> None:
    """For the points of some leaves, write Σⱼ w (yᵢ − yⱼ)/(1 + tail·d²) and, fourth, Σⱼ w.

    A node counts as one mass from 1/theta times its size away; theta = 0 gives the exact sums.
    """
    sources = np.empty((4, len(tree.points) + _LANES), f32)
    box = np.empty((3, 3))
    for leaf in leaves:
        start, stop = tree.span[leaf, 0], tree.span[leaf, 1]
        bounding_box(tree.points, start, stop, box)
        count, own = _list_sources(tree, box, leaf, theta, sources)
        for i in range(start, stop):
            me, row = own + i - start, tree.order[i]
            sources[3, me] = 0
            sums = _push(sources, count, sources[0, me], sources[1, me], sources[2, me], tail)
            sources[3, me] = 1
            for each in range(4):
                push[row, each] = sums[each]


@kernel()
def repel_visitors(tree: MapTree, visitors: np.ndarray, tail: float, theta: float) -> np.ndarray:
    """Return the sums of `repel` at points that are not in the tree and repel nothing."""
    sources = np.empty((4, len(tree.points) + _LANES), f32)
    box = np.zeros((3, 3))
    push = np.empty((len(visitors), 4))
    for i in range(len(visitors)):
        for axis in range(visitors.shape[1]):
            box[0, axis] = box[1, axis] = box[2, axis] = visitors[i, axis]
        count, _ = _list_sources(tree, box, -1, theta, sources)
        sums = _push(sources, count, f32(0), f32(0), f32(0), tail)
        for each in range(4):
            push[i, each] = sums[each]
    return push
