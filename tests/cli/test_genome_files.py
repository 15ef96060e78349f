"""Genomes and annotations as other programs write them, and those that fit only in part."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.commands.test_sites import SMALL, table
from tests.genomes import Genome

GENOME = Genome.made_up(("s1",), 100)  # each gene takes 130 bases
BASES = GENOME.sequences["s1"]
SHIFTED = replace(GENOME, sequences={"s1": BASES[:5200] + "A" + BASES[5200:]})  # after 40 genes


def rewrite(name, old, new, encoding="utf-8"):
    Path(name).write_text(Path(name).read_text().replace(old, new), encoding)


def test_two_cds_straight_under_a_gene_are_two_transcripts(arbtree):
    clean = table(arbtree, *SMALL.write())
    rows = ("gene", 1, 18, "g"), ("CDS", 1, 4, "a"), ("CDS", 15, 18, "a"), ("CDS", 1, 16, "b")
    lines = ["s1\t.\t{}\t{}\t{}\t.\t+\t0\tID={}".format(*cells) for cells in rows]
    Path("genes.gff3").write_text(lines[0] + "\n" + "".join(f"{line};Parent=g\n" for line in lines[1:]))
    assert table(arbtree, "genome.fa", "genes.gff3") == clean


@pytest.mark.parametrize("column", ["s1 Zea mays, 5% GC", ">s1 Zea mays, 5% GC", "s1 Zea", "chrs1 Zea mays"])
def test_an_annotation_may_name_a_sequence_by_its_header(arbtree, column):
    files = SMALL.write("{} Zea mays, 5% GC")
    clean = table(arbtree, *files)
    rewrite("genes.gff3", "s1\t", f"{column}\t")
    assert table(arbtree, *files, "--region", "s1") == clean


def test_whole_headers_match_where_their_first_words_are_alike(arbtree):
    files = Genome.made_up(("contig 1", "contig 2"), 2).write("{}")
    assert arbtree("sites", *files, "--name-field", 2, "--json").json["introns"] == 8


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_descriptions_may_be_in_another_encoding(arbtree, encoding):
    files = Genome.made_up(genes_each=3).write()
    clean = table(arbtree, *files)
    rewrite("genome.fa", "description", "Université", encoding)
    rewrite("genes.gff3", "=t0", "=gène;Note=5 µm")
    rewrite("genes.gff3", "=t2", "=géne")
    rewrite("genes.gff3", "=t4", "=gêne", encoding)
    assert table(arbtree, *files) == clean


def test_the_fit_is_judged_within_the_selected_part(arbtree):
    clean = table(arbtree, *GENOME.write(), "--region", "s1:1-5000")
    files = SHIFTED.write()
    assert "same assembly" in arbtree("sites", *files).error
    assert table(arbtree, *files, "--region", "s1:1-5000") == clean
    assert table(arbtree, *files, "--exclude", "s1:5001-") == clean


def test_a_part_that_does_not_fit_is_refused_though_most_of_its_sequence_does(arbtree):
    files = replace(GENOME, sequences={"s1": BASES[:11_440] + "A" + BASES[11_440:]}).write()
    assert arbtree("sites", *files).status == 0
    assert "only 0 of 24 introns" in arbtree("sites", *files, "--region", "s1:11,441-").error


def test_one_odd_intron_in_a_small_region_is_no_misfit(arbtree):
    files = replace(GENOME, sequences={"s1": BASES[:20] + "CC" + BASES[22:]}).write()
    assert arbtree("sites", *files, "--region", "s1:1-60", "--json").json["not_gt_ag_share"] == 1


def test_the_start_of_the_fungus_third_chromosome_fits(arbtree, data):
    files = [data / "genome" / f"umaydis.{ending}.gz" for ending in ("fa", "gff3")]
    options = "--name-field", 2, "--region", "chr03:1-500kb", "--negatives", 0.01, "--json"
    facts = arbtree("sites", *files, *options).json
    assert facts["introns"] == 71 and facts["not_gt_ag_share"] < 0.1


def test_genes_past_the_end_of_a_sequence_are_named_as_the_cause(arbtree):
    files = replace(GENOME, sequences={"s1": BASES[:5200]}).write()
    assert "past the end of 's1' (to base 12,990, and it has only 5,200)" in arbtree("sites", *files).error
    assert arbtree("sites", *files, "--region", "s1:1-5070", "--json").json["notes"] == []


@pytest.mark.parametrize("length", [12_985, 12_950])
def test_one_gene_past_the_end_is_noted(arbtree, length):
    files = replace(GENOME, sequences={"s1": BASES[:length]}).write()
    (note,) = arbtree("sites", *files, "--json").json["notes"]
    assert "past the end of 's1'" in note


def test_files_joined_without_a_line_break_are_told_so(arbtree):
    files = replace(SMALL, sequences={"s1": "ACGT>s2"}).write()
    assert "a line of its own" in arbtree("sites", *files).error
