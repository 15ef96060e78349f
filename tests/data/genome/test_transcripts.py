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
    assert introns(*lines * copies) == {"s": [INTRON]}


def test_numbered_rows_under_an_mrna_are_joined_however_the_other_genes_are_written():
    lines = *cds(("a", 1, 100), ("b", 201, 300), parent="m"), *cds(("c", 401, 500), ("c", 601, 700))
    assert introns(GENE, row("mRNA", 1, 300, "ID=m"), *lines) == {"s": [INTRON, [500, 600, 0]]}


def test_two_unspliced_cds_of_a_gene_get_no_intron_in_a_file_that_writes_splicing_otherwise():
    lines = *cds(("a", 401, 500), ("b", 601, 700)), *cds(("c", 1, 100), ("c", 201, 300), parent="other")
    annotation = parse_annotation([*lines, GENE], "genes")
    assert (annotation.introns["s"].tolist(), annotation.unjoined) == ([INTRON], ["g"])


def test_numbered_rows_that_overlap_under_a_gene_are_not_joined():
    assert introns(GENE, *cds(("a", 1, 100), ("b", 31, 100), ("c", 201, 300))) == {"s": []}
