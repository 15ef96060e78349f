import csv
import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from arbtree.data.rows import concatenate
from arbtree.data.store import ShardFolder
from arbtree.splicing import stretches
from tests.genomes import Genome, reverse_complement

GENOME = Genome.made_up()
SMALL = Genome({"s1": "CCAGgtaaatttagGCCC"}, [("s1", "+", [(1, 4), (15, 18)])])


def table(arbtree, *arguments):
    assert arbtree("sites", *arguments, "-o", "sites.csv").output == ""
    return list(csv.DictReader(Path("sites.csv").read_text().splitlines()))


def files_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("width", [4, 11, 60])
def test_every_gt_and_ag_of_either_strand_gets_its_window_and_label(arbtree, monkeypatch, width):
    monkeypatch.setattr(stretches, "_WINDOW_BASES", 64 * 1001)
    expected, true = [], GENOME.sites()
    for name, bases in GENOME.sequences.items():
        padded, before = "N" * width + bases + "N" * width, (width - 2) // 2
        for place in range(len(bases)):
            forward = padded[width + place - before :][:width]
            reverse = reverse_complement(padded[place + 2 + before :][:width])
            for strand, window in (("+", forward), ("-", reverse)):
                if window[before : before + 2] in ("GT", "AG"):
                    label = true.get((name, place, strand), "neither")
                    expected.append(
                        {"site": f"{name}:{place + 1}:{strand}", "sequence": window, "class": label}
                    )
    assert table(arbtree, *GENOME.write(), "--width", width) == expected


def test_soft_masked_bases_count_as_upper_case(arbtree):
    true = [
        tuple(row.values())
        for row in table(arbtree, *SMALL.write(), "--width", 6)
        if row["class"] != "neither"
    ]
    assert true == [("s1:5:+", "AGGTAA", "donor"), ("s1:13:+", "TTAGGC", "acceptor")]


def test_a_fasta_from_windows_with_ambiguous_bases_reads_as_a_clean_one(arbtree):
    clean = table(arbtree, *replace(SMALL, sequences={"s1": "CCAGGTANNTTTAGGCCC"}).write())
    Path("genome.fa").write_bytes(
        gzip.compress(b"\xef\xbb\xbf> s1 caf\xc3\xa9\r\nCCAGg\r\n\r\nuaRy tttagGCCC \r\n")
    )
    assert table(arbtree, "genome.fa", "genes.gff3") == clean


@pytest.mark.parametrize("ending", ["tsv.gz", "parquet"])
def test_shards_hold_what_sharding_the_table_gives(arbtree, ending):
    arguments = "sites", *GENOME.write(), "--negatives", 0.25
    assert arbtree(*arguments).status == arbtree(*arguments, "-o", f"sites.{ending}").status == 0
    assert arbtree("shard", f"sites.{ending}", "-o", "again").status == 0
    direct, again = (
        concatenate([ShardFolder(Path(name)).read(at) for at in range(32)]) for name in ("shards", "again")
    )
    for field in ("packed", "labels", "weights", "ids"):
        assert np.array_equal(getattr(direct, field), getattr(again, field))


def test_sampled_negatives_weigh_about_as_much_as_all(arbtree):
    whole, sample = table(arbtree, *GENOME.write()), table(arbtree, *GENOME.write(), "--negatives", 0.25)
    assert list(sample[0]) == ["site", "sequence", "row_weight", "class"]
    assert sum(row["class"] != "neither" and row["row_weight"] == "1" for row in sample) == len(
        GENOME.sites()
    )
    assert sum(float(row["row_weight"]) for row in sample) == pytest.approx(len(whole), rel=0.05)


def test_regions_that_meet_or_overlap_give_each_site_once(arbtree):
    files = GENOME.write()
    first = table(arbtree, *files, "--region", "s2:1-1,021")
    rest = table(arbtree, *files, "--region", "s1", "--region", "s2:2000-", "--region", "s2:1022-3000")
    assert first + rest == table(arbtree, *files)


