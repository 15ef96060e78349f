"""Two promises, tried on generated tables. ARBTREE_EXAMPLES sets how many, for a longer search."""

import csv
import io
import os
import re
import shlex
import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random

import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from arbtree import load

# Each example writes its files anew, so they can share a folder.
quick = settings(
    max_examples=int(os.environ.get("ARBTREE_EXAMPLES", 25)), suppress_health_check=list(HealthCheck)
)
ODD_TEXTS = ["NA", "None", "é", "a,b", 'say "hi"', "two\nlines", "=1+1", "-", "1.250", "1,2", "A", "a", "x;y"]


def day(draw):
    return date(2019, 12, 20) + timedelta(draw % 90)


# Each takes a whole number, and gives a value and its spelling in a text file.
KINDS = {
    "whole": lambda draw: (draw % 50 - 9, str(draw % 50 - 9)),
    "point": lambda draw: (draw / 8, str(draw / 8)),
    "three places": lambda draw: (1 + draw % 16 / 8, f"{1 + draw % 16 / 8:.3f}"),
    "comma": lambda draw: (draw / 4, f"{draw / 4:.2f}".replace(".", ",")),
    "exponent": lambda draw: (draw * 1e3, f"{draw}e3"),
    "money": lambda draw: (draw * 7.5, f"${draw * 7.5:,.2f}"),
    "percent": lambda draw: (draw % 100 / 100, f"{draw % 100}%"),
    "weight": lambda draw: (draw / 2, f"{draw / 2} kg"),
    "iso date": lambda draw: (day(draw), str(day(draw))),
    "day first": lambda draw: (day(draw), f"{day(draw):%d/%m/%Y}"),
    "month first": lambda draw: (day(draw), f"{day(draw):%m/%d/%Y}"),
    "boolean": lambda draw: (draw % 2 == 1, str(draw % 2 == 1)),
    "flag": lambda draw: (draw % 2 == 1, str(draw % 2)),
    "few": lambda draw: (["cat", "dog", "emu"][draw % 3],) * 2,
    "many": lambda draw: (f"shop {draw % 400}",) * 2,
    "code": lambda draw: (f"{draw % 7:0{1 + draw % 3}}",) * 2,
    "odd": lambda draw: (ODD_TEXTS[draw % len(ODD_TEXTS)],) * 2,
}


@dataclass(frozen=True)
class Cells:
    """A table, as its values and as their spellings."""

    columns: dict[str, list[tuple[object, str]]]

    def __getitem__(self, rows):
        return Cells({name: cells[rows] for name, cells in self.columns.items()})

    def frame(self):
        return pa.table({name: [value for value, _ in cells] for name, cells in self.columns.items()})

    def save(self, name):
        if name.endswith(".parquet"):
            parquet.write_table(self.frame(), name)
        else:
            rows = zip(*([text for _, text in cells] for cells in self.columns.values()), strict=True)
            write_rows(name, [self.columns, *rows])
        return name


