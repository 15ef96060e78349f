"""Which reader a file needs."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from arbtree import codec
from arbtree.data.outputs.atomic import head
from arbtree.data.tables.readers.arff import open_arff
from arbtree.data.tables.readers.delimited import open_delimited
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.readers.libsvm import open_libsvm
from arbtree.data.tables.readers.parts import Keys, joined, keys_in, list_parts, with_keys
from arbtree.data.tables.reading import STANDARD_INPUT, Reading
from arbtree.data.tables.table import Table
from arbtree.data.temporary import scratch_copy
from arbtree.errors import UserError

_LIBSVM_ENDINGS = {".svm", ".libsvm"}
_LIBSVM_LINE = re.compile(r"([-+\d.eE]+(\s+|$))?((qid|\d+):([-+\d.eE]+|nan|-?inf)(\s+|$))*")
_PARQUET = b"PAR1\x15"
_NOTHING = b'\r\n "\xef\xbb\xbf'  # what programs write for a table with no columns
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
    """A File for each path, which may be a folder of parts.

    A `key=value` folder is a column of them all, unless they all lie in it.
    """
    found = {path: list(list_parts(path)) if path.is_dir() else [path] for path in paths}
    folders = [_absolute(path) if path.is_dir() else _absolute(path).parent for path in paths]
    shared = Path(os.path.commonpath(folders))
    keys = {part: keys_in(_absolute(part).parent.relative_to(shared)) for part in chain(*found.values())}
    absent: Keys = dict.fromkeys(chain(*keys.values()))
    with ExitStack() as stack:

        def file(path: Path) -> File:
            source = "standard input" if path == STANDARD_INPUT else str(path)
            return _on_disk(File(path, source, encoding, {**absent, **keys[path]}, keys_in(shared)), stack)

        def folder(path: Path) -> File:
            parts = tuple(part for part in map(file, found[path]) if part.start().strip(_NOTHING))
            if not parts:
                raise UserError(f"{path} is a folder that holds no table and no shards. Check its name.")
            return File(path, str(path), encoding, parts=parts)

        yield [folder(path) if path.is_dir() else file(path) for path in paths]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # a link keeps its own name


def _on_disk(file: File, stack: ExitStack) -> File:
    """Tables are read more than once, and Parquet from its end, so pipes and gzipped Parquet are copied."""
    name = file.path.name
    if file.path == STANDARD_INPUT or not file.path.is_file():
        pipe = sys.stdin.buffer if file.path == STANDARD_INPUT else stack.enter_context(file.path.open("rb"))
        file = replace(file, path=stack.enter_context(scratch_copy(pipe, name)))
    if file.start().startswith(_PARQUET) and not head(file.path, 8).startswith(_PARQUET):
        with file.opened("rb") as stream:
            file = replace(file, path=stack.enter_context(scratch_copy(stream, name)))
    return file


def open_table(file: File, reading: Reading) -> Table:
    if file.parts:
        return joined(file.source, [open_table(part, reading) for part in file.parts])
    return replace(with_keys(_open_file(file, reading), file.keys), constants=file.constants)


def _open_file(file: File, reading: Reading) -> Table:
    start = file.start()
    if not start:
        raise UserError(f"{file.source} is empty. Export it again.")
    for magic, kind in _NO_TABLES.items():
        if start.startswith(magic):
            raise UserError(f"{file.source} is {kind}.")
    if start.startswith(_PARQUET):
        from arbtree.data.tables.readers.parquet import open_parquet  # slow to import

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
    if endings & _LIBSVM_ENDINGS or _is_libsvm(file, reading):
        return open_libsvm(file, reading)
    return open_delimited(file, reading)


def _is_libsvm(file: File, reading: Reading) -> bool:
    """Its first rows, of which some may be all zeros, are pairs and labels. `1⇥12:30` may also be TSV."""
    rows = list(islice(filter(None, (line.partition("#")[0].strip() for line in file.lines())), 20))
    text = "".join(rows)
    is_delimited = reading.separator or (reading.no_header and "\t" in text)
    return ":" in text and not is_delimited and all(map(_LIBSVM_LINE.fullmatch, rows))