def test_a_region_and_its_exclusion_share_no_site_and_a_cut_gene_is_noted(arbtree):
    files = GENOME.write()
    tested, learned = (table(arbtree, *files, option, "s2:1-1000") for option in ("--region", "--exclude"))
    assert tested + learned == table(arbtree, *files)
    assert arbtree("sites", *files, "--exclude", "s2:1-1000", "--json").json["notes"][0].endswith("a gene: 1")


def test_a_stretch_with_no_candidate_gives_no_row(arbtree):
    gap = Genome({"gap": "N" * 9, **SMALL.sequences}, [("gap", "+", [(1, 9)]), *SMALL.genes])
    assert len(table(arbtree, *gap.write())) == arbtree("sites", *gap.write(), "--json").json["rows"] == 3
    assert arbtree("baseline", "--learner", "bayes", "-o", "model.arb").status == 0
    assert arbtree("scan", "model.arb", "genome.fa", "--min-probability", 0).output.count("\n") == 3


def test_ranks_write_the_same_files(arbtree, mpirun):
    arguments = "sites", *GENOME.write()
    assert (
        mpirun(3, *arguments, "--shards", 2, "--json").json
        == arbtree(*arguments, "--shards", 2, "-o", "one", "--json").json
    )
    assert files_of("shards") == files_of("one")
    assert mpirun(2, *arguments, "-o", "two.csv").status == arbtree(*arguments, "-o", "one.csv").status == 0
    assert Path("two.csv").read_bytes() == Path("one.csv").read_bytes()


def test_names_that_differ_in_chr_are_matched_with_a_note(arbtree):
    facts = arbtree("sites", *SMALL.write("chr{}"), "--region", "s1", "--json").json
    assert facts["introns"] == 1 and "'chrs1' with 's1'" in facts["notes"][0]


def test_a_chromosomes_number_matches_with_or_without_zeros_in_front(arbtree):
    genome = Genome.made_up(("2", "10", "20"), 1)
    facts = arbtree("sites", *genome.write("Chr{:0>2}"), "--region", "chr2,10", "--json").json
    assert (facts["sequences"], facts["introns"]) == (2, 4)


def test_a_sequence_whose_field_is_lacking_or_taken_keeps_its_first_word(arbtree):
    files = SMALL.write("NC_1 chromosome {}")
    with Path("genome.fa").open("a") as file:
        file.write(">NT_1 chromosome s1 unlocalized\nGT\n>NT_2\nGT\n")
    facts = arbtree("sites", *files, "--name-field", 3, "--json").json
    assert facts["introns"] == 1 and facts["notes"][0].endswith("(2): 'NT_1', 'NT_2'")


@pytest.mark.parametrize("region", ["s2:1000..2500", "s2: 1,000 - 2,500", "s2:1k-2.5 kb", "s2:0.001Mb–2500"])
def test_a_region_may_be_typed_as_browsers_and_papers_have_it(arbtree, region):
    files = GENOME.write()
    assert table(arbtree, *files, "--region", region) == table(arbtree, *files, "--region", "s2:1000-2500")


@pytest.mark.parametrize("turn", [3, 9, 14])
def test_a_gene_may_cross_the_origin_of_a_circle(arbtree, turn):
    bases = SMALL.sequences["s1"]
    exons = [(19 - turn, 22 - turn), (33 - turn, 36 - turn)]
    files = Genome({"s1": bases[turn:] + bases[:turn]}, [("s1", "+", exons)]).write()
    with Path("genes.gff3").open("a") as file:
        file.write("s1\t.\tregion\t1\t18\t.\t+\t.\tID=s1;Is_circular=true\n")
    true = {row["class"]: row["site"] for row in table(arbtree, *files) if row["class"] != "neither"}
    assert true == {"donor": f"s1:{(5 - turn) % 18}:+", "acceptor": f"s1:{(13 - turn) % 18}:+"}


