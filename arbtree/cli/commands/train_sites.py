"""`arbtree train-sites`: from genomes and their genes to a model of splice sites."""

import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arbtree import codec
from arbtree.cli import genomes, options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import in_threads, most_threads
from arbtree.data.genome.regions import Region
from arbtree.data.outputs import atomic
from arbtree.tree.trained import TrainedTree

if TYPE_CHECKING:
    from arbtree.splicing.annotated import GenomeSources
    from arbtree.splicing.blocks import GenomeTotals
    from arbtree.splicing.training import SiteTraining

_MOST_THREADS = 8  # each holds a block
_COUNTED = "sequences", "introns", "donors", "acceptors"


@click.command(
    "train-sites",
    epilog=options.example(
        "mpirun -n 32 arbtree train-sites genome.fa.gz genes.gff3.gz",
        "arbtree train-sites genome.fa.gz SJ.out.tab --exclude chr2 -o sites.arb",
        "arbtree train-sites fly.fa fly.gtf bee.fa bee.gff3",
    ),
)
@genomes.pairs
@options.output("model.arb", "The model file to write.")
@genomes.regions
@genomes.excluded
@genomes.name_field
@genomes.aliases
@options.seed
@options.force
@options.as_json
@click.pass_obj
def train_sites(
    comm: Communicator,
    files: list[tuple[Path, Path]],
    output: Path,
    regions: list[Region],
    excluded: list[Region],
    name_field: int | None,
    aliases: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Train a model of splice sites from a genome and its genes.

    GENOME is FASTA. ANNOTATION is GTF or GFF3, or junctions: STAR's SJ.out.tab, BED6 introns, BED12
    transcripts or AUGUSTUS intron hints. All may be compressed. Several pairs train one model on several
    species. The model is for `scan` and `score-variants`.
    """
    from arbtree.cli.training import checkpoints_for, note_missing_launcher
    from arbtree.splicing.annotated import GenomeSources
    from arbtree.splicing.training import SiteTraining

    for path, _ in files:
        genomes.check_readable_twice(path)
    start = time.monotonic()
    sources = [GenomeSources(*pair, regions, excluded, name_field, aliases) for pair in files]
    inputs = filter(None, [*chain(*files), aliases])
    with comm.on_leader(atomic.new_file(output, atomic.MODEL, inputs, force)) as temporary:
        totals, counts = comm.broadcast(_first_reading(sources) if comm.is_leader else None)
        note_missing_launcher()
        checkpoints = checkpoints_for(output, (totals, seed), comm)
        with checkpoints.resumable():
            tree = _train(SiteTraining(sources, totals, seed, checkpoints), comm, start)
        if tree and temporary:
            temporary.write_bytes(codec.encode(tree))
    checkpoints.remove(comm)
    if not tree:
        return
    summary = {"bases": totals.bases, **dict(counts), "ranks": comm.size, "seconds": time.monotonic() - start}
    if as_json:
        report.as_json({**summary, "thresholds": _thresholds(tree)})
    else:
        calls = {f"calls {each.label}s": genomes.performance(each) for each in tree.thresholds}
        report.summary({"model": str(output), **summary, **calls})


def _first_reading(sources: Sequence["GenomeSources"]) -> tuple["GenomeTotals", tuple[tuple[str, int], ...]]:
    """Prints each genome's notes, and gives the totals and the summary's counts."""
    from arbtree.splicing.annotated import AnnotatedGenome
    from arbtree.splicing.blocks import GenomeTotals

    annotated = [*map(AnnotatedGenome, sources)]
    totals, facts = GenomeTotals.read(annotated), [each.facts() for each in annotated]
    for source, own in zip(sources, facts, strict=True):
        for note in own["notes"]:
            report.note(f"Note on {source.genome}: {note}.")
    return totals, tuple((key, sum(own[key] for own in facts)) for key in _COUNTED)


def _train(training: "SiteTraining", comm: Communicator, start: float) -> TrainedTree | None:
    """On the ranks, or else on threads."""

    def done(step: str) -> None:
        report.note(f"{step} done after {time.monotonic() - start:.1f} s")

    def run(ranks: Communicator) -> TrainedTree | None:
        return training.run(ranks, done if ranks.is_leader else lambda _: None)

    threads = min(most_threads(comm), _MOST_THREADS)
    return in_threads(threads, run) if threads > 1 else run(comm)


def _thresholds(tree: TrainedTree) -> dict[str, Any]:
    keys = "probability", "precision", "precision_range", "recall"
    return {each.label: {key: getattr(each, key) for key in keys} for each in tree.thresholds}
