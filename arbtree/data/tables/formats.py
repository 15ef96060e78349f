"""Which reader a file needs."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from arbtree import codec
from arbtree.data.drafts import scratch_copy
from arbtree.data.tables.arff import open_arff
from arbtree.data.tables.delimited import open_delimited
from arbtree.data.tables.files import File
from arbtree.data.tables.libsvm import open_libsvm
from arbtree.data.tables.reading import STANDARD_INPUT, Reading
from arbtree.data.tables.table import Table
from arbtree.errors import UserError

_LIBSVM_ENDINGS = {".svm", ".libsvm"}
_LIBSVM_LINE = re.compile(r"[-+\d.]+( +(qid|\d+):[-+\d.eE]+)+$")
_NO_TABLES = {
    b"PK\3\4": "a workbook or a zip archive. Save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the table in it as CSV",
    **dict.fromkeys([b'{"', b"[{", b"{\n", b"[\n"], "JSON. Convert it to CSV or Parquet"),
    b"ARROW1": "a Feather file. Convert it to Parquet",
    **dict.fromkeys([b"\x80\4\x95", b"\x80\5\x95"], "a pickle. Save the table in it as Parquet or CSV"),
    b"SQLite f": "a database. Export the table as CSV",
    b"\x89HDF": "an HDF5 file. If it is a shard, name its folder",
    codec.MAGIC: "a model or a manifest, and no table. Check the order of the arguments",
}


@contextmanager
def local_files(paths: Sequence[Path], encoding: str) -> Iterator[list[File]]:
    """Tables are read more than once, so standard input and other pipes are copied to disk first."""
    with ExitStack() as stack:
        files = []
        for path in paths:
            source = "standard input" if path == STANDARD_INPUT else str(path)
            if path == STANDARD_INPUT or not path.is_file():
                pipe = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
                path = stack.enter_context(scratch_copy(pipe, path.name))
            files.append(File(path, source, encoding))
        yield files


def open_table(file: File, reading: Reading) -> Table:
    with file.opened("rb") as stream:
        start = stream.read(8)
    if not start:
        raise UserError(f"{file.source} is empty. Export it again.")
    for magic, kind in _NO_TABLES.items():
        if start.startswith(magic):
            raise UserError(f"{file.source} is {kind}.")
    if start.startswith(b"PAR1\x15"):
        from arbtree.data.tables.parquet import open_parquet  # slow to import

        return open_parquet(file, reading)
    endings = {ending.lower() for ending in file.path.suffixes[-2:]}
    first = next((line for line in map(str.strip, file.lines()) if line[:1] not in "%"), "")
    if first.startswith(">") and all(line.strip().isalpha() for line in islice(file.lines(), 1, 2)):
        raise UserError(
            f"{file.source} is FASTA, and no table. `arbtree sites` makes rows of a genome and its genes, "
            "and `arbtree scan` finds a genome's sites."
        )
    if ".arff" in endings or first.lower().startswith(("@relation", "@attribute")):
        return open_arff(file, reading)
    if endings & _LIBSVM_ENDINGS or _LIBSVM_LINE.match(first):
        return open_libsvm(file, reading)
    return open_delimited(file, reading)
