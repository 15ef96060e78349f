"""`arbtree show`: describe a model or a shard folder."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from arbtree import codec
from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cli.output.outline import boosting_facts, level_of, print_outline
from arbtree.cluster.communicator import Communicator
from arbtree.data.schema import Schema
from arbtree.data.store import ShardFolder
from arbtree.inspection.trees import last_boosting, rounds_of
from arbtree.learners.plugin import plugins_in
from arbtree.splicing.motifs import motifs
from arbtree.tree.trained import TrainedTree


@click.command(epilog=options.example("arbtree show model.arb --plot tree.png", "arbtree show shards --json"))
@click.argument("path", metavar="MODEL_OR_SHARDS", type=options.PATH)
@click.option(
    "--depth", type=click.IntRange(0), metavar="N", show_default="what fits a screen", help="Levels to print."
)
@options.plot("the model's tree, its learning curve, and the bases that it relies on,")
@options.trust
@options.force
@options.as_json
@click.pass_obj
def show(
    comm: Communicator,
    path: Path,
    depth: int | None,
    plot: Path | None,
    trust: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Describe a model or a shard folder."""
    if not comm.is_leader:
        return
    if path.is_dir():
        if plot:
            raise click.UsageError(f"--plot draws a model, and {path} is a folder.")
        (report.as_json if as_json else _print_shards)(_of_shards(ShardFolder(path)))
        return
    tree = codec.load(path, TrainedTree)
    if plot:
        _draw(tree, path, plot, trust, force)
    facts = _of_model(tree, path.stat().st_size)
    if as_json:
        curve = boosting.curve.tolist() if (boosting := last_boosting(tree.model)) else []
        report.as_json({**facts, "learning_curve": curve, "tree": dataclasses.asdict(tree.outline)})
    else:
        report.summary(_readable(facts))
        print_outline(tree.outline, depth)


def _draw(tree: TrainedTree, path: Path, plot: Path, trust: bool, force: bool) -> None:
    from arbtree.cli.output.logos import draw_logos, room_for
    from arbtree.cli.output.model_plots import draw_learning_curve
    from arbtree.cli.output.plots import draw_tree, new_plot

    with new_plot(plot, [path], force) as figure:
        found = motifs(tree.model, tree.schema) if trust or _is_safe_to_score(tree) else []
        above, below = room_for(figure, level_of(tree.outline), len(found))
        title, boosting = f"{path.name}: {tree.learner}, merged by {tree.merge}", last_boosting(tree.model)
        if not (boosting and len(boosting.curve)):
            draw_tree(above, tree.outline, title)
        elif tree.outline.children:
            figure.set_figwidth(1.5 * figure.get_figwidth())
            left, right = above.subfigures(1, 2, squeeze=False, width_ratios=(2, 1))[0]
            draw_tree(left, tree.outline, title)
            draw_learning_curve(right, boosting.curve, rounds_of(boosting), "the root's boosting")
        else:
            draw_learning_curve(above, boosting.curve, rounds_of(boosting), title)
        draw_logos(below, found)


def _is_safe_to_score(tree: TrainedTree) -> bool:
    if sources := sorted({*plugins_in(tree.model)}):
        report.note(f"Note: a logo would run {report.listed(sources)}, so none is drawn without --trust.")
    return not sources


def _of_model(tree: TrainedTree, size: int) -> dict[str, Any]:
    return {
        "kind": "model",
        "learner": tree.learner,
        "arbiter": tree.arbiter,
        "merge": tree.merge,
        "seed": tree.seed,
        "rows": tree.outline.rows,
        "shards": tree.outline.shards,
        "largest_arbiter_set": tree.outline.largest_arbiter_set,
        **boosting_facts(tree.model),
        "bytes": size,
        **_of_schema(tree.schema),
    }


def _of_shards(folder: ShardFolder) -> dict[str, Any]:
    return {
        "kind": "shards",
        "rows": sum(folder.sizes),
        "shards": len(folder.sizes),
        "shard_rows": folder.sizes,
        "partition": folder.manifest.partition,
        "bytes": sum(entry.size for entry in folder.manifest.entries),
        **_of_schema(folder.schema),
    }


def _of_schema(schema: Schema) -> dict[str, Any]:
    kinds = {column.name: type(column).__name__.removesuffix("Column").lower() for column in schema.columns}
    roles = {role: getattr(schema, role) for role in ("label", "classes", "id", "weight", "group", "time")}
    return {**roles, "columns": kinds}


def _print_shards(facts: dict[str, Any]) -> None:
    least, most = min(facts["shard_rows"]), max(facts["shard_rows"])
    report.summary(_readable({**facts, "shard_rows": most if least == most else f"{least:,} to {most:,}"}))


def _readable(facts: dict[str, Any]) -> dict[str, Any]:
    readable = {key.replace("_", " "): value for key, value in facts.items() if key != "columns"}
    readable["classes"] = report.listed(facts["classes"])
    for kind in dict.fromkeys(facts["columns"].values()):
        readable[f"{kind} columns"] = report.listed(
            [name for name, its in facts["columns"].items() if its == kind]
        )
    return readable
