"""An annotation held against its genome: which sites are true, and whether the files belong together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from arbtree.data.genome.annotation import Annotation
from arbtree.data.genome.fasta import Record, read_fasta
from arbtree.data.genome.naming import Naming
from arbtree.data.genome.regions import Region, Selection
from arbtree.data.genome.windows import CODES, COMPLEMENT, pair, pairs
from arbtree.data.tables.cells import listed
from arbtree.errors import UserError

_GT, _AG = pair(b"GT"), pair(b"AG")
_SPLICEABLE = [(_GT, _AG), (pair(b"GC"), _AG), (pair(b"AT"), pair(b"AC"))]
_LEAST_SPLICEABLE = 0.8  # real annotations have over 0.9, and chance gives 0.01
_JUDGED_ALONE = 200  # introns of one sequence; an organelle has fewer, and splices them by other rules


@dataclass(frozen=True)
class Sources:
    genome: Path
    annotation: Path
    regions: Sequence[Region] = ()
    name_field: int | None = None  # see Naming
    aliases: Path | None = None


@dataclass(frozen=True, eq=False)
class Annotated:
    record: Record
    spans: list[range]  # that are selected
    sites: np.ndarray  # the places of its true donors and acceptors, in order


@dataclass
class Survey:
    """One reading of a genome. The counts cover the selected parts of the sequences taken so far."""

    sources: Sources
    annotation: Annotation
    counts: Counter[str] = field(default_factory=Counter)
    _matched: dict[str, str] = field(default_factory=dict)  # the genome's names, by the annotation's
    _bare: list[str] = field(default_factory=list)  # the genome's sequences that have no gene

    def sequences(self) -> Iterator[Annotated]:
        """Those that are selected and have a gene. At their end, it refuses files that do not fit."""
        sources, headers = self.sources, {}
        naming = Naming(self.annotation.introns, sources.name_field, sources.aliases)
        selection = Selection(sources.regions)
        for record in read_fasta(sources.genome):
            headers[record.name], names = record.header, naming.names(record)
            spans = selection.spans(names, len(record.letters))
            if name := naming.match(names):
                self._match(name, record.name)
            if spans and name:
                yield Annotated(record, spans, self._true_sites(record, spans, self.annotation.introns[name]))
            elif spans:
                self._bare.append(record.name)
        if not self._matched:
            raise UserError(
                f"No sequence has the same name in both files.\n  {sources.genome}: {listed(list(headers))}\n"
                f"  {sources.annotation}: {listed(list(self.annotation.introns))}\n"
                + naming.remedy(list(headers.values()))
            )
        selection.check_all_met(str(sources.genome), listed(list(headers)))
        self._check_fit(self.counts["spliceable"], self.counts["judged"], "its introns")
        if not self.counts["gt_donors"] + self.counts["ag_acceptors"]:
            raise UserError(
                f"{sources.annotation} gives no GT donor and no AG acceptor in {sources.genome}"
                + (". Widen --region." if sources.regions else ". It needs transcripts of several exons.")
            )

    def notes(self) -> list[str]:
        renamed = [f"{own} as {name}" for name, own in self._matched.items() if own != name]
        absent = [name for name in self.annotation.introns if name not in self._matched]
        notes = {
            f"names that differ between the files were matched, such as {''.join(renamed[:1])}": renamed,
            f"sequences with no annotated gene were left out ({len(self._bare):,}): {listed(self._bare)}": (
                self._bare
            ),
            f"annotated sequences are not in the genome ({len(absent):,}): {listed(absent)}": absent,
            f"transcripts with no strand were left out ({self.annotation.unstranded:,})": (
                self.annotation.unstranded
            ),
        }
        return [note for note, applies in notes.items() if applies]

    @property
    def left_out(self) -> int:
        return len(self._bare)

    def _match(self, name: str, own: str) -> None:
        if (other := self._matched.setdefault(name, own)) != own:
            raise UserError(
                f"Both {other!r} and {own!r} of {self.sources.genome} match {name!r} of "
                f"{self.sources.annotation}. Rename one, or check --name-field and --aliases."
            )

    def _true_sites(self, record: Record, spans: list[range], introns: np.ndarray) -> np.ndarray:
        start, stop, reverse = introns.T
        donors, acceptors = np.where(reverse, [stop - 2, start], [start, stop - 2])
        first, last = _read(record, donors, reverse), _read(record, acceptors, reverse)
        spliceable = sum(int(np.sum((first == one) & (last == other))) for one, other in _SPLICEABLE)
        if len(introns) >= _JUDGED_ALONE:
            self._check_fit(spliceable, len(introns), f"its introns in {record.name!r}")
        whole = _within(spans, donors) & _within(spans, acceptors)
        self.counts.update(
            sequences=1,
            judged=len(introns),
            spliceable=spliceable,
            introns=int(whole.sum()),
            gt_ag_introns=int(np.sum(whole & (first == _GT) & (last == _AG))),
        )
        for noun, usual, places, fits in (
            ("donors", "gt_donors", donors, first == _GT),
            ("acceptors", "ag_acceptors", acceptors, last == _AG),
        ):
            sites, selected = 2 * places + reverse, _within(spans, places)
            self.counts[noun] += len(np.unique(sites[selected]))
            self.counts[usual] += len(np.unique(sites[selected & fits]))
        return np.union1d(donors[first == _GT], acceptors[last == _AG])

    def _check_fit(self, spliceable: int, introns: int, which: str) -> None:
        if spliceable < _LEAST_SPLICEABLE * introns - introns**0.5 / 2:  # the root allows for chance
            raise UserError(
                f"{self.sources.annotation} does not fit {self.sources.genome}: only {spliceable:,} of "
                f"{introns:,} of {which} read GT-AG, GC-AG or AT-AC. Take both from the same assembly."
            )


def _read(record: Record, places: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    """The dinucleotides at these places, each along its strand. Beyond the end they are NN."""
    inside = places + 2 <= len(record.letters)
    codes = np.zeros((2, len(places)), np.uint8)
    codes[:, inside] = CODES[np.frombuffer(record.letters, np.uint8)[places[inside] + [[0], [1]]]]
    return pairs(*np.where(reverse, COMPLEMENT[codes[::-1]], codes))


def _within(spans: list[range], places: np.ndarray) -> np.ndarray:
    bounds = [bound for span in spans for bound in (span.start, span.stop)]
    return np.searchsorted(bounds, places, "right") % 2 == 1
