"""Path-dependent Shapley values of trees (TreeSHAP, by Lundberg and others), for many rows at once.

For a player j on the path to a leaf, let z[j] be the share of the cover that j's splits send down that path,
and o[j] be 1 if they send the row down it, else 0. The leaf gives player i

    value * (o[i] - z[i]) * the integral from 0 to 1 of the product over j != i of f[j](t),

where f[j](t) = z[j] * (1 - t) + o[j] * t. The product is a polynomial, so Gauss-Legendre quadrature is exact.
As in Linear TreeSHAP (Yu and others), one walk multiplies the products on its way down and sums them on its
way up.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.runtime.jit import inner, kernel
from native_kernels.runtime.simd import LANES, route
from native_kernels.trees.ensemble import to_tile


class Edges(NamedTuple):
    """The edges of all trees, in preorder."""

    depth: np.ndarray  # [edge + 1] int32, from 1; the last entry is 1
    split: np.ndarray  # [edge] int32
    is_member: np.ndarray  # [edge] uint8, 1 for the side of the split's members
    share: np.ndarray  # [edge] of the cover at its split
    leaf: np.ndarray  # [edge] int32, the leaf that it ends in, or -1


class Nodes(NamedTuple):
    """What the splits test and the leaves hold."""

    byte: np.ndarray  # [split] int32
    members: np.ndarray  # [split, 32] uint8, see simd.route
    player: np.ndarray  # [split] int32
    firsts: np.ndarray  # [leaf + 1] int64, where its part of the next two starts
    labels: np.ndarray  # int32
    values: np.ndarray  # float64


class _Path(NamedTuple):
    """By depth, the edges from the root to the current one. Depth 0 stands for a player not yet met."""

    player: np.ndarray
    earlier: np.ndarray  # the depth of the same player's edge before this one
    z: np.ndarray
    o: np.ndarray  # [depth, row]
    products: np.ndarray  # [depth, point, row] of f
    sums: np.ndarray  # [depth, point, row] of value times product, over the leaves below


@kernel
def edges_of(starts: np.ndarray, children: np.ndarray, covers: np.ndarray) -> Edges:
    """Of trees laid end to end. Tree k's splits begin at `starts[k]`, and its leaves at `starts[k] + k`.

    `children` are [split, side] later splits or the complements of leaves, counted within their tree.
    """
    count = 2 * len(children)
    ints = np.ones((3, count + 1), np.int32)
    edges = Edges(ints[0], ints[1], np.zeros(count, np.uint8), np.empty(count), ints[2])
    cover = np.empty((len(children), 2))
    size = np.empty((len(children), 2), np.int64)  # the edges on each side
    place = np.empty(len(children), np.int64)  # of a split's first edge
    for tree in range(len(starts) - 1):
        first = starts[tree]
        for split in range(starts[tree + 1] - 1, first - 1, -1):
            place[split] = 2 * first
            for side, child in enumerate(children[split]):
                below = first + child
                if child < 0:
                    cover[split, side], size[split, side] = covers[first + tree + ~child], 1
                else:
                    cover[split, side] = cover[below, 0] + cover[below, 1]
                    size[split, side] = 1 + size[below, 0] + size[below, 1]
        for split in range(first, starts[tree + 1]):
            depth = edges.depth[place[split] - 1] + 1 if split > first else 1
            for side, child in enumerate(children[split]):
                edge = place[split] + side * size[split, 0]
                edges.depth[edge], edges.split[edge], edges.is_member[edge] = depth, split, side
                edges.share[edge] = cover[split, side] / (cover[split, 0] + cover[split, 1])
                edges.leaf[edge] = first + tree + ~child if child < 0 else -1
                if child >= 0:
                    place[first + child] = edge + 1
    return edges


@kernel
def shapley_values(
    edges: Edges,
    nodes: Nodes,
    points: np.ndarray,
    weights: np.ndarray,
    packed: np.ndarray,
    multipliers: np.ndarray,
    results: np.ndarray,
) -> None:
    """Fill [row, player] `results` for the sum of the classes' values times [row, class] `multipliers`.

    `points` and `weights` are a quadrature rule on the interval from 0 to 1.
    """
    levels = 1
    for depth in edges.depth:
        levels = max(levels, depth + 1)
    ints, shape = np.zeros((2, levels), np.int32), (levels, len(points), LANES)
    path = _Path(ints[0], ints[1], np.ones(levels), np.ones((levels, LANES)), np.ones(shape), np.ones(shape))
    tile, sides = np.zeros((packed.shape[1], LANES), np.uint8), np.zeros(LANES, np.uint8)
    factors, values = np.ones((multipliers.shape[1], LANES)), np.ones(LANES)
    for start in range(0, len(packed), LANES):
        to_tile(packed[start : start + LANES], tile)
        to_tile(multipliers[start : start + LANES], factors)
        totals = np.zeros((results.shape[1], LANES))
        for edge in range(len(edges.share)):
            _follow(edges, nodes, edge, tile, sides, path)
            _leaf_values(nodes, edges.leaf[edge], factors, values)
            _descend(path, edges.depth[edge], edges.share[edge], points, values)
            for depth in range(edges.depth[edge], edges.depth[edge + 1] - 1, -1):
                _ascend(path, depth, points, weights, totals[path.player[depth]])
        block = results[start : start + LANES]
        to_tile(totals[:, : len(block)], block)


@inner
def _follow(edges: Edges, nodes: Nodes, edge: int, tile: np.ndarray, sides: np.ndarray, path: _Path) -> None:
    """Put an edge on the path, with its player's z and o."""
    depth, split, side = edges.depth[edge], edges.split[edge], edges.is_member[edge]
    player, earlier = nodes.player[split], depth - 1
    while earlier and path.player[earlier] != player:
        earlier -= 1
    path.player[depth], path.earlier[depth] = player, earlier
    path.z[depth] = path.z[earlier] * edges.share[edge]
    for row in range(LANES):
        sides[row] = 0
    route(tile[nodes.byte[split]], nodes.members[split], sides, 0, 0, 1)
    o, before = path.o[depth], path.o[earlier]
    for row in range(LANES):
        o[row] = before[row] * (sides[row] == side)


