import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import precision_recall_curve

from arbtree.splicing.thresholds import best_threshold
from arbtree.tree.trained import load_tree
from tests.cluster.faults import ON_OWN_DISKS
from tests.genomes import Genome, reverse_complement

GENOME = Genome.made_up()
TRAIN = "train", "--learner", "bayes", "--merge", "different"


@pytest.fixture
def model(arbtree):
    assert arbtree("sites", *GENOME.write(), "--shards", 4, "--width", 21).status == 0
    assert arbtree(*TRAIN).status == 0
    return "model.arb"


def parsed(bed):
    return [
        (name, int(start), int(end), kind, int(score), strand)
        for name, start, end, kind, score, strand in map(str.split, bed.splitlines())
    ]


def test_sites_are_sorted_and_read_gt_or_ag_on_their_strand(arbtree, model):
    lines = parsed(arbtree("scan", model, "genome.fa", "--min-probability", 0).output)
    assert lines == sorted(lines) and len(lines) == arbtree("show", "shards", "--json").json["rows"]
    for name, start, end, kind, _, strand in lines:
        cut = GENOME.sequences[name][start:end]
        assert (cut if strand == "+" else reverse_complement(cut)) == {"donor": "GT", "acceptor": "AG"}[kind]


def test_scores_are_those_of_predict_on_the_same_windows(arbtree, model):
    assert (
        arbtree(
            "sites", "genome.fa", "genes.gff3", "--width", 21, "--region", "s1:1-900", "-o", "s.csv"
        ).status
        == 0
    )
    header, *rows = (line.split(",") for line in arbtree("predict", model, "s.csv").output.splitlines())
    lines = parsed(arbtree("scan", model, "genome.fa", "--region", "s1:1-900", "--min-probability", 0).output)
    for (_, start, end, kind, score, strand), row in zip(lines, rows, strict=True):
        bases = GENOME.sequences["s1"]
        intron = bases[end:][:6] if (kind == "donor") == (strand == "+") else bases[:start][-6:]
        is_guarded = len(intron.replace("N", "")) < 6
        assert score == (0 if is_guarded else round(1000 * float(row[header.index(f"p_{kind}")])))


def test_the_default_threshold_finds_the_sites_about_as_it_promises(arbtree, model):
    result, true = arbtree("scan", model, "genome.fa"), GENOME.sites()
    donors = [
        (name, start, strand) for name, start, _, kind, _, strand in parsed(result.output) if kind == "donor"
    ]
    hits = sum(site in true for site in donors)
    promise = r"donors from .* precision of (\d+)% to (\d+)% and a recall of about (\d+)%"
    low, high, recall = map(int, re.search(promise, result.stderr).groups())
    assert low <= 100 * hits / len(donors) <= high and 200 * hits / len(true) == pytest.approx(recall, abs=10)
    assert hits > 0.45 * len(true)


def test_the_model_never_learns_from_the_rows_that_choose_its_threshold(arbtree, model):
    rows, tree = arbtree("show", "shards", "--json").json["rows"], load_tree(Path(model))
    assert tree.outline.rows == pytest.approx(0.96 * rows, rel=0.01)
    assert sum(threshold.positives for threshold in tree.thresholds) == pytest.approx(
        0.04 * len(GENOME.sites()), rel=0.4
    )


def test_the_threshold_has_the_best_f1_given_one_more_false_site():
    rng = np.random.default_rng(0)
    scores, weights = rng.random(500).round(2), rng.uniform(1, 5, 500)
    true = rng.random(500) < scores**3
    precision, recall, thresholds = precision_recall_curve(
        [*true, False], [*scores, 1], sample_weight=[*weights, weights[~true].mean()]
    )
    best = np.argmax(precision * recall / (precision + recall))
    threshold = best_threshold("donor", true, scores, weights)
    expected = thresholds[best], precision[best], recall[best]
    assert (threshold.probability, threshold.precision, threshold.recall) == pytest.approx(expected)


def test_a_sample_of_the_false_sites_does_not_flatter_the_precision():
    rng, true = np.random.default_rng(0), np.arange(4100) < 100
    weights, errors = np.where(true, 1, 20), []
    for _ in range(100):
        threshold = best_threshold("donor", true, norm.cdf(rng.normal(3 * true)), weights)
        hits, alarms = [100, 80_000] * norm.sf(norm.ppf(threshold.probability), [3, 0])
        errors.append(threshold.precision - hits / (hits + alarms))
    assert abs(np.mean(errors)) < 0.06


def test_the_promised_range_holds_the_precision_though_few_false_sites_were_sampled():
    rng, true = np.random.default_rng(0), np.arange(2150) < 150
    held = 0
    for _ in range(100):
        threshold = best_threshold("donor", true, norm.cdf(rng.normal(3 * true)), np.where(true, 1, 50))
        hits, false = [150, 100_000] * norm.sf(norm.ppf(threshold.probability), [3, 0])
        low, high = threshold.precision_range
        held += low <= hits / (hits + false) <= high
    assert held >= 95


def test_ranks_give_the_same_model_and_the_same_sites(arbtree, mpirun, model):
    assert mpirun(3, *TRAIN, "-o", "three.arb").status == 0
    assert Path("three.arb").read_bytes() == Path(model).read_bytes()
    assert mpirun(2, "scan", model, "genome.fa").output == arbtree("scan", model, "genome.fa").output


