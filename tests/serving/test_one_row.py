from datetime import date, datetime

import numpy as np
import pandas
import pytest

from arbtree.errors import UserError
from arbtree.serving.one_row import RowScorer
from arbtree.serving.predictor import Predictor


def as_a_table(tree, row):
    """Two rows, so that it takes the path of batches."""
    probabilities, warnings = Predictor(tree).score({name: [cell] * 2 for name, cell in row.items()})
    return probabilities[:1].tolist(), len(warnings)


@pytest.mark.parametrize("learner", ["ensembles", "boost(rounds=8)", "forest(trees=3)", "bayes"])
def test_a_row_gets_the_same_bits_as_in_a_batch(frame, trained, ensembles, learner):
    tree = ensembles if learner == "ensembles" else trained("--learner", learner)
    rows, scorer = frame[:200].copy(), RowScorer(tree)
    rows.loc[:99, "dose"] = tree.schema.columns[0].edges[::2][:100]
    alone = np.vstack([scorer.score(row)[0] for row in rows.to_dict("records")])
    assert alone.tolist() == Predictor(tree).score(rows)[0].tolist()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("dose", [None, -999, "1.25", "NA", np.inf, np.float32(0.1), pandas.NA, 2**60]),
        ("pet", ["yak", " pet 7 ", "", "?", 7, np.str_("Pet 8")]),
        ("shop", ["s399", "S41", "new", None]),
        ("insured", [True, False, "No", 1]),
        ("day", [date(2022, 3, 1), datetime(2021, 1, 1, 12), "2022/03/01", pandas.NaT]),
        ("day", [pandas.Timestamp("2021-06-01 01:00+02:00")]),
        ("dna", ["acgu" * 6, " " + "ACGG" * 6, "AC-G" * 6]),
    ],
)
def test_an_unusual_cell_is_read_as_in_a_table(frame, trained, name, cells):
    tree = trained("--learner", "linear")  # whose answer changes with any attribute, and any exact number
    scorer, usual = RowScorer(tree), frame.dropna().iloc[0].to_dict()
    for cell in cells:
        probabilities, warnings = scorer.score(row := usual | {name: cell})
        assert (probabilities.tolist(), len(warnings)) == as_a_table(tree, row), cell


@pytest.mark.parametrize(("name", "cell"), [("dose", "much"), ("day", "2021-13-45"), ("dna", "ACGT")])
def test_a_bad_cell_is_refused_by_its_column(frame, ensembles, name, cell):
    with pytest.raises(UserError, match=f"column '{name}'"):
        Predictor(ensembles).score(frame.iloc[0].to_dict() | {name: cell})


def test_one_row_in_any_form_reads_no_table(frame, ensembles, monkeypatch):
    rows, predictor = frame.dropna().drop(columns="y")[:2], Predictor(ensembles)
    expected, row = predictor.score(rows)[0][:1].tolist(), rows.iloc[0].to_dict()
    shouted = {name.upper(): cell for name, cell in row.items()}
    assert predictor.score(shouted)[0].tolist() == expected
    monkeypatch.delattr(Predictor, "_open")
    for data in (row, [row], [[*row.values()]], rows[:1], rows[:1].to_numpy()):
        assert predictor.score(data)[0].tolist() == expected
