"""`arbtree sites`: a genome and its genes to labelled splice-site windows."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arbtree.cli import genomes, options, tables
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, serve
from arbtree.data.genome.regions import Region
from arbtree.data.outputs import atomic
from arbtree.data.tables.reading import Sharding
from arbtree.errors import UserError
from arbtree.splicing.windows import MAX_WIDTH, MIN_WIDTH

if TYPE_CHECKING:
    from arbtree.splicing.annotated import LabelledStretch
    from arbtree.splicing.labelling import SiteCounts, Windowing

_TABLE = re.compile(r"\.((csv|tsv)(\.(gz|bz2|xz|zst))?|parquet)$", re.IGNORECASE)
_ADVICE = "`arbtree train-sites` makes a far better model of sites than `train` can from these windows."


@click.command(
    epilog=options.example(
        "arbtree sites genome.fa.gz genes.gff3.gz --width 200 --exclude chr2 --negatives 0.05 -o train",
        "arbtree sites genome.fa.gz genes.gff3.gz --width 200 --region chr2 -o test",
        "arbtree train train --learner 'composition | boost' && arbtree evaluate model.arb test",
        "arbtree sites genome.fa.gz genes.gtf --region chr2 --negatives 0.01 -o chr2.csv",
    )
)
@genomes.genome
@genomes.annotation
@options.output("shards", "The folder to write, or a .csv, .tsv or .parquet table.")
@genomes.regions
@genomes.excluded
@click.option("--width", type=click.IntRange(MIN_WIDTH, MAX_WIDTH), default=60, help="Bases in a window.")
@click.option(
    "--negatives",
    type=options.Number(1e-9, 1),
    default=1.0,
    metavar="SHARE",
    help="Keep this share of the false sites, weighted up.",
)
@genomes.name_field
@genomes.aliases
@tables.sharding_options
@options.seed
@options.force
@options.as_json
@click.pass_obj
def sites(
    comm: Communicator,
    genome: Path,
    annotation: Path,
    output: Path,
    regions: list[Region],
    excluded: list[Region],
    width: int,
    negatives: float,
    name_field: int | None,
    aliases: Path | None,
    sharding: Sharding,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Turn a genome and its genes into labelled splice-site windows.

    GENOME is FASTA, and ANNOTATION is GTF, GFF3 or junctions; both may be compressed. Every GT and every
    AG on either strand becomes a row, labelled donor, acceptor or neither.
    """
    from arbtree.splicing.annotated import GenomeSources
    from arbtree.splicing.labelling import SiteCounts, Windowing
    from arbtree.splicing.table import SITES

    is_table = _TABLE.search(output.name)
    genomes.check_readable_twice(genome)
    if output == Path("-"):
        raise UserError("Sites cannot go to standard output. Name a folder, or a table such as sites.csv.")
    if is_table and sharding != Sharding():
        raise UserError(f"{output} is a table. Leave out --shards and --partition, or name a folder.")
    sources = GenomeSources(genome, annotation, regions, excluded, name_field, aliases)
    windowing = Windowing(width, negatives, seed)
    create, kind = (atomic.new_file, SITES) if is_table else (atomic.new_folder, atomic.SHARDS)
    with comm.on_leader(create(output, kind, filter(None, [genome, annotation, aliases]), force)) as draft:
        counted = SiteCounts.count(sources, windowing, genomes.tracked) if comm.is_leader else None
        path, shards = Path(comm.broadcast(str(draft))), None
        if is_table:
            _write_table(comm, path, counted, windowing)
        else:
            shards = _write_shards(comm, path, counted, windowing, replace(sharding, seed=seed))
    if counted:
        facts = {**counted.facts(), "shards": shards}
        tables.print_facts(_for_people(facts), facts["notes"])
        report.note(f"Wrote {output}.\nTip: {_ADVICE}")
        if as_json:
            report.as_json(facts)


def _write_table(
    comm: Communicator, path: Path, counted: "SiteCounts | None", windowing: "Windowing"
) -> None:
    from xopen import xopen

    from arbtree.data.outputs.predictions import format_of
    from arbtree.data.outputs.writers import Piece
    from arbtree.splicing.table import columns, site_table

    form = format_of(path)

    def encode(part: "LabelledStretch") -> Piece:
        return form.encode(site_table(part, windowing))

    if not counted:
        serve(comm, encode)
        return
    with xopen(path, "wb", threads=0) as file:
        form.write(columns(windowing), ordered_map(comm, encode, counted.parts), file)


def _write_shards(
    comm: Communicator, folder: Path, counted: "SiteCounts | None", windowing: "Windowing", sharding: Sharding
) -> int:
    """The leader reads the genome and hands it round. Each rank writes its own run of the shards."""
    from arbtree.data.splits.partition import Partitioner
    from arbtree.data.store import Manifest
    from arbtree.splicing.labelling import write_site_shards

    counts = comm.broadcast(counted.class_counts if counted else None)
    partitioner = Partitioner(sharding, windowing.schema.layout, counts)
    writers = comm.among(comm.ranks[: partitioner.shards])
    if comm.rank in writers.ranks:
        if not folder.is_dir():
            raise UserError(f"Rank {comm.rank} cannot see {folder.parent}. Write to a shared file system.")
        own = range(*(rank * partitioner.shards // writers.size for rank in (comm.rank, comm.rank + 1)))
        parts = iter(lambda: writers.broadcast(next(counted.parts, None) if counted else None), None)
        entries = writers.gather(write_site_shards(folder, own, parts, windowing, partitioner))
        if comm.is_leader:
            written = tuple(itertools.chain(*entries))
            Manifest(windowing.schema, partitioner.partition, written, tuple(counts.tolist())).write(folder)
    return partitioner.shards


def _for_people(facts: dict[str, Any]) -> dict[str, str]:
    return {
        "sequences": "{sequences:,}".format_map(facts),
        "introns": "{introns:,}, of which {not_gt_ag_share:.1%} are not GT-AG".format_map(facts),
        "donors": "{donors:,}, of which {gt_donors:,} read GT and get a row".format_map(facts),
        "acceptors": "{acceptors:,}, of which {ag_acceptors:,} read AG and get a row".format_map(facts),
        "rows": ("{rows:,} in {shards:,} shards" if facts["shards"] else "{rows:,}").format_map(facts),
    }
