"""`train-sites`, and `scan` and `score-variants` with its model, on a made-up genome."""

import gzip
import re
from collections import Counter
from contextlib import chdir
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pysam
import pysam.bcftools
import pytest

from arbtree import codec, load
from arbtree.cli.main import run
from arbtree.cluster.communicator import Communicator
from arbtree.data.genome import fasta
from arbtree.data.genome.regions import Region
from arbtree.errors import DamagedError
from arbtree.splicing import training, variants
from arbtree.splicing.annotated import AnnotatedGenome, GenomeSources
from arbtree.splicing.blocks import GenomeTotals, read_blocks
from arbtree.splicing.scanning import ContextScorer
from arbtree.training.checkpoints import Checkpoints
from arbtree.tree.trained import load_tree
from tests.genomes import Genome, reverse_complement

GENOME, NEW = Genome.coding(("s2", "s1"), 70, seed=0), Genome.coding(("n2", "n1"), 30, seed=1)
TRUE = NEW.sites()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        assert run(["train-sites", *GENOME.write()], Communicator(cores=1)).announce() == 0
    return folder / "model.arb"


@pytest.fixture
def scan(arbtree, trained):
    """The cells of each line, for a genome that the model has not seen."""
    NEW.write()
    return lambda *options, genome="genome.fa": [
        line.split("\t") for line in arbtree("scan", trained, genome, *options).output.splitlines()
    ]


@pytest.fixture
def score(arbtree, trained):
    """Each record's entries, by their allele and symbol."""
    NEW.write()

    def call(changes, *options):
        Path("calls.vcf").write_text(NEW.vcf(changes))
        Path("scored.vcf").write_text(
            arbtree("score-variants", trained, "genome.fa", "calls.vcf", *options).output
        )
        with pysam.VariantFile("scored.vcf") as file:
            entries = [[entry.split("|") for entry in record.info.get("ARBTREE", ())] for record in file]
        return [{(alt, symbol): [*map(float, rest)] for alt, symbol, *rest in each} for each in entries]

    return call


def by_site(lines):
    return {(name, int(start), strand, kind): int(score) for name, start, _, kind, score, strand in lines}


def test_the_sites_of_a_new_genome_are_found_gc_donors_among_them(scan):
    called, true = set(by_site(scan())), {(*site, kind) for site, kind in TRUE.items()}
    assert len(called & true) > 0.8 * max(len(called), len(true))
    gc = {site for site in true if NEW.sequences[site[0]][site[1] : site[1] + 2] == "GC"}
    assert len(gc) > 10 and len(gc & called) > len(gc) / 2


def test_context_tells_real_sites_from_lone_ones_that_read_the_same(scan):
    scores = by_site(scan("--min-probability", 0))
    decoys = [
        scores[name, match.start() + 1, "+", "donor"]
        for name, bases in NEW.sequences.items()
        for match in re.finditer("GGTAAGT", bases)
        if (name, match.start() + 1, "+") not in TRUE
    ]
    assert len(decoys) > 20 and np.median(decoys) < 100


def test_scores_do_not_depend_on_regions_stretches_or_neighbouring_sequences(scan, monkeypatch):
    for options in ("--min-probability", 0), ("--format", "spsc"):
        whole = scan(*options)
        parts = [scan(*options, "--region", region) for region in ("n1:1-7001", "n1:7002-", "n2")]
        assert whole == [line for part in parts for line in part]
        with monkeypatch.context() as patch:
            patch.setattr(ContextScorer, "size", 3001)
            patch.setattr(fasta, "_MOST_HELD", 0)
            assert scan(*options) == whole


def test_scores_mirror_on_the_reverse_complement(scan):
    bases = NEW.sequences["n1"]
    Path("mirror.fa").write_text(f">n1\n{reverse_complement(bases)}\n")
    mirrored = by_site(scan("--min-probability", 0, genome="mirror.fa"))
    assert by_site(scan("--min-probability", 0, "--region", "n1")) == {
        (name, len(bases) - 2 - start, "+-"[strand == "+"], kind): score
        for (name, start, strand, kind), score in mirrored.items()
    }


def test_spsc_offsets_count_the_bases_before_each_junction_and_tabix_indexes_them(scan):
    assert scan("-o", "scores.spsc.gz") == []
    pysam.tabix_index("scores.spsc.gz", seq_col=0, start_col=1, end_col=1)
    with pysam.TabixFile("scores.spsc.gz") as file:
        lines = [line.split("\t") for name in file.contigs for line in file.fetch(name)]
    scores = {(name, int(offset), strand, kind): int(score) for name, offset, strand, kind, score in lines}
    assert min(scores.values()) == -5 and max(scores.values()) <= 13
    found = Counter()
    for name, start, stop, strand in NEW.introns():
        for offset, kind in zip((start, stop), "DA" if strand == "+" else "AD", strict=True):
            found[strand, kind, scores.get((name, offset, strand, kind), -6) > 5] += 1
    assert all(found[strand, kind, True] > 4 * found[strand, kind, False] for strand in "+-" for kind in "DA")


