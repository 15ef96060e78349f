"""A tree model as an ONNX model, which reads the columns' own values and needs nothing of arbtree."""

import json
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
import onnx
import pyarrow as pa
from onnx import TensorProto, helper

from arbtree import codec
from arbtree.data.outputs.typed import typed_labels
from arbtree.data.schema import CategoryColumn, DateColumn, NumberColumn, SequenceColumn
from arbtree.data.tables.cells import BLANKS, quoted
from arbtree.errors import UserError
from arbtree.learners.boost.model import BoostedTrees, Corrected
from arbtree.learners.ensembles.adjustment import ExpectedGain
from arbtree.learners.ensembles.vote import Constant, Mean, Pool
from arbtree.learners.numerics.scores import FLOOR
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model
from arbtree.learners.transform import Unchanged
from arbtree.learners.trees.decision_tree import DecisionTree
from arbtree.learners.trees.forest import ForestModel
from arbtree.serving import flat_trees
from arbtree.serving.onnx_graph import OPSETS, Graph, SplitInputs, tree_sums
from arbtree.serving.reading import ColumnReader, readers_and_model
from arbtree.tree.trained import TrainedTree

PRODUCER = "arbtree"
LABEL, PROBABILITIES = "label", "probabilities"
_ROWS = "rows"  # the name of the first axis
_NEW_CATEGORY = "\x01new"  # stands for every text that a column does not list


def to_onnx(tree: TrainedTree) -> onnx.ModelProto:
    """Raises a UserError for a model that ONNX cannot reproduce exactly."""
    if tree.thresholds:
        raise UserError("A model of splice sites cannot be exported. Use `arbtree scan`, or arbtree.load.")
    if taken := {LABEL, PROBABILITIES} & {column.name for column in tree.schema.columns}:
        raise UserError(f"The column {min(taken)!r} has the name of an output. Rename it, and train again.")
    graph, (readers, model, layout) = Graph(), readers_and_model(tree)
    own, statistics = zip(*(_read_column(graph, reader) for reader in readers), strict=True)
    edges: list[np.ndarray | None] = [
        getattr(column, "edges", None) for column in tree.schema.columns for _ in column.sizes
    ]
    edges += [each for reader in readers for each in reader.statistics_edges]
    features = SplitInputs(graph.add("Concat", *own, *filter(None, statistics), axis=1), layout, edges)
    graph.add("Identity", _probabilities(graph, features, model), output=PROBABILITIES)
    labels = typed_labels(tree.schema.classes, tree.schema.label_type).to_numpy(zero_copy_only=False)
    best = graph.add("ArgMax", PROBABILITIES, axis=1, keepdims=0)
    graph.add("Gather", graph.constant(labels), best, output=LABEL)
    outputs = [
        helper.make_tensor_value_info(LABEL, helper.np_dtype_to_tensor_dtype(labels.dtype), [_ROWS]),
        helper.make_tensor_value_info(PROBABILITIES, TensorProto.FLOAT, [_ROWS, len(labels)]),
    ]
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, tree.learner, [*map(_input, readers)], outputs, graph.constants),
        opset_imports=OPSETS,
        producer_name=PRODUCER,
        producer_version=version("arbtree"),
    )
    helper.set_model_props(exported, {"classes": json.dumps(labels.tolist(), ensure_ascii=False)})
    return exported


def _input(reader: ColumnReader) -> onnx.ValueInfoProto:
    match column := reader.column:
        case DateColumn():
            kind, meaning = TensorProto.DOUBLE, "days since the start of 1970 in UTC; NaN is missing"
        case NumberColumn():
            unit = f" in {column.unit}" if column.unit else ""
            kind, meaning = TensorProto.DOUBLE, f"a number{unit}; NaN is missing"
        case SequenceColumn():
            kind, meaning = TensorProto.STRING, f"{column.length} letters; any other length is missing"
        case CategoryColumn():
            kind, meaning = TensorProto.STRING, "a category; the empty text is missing"
    return helper.make_tensor_value_info(column.name, kind, [_ROWS, 1], meaning)


def _read_column(graph: Graph, reader: ColumnReader) -> tuple[str, str | None]:
    """The column's features, and its target statistics if it has any. Both are double [row, attribute]."""
    match column := reader.column:
        case NumberColumn():
            numbers = column.name
            for mark in reader.missing_numbers:
                is_missing = graph.add("Equal", numbers, graph.constant(mark))
                numbers = graph.add("Where", is_missing, graph.constant(np.nan), numbers)
            return numbers, None
        case SequenceColumn():
            return _letter_codes(graph, column), None
        case CategoryColumn():
            return _look_up(graph, column, reader)
    raise UserError("A model with bundles of rare features cannot be exported. Train it with --dense.")


