from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.genome.annotation import parse_annotation
from arbtree.data.genome.regions import Region, Selection
from arbtree.errors import UserError
from tests.genomes import Genome

GENOME = Genome.made_up(genes_each=15)


def bed12(name, strand, exons):
    start, stop = exons[0][0] - 1, exons[-1][1]
    sizes = "".join(f"{last - first + 1}," for first, last in exons)
    starts = ",".join(str(first - 1 - start) for first, _ in exons)
    return f"{name}\t{start}\t{stop}\tt\t0\t{strand}\t{start}\t{stop}\t0\t{len(exons)}\t{sizes}\t{starts}"


FILES = {
    "STAR": [f"{n}\t{a + 1}\t{b}\t{1 + (s == '-')}\t1\t0\t7\t0\t30" for n, a, b, s in GENOME.introns()]
    + ["s1\t5\t50\t0\t0\t0\t9\t0\t30", "s1\t7\t60\t1\t1\t0\t0\t4\t30"],  # no strand; no unique read
    "BED6": ["track name=introns", *(f"{n}\t{a}\t{b}\tj\t3\t{s}" for n, a, b, s in GENOME.introns())],
    "BED3 with blanks": [f"{n} {a} {b}" for n, a, b, _ in GENOME.introns()],
    "BED12": [bed12(*gene) for gene in GENOME.genes],
    "hints": ["s1\tb2h\texon\t5\t9\t0\t.\t.\tpri=4;src=E"]
    + [f"{n}\tb2h\tintron\t{a + 1}\t{b}\t0\t.\t.\tmult=3;pri=4;src=E" for n, a, b, _ in GENOME.introns()],
}


@pytest.mark.parametrize("kind", FILES)
def test_junctions_label_the_sites_that_their_genes_do(arbtree, kind):
    assert arbtree("sites", *GENOME.write(), "--width", 4, "-o", "genes.csv").status == 0
    Path("junctions").write_text("\n".join(FILES[kind]))
    assert arbtree("sites", "genome.fa", "junctions", "--width", 4, "-o", "junctions.csv").status == 0
    assert Path("junctions.csv").read_text() == Path("genes.csv").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [("s\t9\t5", "a start and an end"), ("s 1 9 j 0 x", "strand"), ("s 1 9 t 0 + 1 9 0 2 3,3 0", "blocks")],
)
def test_a_bad_junction_is_named_by_its_line(line, cause):
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        parse_annotation(["s\t1\t9", line], "junctions")


spans = st.lists(st.tuples(st.integers(0, 39), st.integers(0, 15)), max_size=6)


@given(spans.filter(bool), spans)
def test_selected_spans_hold_each_included_place_that_is_not_excluded_once(included, excluded):
    regions = [[Region("s", start, start + size) for start, size in each] for each in (included, excluded)]
    inside, outside = (
        {at for region in each for at in range(40)[region.start : region.stop]} for each in regions
    )
    assert [at for span in Selection(*regions).spans(["s"], 40) for at in span] == sorted(inside - outside)
