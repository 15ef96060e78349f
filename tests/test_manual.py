"""Every `arbtree` command and Python block of the README and the manual is run, on small made-up files."""

import gzip
import re
import shlex
import subprocess
from itertools import pairwise, takewhile
from pathlib import Path

import click
import numpy as np
import pandas  # noqa: F401  before a command in this process tells Arrow that there is none
import pytest

from arbtree.cli.main import COMMANDS
from arbtree.cli.main import arbtree as group
from arbtree.splicing import motifs
from tests.genomes import Genome

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(rf"^ *(mpirun [-\w =]*?|srun [-\w =]*?|)arbtree ((?:{'|'.join(COMMANDS)})\b.*)", re.M)
SHELL = {  # in place of what the shell would do
    r"\\\n": " ",
    r'(.*)"\$\((.*)\)"': r"\2\n\1boost",
    r"\$\{?[A-Z_]+\}?": "1",
    r"sbatch .*/train\.sbatch": "srun arbtree train",
}
SMALLER = {
    r"--trials \d+": "",
    r"arbtree search": "arbtree search --trials 2",
    r"--ranks [\d,]+": "--ranks 1,2",
    r"--repeats \d+": "--repeats 1",
    r"40,000,00": "10,00",
    r"--launcher 'srun[^']*'": "--launcher mpirun",  # tests/hosts has the real one
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page, substitutions):
    """The launcher and arguments of each, up to a pipe or a redirection. A synopsis, with its [], is none."""
    script = "".join(blocks(page, "sh"))
    for pattern, replacement in substitutions.items():
        script = re.sub(pattern, replacement, script)
    for launcher, line in COMMAND.findall(script):
        if " [" not in line:
            yield launcher, [*takewhile(lambda word: word not in ("|", ">", "&&"), shlex.split(line, True))]


def made_up(name):
    """The content of an input, by the ending of its name."""
    rows = np.random.default_rng(0).integers(90, size=(200, 2))
    table = "notes,age,dose,churned\n" + "".join(f"a,{age},{dose / 10},{dose > 45}\n" for age, dose in rows)
    match Path(name).suffix:
        case ".csv":
            return table.encode()
        case ".tsv":
            return table.replace(",", "\t").encode()
        case ".data":
            return "".join(f"{dose > 45}, {dose}\n" for _, dose in rows).encode()
        case ".fa" | ".gff3" as ending:
            return next(Path(file) for file in Genome.made_up(("19",)).write() if ending in file).read_bytes()
        case ".vcf":
            return Genome.made_up(("19",)).vcf([("19", 21, "A")]).encode()
        case ".gz":
            return gzip.compress(made_up(Path(name).stem))
    return None


def supply_inputs(arguments):
    for before, word in pairwise(arguments):
        if (
            before not in ("-o", "--output", "--predictions")
            and (content := made_up(word))
            and not Path(word).exists()
        ):
            Path(word).write_bytes(content)


def supply_flights(page, data):
    """Every 40th of the real flights, divided by the page's own commands."""
    lines = gzip.decompress((data / "tables/flights.csv.gz").read_bytes()).splitlines(keepends=True)
    Path("flights.csv").write_bytes(b"".join(lines[::40]))
    subprocess.run(blocks(page, "sh")[0], shell=True, check=True)


def test_every_command_is_one_that_arbtree_takes(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, name, *__: name)  # the files need not exist
    found = [arguments for page in PAGES for _, arguments in commands(page, SHELL)]
    for name, *arguments in found:
        group.get_command(click.Context(group), name).make_context(name, arguments)
    assert {name for name, *_ in found} >= set(COMMANDS)


def test_every_link_leads_to_a_file():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 10 and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(arbtree, mpirun, page, request, monkeypatch):
    monkeypatch.setattr(motifs, "_NANOSECONDS", 0)  # logos from the fewest chains
    if page.name == "flights.md":
        supply_flights(page, request.getfixturevalue("data"))
    taken_for_granted = [("", ["shard", "table.csv", "--ignore", "notes", "--shards", "2"]), ("", ["train"])]
    for launcher, arguments in (*taken_for_granted, *commands(page, SHELL | SMALLER)):
        supply_inputs(arguments)
        result = mpirun(2, *arguments) if launcher.startswith("mpirun") else arbtree(*arguments)
        assert result.status == 0, (arguments, result.stderr)
    exec("".join(blocks(page, "python")), {})
