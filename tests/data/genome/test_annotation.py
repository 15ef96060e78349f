import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.genome.annotation import parse_annotation, read_annotation
from arbtree.errors import UserError


def row(kind="exon", first=1, last=4, attributes="Parent=t", strand="+", name="s"):
    return f"{name}\tsource\t{kind}\t{first}\t{last}\t.\t{strand}\t.\t{attributes}\n"


def introns(*lines):
    return {name: table.tolist() for name, table in parse_annotation(lines, "genes").introns.items()}


DIALECTS = [
    ("exon", "ID=e{number};Parent=transcript:{name};Note=a%3Bb"),
    ("exon", "gene_id=g; Parent={name};transcript_id=other{number}"),
    ("exon", 'gene_id "g"; transcript_id "{name}"; exon_number {number};'),
    ("exon", 'gene_id "{name}"; transcript_id "unknown_transcript_1";'),
    ("exon", 'gene_id "g"; ref_transcript_id "r{number}"; transcript_id "{name}"'),
    ("exon", 'name "{name}"; transcriptId 7'),
    ("CDS", "ID=cds-{name};Name=n{number}"),
    ("CDS", "transcript_id {name}"),
    ("SO:0000147", "Parent={name}"),
    ("SO:0000204", "Parent={name}"),
    ("Internal", "{name}"),
    ("exon", '"Parent={name};Note=saved by a spreadsheet, row {number}"'),
    ('"exon"', '"gene_id ""g""; transcript_id ""{name}"";"'),
]
pieces = st.lists(st.tuples(st.integers(1, 80), st.integers(0, 12)), min_size=1, max_size=6)


@pytest.mark.parametrize(("kind", "attributes"), DIALECTS)
@given(st.lists(st.tuples(st.sampled_from("+-"), pieces), min_size=1, max_size=4), st.randoms())
def test_introns_are_the_uncovered_runs_of_each_transcript_in_any_order(kind, attributes, transcripts, rng):
    lines, expected = [], set()
    for index, (strand, exons) in enumerate(transcripts):
        covered = bytearray(b"." * 100)
        for first, more in exons:
            covered[first - 1 : first + more] = b"x" * (more + 1)
            text = attributes.format(name=f"t{index}", number=len(lines))
            lines.append(row(kind, first, first + more, text, strand))
        expected |= {(*gap.span(), strand == "-") for gap in re.finditer(rb"(?<=x)\.{4,}(?=x)", covered)}
    rng.shuffle(lines)
    assert introns(*lines) == {"s": sorted(map(list, expected))}


@given(st.lists(st.tuples(st.integers(0, 8), st.text() | st.integers().map(str)), max_size=3))
def test_a_garbled_row_is_read_or_refused_with_a_message(changes):
    cells = row(first=15, last=18).split("\t")
    for column, text in changes:
        cells[column] = text
    try:
        found = introns(row(), "\t".join(cells))
    except UserError as error:
        assert str(error).startswith("genes, line 2: ")
    else:
        assert all(0 < start <= stop - 4 for table in found.values() for start, stop, _ in table)


def test_an_exon_belongs_to_each_of_its_parents():
    lines = row(attributes="Parent=a,b"), row("exon", 15, 18, "Parent=a"), row("exon", 25, 28, "Parent=b")
    assert introns(*lines) == {"s": [[4, 14, 0], [4, 24, 0]]}


def test_without_exons_a_split_stop_codon_and_utrs_still_give_introns():
    lines = row("5UTR", 1, 4), row("CDS", 11, 19), row("stop_codon", 20, 20), row("stop_codon", 31, 32)
    assert introns(*lines) == {"s": [[4, 10, 0], [20, 30, 0]]}


def test_one_name_on_two_sequences_is_two_transcripts():
    assert introns(row(name="X"), row("exon", 15, 18, name="Y%2C1")) == {"X": [], "Y,1": []}


def test_a_spliced_transcript_with_no_strand_is_counted_and_gives_no_intron():
    annotation = parse_annotation([row(strand="."), row("exon", 15, 18, strand=".")], "genes")
    assert (annotation.unstranded, len(annotation.introns["s"])) == (1, 0)


def test_a_file_from_windows_with_comments_and_a_fasta_tail_reads_as_a_clean_one(tmp_path):
    text = f"##gff-version 3\ntrack name=x\n{row()}\n###\n{row('exon', 15, 18)}##FASTA\n>s\nACGT\n"
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").replace("source", "Universit\xe9").encode("cp1252")
    (tmp_path / "genes").write_bytes(gzip.compress(saved))
    assert read_annotation(tmp_path / "genes").introns["s"].tolist() == [[4, 14, 0]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (row().replace("\t", " "), "tabs between them, and it has 1"),
        (row(first=0), "counted from 1"),
        (row(first=9), "'9' to '4' is no range"),
        (row(last="1e+05"), "'1e+05' is no range"),
        (row(last="9" * 5000), "is no range"),
        (row(strand="1"), "the strand is '1'"),
        (row(attributes="."), "no Parent or transcript_id"),
        (row().encode("utf-16-le").decode(), "UTF-16"),
        (row("gene"), "no exon or CDS rows"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(line, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        introns(line)
