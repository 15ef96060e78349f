import io
import math
import sys

import numpy as np
import pytest

from arbtree.cli.output import report

ROWS = [["日本", 1200, 0.5], ["a\tb\x1b[2J", np.int64(7), math.nan]]


def test_a_table_in_a_pipe_is_tsv_whatever_its_cells_hold(capsys):
    report.table(["name", "rows", "share"], ROWS)
    assert capsys.readouterr().out == "name\trows\tshare\n日本\t1200\t0.5\na\\tb\\x1b[2J\t7\t\n"


def test_a_table_on_a_terminal_is_aligned(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    report.table(["name", "rows", "share"], ROWS)
    assert capsys.readouterr().out.splitlines() == [
        "name          rows   share",
        "日本         1,200  0.5000",
        "a\\tb\\x1b[2J      7       -",
    ]


def test_json_has_null_for_what_is_not_defined(capsys):
    report.as_json({"shares": np.array([0.5, math.nan])})
    assert capsys.readouterr().out == '{"shares": [0.5, null]}\n'


def test_progress_in_a_batch_log_is_plain_lines_from_the_leader_alone(capsys, monkeypatch):
    monkeypatch.setattr(report, "LOG_SECONDS", 0)
    for role in (report.as_leader, report.as_follower):
        with role(), report.progress("fitting", 4) as advance:
            advance(1)
    assert capsys.readouterr() == ("", "fitting: 25% after 0 s\n")


def test_a_progress_bar_takes_no_markup_from_its_text(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with report.as_leader(), report.progress("[/bold].csv", 4) as advance:
        advance(1)
    assert "[/bold].csv" in capsys.readouterr().err


def test_a_long_fact_is_broken_between_words_on_a_terminal_alone(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    fact = "'age', 'hours-per-week', 'zip'"
    assert report.hanging("all  ", fact, io.StringIO()) == f"all  {fact}"
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert report.hanging("all  ", fact, sys.stderr) == "all  'age', 'hours-per-week',\n     'zip'"


@pytest.mark.parametrize(("columns", "shown"), [("80", ["name", "rows", "share"]), ("15", ["name", "share"])])
def test_a_narrow_terminal_loses_the_spare_columns_that_do_not_fit(capsys, monkeypatch, columns, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", columns)
    show = report.running_table(["name", "rows", "share"], optional=["rows", "share"])
    show({"name": "a", "rows": 1, "share": 0.5})
    assert capsys.readouterr().out.splitlines()[0].split() == shown