def test_regions_may_come_from_a_bed_file_and_bed_can_be_indexed(scan):
    Path("parts.bed").write_text(
        "track name=parts\nn2\t100\t5000\tx\nn1 0 3000\nn2\t4000\t6000\nchrUn\t0\t9\n"
    )
    scan("--region", "parts.bed", "-o", "sites.bed.gz")
    pysam.tabix_index("sites.bed.gz", preset="bed")
    lines = [
        line.split("\t") for line in gzip.decompress(Path("sites.bed.gz").read_bytes()).decode().splitlines()
    ]
    assert lines and lines == scan("--region", "n1:1-3000", "--region", "n2:101-6000")


def test_an_unlike_genome_gets_a_warning_and_no_promise(arbtree, trained):
    NEW.write()
    assert "expect a precision of" in arbtree("scan", trained, "genome.fa").stderr
    Path("other.fa").write_text(
        "".join(f">{n}\n{b.replace('CG', 'TG') * 2}\n" for n, b in NEW.sequences.items())
    )
    notes = arbtree("scan", trained, "other.fa").stderr
    assert "looks unlike" in notes and "precision" not in notes


def test_junctions_on_three_ranks_give_the_model_that_genes_give_in_one_process(arbtree, mpirun, trained):
    GENOME.write()
    lines = (f"{name}\t{start}\t{stop}\tj\t0\t.\n" for name, start, stop, _ in GENOME.introns())
    Path("introns.bed").write_text("".join(lines))
    assert mpirun(3, "train-sites", "genome.fa", "introns.bed").status == 0
    assert Path("model.arb").read_bytes() == trained.read_bytes()


def test_a_stopped_run_resumes_without_fitting_again(arbtree, trained, monkeypatch):
    sources = [GenomeSources(*map(Path, GENOME.write()))]
    totals = GenomeTotals.read([*map(AnnotatedGenome, sources)])
    job = training.SiteTraining(sources, totals, 0, Checkpoints(Path("saved")))

    def stop(step):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        job.run(Communicator(), stop)
    monkeypatch.delattr(training, "fit_words")
    assert codec.encode(job.run(Communicator(), lambda _: None)) == trained.read_bytes()


def test_no_fold_learns_from_the_places_that_it_scores_or_their_margins(arbtree):
    sources = [GenomeSources(*map(Path, GENOME.write()))]
    totals = GenomeTotals.read([*map(AnnotatedGenome, sources)])
    blocks = list(read_blocks(sources, totals.block))
    for block in blocks:
        found = (found := block.candidates())[found.within()]
        barred, names = block.barred(found, 200), np.array(found.batch.names)[found.stretch]
        for other, stretch in [(each, part) for each in blocks for part in each.stretches]:
            seen = (
                (names == stretch.name)
                & (stretch.start - 200 <= found.places)
                & (found.places < stretch.stop + 200)
            )
            assert (barred[seen] >> other.fold & 1).all()
        assert np.mean(barred == 1 << block.fold) > 0.5


def test_several_species_count_together_and_share_their_regions(arbtree):
    first = [Path(name).rename(f"first-{name}") for name in GENOME.write()]
    regions = [Region("s1"), Region("n2")]
    genomes = [AnnotatedGenome(GenomeSources(*map(Path, pair), regions)) for pair in (first, NEW.write())]
    assert GenomeTotals.read(genomes).bases == len(GENOME.sequences["s1"] + NEW.sequences["n2"])
    assert "'s9'" in arbtree("train-sites", *first, *NEW.write(), "--exclude", "s9").error
    assert "ANNOTATION" in arbtree("train-sites", *first, "genome.fa").error
    assert "at least 20" in arbtree("train-sites", *first, "--region", "s1:1-2000").error


def test_windows_are_answered_by_the_first_pass(arbtree, trained):
    name, start = next((name, start) for name, start, _, strand in NEW.introns()[9:] if strand == "+")
    window = NEW.sequences[name][start - 99 : start + 101]
    shares = load(trained).predict_proba({"sequence": [window, window[:99] + "GA" + window[101:]]})
    assert shares[0, 1] > 0.1 and shares[0, 0] == 0 and shares[1].tolist() == [0, 0, 1]
    assert arbtree("show", trained).status == 0


def test_a_model_whose_tables_are_cut_short_is_refused(trained):
    tree = load_tree(trained)
    with pytest.raises(DamagedError):
        replace(tree, model=replace(tree.model, weights=tree.model.weights[:, :-1]))


def test_a_changed_dinucleotide_loses_its_site_at_the_exons_last_or_first_base(scan, score):
    sites = [site for site in by_site(scan("--min-probability", 0.6)).items() if site[0][0] == "n1"]
    entries = score([(name, start, "N") for (name, start, _, _), _ in sites])
    assert len({site[2:] for site, _ in sites}) == 4
    for ((_, _, strand, kind), probability), entry in zip(sites, entries, strict=True):
        column, figures = 3 if kind == "donor" else 1, entry["N", strand]
        assert figures[column] == pytest.approx(probability / 1000, abs=0.006)
        assert figures[4 + column] == (-1 if (kind == "donor") == (strand == "+") else 2)


