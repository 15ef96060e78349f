"""One parent may hold several CDS."""

import pytest

from arbtree.data.genome.annotation import parse_annotation
from tests.data.genome.test_annotation import introns, row

GENE = row("gene", 1, 900, "ID=g")
INTRON = [100, 200, 0]


def cds(*pieces, parent="g"):
    return [row("CDS", first, last, f"ID={name};Parent={parent}") for name, first, last in pieces]


@pytest.mark.parametrize("above", [[GENE], [], [row("mRNA", 1, 900, "ID=g")]])
@pytest.mark.parametrize("other", [(1, 240), (401, 500)])
def test_a_cds_of_several_rows_is_not_joined_to_another_of_its_parent(above, other):
    assert introns(*cds(("a", 1, 100), ("b", *other), ("a", 201, 300)), *above) == {"s": [INTRON]}


def test_the_exons_beside_several_cds_still_give_the_introns_of_the_utr():
    exons = [row("exon", first, first + 99, "Parent=g") for first in (1, 201, 401)]
    lines = cds(("a", 1, 100), ("a", 201, 250), ("b", 31, 100), ("b", 201, 250))
    assert introns(*exons, *lines) == {"s": [INTRON, [300, 400, 0]]}


@pytest.mark.parametrize(
    "attributes",
    ["ID=cds-{0};Parent=g;protein_id={0}", 'gene_id "g"; transcript_id "unknown_1"; protein_id "{0}";'],
)
def test_no_intron_lies_between_two_proteins_of_one_gene(attributes):
    pieces = ("CDS", 1, 99, "a"), ("stop_codon", 100, 102, "a"), ("CDS", 201, 299, "b")
    assert introns(GENE, *(row(*piece, attributes.format(name)) for *piece, name in pieces)) == {"s": []}


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("parent", ["g", "m"])
def test_a_file_that_numbers_each_cds_row_keeps_its_introns(parent, copies):
    lines = GENE, row("mRNA", 1, 300, "ID=m;Parent=g"), *cds(("a", 1, 100), ("b", 201, 300), parent=parent)
    lines = *lines[:-1], lines[-1].replace("+\t.", "+\t2")
    assert introns(*lines * copies) == {"s": [INTRON]}


def test_two_unspliced_cds_of_a_gene_get_no_intron():
    assert introns(GENE, *cds(("a", 1, 99), ("b", 201, 299))) == {"s": []}


def test_numbered_rows_under_an_mrna_are_joined_however_the_other_genes_are_written():
    lines = *cds(("a", 1, 100), ("b", 201, 300), parent="m"), *cds(("c", 401, 500), ("c", 601, 700))
    assert introns(GENE, row("mRNA", 1, 300, "ID=m"), *lines) == {"s": [INTRON, [500, 600, 0]]}


def test_two_unspliced_cds_of_a_gene_get_no_intron_in_a_file_that_writes_splicing_otherwise():
    lines = *cds(("a", 401, 500), ("b", 601, 700)), *cds(("c", 1, 100), ("c", 201, 300), parent="other")
    annotation = parse_annotation([*lines, GENE], "genes")
    assert (annotation.introns["s"].tolist(), annotation.unjoined) == ([INTRON], ["g"])


def test_numbered_rows_that_overlap_under_a_gene_are_not_joined():
    assert introns(GENE, *cds(("a", 1, 100), ("b", 31, 100), ("c", 201, 300))) == {"s": []}


AUGUSTUS = """gene 1 300 g1|transcript 1 300 g1.t1|start_codon 1 3 {0}|initial 1 100 {0}|intron 101 200 {0}|
terminal 201 300 {0}|CDS 1 100 {0}|CDS 201 300 {0}|stop_codon 298 300 {0}"""
NCBI = """region 1 900 ID=s:1..900|gene 1 300 ID=gene-a|mRNA 1 300 ID=rna-a;Parent=gene-a;transcript_id=a|
exon 1 100 ID=exon-a-1;Parent=rna-a|exon 201 300 ID=exon-a-2;Parent=rna-a|
CDS 11 100 ID=cds-p;Parent=rna-a;protein_id=p|CDS 201 290 ID=cds-p;Parent=rna-a;protein_id=p|
cDNA_match 401 500 ID=aln0|cDNA_match 601 700 ID=aln0"""
GENCODE = """gene 1 300 gene_id "g";|exon 1 100 {0} protein_id "p";|CDS 11 100 {0} protein_id "p";|
exon 201 300 {0} protein_id "p";|UTR 1 10 {0} protein_id "p";|Selenocysteine 401 403 {0}"""
PROKKA = (
    """gene 1 100 ID=a_gene|CDS 1 100 ID=a;Parent=a_gene|CDS 201 300 ID=b;protein_id=b|CDS 401 500 ID=c"""
)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(AUGUSTUS, [INTRON]), (NCBI, [INTRON]), (GENCODE, [INTRON]), (PROKKA, [])],
    ids=["AUGUSTUS", "NCBI", "GENCODE", "Prokka"],
)
def test_a_gene_reads_as_its_source_means_it(rows, expected):
    cells = rows.format('transcript_id "g1.t1"; gene_id "g1";').split("|")
    assert introns(*(row(*each.split(maxsplit=3)) for each in cells)) == {"s": expected}
