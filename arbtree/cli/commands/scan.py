"""`arbtree scan`: find splice sites in a genome."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from arbtree.cli import genomes, options
from arbtree.cli.output import report
from arbtree.cli.output.destination import destination
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, serve
from arbtree.data.genome.regions import Region
from arbtree.errors import UserError
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.splicing.windows import ACCEPTOR, CLASSES, DONOR, Stretch, is_site_schema, labels_in
from arbtree.tree.trained import Threshold, TrainedTree, load_tree

_Called = tuple[str, np.ndarray, np.ndarray]  # a sequence's name, BED lines, and how many of each class
_INTRON_BASES = 6  # where these are unknown, as at a contig's end, a model calls many false sites
_OTHER_FORMAT = re.compile(r"\.(gff3?|gtf|vcf|csv|parquet|bb|bigbed|bw|wig)(\.gz)?$", re.IGNORECASE)


@click.command(
    epilog=options.example(
        "arbtree scan model.arb genome.fa.gz -o sites.bed",
        "arbtree scan model.arb genome.fa.gz --region chr2:1-5Mb --min-probability 0.05",
        "arbtree scan model.arb gene.fa --min-probability 0",
    )
)
@options.model
@genomes.genome
@options.output("-", "The BED file to write; - is standard output.")
@genomes.regions
@genomes.name_field
@click.option(
    "--min-probability",
    type=options.Number(0, 1),
    metavar="P",
    show_default="the best F1 on held-out rows",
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
    regions: list[Region],
    name_field: int | None,
    min_probability: float | None,
    trust: bool,
    force: bool,
) -> None:
    """Find splice sites in a genome, and write them as sorted BED6.

    MODEL was trained on the windows of `arbtree sites`. GENOME is FASTA, plain or compressed, and may be
    one gene. A line's interval is the GT or AG, and its score is the probability times 1000.
    """
    from arbtree.splicing.bed import BED, write_sorted
    from arbtree.splicing.stretches import selected_stretches

    if _OTHER_FORMAT.search(output.name):
        raise UserError(f"{output} names another format, and scan writes only BED. End its name in .bed.")
    tree = load_tree(model, trust)
    _check_model(tree, model)
    call = _Caller.of(tree, min_probability)
    if not comm.is_leader:
        serve(comm, call)
        return
    counts: Counter[int] = Counter()
    with destination(output, BED, [model, genome], force) as file:
        parts = selected_stretches(genome, name_field, regions, len(tree.schema.layout.sizes))
        write_sorted(_counted(ordered_map(comm, call, genomes.tracked("Scanning", parts)), counts), file)
    for threshold in tree.thresholds if min_probability is None else ():
        report.note(_expectation(threshold))
    advice = "" if counts.total() or min_probability == 0 else " --min-probability 0 scores every GT and AG."
    report.note(f"Found {counts[DONOR]:,} donors and {counts[ACCEPTOR]:,} acceptors.{advice}")


def _check_model(tree: TrainedTree, path: Path) -> None:
    remedy = "Run `arbtree sites GENOME ANNOTATION`, and `arbtree train` on its output."
    if not is_site_schema(tree.schema):
        raise UserError(
            f"{path} is no model of splice-site windows. Those have one column of bases and the classes "
            f"{report.listed(CLASSES)}; it has {report.listed(tree.schema.classes)}. {remedy}"
        )
    if not tree.thresholds:
        raise UserError(f"{path} was not trained on windows with GT or AG in their middle. {remedy}")


@dataclass(frozen=True, eq=False)
class _Caller:
    tree: TrainedTree
    least: np.ndarray  # the threshold of each of CLASSES
    intron_bases: int  # that must be known next to a site

    @classmethod
    def of(cls, tree: TrainedTree, min_probability: float | None) -> "_Caller":
        if min_probability is not None:
            return cls(tree, np.full(len(CLASSES), min_probability), 0)
        least = {threshold.label: threshold.probability for threshold in tree.thresholds}
        return cls(tree, np.array([least.get(name, np.inf) for name in CLASSES]), _INTRON_BASES)

    def __call__(self, stretch: Stretch) -> _Called:
        from arbtree.splicing.bed import bed_lines

        found, schema = stretch.candidates(), self.tree.schema
        probabilities = confined_probabilities(self.tree, found.rows(schema))
        own = probabilities[np.arange(len(found)), labels_in(schema)[found.classes]]
        likely = np.flatnonzero(own >= self.least[found.classes])
        called = likely[found[likely].reach_into_introns(self.intron_bases)]
        sites = found[called]
        return stretch.name, bed_lines(sites, own[called]), np.bincount(sites.classes)


def _counted(results: Iterable[_Called], counts: Counter[int]) -> Iterator[tuple[str, np.ndarray]]:
    for name, lines, by_class in results:
        counts.update(dict(enumerate(by_class.tolist())))
        yield name, lines


def _expectation(threshold: Threshold) -> str:
    start = f"Called {threshold.label}s from a probability of {threshold.probability:.4g}"
    if not threshold.positives:
        return f"{start}, since too few were held out to measure a better one."
    return (
        f"{start}. In a genome like the model's, expect a precision of about {threshold.precision:.0%} and a "
        f"recall of {threshold.recall:.0%}, judged by {threshold.positives:,} held-out {threshold.label}s."
    )
