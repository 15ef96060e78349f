"""`arbtree scan`: find splice sites in a genome."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from arbtree.cli import genomes, options, report
from arbtree.cli.destination import destination
from arbtree.cluster.dealing import deal, serve
from arbtree.cluster.team import Team
from arbtree.data.genome.regions import Region
from arbtree.data.genome.windows import ACCEPTOR, CLASSES, DONOR, Stretch, is_site_schema, labels_in
from arbtree.errors import UserError
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from arbtree.tree.cutoffs import Cutoff

_Called = tuple[str, np.ndarray, np.ndarray]  # a sequence's name, BED lines, and how many of each class


@click.command(
    epilog=options.example(
        "arbtree scan model.arb genome.fa.gz -o sites.bed",
        "arbtree scan model.arb genome.fa.gz --region chr2:1-5000000 --min-probability 0.05",
    )
)
@options.model
@genomes.genome
@options.output("-", "The BED file to write; - is standard output.")
@genomes.regions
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
    team: Team,
    model: Path,
    genome: Path,
    output: Path,
    regions: list[Region],
    min_probability: float | None,
    trust: bool,
    force: bool,
) -> None:
    """Find splice sites in a genome, and write them as sorted BED6.

    MODEL was trained on the windows of `arbtree sites`. GENOME is FASTA, plain or compressed. A line's
    interval is the GT or AG, and its score is the probability times 1000.
    """
    from arbtree.data.genome.bed import BED, write_sorted
    from arbtree.data.genome.reading import selected_stretches

    tree = load_tree(model, trust)
    _check_model(tree, model)
    least = {
        cutoff.label: cutoff.probability if min_probability is None else min_probability
        for cutoff in tree.cutoffs
    }
    call = partial(_call, tree, np.array([least.get(name, np.inf) for name in CLASSES]))
    if not team.leads:
        serve(team, call)
        return
    counts: Counter[int] = Counter()
    with destination(output, BED, [model, genome], force) as file:
        for cutoff in tree.cutoffs if min_probability is None else ():
            report.note(_expectation(cutoff))
        parts = genomes.tracked("Scanning", selected_stretches(genome, regions, len(tree.schema.space.sizes)))
        write_sorted(_counted(deal(team, call, parts), counts), file)
    report.note(f"Found {counts[DONOR]:,} donors and {counts[ACCEPTOR]:,} acceptors.")


def _check_model(tree: TrainedTree, path: Path) -> None:
    remedy = "Run `arbtree sites GENOME ANNOTATION`, and `arbtree train` on its output."
    if not is_site_schema(tree.schema):
        raise UserError(
            f"{path} is no model of splice-site windows. Those have one column of bases and the classes "
            f"{report.listed(CLASSES)}; it has {report.listed(tree.schema.classes)}. {remedy}"
        )
    if not tree.cutoffs:
        raise UserError(f"{path} was not trained on windows with GT or AG in their middle. {remedy}")


def _call(tree: TrainedTree, least: np.ndarray, stretch: Stretch) -> _Called:
    """`least` is the threshold of each of CLASSES."""
    from arbtree.data.genome.bed import bed_lines

    found = stretch.candidates()
    probabilities = tree.model.probabilities(found.rows(tree.schema))
    own = probabilities[np.arange(len(found)), labels_in(tree.schema)[found.classes]]
    called = np.flatnonzero(own >= least[found.classes])
    sites = found[called]
    return stretch.name, bed_lines(sites, own[called]), np.bincount(sites.classes)


def _counted(results: Iterable[_Called], counts: Counter[int]) -> Iterator[tuple[str, np.ndarray]]:
    for name, lines, by_class in results:
        counts.update(dict(enumerate(by_class.tolist())))
        yield name, lines


def _expectation(cutoff: "Cutoff") -> str:
    start = f"Calling {cutoff.label}s from a probability of {cutoff.probability:.4g}"
    if not cutoff.sites:
        return f"{start}, since too few were held out to measure a better one."
    return (
        f"{start}: expect a precision of {cutoff.precision:.0%} and a recall of {cutoff.recall:.0%}, "
        f"as on {cutoff.sites:,} held-out {cutoff.label}s."
    )