def _look_up(graph: Graph, column: CategoryColumn, reader: ColumnReader) -> tuple[str, str | None]:
    """In tables of what arbtree's own reader makes of each category, in its usual cases, and of each gap."""
    if reader.statistics and not column.is_complete:
        raise UserError(
            f"The column {quoted(column.name)} has {len(column.categories):,} values or more. The model "
            "knows them by their hashes, which ONNX cannot compute. Train with --ignore for that column, "
            "or serve the model with arbtree.load."
        )
    cases = (change(text) for change in (str, str.lower, str.upper, str.title) for text in column.categories)
    texts = [*dict.fromkeys([*cases, *BLANKS, *reader.schema.missing])]
    encoded = reader.read(pa.array([*texts, _NEW_CATEGORY]))
    places = graph.add(
        "LabelEncoder",
        graph.add("Reshape", column.name, graph.constant([-1])),
        keys_strings=texts,
        values_int64s=range(len(texts)),
        default_int64=len(texts),
    )
    codes = graph.add(
        "Cast", graph.add("Gather", graph.constant(encoded.codes), places), to=TensorProto.DOUBLE
    )
    return codes, graph.add(
        "Gather", graph.constant(encoded.statistics), places
    ) if reader.statistics else None


def _letter_codes(graph: Graph, column: SequenceColumn) -> str:
    """ONNX cannot index a string, so a regular expression tests for each bit of each position's code."""
    terms = []
    for bit in (1 << power for power in range(len(column.alphabet).bit_length())):
        letters = "".join(f"\\x{letter:02x}" for letter in np.flatnonzero(column.letter_codes & bit))
        patterns = (
            f"{_any_letters(place)}[{letters}]{_any_letters(column.length - 1 - place)}"
            for place in range(column.length)
        )
        matches = [graph.add("RegexFullMatch", column.name, pattern=pattern) for pattern in patterns]
        flags = graph.add("Cast", graph.add("Concat", *matches, axis=1), to=TensorProto.DOUBLE)
        terms.append(graph.add("Mul", flags, graph.constant(bit, np.float64)))
    return graph.add("Sum", *terms)


def _any_letters(count: int) -> str:
    """RE2 repeats at most 1,000 times."""
    return ".{1000}" * (count // 1000) + f".{{{count % 1000}}}"


def _probabilities(graph: Graph, features: SplitInputs, model: Model) -> str:
    """`model.probabilities`, as float [row, class]."""

    def scores_of(member: Model) -> str:
        floored = graph.add("Add", _probabilities(graph, features, member), graph.constant(FLOOR))
        return graph.add("Log", floored)

    def weighted_sum(tensors: Sequence[str], weights: Sequence[float]) -> str:
        pairs = zip(tensors, weights, strict=True)
        return graph.add("Sum", *(graph.add("Mul", x, graph.constant(w, np.float32)) for x, w in pairs))

    match model:
        case BoostedTrees():
            return graph.add("Softmax", tree_sums(graph, features, flat_trees.boosted_trees(model)))
        case Corrected():
            correction = tree_sums(graph, features, flat_trees.boosted_trees(model.trees))
            return graph.add("Softmax", graph.add("Add", scores_of(model.base), correction))
        case DecisionTree():
            return tree_sums(graph, features, flat_trees.decision_tree(model))
        case ForestModel():
            trees, divisor = flat_trees.forest_trees(model)
            return weighted_sum([tree_sums(graph, features, trees)], [1 / divisor])
        case Constant():
            return tree_sums(graph, features, flat_trees.constant_tree(model.shares))
        case Pool():
            return graph.add("Softmax", weighted_sum([*map(scores_of, model.members)], model.weights))
        case Mean() if type(model) is Mean:
            members = [_probabilities(graph, features, member) for member in model.members]
            return weighted_sum(members, [weight / sum(model.weights) for weight in model.weights])
        case ExpectedGain():
            floored = graph.add("Add", _probabilities(graph, features, model.model), graph.constant(FLOOR))
            expected = graph.add("MatMul", floored, graph.constant(model.gains))
            return graph.add("LpNormalization", expected, axis=1, p=1)
        case Piped(mapping=Unchanged()):
            return _probabilities(graph, features, model.model)
    raise UserError(
        f"The model has a part of the kind {codec.tag_of(getattr(model, 'mapping', model))!r}, which cannot "
        "be exported. ONNX takes boost, cart, id3, ssv and forest, with no transform, merged by auto or "
        "soft-vote. Serve this model with arbtree.load."
    )
