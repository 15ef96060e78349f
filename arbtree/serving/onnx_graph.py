"""Builds an ONNX graph, and writes trees into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from arbtree.data.feature_layout import FeatureLayout
from arbtree.errors import require
from arbtree.serving.flat_trees import FlatTrees

ML = "ai.onnx.ml"
# Version 3 is the last with TreeEnsembleRegressor. A leaf of its successor can add to only one class.
OPSETS = (helper.make_opsetid("", 20), helper.make_opsetid(ML, 3))
# Ends each chain of tests. onnxruntime would otherwise merge it with the next split's chain wherever their
# leaves have equal values, even if those are for different classes.
_NO_CODE = -1
# A node that compares an attribute with a value. Its true branch is that side of the split.
_TEST = np.dtype([("split", int), ("value", float), ("true_side", np.int8), ("is_nan_true", bool)])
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


def tree_sums(graph: Graph, features: SplitInputs, trees: FlatTrees) -> str:
    """Float [row, class] sums of the values of the leaves that a row reaches."""
    attributes = _tree_attributes(trees, features)
    thresholds = numpy_helper.from_array(attributes.pop("nodes_values"))  # as a list they would be float32
    return graph.add(
        "TreeEnsembleRegressor",
        features.tensor,
        n_targets=features.layout.classes,
        nodes_values_as_tensor=thresholds,
        **{name: values.tolist() for name, values in attributes.items()},
    )


def _tree_attributes(trees: FlatTrees, features: SplitInputs) -> dict[str, np.ndarray]:
    """A split on a number is one node. One on codes is a chain of tests for equality, with one true branch.

    Here all the tests are numbered first, and then the leaves. ONNX numbers them so within each tree.
    """
    tests = np.concatenate([np.empty(0, _TEST), *_tests(trees, features)])
    tests = tests[np.argsort(tests["split"], kind="stable")]
    split, places = tests["split"], np.arange(len(tests))
    starts = split.searchsorted(np.arange(len(trees.attribute) + 1))
    _, children = trees.links()
    children = np.where(children < 0, len(tests) + ~children, starts[children.clip(0)])
    is_last = places + 1 == starts[split + 1]
    false_nodes = np.where(is_last, children[split, 1 - tests["true_side"]], places + 1)
    owners = np.r_[np.arange(len(trees.sizes)).repeat(trees.sizes)[split], trees.tree_of_leaf]
    order, ids = np.argsort(owners, kind="stable"), np.empty(len(owners), int)
    ids[order] = np.arange(len(owners)) - owners[order].searchsorted(owners[order])
    is_ordered = np.array(features.layout.ordered, int)[trees.attribute[split]]

    def with_leaves(of_tests: np.ndarray, of_leaves: int = 0) -> np.ndarray:
        return np.concatenate([of_tests, np.full(len(trees.entries), of_leaves)])[order]

    return {
        "nodes_treeids": owners[order],
        "nodes_nodeids": ids[order],
        "nodes_featureids": with_leaves(trees.attribute[split]),
        "nodes_modes": np.array([b"BRANCH_EQ", b"BRANCH_LEQ", b"LEAF"], object)[with_leaves(is_ordered, 2)],
        "nodes_values": with_leaves(tests["value"]),
        "nodes_truenodeids": with_leaves(ids[children[split, tests["true_side"]]]),
        "nodes_falsenodeids": with_leaves(ids[false_nodes]),
        "nodes_missing_value_tracks_true": with_leaves(tests["is_nan_true"]),
        "target_treeids": trees.tree_of_leaf.repeat(trees.entries),
        "target_nodeids": ids[len(tests) :].repeat(trees.entries),
        "target_ids": trees.classes,
        "target_weights": trees.values,
    }


def _tests(trees: FlatTrees, features: SplitInputs) -> Iterator[np.ndarray]:
    """The _TESTs of each attribute's splits. The true branch gets the lowest numbers, or the fewer codes."""
    order, layout = np.argsort(trees.attribute, kind="stable"), features.layout
    attributes, firsts = np.unique(trees.attribute[order], return_index=True)
    for attribute, splits in zip(attributes, np.split(order, firsts)[1:], strict=True):
        inside = _codes_inside(trees.members[splits], attribute, layout)
        if layout.ordered[attribute]:
            is_true = inside == inside[:, 1:2]
            columns = splits, _thresholds(features.edges[attribute], is_true), inside[:, 1], is_true[:, 0]
        else:
            true_side = 2 * inside.sum(axis=1) <= inside.shape[1]
            rows, codes = np.nonzero(np.c_[inside == true_side[:, None], np.ones(len(splits), bool)])
            values = np.where(codes < inside.shape[1], codes, _NO_CODE)
            columns = splits[rows], values, true_side[rows], np.zeros(len(rows), bool)
        yield np.rec.fromarrays([*columns], _TEST)


def _codes_inside(members: np.ndarray, attribute: int, layout: FeatureLayout) -> np.ndarray:
    """[split, code] whether it is in the split's set. See `is_member` for the order of the bits."""
    values = (np.arange(max(2, layout.sizes[attribute])) * layout.packing.stride[attribute]).astype(np.uint8)
    return (members[:, values & 15 | values >> 7 << 4] >> (values >> 4 & 7) & 1).astype(bool)


def _thresholds(edges: np.ndarray | None, is_true: np.ndarray) -> np.ndarray:
    """[split] the upper edge of the last bin of the true branch."""
    require((is_true[:, 1:-1] >= is_true[:, 2:]).all(), "a split on a number has no threshold")
    assert edges is not None
    return np.r_[edges, np.inf].take(is_true[:, 1:].sum(axis=1) - 1, mode="clip")
