"""What `predict` and `evaluate` share: reading a model's data on several ranks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from arbtree.cli.output import report
from arbtree.cli.tables import open_rows
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import readers_and_workers
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import TOO_RARE, Stream
from arbtree.training.local_shards import present_shards
from arbtree.tree.trained import TrainedTree


@contextmanager
def open_share(data: Path, tree: TrainedTree, reading: Reading, comm: Communicator) -> Iterator[Stream]:
    """What one of the `readers` reads. When all are done, the leader's counts cover all the data."""
    readers, _ = readers_and_workers(data, comm)
    with open_rows(data, tree.schema, reading, comm) as stream:
        if stream.folder:
            stream.shards = present_shards(stream.folder, readers)
        yield stream
        counters = stream.unseen, stream.too_rare, stream.unknown_labels, stream.left_out
        own = stream.rows_without_values, tuple(tuple(counter.items()) for counter in counters)
        for without_values, theirs in readers.gather(own)[1:]:
            stream.rows_without_values += without_values
            for counter, counts in zip(counters, theirs, strict=True):
                counter.update(dict(counts))


def note_surprises(stream: Stream) -> None:
    if stream.unseen:
        report.note(f"Note: categories that are new to the model count as missing: {counted(stream.unseen)}.")
    if stream.too_rare:
        report.note(f"Note: {TOO_RARE}: {counted(stream.too_rare)}.")
    if +stream.left_out:
        report.note(f"Note: rows were left out: {counted(+stream.left_out)}.")


def counted(counts: Counter[str]) -> str:
    return report.listed([f"{report.plain(name)} ({count:,})" for name, count in counts.most_common()])
