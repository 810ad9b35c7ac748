"""A simplex basis as a spanning tree, and the exchange of one of its arcs.

Nodes 0 to n − 1 are sources and the rest targets. An arc's reduced cost is
cost − potential[source] + potential[target].
"""

from typing import Any, NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import LANES, inner, load, offset, pointer, store, wide

TreeMemory = tuple[np.ndarray, np.ndarray]  # a row for each of the tree's int32 and float64 arrays
_PARENT, _ORDER, _PLACE, _SIZE, _TAIL, _HEAD, _SCRATCH = range(7)
_FLOW, _COST, _POTENTIAL, _SCRATCH_FLOATS = range(4)


class SpanningTree(NamedTuple):
    """Arrays over the nodes, as raw pointers. A node's arc is the one to its parent."""

    n: int  # sources
    nodes: int
    parent: Any  # the root, order[0], is its own, and has no arc
    flow: Any  # on each node's arc, from source to target whichever is the parent
    cost: Any  # of each node's arc
    potential: Any  # f at the sources and −g at the targets: the tree's reduced costs are zero
    order: Any  # the nodes in preorder, so that each subtree is one slice
    place: Any  # where each node stands in `order`
    size: Any  # nodes in each subtree, its top included
    tail: Any  # the source node of each arc that `hang` reads or `list_arcs` writes
    head: Any  # its target node. Pivots do not keep these two up to date
    scratch: Any  # four lists of nodes
    scratch_floats: Any


def tree_memory(nodes: int) -> TreeMemory:
    """Allocate what `tree_in` needs for any problem of up to this many nodes."""
    room = nodes + LANES  # vectors read and write past the last node
    return np.zeros((_SCRATCH + 4, room), np.int32), np.zeros((_SCRATCH_FLOATS + 1, room))


def read_plan(memory: TreeMemory, nodes: int) -> tuple[np.ndarray, ...]:
    """Return views of a tree's tail, head, flow and potential."""
    whole, real = (rows[:, :nodes] for rows in memory)
    return whole[_TAIL], whole[_HEAD], real[_FLOW], real[_POTENTIAL]


@kernel(inline="always")
def tree_in(memory: TreeMemory, n: int, m: int) -> SpanningTree:
    """Lay a tree over memory that the caller keeps alive."""
    whole, real, step = pointer(memory[0]), pointer(memory[1]), memory[0].shape[1]
    return SpanningTree(
        n,
        n + m,
        offset(whole, _PARENT * step),
        offset(real, _FLOW * step),
        offset(real, _COST * step),
        offset(real, _POTENTIAL * step),
        offset(whole, _ORDER * step),
        offset(whole, _PLACE * step),
        offset(whole, _SIZE * step),
        offset(whole, _TAIL * step),
        offset(whole, _HEAD * step),
        offset(whole, _SCRATCH * step),
        offset(real, _SCRATCH_FLOATS * step),
    )


@inner
def hang(tree: SpanningTree, mass: Any) -> None:
    """Turn the listed arcs into parents and a preorder, by plucking leaves.

    The root is the heaviest node, since it has to absorb the rounding of all masses.
    """
    nodes, parent, size, place = tree.nodes, tree.parent, tree.size, tree.place
    degree, plucked = tree.scratch, offset(tree.scratch, nodes)
    root = 0
    for node in range(nodes):
        degree[node], parent[node], size[node] = 0, 0, 1
        root = node if mass[node] > mass[root] else root
    for k in range(nodes - 1):
        i, j = tree.tail[k], tree.head[k]
        degree[i] += 1
        degree[j] += 1
        parent[i] ^= j  # the children are taken out again as they are plucked
        parent[j] ^= i
    degree[root] += 2
    queued = 0
    for node in range(nodes):
        plucked[queued] = node
        queued += degree[node] == 1
    for k in range(nodes - 1):
        node = plucked[k]
        above = parent[node]
        place[node] = size[above]  # for now, relative to the parent's place
        size[above] += size[node]
        parent[above] ^= node
        degree[above] -= 1
        plucked[queued] = above
        queued += degree[above] == 1
    parent[root], place[root], tree.order[0] = root, 0, root
    for k in range(nodes - 2, -1, -1):
        node = plucked[k]
        place[node] += place[parent[node]]
        tree.order[place[node]] = node


@inner
def list_arcs(tree: SpanningTree) -> None:
    """Set tail[node] and head[node] to the ends of each node's arc. The root gets any arc."""
    for node in range(tree.nodes):
        tree.tail[node] = min(node, tree.parent[node])
        tree.head[node] = max(node, tree.parent[node])
    tree.tail[tree.order[0]], tree.head[tree.order[0]] = 0, tree.n