def write_rows(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def generated(kinds, rows, gaps, random):
    """The class goes by every column, so that a model's answers show how each was read."""
    draws = {kind: [random.randrange(1200) for _ in range(rows)] for kind in kinds}
    columns = {
        kind: [(None, "") if random.random() < gaps else KINDS[kind](draw) for draw in draws[kind]]
        for kind in kinds
    }
    votes = [sum(draw % 2 + draw // 600 for draw in row) for row in zip(*draws.values(), strict=True)]
    labels = ["yes" if vote > len(kinds) else "no" for vote in votes[2:]]
    return Cells({**columns, "y": [(label, label) for label in ["yes", "no", *labels]]})


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_table_its_shards_and_its_frame_get_the_same_answers(arbtree):
    outcomes = Counter()

    def answers(data):
        rows = read_rows(arbtree("predict", "model.arb", data).output)
        return [float(row["p_yes"]) for row in sorted(rows, key=lambda row: int(row.get("row", 0)))]

    def with_remedies(command, check):
        """Runs the command and then `check`, and follows the advice of a refusal by either."""
        for _ in range(6):
            result = arbtree(*command)
            if not (result := result if result.status else check()).status:
                return
            advice = re.search(r"shard it again with (.*)\.$|Add (--date-format '.*?')", result.error)
            assert advice, result.error
            command += shlex.split(advice[1] or advice[2])
            outcomes["refused"] += 1
        raise AssertionError(f"{command} is still refused: {result.error}")

    @quick
    @given(
        kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4, unique=True),
        sizes=st.tuples(st.sampled_from([60, 700]), st.sampled_from([12, 60, 700])),
        gaps=st.sampled_from([0, 0.15]),
        source=st.sampled_from(["old.csv", "old.parquet"]),
        seed=st.integers(0, 99),
    )
    def check(kinds, sizes, gaps, source, seed):
        old, new = (generated(kinds, rows, gaps, Random(seed + 100 * n)) for n, rows in enumerate(sizes))
        vouched = [f"--categorical={kind}" for kind in kinds if kind in ("code", "many")]
        training = "baseline", old.save(source), "--learner", "bayes", "-o", "model.arb", *vouched
        assert arbtree(*training).output
        expected = answers(new.save("new.parquet"))
        with warnings.catch_warnings(action="ignore"):
            assert load("model.arb").predict_proba(new.frame().to_pandas())[:, 1].tolist() == expected
        for row in (0, 5):
            assert answers(new[row : row + 1].save("one.parquet")) == [expected[row]]
        sources = ["new.parquet"]
        if source == "old.csv" or not {"day first", "month first", "weight"} & set(kinds):
            sources.append(new.save("new.csv"))
            assert answers("new.csv") == expected
            for row in (0, 5):
                assert answers(new[row : row + 1].save("one.csv")) == [expected[row]]
        for name in sources:
            with_remedies(["shard", name, "--shards", 2], lambda: arbtree("predict", "model.arb", "shards"))
            assert answers("shards") == expected
            outcomes["answered"] += 1

    check()
    assert outcomes["refused"] < outcomes["answered"] / 2, outcomes


NOTES = st.sampled_from(["", "plain", '5" pipe', '"quoted"', "a,b", "two\nlines", "gap\n\nbelow", "#1", " "])
ROWS = st.one_of(
    st.tuples(
        NOTES, st.sampled_from(["", "1", "2.5"]), st.sampled_from("012"), st.sampled_from(["", "a", "b"])
    ),
    st.just(("", "", "", "")),
)


@quick
@given(
    rows=st.lists(ROWS, max_size=12),
    place=st.integers(0, 12),
    name=st.sampled_from(["table.csv", "table.tsv", "table.parquet"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_rows_in_are_rows_out_and_rows_reported_as_left_out(arbtree, rows, place, name, quoting, line_end):
    rows = [*rows[:place], ("first", "1", "1", "a"), ("second", "2", "1", "b"), *rows[place:]]
    header = "note", "x", "row_weight", "y"
    if name.endswith(".parquet"):
        parquet.write_table(pa.table(list(zip(*rows, strict=True)), header), name)
    else:
        separator = "\t" if name.endswith(".tsv") else ","
        write_rows(name, [header, *rows], delimiter=separator, quoting=quoting, lineterminator=line_end)
    usable = sum(bool(label) and weight != "0" for _, _, weight, label in rows)

    summary = arbtree("shard", name, "--id", "note", "--numeric", "x", "--json").json
    assert (summary["rows"], sum(summary["rows_left_out"].values())) == (usable, len(rows) - usable)
    assert arbtree("baseline", "shards", "--learner", "bayes", "-o", "model.arb").output

    predicted = read_rows(arbtree("predict", "model.arb", name).output)
    assert [row["note"].strip() for row in predicted] == [note.strip() for note, *_ in rows]
    assert len(read_rows(arbtree("predict", "model.arb", "shards").output)) == usable

    scored = arbtree("evaluate", "model.arb", name, "--json")
    reported = re.findall(r"\((\d+)\)", "".join(re.findall(r"rows were left out: .*", scored.stderr)))
    assert (scored.json["rows"], sum(map(int, reported))) == (usable, len(rows) - usable)
