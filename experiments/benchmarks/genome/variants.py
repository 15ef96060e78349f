"""`score-variants` with the model of `site_models`, on a part of chr19 that it has not seen."""

import shlex
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

from arbtree.data.genome.regions import Region
from arbtree.splicing.annotated import AnnotatedGenome, GenomeSources, annotated_sequences
from experiments.benchmarks.genome.site_models import FOLDER, children_cpu_seconds
from experiments.datasets import chr19
from experiments.report import print_row
from experiments.timing import timed_command

_DEEP = 100  # bases from every annotated site
_BROKEN = "to no site"
_HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def scored(letters: bytes, changes: Iterable[tuple[int, str]]) -> tuple[np.ndarray, float]:
    """[variant, reverse, AG AL DG DL] scores, and the command's CPU seconds."""
    lines = (f"19\t{place + 1}\t.\t{chr(letters[place])}\t{alt}\t.\t.\t.\n" for place, alt in changes)
    (FOLDER / "calls.vcf").write_text(_HEADER + "".join(lines))
    start = children_cpu_seconds()
    output = timed_command(f"arbtree score-variants model.arb {chr19.file('fa.gz')} calls.vcf", FOLDER).output
    entries = [line.partition("ARBTREE=")[2].split(",") for line in output.splitlines() if line[0] != "#"]
    return np.array(
        [[each.split("|")[2:6] for each in pair] for pair in entries], float
    ), children_cpu_seconds() - start


def others(letters: bytes, place: int) -> str:
    return "ACGT".replace(chr(letters[place]), "")


def broken_sites(letters: bytes, region: str) -> None:
    command = f"arbtree scan model.arb {chr19.file('fa.gz')} --region {region} --min-probability 0.8"
    cases = []
    for _, start, _, kind, score, strand in map(
        str.split, timed_command(command, FOLDER).output.splitlines()
    ):
        for place in int(start), int(start) + 1:
            for alt in others(letters, place):
                pair = bytearray(letters[int(start) : int(start) + 2])
                pair[place - int(start)] = ord(alt)
                donors = {b"GC": "GT to GC", b"GT" if strand == "+" else b"AC": "GC to GT"}
                change = donors.get(bytes(pair), _BROKEN) if kind == "donor" else _BROKEN
                cases.append((place, alt, strand == "-", 3 if kind == "donor" else 1, int(score), change))
    places, alts, reverse, columns, scores, changes = zip(*sorted(cases), strict=True)
    losses = scored(letters, zip(places, alts, strict=True))[0][
        range(len(cases)), np.array(reverse, int), columns
    ]
    print_row("change", "variants", "mean_share_lost", "share_with_loss_of_0.2", "of_0.5")
    for name in sorted(set(changes)):
        which = np.array(changes) == name
        print_row(
            name,
            which.sum(),
            losses[which].sum() * 1000 / np.array(scores)[which].sum(),
            np.mean(losses[which] >= 0.2),
            np.mean(losses[which] >= 0.5),
        )


@click.command(help=__doc__)
@click.option("--region", default="19:44,600,001-47,600,000")
def main(region: str) -> None:
    genome, annotation = map(Path, shlex.split(chr19.files()))
    sources, part = GenomeSources(genome, annotation), Region.parse(region)
    ((_, sequence),) = annotated_sequences([AnnotatedGenome(sources)])
    letters, rng = sequence.letters.upper(), np.random.default_rng(0)
    broken_sites(letters, region)
    deep = np.zeros(len(letters), bool)
    introns = sources.parsed[0].introns["19"]
    for start, stop, _ in introns:
        deep[start:stop] = True
    for end in introns[:, :2].ravel():
        deep[end - _DEEP : end + _DEEP] = False
    start_up = scored(letters, [(part.start, "N")])[1]
    print_row("random changes in introns", "share_with_0.2", "variants_a_cpu_second", "start_up_seconds")
    for spacing, count in (200, 15_000), (1000, 5000), (30_000, 450):
        candidates = part.start + np.flatnonzero(deep[part.start :][: spacing * count])
        places = np.sort(rng.choice(candidates, count, replace=False))
        changes, seconds = scored(letters, [(at, rng.choice([*others(letters, at)])) for at in places])
        share = np.mean(changes.max(axis=(1, 2)) >= 0.2)
        print_row(f"one in {spacing} bases", share, len(places) / (seconds - start_up), start_up)


if __name__ == "__main__":
    main()
