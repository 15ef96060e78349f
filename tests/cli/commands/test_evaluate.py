import csv
import io
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

pytestmark = pytest.mark.usefixtures("doses")


def test_the_figures_are_scikit_learn_s_for_the_predictions(arbtree, doses):
    truth = [row["y"] for row in csv.DictReader(io.StringIO(doses.read_text()))]
    rows = list(csv.DictReader(io.StringIO(arbtree("predict", "model.arb", doses).output)))
    predicted, low = [row["prediction"] for row in rows], [float(row["p_low"]) for row in rows]
    scores = arbtree("evaluate", "model.arb", doses, "--json").json
    assert (scores["rows"], scores["classes"]) == (400, ["high", "low"])
    assert scores["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, low))
    assert scores["per_class"]["low"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, low))


def test_a_class_that_is_rare_by_weight_leads_the_report(arbtree):
    Path("rare.csv").write_text("dose,pet,row_weight,y\n99,cat,1,high\n1,cat,500,low\n")
    assert "average precision" in arbtree("evaluate", "model.arb", "rare.csv").output.splitlines()[0]
    assert arbtree("evaluate", "model.arb", "doses.csv").output.startswith("rows")


def test_labels_that_the_model_lacks_count_as_errors(arbtree):
    header, *lines = Path("doses.csv").read_text().splitlines()
    Path("new.csv").write_text("\n".join([header, *lines, *["x,5,cat,medium"] * 400]))
    known, result = (arbtree("evaluate", "model.arb", name, "--json") for name in ("doses.csv", "new.csv"))
    assert result.json["accuracy"] == known.json["accuracy"] / 2 and "medium (400)" in result.stderr


def test_data_with_none_of_the_model_s_labels_is_refused(arbtree):
    Path("new.csv").write_text("dose,pet,y\n1,cat,0\n99,cat,1\n")
    assert "high, low" in arbtree("evaluate", "model.arb", "new.csv").error


def test_the_plot_names_each_class_with_its_average_precision(arbtree):
    scores = arbtree("evaluate", "model.arb", "shards", "--json", "--plot", "curves.svg").json
    assert f"low ({scores['per_class']['low']['average_precision']:.3f})" in Path("curves.svg").read_text()


def test_ranks_give_the_same_report_once(arbtree, mpirun):
    command = "evaluate", "model.arb", "shards", "--json"
    assert mpirun(3, *command).output == arbtree(*command).output


def test_scores_on_what_may_be_the_training_rows_get_a_note(arbtree, doses):
    assert "flatter" in arbtree("evaluate", "model.arb", doses).stderr
    Path("new.csv").write_text("dose,pet,y\n1,cat,low\n")
    assert "flatter" not in arbtree("evaluate", "model.arb", "new.csv").stderr


def test_predicting_at_a_listed_threshold_gives_its_precision_and_recall(arbtree, doses):
    header, *lines = arbtree("evaluate", "model.arb", doses, "--thresholds", "low").output.splitlines()
    is_low = np.array([line.endswith("low") for line in doses.read_text().splitlines()[1:]])
    assert header == "threshold\tflagged\tprecision\trecall" and lines[-1].endswith("\t1") and len(lines) > 5
    for threshold, *figures in (line.split("\t") for line in lines[::2]):
        rows = arbtree("predict", "model.arb", doses, "--threshold", f"low={threshold}").output.splitlines()
        flagged = np.array([",low," in row for row in rows[1:]])
        expected = flagged.sum(), is_low[flagged].mean(), flagged[is_low].mean()
        assert [*map(float, figures)] == pytest.approx(expected, abs=1e-5)
    assert "are high, low" in arbtree("evaluate", "model.arb", doses, "--thresholds", "Lo").error
    assert "like yes=0.3" in arbtree("predict", "model.arb", doses, "--threshold", "0.3").error
