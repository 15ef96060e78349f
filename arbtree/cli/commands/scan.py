"""`arbtree scan`: find splice sites in a genome."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

from arbtree.cli import genomes, options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, serve
from arbtree.data.genome.regions import Region
from arbtree.data.temporary import scratch_copy
from arbtree.splicing.thresholds import looks_unlike
from arbtree.splicing.windows import ACCEPTOR, DONOR
from arbtree.tree.trained import load_tree

_FORMATS = "bed", "spsc"


@click.command(
    epilog=options.example(
        "arbtree scan model.arb genome.fa.gz -o sites.bed",
        "arbtree scan model.arb genome.fa.gz -o scores.spsc.gz    # for minimap2 --spsc",
        "arbtree scan model.arb genome.fa.gz --region chr2:1-5Mb --min-probability 0.05",
        "arbtree scan model.arb gene.fa --min-probability 0",
    )
)
@options.model
@genomes.genome
@options.output("-", "The file to write; - is standard output, and .gz is BGZF.")
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS),
    show_default="by the output's ending, else bed",
    help="BED6, or splice scores for minimap2 and miniprot.",
)
@genomes.regions
@genomes.name_field
@click.option(
    "--min-probability",
    type=options.Number(0, 1),
    metavar="P",
    show_default="for BED, the best F1 on held-out sites",
    help="Write the sites that reach it.",
)
@options.trust
@options.force
@click.pass_obj
def scan(
    comm: Communicator,
    model: Path,
    genome: Path,
    output: Path,
    form: str | None,
    regions: list[Region],
    name_field: int | None,
    min_probability: float | None,
    trust: bool,
    force: bool,
) -> None:
    """Find splice sites in a genome, as sorted BED6 or as scores for an aligner.

    MODEL comes from `arbtree train-sites`, or was trained on the windows of `arbtree sites`. GENOME is FASTA,
    plain or compressed, and may be one gene. In BED, a line's interval is the site's two bases, and its
    score is the probability times 1000.
    """
    from arbtree.data.genome.scores import SCORES
    from arbtree.splicing.scanning import Scanner, scorer_of, sorted_batches

    form, tree = genomes.format_for(output, _FORMATS, form), load_tree(model, trust)
    scanner = Scanner(scorer_of(tree, model), tree.thresholds, form, min_probability)
    if not comm.is_leader:
        serve(comm, scanner)
        return
    counts, pairs = np.zeros(2, np.int64), np.zeros((4, 4), np.int64)
    with genomes.destination(output, SCORES, [model, genome], force) as file, _rereadable(genome) as path:
        batches = sorted_batches(path, genome, name_field, regions, scanner.scorer)
        for scanned in ordered_map(
            comm, scanner, genomes.tracked("Scanning", batches, lambda batch: sum(map(len, batch)))
        ):
            file.write(scanned.lines.tobytes())
            counts, pairs = counts + scanned.counts, pairs + scanned.pairs
    is_unlike = looks_unlike(pairs, tree.thresholds)
    if is_unlike:
        report.note(
            "Warning: this genome looks unlike those that the model learned from, by its pairs of bases. Its "
            "probabilities may be far off. Train on this species or a close one; RNA-seq junctions will do."
        )
    if form == "bed" and min_probability is None:
        for threshold in tree.thresholds:
            how = (
                f"from a probability of {threshold.probability:.4g}"
                if is_unlike
                else genomes.performance(threshold)
            )
            report.note(f"Called {threshold.label}s {how}.")
    advice = "" if counts.any() or min_probability == 0 else " --min-probability 0 scores every GT and AG."
    report.note(
        f"Found {counts[DONOR]:,} donors and {counts[ACCEPTOR]:,} acceptors.{advice * (form == 'bed')}"
    )


@contextmanager
def _rereadable(genome: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of a pipe."""
    if genome.is_file() and genome != genomes.STDIN:
        yield genome
    else:
        with genome.open("rb") as pipe, scratch_copy(pipe, "genome") as copy:
            yield copy