@inner
def set_flows(tree: SpanningTree, mass: Any) -> None:
    """Compute the only flows that the tree allows. Some may be negative."""
    for node in range(tree.nodes):
        tree.flow[node] = mass[node]
    for k in range(tree.nodes - 1, 0, -1):
        node = tree.order[k]
        tree.flow[tree.parent[node]] -= tree.flow[node]
    tree.flow[tree.order[0]] = 0.0


@inner
def set_potentials(tree: SpanningTree) -> None:
    """Compute the potentials afresh from the tree's costs, free of the pivots' rounding."""
    tree.potential[tree.order[0]] = 0.0
    for k in range(1, tree.nodes):
        node = tree.order[k]
        rise = (2 * (node < tree.n) - 1) * tree.cost[node]
        tree.potential[node] = tree.potential[tree.parent[node]] + rise


@inner
def trace_cycle(tree: SpanningTree, source: int, target: int) -> tuple[int, int]:
    """List the paths from both ends of an arc up to their common ancestor; return where they stop.

    The source's path starts at scratch[0] and the target's at scratch[nodes].
    """
    node, goal, source_stop = source, tree.place[target], 0
    while np.uint32(goal - tree.place[node]) >= np.uint32(tree.size[node]):
        tree.scratch[source_stop] = node
        node, source_stop = tree.parent[node], source_stop + 1
    apex, node, target_stop = node, target, tree.nodes
    while node != apex:
        tree.scratch[target_stop] = node
        node, target_stop = tree.parent[node], target_stop + 1
    return source_stop, target_stop


@inner
def exchange(
    tree: SpanningTree, source: int, target: int, price: float, stops: tuple[int, int], cut: int
) -> None:
    """Bring in the arc whose cycle was just traced, in place of the arc of scratch[cut].

    The stem is the path that holds the leaving arc, and the anchor the new arc's other end.
    """
    parent, flow, cost, path = tree.parent, tree.flow, tree.cost, tree.scratch
    order, place, size = tree.order, tree.place, tree.size
    shift = price - tree.potential[source] + tree.potential[target]
    stem, other, anchor = 0, tree.nodes, target
    stem_stop, other_stop = stops
    if cut >= other:
        stem, other, stem_stop, other_stop = other, stem, other_stop, stem_stop
        anchor, shift = source, -shift

    # Along either path, the arcs lose and gain flow in turn, and the leaving arc ends with none.
    top = path[cut]
    amount = -flow[top] if (cut - stem) & 1 else flow[top]
    moved, old = wide(size[top]), wide(place[top])
    change = -amount
    for k in range(other, other_stop):
        flow[path[k]] += change
        size[path[k]] += moved
        change = -change
    change = flow[top]
    for k in range(cut + 1, stem_stop):
        flow[path[k]] += change
        size[path[k]] -= moved
        change = -change

    # The subtree below the leaving arc moves to `anchor`, and the stem up to that arc turns over.
    turned, filled = offset(path, 2 * tree.nodes), 0
    low = high = wide(place[path[stem]])
    above, carried, below, change = anchor, amount, 0, -amount
    for k in range(stem, cut + 1):
        node = path[k]
        begin, end = wide(place[node]), wide(place[node] + size[node])
        filled = _append(turned, filled, order, begin, low)
        filled = _append(turned, filled, order, high, end)
        low, high = begin, end
        parent[node], above = above, node
        flow[node], carried = carried, flow[node] + change
        cost[node], price = price, cost[node]
        size[node], below = moved - below, end - begin
        change = -change

    # Close the old gap in the preorder and open a new one just after the anchor.
    new = wide(place[anchor]) + 1
    if new <= old:
        for k in range(old - 1, new - 1, -1):
            node = order[k]
            order[k + moved], place[node] = node, k + moved
    else:
        new -= moved
        for k in range(old, new):
            node = order[k + moved]
            order[k], place[node] = node, k
    for k in range(moved):
        node = turned[k]
        order[new + k], place[node] = node, new + k
        tree.potential[node] += shift


@kernel(inline="always")
def _append(copy: Any, filled: int, origin: Any, begin: int, end: int) -> int:
    """Copy origin[begin:end] in whole vectors, which may write past the new end."""
    k = 0
    while True:
        store(copy, filled + k, load(origin, begin + k))
        k += LANES
        if k >= end - begin:
            return filled + end - begin
