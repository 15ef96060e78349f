"""Builds an ONNX graph, and writes trees into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from arbtree.data.feature_layout import FeatureLayout
from arbtree.errors import require
from arbtree.serving.flat_trees import FlatTree

ML = "ai.onnx.ml"
# Version 3 is the last with TreeEnsembleRegressor. A leaf of its successor can add to only one class.
OPSETS = (helper.make_opsetid("", 20), helper.make_opsetid(ML, 3))
# Ends each chain of tests. onnxruntime would otherwise merge it with the next split's chain wherever their
# leaves have equal values, even if those are for different classes.
_NO_CODE = -1
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


@dataclass
class Graph:
    """Its methods take and give the names of tensors."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"arbtree/{operator}_{len(self.nodes)}"
        domain = ML if operator in _ML_OPERATORS else None
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def constant(self, values: Any, dtype: Any = None) -> str:
        name = f"arbtree/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name


@dataclass(frozen=True, eq=False)
class SplitInputs:
    """What trees split on: an ordered attribute's number, or NaN, and any other attribute's code."""

    tensor: str  # double [row, attribute]
    layout: FeatureLayout
    edges: Sequence[np.ndarray | None]  # [attribute]


def tree_sums(graph: Graph, features: SplitInputs, trees: Sequence[FlatTree]) -> str:
    """Float [row, class] sums of the values of the leaves that a row reaches."""
    tables = [_tree_attributes(number, tree, features) for number, tree in enumerate(trees)]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    thresholds = numpy_helper.from_array(joined.pop("nodes_values"))  # as a list they would be float32
    return graph.add(
        "TreeEnsembleRegressor",
        features.tensor,
        n_targets=features.layout.classes,
        nodes_values_as_tensor=thresholds,
        **{name: values.tolist() for name, values in joined.items()},
    )


def _tree_attributes(number: int, tree: FlatTree, features: SplitInputs) -> dict[str, np.ndarray]:
    """A split on a number is one node. One on codes is a chain of tests for equality, with one true branch.

    The nodes of the splits come first, and then the leaves.
    """
    inside, is_ordered = (
        _codes_inside(tree, features.layout),
        np.array(features.layout.ordered)[tree.attribute],
    )
    is_code = np.arange(inside.shape[1]) < np.array(features.layout.sizes)[tree.attribute, None]
    # The true branch gets the lowest numbers, or the fewer codes.
    true_side = np.where(is_ordered, inside[:, 1], 2 * (inside & is_code).sum(axis=1) <= is_code.sum(axis=1))
    is_true = (inside == true_side[:, None]) & is_code
    tests = [
        _threshold(features.edges[attribute], own) if ordered else [*np.flatnonzero(own), _NO_CODE]
        for attribute, ordered, own in zip(tree.attribute, is_ordered, is_true, strict=True)
    ]
    lengths, leaves = np.array([*map(len, tests)], int), len(tree.firsts) - 1
    starts = np.r_[0, lengths.cumsum()]
    children = np.where(tree.children < 0, starts[-1] + ~tree.children, starts[tree.children.clip(0)])
    true_child, false_child = np.where(true_side[:, None], children[:, ::-1], children).T
    false_nodes = np.arange(starts[-1]) + 1
    false_nodes[starts[1:] - 1] = false_child

    def with_leaves(of_tests: np.ndarray, of_leaves: Any = 0) -> np.ndarray:
        return np.concatenate([of_tests, np.full(leaves, of_leaves)])

    return {
        "nodes_treeids": np.full(starts[-1] + leaves, number),
        "nodes_nodeids": np.arange(starts[-1] + leaves),
        "nodes_featureids": with_leaves(tree.attribute.repeat(lengths)),
        "nodes_modes": with_leaves(np.where(is_ordered, "BRANCH_LEQ", "BRANCH_EQ").repeat(lengths), "LEAF"),
        "nodes_values": with_leaves(np.array([value for own in tests for value in own], float)),
        "nodes_truenodeids": with_leaves(true_child.repeat(lengths)),
        "nodes_falsenodeids": with_leaves(false_nodes),
        "nodes_missing_value_tracks_true": with_leaves((is_ordered & is_true[:, 0]).repeat(lengths)),
        "target_treeids": np.full(len(tree.values), number),
        "target_nodeids": starts[-1] + np.arange(leaves).repeat(np.diff(tree.firsts)),
        "target_ids": tree.classes,
        "target_weights": tree.values,
    }


def _codes_inside(tree: FlatTree, layout: FeatureLayout) -> np.ndarray:
    """[split, code] whether it is in the split's set. See `is_member` for the order of the bits."""
    codes = np.arange(max(2, *layout.sizes))
    values = (codes * layout.packing.stride[tree.attribute, None]).astype(np.uint8)
    holders = np.take_along_axis(tree.members, values & 15 | values >> 7 << 4, axis=1)
    return (holders >> (values >> 4 & 7) & 1).astype(bool)


def _threshold(edges: np.ndarray | None, is_true: np.ndarray) -> list[float]:
    """The upper edge of the last bin of the true branch."""
    bins = np.count_nonzero(is_true[1:])
    require(is_true[1 : 1 + bins].all(), "a split on a number has no threshold")
    assert edges is not None
    return [edges[bins - 1] if bins <= len(edges) else np.inf]