def test_bed_counts_from_zero_and_names_a_sequence_by_its_first_word(arbtree):
    files = Genome({"s1": "CCAGgtaaatttagGCCC"}, [("s1", "+", [(1, 4), (15, 18)])]).write("{} test contig")
    assert arbtree("sites", *files).status == arbtree(*TRAIN).status == 0
    result = arbtree("scan", "model.arb", "genome.fa")
    assert [line[:4] for line in parsed(result.output)] == [("s1", 4, 6, "donor"), ("s1", 12, 14, "acceptor")]
    assert "too few" in result.stderr


def test_only_an_earlier_scan_is_replaced(arbtree, model):
    arguments = "scan", model, "genome.fa", "-o"
    assert arbtree(*arguments, "sites.bed.gz").status == arbtree(*arguments, "sites.bed.gz").status == 0
    Path("peaks.bed").write_text("s1\t1\t9\tpeak\t0\t+\n")
    assert "--force" in arbtree(*arguments, "peaks.bed").error


def test_a_model_of_another_alignment_is_refused_whatever_its_classes_are_called(arbtree, data):
    GENOME.write()
    text = (data / "splice" / "splice.csv").read_text()
    renamed = text.replace(",EI\n", ",donor\n").replace(",IE\n", ",acceptor\n").replace(",N\n", ",neither\n")
    for table, cause in ((text, "it has EI, IE, N"), (renamed, "GT or AG in their middle")):
        Path("splice.csv").write_text(table)
        assert arbtree(*TRAIN, "splice.csv", "--shards", 1).status == 0
        assert cause in arbtree("scan", "model.arb", "genome.fa", "--min-probability", 0.5).error


def test_show_draws_a_logo_for_each_kind_of_site(arbtree, model):
    assert arbtree("show", model, "--plot", "model.svg").status == 0
    drawing = Path("model.svg").read_text()
    assert (
        "<!-- donor -->" in drawing and "<!-- acceptor -->" in drawing and "<!-- neither -->" not in drawing
    )


def test_a_new_process_scans_with_a_pipeline(arbtree, mpirun, model):
    assert arbtree("baseline", "--learner", "composition(k=1) | bayes").status == 0
    assert "\tdonor\t" in mpirun(1, "scan", "baseline.arb", "genome.fa").output


def test_a_searched_model_scans_too_though_its_leader_had_only_its_own_shards(arbtree, mpirun, model):
    for rank, others in enumerate(["*[23].h5", "*[01].h5"]):
        shutil.copytree("shards", f"disk{rank}/shards", ignore=shutil.ignore_patterns(others))
    assert mpirun(2, "search", "--trials", 1, "--scheme", "bayes", program=ON_OWN_DISKS).output
    assert arbtree("scan", "disk0/best.arb", "genome.fa", "--min-probability", 0).output


def test_a_name_field_names_the_regions_and_the_lines(arbtree, model):
    plain = arbtree("scan", model, "genome.fa", "--region", "s1").output
    GENOME.write("fungus:{}:1")
    assert "--name-field" in arbtree("scan", model, "genome.fa", "--region", "s1").error
    assert plain and arbtree("scan", model, "genome.fa", "--region", "s1", "--name-field", 2).output == plain


def test_a_site_whose_intron_is_out_of_sight_is_never_called(arbtree, model):
    ends = {"donor": "CCCCCCCCCCGTAAGT", "acceptor": "TTTTCAGCCCCCCCCCC"}
    cut = [*ends.values(), *map(reverse_complement, ends.values())]
    Path("cut.fa").write_text("".join(f">{bases}\n{bases}\n" for bases in cut))
    Path("whole.fa").write_text("".join(f">{bases}\nTTTT{bases}AAAA\n" for bases in cut))

    def names(file, least):
        return {line[0] for line in parsed(arbtree("scan", model, file, "--min-probability", least).output)}

    assert names("cut.fa", 0) == names("whole.fa", 1e-30) == set(cut)
    assert names("cut.fa", 1e-30) == {cut[0], cut[2]}  # by the AG within their intron


def test_a_gene_with_no_call_leads_to_its_scores(arbtree, model):
    Path("gene.fa").write_text(">gene\nCCCCCCCCCCGTCCCCCCCCCC\n")
    result = arbtree("scan", model, "gene.fa")
    assert result.output == "" and "--min-probability 0" in result.stderr


def test_the_genome_may_be_piped_into_one_process(arbtree, mpirun, model):
    assert "Save it as a file" in mpirun(2, "scan", model, "-").error
    command = sys.executable, "-m", "arbtree", "scan", model, "-"
    piped = subprocess.check_output(command, input=gzip.compress(Path("genome.fa").read_bytes()))
    assert piped.decode() == arbtree("scan", model, "genome.fa").output


def test_bed_is_not_written_under_another_formats_name(arbtree, model):
    assert "only BED" in arbtree("scan", model, "genome.fa", "-o", "sites.gff3").error


def test_the_wrong_kind_of_input_is_told_which_command_to_use(arbtree, model):
    assert "`arbtree scan`" in arbtree("predict", model, "genome.fa").error
    assert "order of the arguments" in arbtree("scan", "genome.fa", model).error
    assert arbtree("sites", "genome.fa", "genes.gff3", "--width", 30, "-o", "wide").status == 0
    assert "--width 21" in arbtree("evaluate", model, "wide").error
