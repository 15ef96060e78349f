"""Where the genes of a GTF or GFF3 file lie, and what they are called."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from arbtree.data.genome.annotation import PIECES, extent, features, gff_cells, line_error, sequence_name
from arbtree.data.genome.files import text_lines
from arbtree.errors import UserError

_Extents = dict[
    tuple[str, str, str], tuple[int, int, str]
]  # start, stop and symbol, by sequence, strand and ID


def _attributes(*keys: str) -> list[re.Pattern[str]]:
    return [re.compile(rf';\s*{key}[ =]+"?([^";]+)') for key in keys]


_GENE_IDS, _GENE_NAMES = (
    _attributes("ID", "gene_id"),
    _attributes("gene_name", "Name", "gene", "gene_id", "ID"),
)
_PIECE_IDS = _attributes("gene_id", "Parent", "transcript_id", "ID", "name")
_PIECE_NAMES = _attributes("gene_name", "gene")


@dataclass(frozen=True, eq=False)
class Genes:
    """Those of one sequence."""

    symbols: tuple[str, ...]
    starts: np.ndarray  # from 0
    stops: np.ndarray  # exclusive
    reverse: np.ndarray

    def overlapping(self, start: int, stop: int) -> list[tuple[str, bool]]:
        """Each one's symbol, and whether it is on the reverse strand."""
        found = np.flatnonzero((self.starts < stop) & (start < self.stops)).tolist()
        return list(dict.fromkeys((self.symbols[index], bool(self.reverse[index])) for index in found))


def read_genes(path: Path) -> dict[str, Genes]:
    """By sequence. In a file with no gene rows, a gene reaches as far as its exons and CDS do."""
    genes, pieces = _Extents(), _Extents()
    for number, line in features(text_lines(path), str(path)):
        try:
            cells = gff_cells(line)
            if (kind := cells[2].strip().lower()).endswith("gene"):
                _widen(genes, cells, _GENE_IDS, _GENE_NAMES)
            elif kind in PIECES and not genes:
                _widen(pieces, cells, _PIECE_IDS, _PIECE_NAMES)
        except (ValueError, csv.Error) as error:
            raise line_error(str(path), number, error) from error
    if not (genes or pieces):
        raise UserError(f"{path} has no genes with a strand. Give a GTF or GFF3 file with gene models.")
    by_sequence = defaultdict(list)
    for (sequence, strand, _), (start, stop, symbol) in (genes or pieces).items():
        by_sequence[sequence].append((start, stop, strand == "-", symbol))
    return {name: _genes(sorted(rows)) for name, rows in by_sequence.items()}


def _widen(
    found: _Extents, cells: list[str], ids: list[re.Pattern[str]], names: list[re.Pattern[str]]
) -> None:
    (start, stop, strand), pairs = extent(cells), ";".join(["", *cells[8:]]).strip()
    if strand in "+-":
        own = _first(ids, pairs) or pairs[1:]
        key = sequence_name(cells[0]), strand, own
        first, last, symbol = found.get(key) or (start, stop, _first(names, pairs) or own)
        found[key] = min(start, first), max(stop, last), symbol


def _first(patterns: list[re.Pattern[str]], pairs: str) -> str | None:
    return next((unquote(match[1].strip()) for each in patterns if (match := each.search(pairs))), None)


def _genes(rows: list[tuple[int, int, bool, str]]) -> Genes:
    starts, stops, reverse, symbols = zip(*rows, strict=True)
    return Genes(symbols, np.array(starts), np.array(stops), np.array(reverse))
