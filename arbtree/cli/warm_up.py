"""Fills the kernel cache, by running the usual commands on made-up data.

Numba compiles a kernel for the types of its arguments, and only the real commands give all of those.
"""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import click
import numpy as np

from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.data.temporary import scratch_folder
from arbtree.learners.transforms.composition import Composition
from arbtree.search.schemes import defaults
from arbtree.serving.one_row import RowScorer
from arbtree.tree.trained import load_tree

_ROWS = 600
_GENES = 60
_EXON, _INTRON = 150, 100  # bases


def warm_up(program: click.Command, cores: int) -> None:
    """`program` is the `arbtree` command."""
    random = np.random.default_rng(0)
    with scratch_folder() as folder, chdir(folder), _quietly():
        _write_table(Path("two.csv"), 2, random)
        _write_table(Path("three.csv"), 3, random)
        _write_sparse_table(Path("sparse.libsvm"), random)
        _write_genome(Path("genome.fa"), Path("genes.gtf"), random)
        for command in _commands():
            program.main(command, obj=Communicator(cores=cores), standalone_mode=False)
        RowScorer(load_tree(Path("served.arb"))).score(
            {"number": 0, "colour": "red", "town": "", "sequence": "A" * 20}
        )


def _commands() -> Iterator[list[str]]:
    """Each writes over the last one's shards and model."""
    for table in "two.csv", "three.csv":
        yield ["shard", table, "--shards", "2", "--force"]
        for options in ["--cap", "1"], []:
            yield ["train", *options]
            yield ["predict", "model.arb", table]
            yield ["evaluate", "model.arb", "shards"]
    yield ["train", "-o", "served.arb"]
    pipelines = [f"{step} | bayes" for step in defaults("transform") if not isinstance(step, Composition)]
    pipelines += [f"select(rank={ranking}) | bayes" for ranking in defaults("ranking")]
    for recipe in [*map(str, defaults("classifier")), *pipelines]:
        yield ["train", "--learner", recipe]
        yield ["evaluate", "model.arb", "shards"]
    yield ["train", "sparse.libsvm", "--learner", "bayes"]
    yield ["train-sites", "genome.fa", "genes.gtf"]
    yield ["scan", "model.arb", "genome.fa"]
    yield ["sites", "genome.fa", "genes.gtf", "--shards", "2", "--force"]
    for recipe in "boost", "composition | boost":
        yield ["train", "--learner", recipe]
        yield ["scan", "model.arb", "genome.fa"]


@contextmanager
def _quietly() -> Iterator[None]:
    """Only the notes about compiling get through."""
    logger = logging.getLogger("arbtree")
    logger.disabled = True
    try:
        with report.as_follower():
            yield
    finally:
        logger.disabled = False


def _write_table(path: Path, classes: int, random: np.random.Generator) -> None:
    """A column of each kind."""
    labels = random.integers(classes, size=_ROWS)
    columns = {
        "number": (labels + random.normal(size=_ROWS)).round(3),
        "colour": random.choice(["red", "green", "blue"], _ROWS),
        "town": [f"town{town}" for town in random.integers(_ROWS * 2 // 3, size=_ROWS)],
        "sequence": [_bases(20, random) for _ in labels],
        "class": labels,
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def _write_sparse_table(path: Path, random: np.random.Generator) -> None:
    """With so many rare features that they are bundled."""
    rows = [np.unique(random.integers(1, 3 * _ROWS, 40)) for _ in range(_ROWS)]
    path.write_text("".join(f"{row[0] % 2} {' '.join(f'{at}:1' for at in row)}\n" for row in rows))


def _write_genome(genome: Path, annotation: Path, random: np.random.Generator) -> None:
    """Genes of two exons each, end to end."""
    genes, exons = [], []
    for gene in range(_GENES):
        genes.append(f"{_bases(_EXON, random)}GT{_bases(_INTRON - 4, random)}AG{_bases(_EXON, random)}")
        for offset in 0, _EXON + _INTRON:
            start = gene * len(genes[0]) + offset
            exons.append(f'1\t.\texon\t{start + 1}\t{start + _EXON}\t.\t+\t.\ttranscript_id "t{gene}";\n')
    genome.write_text(f">1\n{''.join(genes)}\n")
    annotation.write_text("".join(exons))


def _bases(count: int, random: np.random.Generator) -> str:
    return "".join(random.choice([*"ACGT"], count))
