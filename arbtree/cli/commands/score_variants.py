"""`arbtree score-variants`: how the variants of a VCF change splice sites."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from arbtree.cli import genomes, options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, serve
from arbtree.errors import UserError

if TYPE_CHECKING:
    from arbtree.splicing.variants import AlleleBatch, Variant, VariantReader


@click.command(
    "score-variants",
    epilog=options.example(
        "arbtree score-variants model.arb genome.fa.gz calls.vcf.gz > scored.vcf",
        "arbtree score-variants model.arb genome.fa calls.bcf --annotation genes.gtf -o scored.vcf.gz",
    ),
)
@options.model
@genomes.genome
@genomes.input_argument("vcf")
@options.output("-", "The VCF to write; - is standard output.")
@click.option(
    "--annotation", type=genomes.FILE, help="GTF or GFF3, for an entry for each gene, not each strand."
)
@click.option(
    "--distance",
    type=click.IntRange(0, 5000),
    default=50,
    metavar="N",
    help="Look at sites within so many bases.",
)
@genomes.name_field
@genomes.aliases
@options.trust
@options.force
@click.pass_obj
def score_variants(
    comm: Communicator,
    model: Path,
    genome: Path,
    vcf: Path,
    output: Path,
    annotation: Path | None,
    distance: int,
    name_field: int | None,
    aliases: Path | None,
    trust: bool,
    force: bool,
) -> None:
    """Copy a VCF, and add how each allele changes the splice sites near it.

    The INFO key ARBTREE has SpliceAI's fields: ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL|DP_AG|DP_AL|DP_DG|DP_DL.
    These are the largest gain and loss in the probability of an acceptor and of a donor, and their offsets.
    The scores have not been validated on clinical variants.
    """
    from arbtree.data.genome.fasta import indexed_fasta
    from arbtree.data.genome.genes import read_genes
    from arbtree.data.genome.vcf import SCORED_VCF, open_vcf
    from arbtree.splicing.scanning import scorer_of
    from arbtree.splicing.variants import VariantReader, largest_changes, scored_lines
    from arbtree.tree.trained import load_tree

    genomes.format_for(output, ["vcf"], None)
    scorer = scorer_of(load_tree(model, trust), model)
    work = partial(largest_changes, scorer, distance)
    if not comm.is_leader:
        serve(comm, work)
        return
    waiting: deque[list[Variant]] = deque()

    def batches() -> Iterator["AlleleBatch"]:
        for variants, batch in reader.batches(records):
            waiting.append(variants)
            yield batch

    with (
        genomes.destination(
            output, SCORED_VCF, filter(None, [model, genome, vcf, annotation, aliases]), force
        ) as file,
        open_vcf(vcf) as (header, records),
        indexed_fasta(genome, name_field) as fasta,
        report.progress("Scoring, records") as advance,
    ):
        reader = VariantReader(
            fasta, genome, aliases, read_genes(annotation) if annotation else None, scorer, distance
        )
        file.write(header)
        for changes in ordered_map(comm, work, batches()):
            advance(len(waiting[0]))
            file.write(scored_lines(waiting.popleft(), *changes))
        _report(reader, vcf)


def _report(reader: "VariantReader", vcf: Path) -> None:
    counts, unknown = reader.counts, report.listed(list(reader.unknown))
    remedy = "--name-field and --aliases match other names."
    if reader.unknown and reader.unknown.total() == counts["records"]:
        raise UserError(
            f"No sequence has the same name in both files.\n  {reader.genome}: "
            f"{report.listed(reader.fasta.references)}\n  {vcf}: {unknown}\n{remedy}"
        )
    for count, what in (
        (reader.unknown.total(), f"records on sequences that the genome lacks ({unknown})"),
        (counts["skipped"], "alleles that are symbolic or too long"),
        (counts["outside genes"], "alleles in no gene of the annotation"),
    ):
        if count:
            report.note(f"Note: copied with no score, {what}: {count:,}.")
    report.note(f"Scored {counts['scored']:,} alleles of {counts['records']:,} records.")