def test_indels_score_as_scans_of_the_changed_genome_do(scan, score, monkeypatch):
    monkeypatch.setattr(variants, "RESCORED", 6000)
    bases, before = NEW.sequences["n1"], by_site(scan("--min-probability", 0, "--region", "n1"))
    for _, start, _, _ in [intron for intron in NEW.introns() if intron[0] == "n1"][3:7]:
        for place, length, added in (start - 20, 5, ""), (start + 12, 1, "CAGGTAAGTA"):
            alt, shift = bases[place] + added, 1 + len(added) - length
            Path("changed.fa").write_text(f">n1\n{bases[:place]}{alt}{bases[place + length :]}\n")
            after = Counter()
            for (name, at, *rest), value in by_site(
                scan("--min-probability", 0, genome="changed.fa")
            ).items():
                site = name, at - shift if at >= place + len(alt) else min(at, place), *rest
                after[site] = max(after[site], value)
            (entry,) = score([("n1", place, alt, length)])
            for strand, (column, kind) in product("+-", [(0, "acceptor"), (2, "donor")]):
                to_exon = -1 if (kind == "donor") == (strand == "+") else 2
                near = [("n1", at - to_exon, strand, kind) for at in range(place - 50, place + length + 50)]
                changes = [(after[site] - before.get(site, 0)) / 1000 for site in near]
                assert entry[alt, strand][column : column + 2] == pytest.approx(
                    [max(changes), -min(changes)], abs=0.007
                )


def test_each_allele_gets_an_entry_for_each_gene_and_others_are_copied(score):
    name, strand, exons = NEW.genes[0]
    place, base = exons[0][1], NEW.sequences[name][exons[0][1]]
    Path("named.gtf").write_text(
        f'chr{name}\t.\tgene\t1\t{place + 9}\t.\t{strand}\t.\tgene_id "g"; gene_name "A|B, c";\n'
    )
    changes = [(name, place, f"{base},<DEL>,{base}TT,*"), (name, place + 500, "N"), (name, 0, ".")]
    inside, outside, none = score(changes, "--annotation", "named.gtf")
    assert list(inside) == [(base, "A%7CB%2C%20c"), (f"{base}TT", "A%7CB%2C%20c")] and outside == none == {}
    assert inside[base, "A%7CB%2C%20c"] == [0] * 8


def test_a_vcf_keeps_its_samples_in_any_container_and_on_any_ranks(arbtree, mpirun, trained):
    NEW.write()
    head, columns, *records = NEW.vcf([("n2", 900, "N"), ("n1", 5, "N"), ("n2", 30, "N")]).splitlines()
    declared = [
        "##contig=<ID=n1>",
        "##contig=<ID=n2>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="g">',
    ]
    text = "\n".join(
        [head, *declared, f"{columns}\tFORMAT\tme", *(f"{line}\tGT\t0|1" for line in records), ""]
    )
    Path("calls.vcf.gz").write_bytes(gzip.compress(text.encode()))
    command = "score-variants", trained, "genome.fa"
    plain = arbtree(*command, "calls.vcf.gz").output
    assert [line.split("\t")[:7] + line.split("\t")[8:] for line in plain.splitlines()[-3:]] == [
        [*line.split("\t")[:7], "GT", "0|1"] for line in records
    ]
    Path("latin.vcf").write_bytes(text.replace("\tme", "\tRené").encode("latin-1"))
    assert arbtree(*command, "latin.vcf", "--distance", 0, "-o", "copy.vcf").status == 0
    assert b"\tRen\xe9\n" in Path("copy.vcf").read_bytes() and b"-0.00" not in Path("copy.vcf").read_bytes()
    pysam.faidx("genome.fa")
    assert mpirun(2, *command, "calls.vcf.gz", "-o", "scored.vcf.gz").status == 0
    assert gzip.decompress(Path("scored.vcf.gz").read_bytes()).decode() == plain
    pysam.bcftools.view("--no-version", "-Ob", "-o", "scored.bcf", "scored.vcf.gz", catch_stdout=False)
    assert arbtree(*command, "scored.bcf").output.splitlines()[-3:] == plain.splitlines()[-3:]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("n1\t1\t.\tAAAAAAAAAA\tC\t.\t.\t.", "At n1:1, REF is AAAAAAAAAA"),
        ("n1\t9999999\t.\tA\tC\t.\t.\t.", "has ended"),
        ("other\t1\t.\tA\tC\t.\t.\t.", "--aliases"),
        ("n1\tone\t.\tA\tC\t.\t.\t.", "record 1 is malformed"),
    ],
)
def test_a_vcf_that_does_not_fit_gets_its_cause_and_no_output(arbtree, trained, record, cause):
    NEW.write()
    Path("calls.vcf").write_text(NEW.vcf([]) + record + "\n")
    assert cause in arbtree("score-variants", trained, "genome.fa", "calls.vcf", "-o", "scored.vcf").error
    assert "VCF or BCF" in arbtree("score-variants", trained, "genome.fa", "genes.gff3").error
    assert not Path("scored.vcf").exists()
