"""The introns of an annotation: the gaps within the transcripts of GTF or GFF3, or listed junctions."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from arbtree.data.genome.files import is_feature, text_lines
from arbtree.data.genome.junctions import STRANDS, Intron, introns_of, is_junction
from arbtree.data.genome.transcripts import SHORTEST_INTRON, Parent
from arbtree.errors import UserError

_GENES = {"gene", "so:0000704", "protein_coding_gene", "so:0001217", "pseudogene", "so:0000336"}
_CDS = {"cds", "so:0000316"}
_CODONS = {"start_codon", "so:0000318", "stop_codon", "so:0000319"}
# Any of these lies within an exon, so a transcript's union of them is right whichever a file has.
PIECES = {
    *_CDS,
    *_CODONS,
    *("exon", "coding_exon", "noncoding_exon", "pseudogenic_exon", "so:0000147"),
    *("five_prime_utr", "so:0000204", "three_prime_utr", "so:0000205"),
    *("utr", "5utr", "3utr", "5'-utr", "3'-utr", "5'utr", "3'utr"),
    *("einit", "eterm", "esngl", "first", "initial", "internal", "terminal", "single"),  # gene finders'
}
_LEAST_COLUMNS = 8  # the attributes may be lacking
_PLACE = re.compile(r"[0-9]{1,15}")
_PARENT = re.compile(r";\s*Parent=([^;]+)")
_HINT = re.compile(r";\s*(src|source)=")  # AUGUSTUS asks for it
_ID = re.compile(r";\s*ID=([^;]+)")
_TRANSCRIPT, _GENE, _PROTEIN, _NAME = (
    re.compile(rf';\s*{key}[ =]+"?([^";]+)') for key in ("transcript_id", "gene_id", "protein_id", "name")
)


class _Key(NamedTuple):
    sequence: str
    strand: str
    name: str


@dataclass(frozen=True)
class Annotation:
    # For each sequence with a gene, its distinct introns as [intron, 3]: the start from 0, the exclusive
    # stop, and the strand as `junctions` numbers them.
    introns: dict[str, np.ndarray]
    last_bases: dict[str, int]  # that the genes of each reach, from 1
    unstranded: int  # spliced transcripts that were left out, since they name no strand
    unjoined: list[str]  # genes whose CDS rows were each taken for a transcript
    circular: frozenset[str]  # sequences whose features may run on past their end

    def on(self, sequence: str, length: int) -> np.ndarray:
        """Its introns. Round a circle, one that crosses the origin stops before it starts."""
        start, stop, reverse = self.introns[sequence].T
        if sequence in self.circular:
            start, stop = start % length, (stop - 2) % length + 2  # each end by its pair's first base
        return np.c_[start, stop, reverse]


def read_annotation(path: Path) -> Annotation:
    return parse_annotation(text_lines(path), str(path))


def parse_annotation(lines: Iterable[str], source: str) -> Annotation:
    rows = features(lines, source)
    first = [*islice(rows, 1)]
    parse = _junctions if first and is_junction(first[0][1]) else _gene_models
    return parse(chain(first, rows), source)


def line_error(source: str, number: int, error: Exception) -> UserError:
    return UserError(f"{source}, line {number:,}: {error}. Mend it, or fetch it again.")


def _junctions(rows: Iterable[tuple[int, str]], source: str) -> Annotation:
    introns: set[Intron] = set()
    for number, line in rows:
        try:
            introns.update(introns_of(line))
        except ValueError as error:
            raise line_error(source, number, error) from error
    if not introns:
        raise UserError(f"{source} has no introns. Give spliced transcripts, or junctions with unique reads.")
    return _listed(introns)


def _listed(introns: Iterable[Intron]) -> Annotation:
    by_sequence = defaultdict(list)
    for intron in sorted(introns):
        by_sequence[intron.sequence].append(intron[1:])
    tables = {name: np.array(found, np.int64) for name, found in by_sequence.items()}
    return Annotation(
        tables, {name: int(table[:, 1].max()) for name, table in tables.items()}, 0, [], frozenset()
    )


def _gene_models(rows: Iterable[tuple[int, str]], source: str) -> Annotation:
    """Rows of the type `intron` count only in a file with no transcripts, such as AUGUSTUS's hints."""
    parents: dict[_Key, Parent] = defaultdict(Parent)
    genes, circular, hints = set(), set(), set()
    for number, line in rows:
        try:
            cells = gff_cells(line)
            if (kind := cells[2].strip().lower()) in PIECES:
                _add_piece(parents, cells)
            elif kind == "intron" and not parents:
                start, stop, strand = extent(cells)
                if stop - start >= SHORTEST_INTRON:
                    hints.add(Intron(sequence_name(cells[0]), start, stop, STRANDS[strand]))
            elif kind in _GENES and (gene := _ID.search(";".join(["", *cells[8:]]))):
                genes.add(gene[1].strip())
        except (ValueError, csv.Error) as error:
            raise line_error(source, number, error) from error
        if "Is_circular=true" in line:
            circular.add(sequence_name(cells[0]))
    if not (parents or hints):
        raise UserError(f"{source} has no exon or CDS rows, and no introns. Give gene models or junctions.")
    return _annotation(parents, genes, frozenset(circular)) if parents else _listed(hints)


