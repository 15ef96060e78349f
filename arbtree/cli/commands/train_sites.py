"""`arbtree train-sites`: from genomes and their genes to a model of splice sites."""

import time
from pathlib import Path
from typing import Any

import click

from arbtree import codec
from arbtree.cli import genomes, options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import in_threads, most_threads
from arbtree.data.genome.regions import Region
from arbtree.data.outputs import atomic
from arbtree.tree.trained import TrainedTree

_MOST_THREADS = 8  # each holds a block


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
    from arbtree.splicing.annotated import AnnotatedGenome, GenomeSources
    from arbtree.splicing.training import GenomeTotals, SiteTraining

    for path, _ in files:
        genomes.check_readable_twice(path)
    start = time.monotonic()
    sources = [GenomeSources(*pair, regions, excluded, name_field, aliases) for pair in files]
    inputs = [path for pair in files for path in pair] + [aliases] * bool(aliases)

    def done(step: str) -> None:
        report.note(f"{step} done after {time.monotonic() - start:.1f} s")

    def run(ranks: Communicator) -> TrainedTree | None:
        return training.run(ranks, done if ranks.is_leader else lambda _: None)

    with comm.on_leader(atomic.new_file(output, atomic.MODEL, filter(None, inputs), force)) as temporary:
        read = [AnnotatedGenome(each) for each in sources if comm.is_leader]
        totals = comm.broadcast(GenomeTotals.read(read) if read else None)
        facts = [genome.facts() for genome in read]
        for genome, own in zip(read, facts, strict=True):
            for note in own["notes"]:
                report.note(f"Note on {genome.sources.genome}: {note}.")
        note_missing_launcher()
        checkpoints = checkpoints_for(output, (totals, seed), comm)
        training, threads = (
            SiteTraining(sources, totals, seed, checkpoints),
            min(most_threads(comm), _MOST_THREADS),
        )
        with checkpoints.resumable():
            tree = in_threads(threads, run) if threads > 1 else run(comm)
        if tree and temporary:
            temporary.write_bytes(codec.encode(tree))
    checkpoints.remove(comm)
    if tree:
        counts = {
            key: sum(own[key] for own in facts) for key in ("sequences", "introns", "donors", "acceptors")
        }
        summary = {"bases": totals.bases, **counts, "ranks": comm.size, "seconds": time.monotonic() - start}
        if as_json:
            report.as_json({**summary, "thresholds": _thresholds(tree)})
        else:
            calls = {f"calls {each.label}s": genomes.performance(each) for each in tree.thresholds}
            report.summary({"model": str(output), **summary, **calls})


def _thresholds(tree: TrainedTree) -> dict[str, Any]:
    keys = "probability", "precision", "precision_range", "recall"
    return {each.label: {key: getattr(each, key) for key in keys} for each in tree.thresholds}
