"""Every `arbtree` command in the README and the manual is parsed, and those that are quick are run."""

import gzip
import re
import shlex
from itertools import takewhile
from pathlib import Path

import click
import numpy as np
import pytest

from arbtree.cli.main import COMMANDS
from arbtree.cli.main import arbtree as group

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN = {
    "README.md",
    "commands.md",
    "recipes.md",
    "tables.md",
}  # the others need a genome, a cluster or minutes
COMMAND = re.compile(rf"(?:^|\$\(|(?:mpirun|srun) [-\w ]*?)arbtree ({'|'.join(COMMANDS)})\b(.*)", re.M)


def commands(page):
    """The arguments of each, up to a pipe or a redirection. A synopsis, with its brackets, is none."""
    blocks = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))
    blocks = re.sub(r'"\$\(.*\)"', "boost", blocks)
    for name, rest in COMMAND.findall(re.sub(r"\$[A-Z_]+", "1", blocks)):
        if " [" not in rest:
            yield [name, *takewhile(lambda word: word not in ("|", ">", "&&"), shlex.split(rest, True))]


def test_every_command_is_one_that_arbtree_takes(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, name, *__: name)  # the files need not exist
    found = [command for page in PAGES for command in commands(page)]
    for name, *arguments in found:
        group.get_command(click.Context(group), name).make_context(name, arguments)
    assert {name for name, *_ in found} >= set(COMMANDS)


def test_every_link_leads_to_a_file():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 10 and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page.name in RUN], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(arbtree, tmp_path, page):
    rng = np.random.default_rng(0)
    rows = [(rng.normal(), "".join(rng.choice(list("ACGT"), 30))) for _ in range(200)]
    text = "notes,dose,bases,churned\n" + "".join(f"a,{dose},{bases},{dose > 0}\n" for dose, bases in rows)
    for name in ("table.csv", "splice.csv", "new.csv", "test.csv"):
        (tmp_path / name).write_text(text)
    for name in ("2023.csv.gz", "2024.csv.gz"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    (tmp_path / "splice.data").write_text("".join(f"{dose > 0}, {bases}\n" for dose, bases in rows))
    for command in (["shard", "table.csv"], ["train"], *commands(page)):
        if command[0] not in ("search", "sites", "scan"):
            result = arbtree(*command)
            assert result.status == 0, (command, result.stderr)