@inner
def _leaf_values(nodes: Nodes, leaf: int, factors: np.ndarray, values: np.ndarray) -> None:
    """Zeros for an edge that ends in no leaf."""
    for row in range(LANES):
        values[row] = 0
    if leaf >= 0:
        for entry in range(nodes.firsts[leaf], nodes.firsts[leaf + 1]):
            value, factor = nodes.values[entry], factors[nodes.labels[entry]]
            for row in range(LANES):
                values[row] += value * factor[row]


@inner
def _descend(path: _Path, depth: int, share: float, points: np.ndarray, values: np.ndarray) -> None:
    """In the product, the player's new f takes the place of its earlier one."""
    z, z_before = path.z[depth], path.z[path.earlier[depth]]
    o, o_before = path.o[depth], path.o[path.earlier[depth]]
    for point, t in enumerate(points):
        f_before = z_before * (1 - t) + t
        on_leaving, on_staying = z * (1 - t) / f_before - share, t / f_before
        above, products, sums = (
            path.products[depth - 1, point],
            path.products[depth, point],
            path.sums[depth, point],
        )
        for row in range(LANES):
            products[row] = above[row] * (share + on_leaving * o_before[row] + on_staying * o[row])
        for row in range(LANES):
            sums[row] = products[row] * values[row]


@inner
def _ascend(path: _Path, depth: int, points: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add the leaves' sum times (o - z) / f, less the same for the earlier edge, whose sum includes them."""
    z, z_before = path.z[depth], path.z[path.earlier[depth]]
    o, o_before = path.o[depth], path.o[path.earlier[depth]]
    for point, t in enumerate(points):
        # (o - z) / f is -1 / (1 - t) + o / ((1 - t) * f), and the first term cancels.
        weight = weights[point] / (1 - t)
        own, earlier = weight / (z * (1 - t) + t), weight / (z_before * (1 - t) + t)
        sums, above = path.sums[depth, point], path.sums[depth - 1, point]
        for row in range(LANES):
            totals[row] += sums[row] * (own * o[row] - earlier * o_before[row])
        for row in range(LANES):
            above[row] += sums[row]