def _annotation(parents: dict[_Key, Parent], genes: set[str], circular: frozenset[str]) -> Annotation:
    spliced = {key: gaps for key, parent in parents.items() if (gaps := list(parent.introns()))}
    unjoined = _unjoined({key: parents[key] for key in spliced}, genes)
    for key in unjoined:
        del spliced[key]
    introns: dict[str, set[tuple[int, int, bool]]] = {key.sequence: set() for key in parents}
    for key, gaps in spliced.items():
        if key.strand in "+-":
            introns[key.sequence].update((start, stop, key.strand == "-") for start, stop in gaps)
    last_bases = dict.fromkeys(introns, 0)
    for key, parent in parents.items():
        last_bases[key.sequence] = max(last_bases[key.sequence], parent.stop)
    tables = {name: np.array(sorted(found), np.int64).reshape(-1, 3) for name, found in introns.items()}
    unstranded = sum(key.strand not in "+-" for key in spliced)
    return Annotation(tables, last_bases, unstranded, [key.name for key in unjoined], circular)


def _unjoined(spliced: dict[_Key, Parent], genes: set[str]) -> list[_Key]:
    """The genes whose CDS rows, straight under them and each with an ID of its own, are not one CDS.

    By the GFF3 specification none are. But where most genes with gaps are written so, and their phases show
    codons that run from row to row, it is the file's way to write a spliced CDS. Only rows that overlap
    are then kept apart.
    """
    doubtful = [key for key, parent in spliced.items() if key.name in genes and parent.has_only_numbered_rows]
    is_habit = 2 * len(doubtful) > len(spliced) and any(spliced[key].splits_codon for key in doubtful)
    return [key for key in doubtful if not is_habit or spliced[key].cds_overlap]


def features(lines: Iterable[str], source: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        is_header = line.startswith(">") and line.count("\t") + 1 < _LEAST_COLUMNS
        if is_header and number == 1:
            raise UserError(f"{source} is FASTA. Name the genome first, and then its GTF or GFF3 file.")
        if is_header or line.startswith("##FASTA"):
            return
        if is_feature(line):
            yield number, line


def gff_cells(line: str) -> list[str]:
    if "\0" in line:
        raise ValueError("it is not UTF-8 text, but UTF-16 or binary")
    is_quoted = '\t"' in line  # as a spreadsheet or R saves a cell
    cells = next(csv.reader([line], "excel-tab")) if is_quoted else line.split("\t")
    if len(cells) < _LEAST_COLUMNS:
        raise ValueError(f"GTF and GFF3 have 9 columns with tabs between them, and it has {len(cells)}")
    return cells


def sequence_name(cell: str) -> str:
    """Some gene finders copy the FASTA header here, even with its >."""
    return unquote(cell.removeprefix(">").strip())


def extent(cells: list[str]) -> tuple[int, int, str]:
    """A row's start from 0, its exclusive stop, and its strand."""
    first, last, _, strand = map(str.strip, cells[3:7])
    if not (_PLACE.fullmatch(first) and _PLACE.fullmatch(last) and 1 <= int(first) <= int(last)):
        raise ValueError(f"{first[:20]!r} to {last[:20]!r} is no range of bases, counted from 1")
    if strand not in STRANDS:
        raise ValueError(f"the strand is {strand[:20]!r}, not + or -")
    return int(first) - 1, int(last), strand


def _add_piece(parents: dict[_Key, Parent], cells: list[str]) -> None:
    sequence, _, kind, _, _, _, _, phase, *rest = map(str.strip, cells)
    start, stop, strand = extent(cells)
    names = _transcripts(attributes := rest[0] if rest else "")
    if not names and not _HINT.search(";" + attributes):
        raise ValueError(f"the {kind} has no Parent or transcript_id to name its transcript")
    kind, pairs = kind.lower(), ";" + attributes
    for name in names:
        parent = parents[_Key(sequence_name(sequence), strand, name)]
        if kind in _CDS and (cds := _PROTEIN.search(pairs) or _ID.search(pairs)):
            parent.names_proteins &= cds.re is _PROTEIN
            parent.splits_codon |= phase in ("1", "2")
            bounds = parent.cds[cds[1].strip()]
        else:
            bounds = parent.codons if kind in _CODONS else parent.exons
        bounds.extend((start, stop))


def _transcripts(attributes: str) -> list[str]:
    pairs = ";" + attributes
    if parents := _PARENT.search(pairs):
        return [name.strip() for name in parents[1].split(",")]
    if transcript := _TRANSCRIPT.search(pairs):
        gene = _GENE.search(pairs)  # NCBI gives one stand-in transcript_id to many genes
        return [f"{gene and gene[1]};{transcript[1]}"]
    if feature := _ID.search(pairs) or _NAME.search(pairs) or _GENE.search(pairs):
        return [feature[1]]
    return re.findall(r'^(?!\.$)[^\s=;"]+$', attributes)  # GFF's first version has only a name here
