"""VCF and BCF files, through htslib, and the INFO key that `score-variants` adds to them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pysam
from pysam.libcutils import set_encoding_error_handler

from arbtree.data.genome.scores import first_bytes
from arbtree.data.outputs.atomic import Kind
from arbtree.errors import UserError

KEY = "ARBTREE"
_DESCRIPTION = (
    "Largest gain and loss in the probability of an acceptor and a donor (DS), and their offsets (DP). "
    "Format: ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL|DP_AG|DP_AL|DP_DG|DP_DL"
)
_RESERVED = re.compile(r'[\x00-\x20%|,;="]')
_OTHER_BYTES = "surrogateescape"  # what is not UTF-8 is copied as it is
_INFO = 7  # its column

SCORED_VCF = Kind("a scored VCF", lambda path: f"##INFO=<ID={KEY},".encode() in (first_bytes(path) or b""))


@contextmanager
def open_vcf(path: Path) -> Iterator[tuple[bytes, Iterator[pysam.VariantRecord]]]:
    """The header, with our key, and the records."""
    with ExitStack() as stack:
        stack.callback(pysam.set_verbosity, pysam.set_verbosity(0))
        stack.callback(set_encoding_error_handler, set_encoding_error_handler(_OTHER_BYTES))
        stream = stack.enter_context(path.open("rb"))
        try:
            file = pysam.VariantFile(stream)
        except (ValueError, OSError, NotImplementedError) as error:
            raise UserError(
                f"{path} cannot be read as VCF or BCF. It must be whole, begin with ##fileformat, "
                "and have the line #CHROM with tabs between its columns."
            ) from error
        stack.callback(_close, file)
        if KEY not in file.header.info:
            file.header.info.add(KEY, ".", "String", _DESCRIPTION)
        yield str(file.header).encode(errors=_OTHER_BYTES), _records(file, path)


def entry(allele: str, symbol: str, scores: Sequence[float], offsets: Sequence[int]) -> str:
    escaped = _RESERVED.sub(lambda match: quote(match[0]), symbol)
    return "{}|{}|{:.2f}|{:.2f}|{:.2f}|{:.2f}|{}|{}|{}|{}".format(allele, escaped, *scores, *offsets)


def with_entries(line: str, entries: Sequence[str]) -> bytes:
    """A record as htslib wrote it, with these in place of any earlier ones."""
    cells = line.removesuffix("\n").split("\t", _INFO + 1)
    kept = [item for item in cells[_INFO].split(";") if item != "." and not item.startswith(f"{KEY}=")]
    cells[_INFO] = ";".join(kept + [f"{KEY}={','.join(entries)}"] * bool(entries)) or "."
    return ("\t".join(cells) + "\n").encode(errors=_OTHER_BYTES)


def _records(file: pysam.VariantFile, path: Path) -> Iterator[pysam.VariantRecord]:
    count = 0
    try:
        for count, record in enumerate(file, 1):  # noqa: B007
            yield record
    except (ValueError, OSError) as error:
        raise UserError(
            f"{path}: record {count + 1:,} is malformed or cut short. Mend it, or copy it again."
        ) from error


def _close(file: pysam.VariantFile) -> None:
    with suppress(OSError):  # htslib repeats here a fault that reading has reported
        file.close()
