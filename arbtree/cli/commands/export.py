"""`arbtree export`: write a model as ONNX."""

from pathlib import Path

import click

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.data.outputs import atomic
from arbtree.errors import UserError, abridged
from arbtree.tree.trained import load_tree

# Protobuf writes fields in the order of their numbers: the format's version, and then the producer's name.
_EXPORTED = atomic.Kind(
    "an exported model", lambda path: atomic.head(path)[2:].startswith(b"\x12\x07arbtree")
)


@click.command(epilog=options.example("arbtree export model.arb -o model.onnx"))
@options.model
@options.output("model.onnx", "The ONNX file to write.")
@options.force
@options.as_json
@click.pass_obj
def export(comm: Communicator, model: Path, output: Path, force: bool, as_json: bool) -> None:
    """Write a tree model as ONNX, for a service without arbtree.

    It has an input for each column, named as the column, of shape [rows, 1]: double for numbers and dates,
    string for the rest. Its outputs are `label` and `probabilities`.
    """
    if not comm.is_leader:
        return
    import onnx
    from google.protobuf.message import EncodeError

    from arbtree.serving.onnx_export import to_onnx

    tree = load_tree(model, trust=True)  # a plug-in is refused, and never run
    with atomic.new_file(output, _EXPORTED, [model], force) as temporary:
        try:
            exported = to_onnx(tree)
            size = temporary.write_bytes(exported.SerializeToString())
        except EncodeError as error:
            raise UserError(
                "The model exceeds ONNX's limit of 2 GB. Train fewer or smaller trees."
            ) from error
    types = {each.name: each.type.tensor_type.elem_type for each in exported.graph.input}
    inputs = {name: onnx.TensorProto.DataType.Name(kind).lower() for name, kind in types.items()}
    if as_json:
        report.as_json({"bytes": size, "inputs": inputs, "classes": tree.schema.classes})
        return
    by_type = {
        f"{kind} inputs": abridged([name for name in inputs if inputs[name] == kind], 12)
        for kind in sorted(set(inputs.values()))
    }
    report.summary(
        {"model": str(output), "bytes": size, **by_type, "classes": abridged(tree.schema.classes, 12)}
    )