def test_swapped_files_are_told_apart(arbtree):
    assert "Name the genome first" in arbtree("sites", *reversed(SMALL.write())).error


def test_other_names_are_shown_and_can_be_mapped(arbtree):
    files = SMALL.write("NC_0001.1")
    message = arbtree("sites", *files).error
    assert "NC_0001.1" in message and "s1" in message and "--aliases" in message
    Path("names").write_text("# ucsc\trefseq\ns1\tNC_0001.1\n")
    assert arbtree("sites", *files, "--aliases", "names", "--json").json["introns"] == 1


def test_sequences_with_no_gene_are_left_out_and_counted(arbtree):
    facts = arbtree(
        "sites",
        *replace(SMALL, sequences={**SMALL.sequences, "bare": "GT" * 9, "other": "N"}).write(),
        "--json",
    ).json
    assert facts["sequences_left_out"] == 2 and facts["rows"] == 3


def test_a_sequence_that_its_genes_do_not_fit_is_left_out(arbtree):
    genome = Genome.made_up(tuple("abcdefgh"), 20)
    shifted = replace(genome, sequences={**genome.sequences, "h": "A" + genome.sequences["h"]})
    facts = arbtree("sites", *shifted.write(), "--json").json
    assert (facts["introns"], facts["sequences_left_out"]) == (7 * 40, 1) and "'h'" in facts["notes"][0]


@pytest.mark.parametrize(
    ("fasta", "options", "cause"),
    [
        (">s1\nACCAGGTAAATTTAGGCCC\n", [], "the same assembly"),
        (">s1\nCCAGGT\n", [], "the same assembly"),
        (">s1\nMEELK\n", [], "'E' at base 2"),
        (">s1\nAC\n>s1 again\nGT\n", [], "two sequences named 's1'"),
        (">s1\nAC\n>chrs1\nGT\n", [], "Both 's1' and 'chrs1'"),
        ("ACGT\n", [], "is not FASTA"),
        ("", [], "has no sequences"),
        (None, ["--region", "s9"], "no sequence 's9'"),
        (None, ["--region", "s1:19-30"], "only 18 bases"),
        (None, ["--region", "s1:0-9"], "at least 1"),
        (None, ["--region", "s1:1-3"], "Select more"),
        (None, ["--negatives", "nan"], "is no number"),
        (None, ["-o", "sites.csv", "--shards", "2"], "is a table"),
        (None, ["-o", "-"], "standard output"),
        (None, ["-o", "genome.fa", "--force"], "replace the input"),
    ],
)
def test_bad_input_gets_its_cause_and_no_output(arbtree, fasta, options, cause):
    files = SMALL.write()
    if fasta is not None:
        Path("genome.fa").write_text(fasta)
    assert cause in arbtree("sites", *files, *options).error
    assert {path.name for path in Path().iterdir()} == set(files)


def test_chr19_gives_its_known_counts(arbtree, data):
    files = (data / "genome" / f"human-chr19.{ending}.gz" for ending in ("fa", "gff3"))
    facts = arbtree("sites", *files, "--json").json
    counts = [facts[key] for key in ("introns", "donors", "acceptors", "rows")]
    assert counts == [20_204, 15_908, 15_702, 14_708_975]
    assert (facts["classes"]["donor"], facts["classes"]["acceptor"]) == (15_208, 15_431)


def test_the_message_on_the_fungus_leads_to_a_working_run(arbtree, data):
    files = [data / "genome" / f"umaydis.{ending}.gz" for ending in ("fa", "gff3")]
    assert "Add --name-field 2 " in arbtree("sites", *files).error
    facts = arbtree("sites", *files, "--name-field", 2, "--negatives", 0.01, "--json").json
    assert facts["introns"] > 2500 and facts["not_gt_ag_share"] < 0.06
