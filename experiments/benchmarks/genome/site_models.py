"""`train-sites` on one part of a genome: its cost, and its accuracy and its promise on another part."""

import re
import resource
import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import average_precision_score

from arbtree.data.genome.files import text_lines
from arbtree.data.genome.regions import parse_regions
from arbtree.splicing.annotated import AnnotatedGenome, GenomeSources, annotated_sequences, are_true
from arbtree.splicing.scanning import scorer_of
from arbtree.splicing.windows import CLASSES, CODES
from arbtree.tree.trained import load_tree
from experiments.datasets import chr19
from experiments.report import print_row
from experiments.timing import timed_command

FOLDER = Path("build/site_models")
_CODING_GENE = re.compile(r"(\S+)\t[^\t]*\tgene\t(\d+)\t(\d+)\t.\t([+-])\t.*protein_coding")


def children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def candidates(model: Path, sources: GenomeSources) -> Iterator[tuple[np.ndarray, ...]]:
    """Each one's class, truth and probability, and whether it reads GC or is sense in a coding gene."""
    scorer = scorer_of(load_tree(model), model)
    genes = [match.groups() for match in map(_CODING_GENE.match, text_lines(sources.annotation)) if match]
    for _, sequence in annotated_sequences([AnnotatedGenome(sources)]):
        in_gene = np.zeros((2, len(sequence.letters)), bool)
        for _, first, last, strand in (gene for gene in genes if gene[0] == sequence.name):
            in_gene[int(strand == "-"), int(first) - 1 : int(last)] = True
        for stretch in sequence.stretches(scorer.size, scorer.flank):
            scored = scorer.score([stretch])
            found = scored.found[own := scored.found.within()]
            is_gc = found.batch.strands[found.along + 1] == CODES[ord("C")]
            sense = in_gene[found.reverse.astype(int), found.places]
            yield found.classes, are_true(found, [stretch]), scored.probabilities[own], is_gc, sense


def top_k_accuracy(true: np.ndarray, scores: np.ndarray) -> float:
    """The share of true sites among the k best, where k is their number."""
    return float(true[np.argsort(-scores)[: true.sum()]].mean()) if true.any() else np.nan


def report(model: Path, sources: GenomeSources, *lead: object) -> None:
    classes, true, scores, is_gc, sense = map(np.concatenate, zip(*candidates(model, sources), strict=True))
    for threshold in load_tree(model).thresholds:
        own, called = classes == CLASSES.index(threshold.label), scores >= threshold.probability
        average = average_precision_score(true[own & ~is_gc], scores[own & ~is_gc])
        top_k, promise = top_k_accuracy(true[own & sense], scores[own & sense]), threshold.precision_range
        print_row(
            *lead,
            threshold.label,
            average,
            top_k,
            true[own & called].mean(),
            *promise,
            called[own & true].mean(),
        )


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, resolve_path=True))
@click.option("--train", default=f"--region {chr19.TRAINING}", help="Options of train-sites.")
@click.option(
    "--test", "tests", multiple=True, default=[chr19.TESTING, "19:44,600,001-46,100,000"], help="Regions."
)
@click.option("--name-field", default=0)
@click.option("--seeds", default=1)
@click.option("--ranks", default=2)
def main(
    files: tuple[str, ...], train: str, tests: tuple[str, ...], name_field: int, seeds: int, ranks: int
) -> None:
    genome, annotation = files or shlex.split(chr19.files())
    FOLDER.mkdir(parents=True, exist_ok=True)
    command = f"mpirun -n {ranks} arbtree train-sites {shlex.join([genome, annotation])} {train}"
    command += f" --name-field {name_field}" * bool(name_field)
    print_row("seed", "region", "class", "average_precision", "top_k", "precision", "from", "to", "recall")
    for seed in range(seeds):
        start, run = children_cpu_seconds(), timed_command(f"{command} --seed {seed}", FOLDER)
        print(
            f"# {run.seconds:.0f} s, {children_cpu_seconds() - start:.0f} CPU s, {run.peak_mb:.0f} MB",
            flush=True,
        )
        for test in tests:
            sources = GenomeSources(Path(genome), Path(annotation), parse_regions(test), (), name_field)
            report(FOLDER / "model.arb", sources, seed, test)


if __name__ == "__main__":
    main()
