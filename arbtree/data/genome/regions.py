"""The parts of a genome that a command is limited to. It imports little, for the sake of --help."""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from arbtree.errors import UserError

_PLACE = r"(\d[\d,]{0,20}|\d{1,9}(?:\.\d{1,3})? ?[km]b?)"
_RANGE = re.compile(rf"(.+): ?{_PLACE} ?(?:-|–|\.\.) ?{_PLACE}?", re.IGNORECASE)
_BASES = {"": 1, "k": 1000, "m": 1_000_000}


def bare_name(name: str) -> str:
    """What the spellings of a chromosome's name have in common, such as chr02 and 2."""
    bare = re.sub(r"(?i)^(chr)?(0+(?=\d+$))?", "", name)
    return "MT" if bare == "M" else bare


@dataclass(frozen=True)
class Region:
    name: str
    start: int = 0  # from 0
    stop: int = sys.maxsize  # exclusive
    file: str | None = None  # the BED file that lists it

    @classmethod
    def parse(cls, text: str) -> "Region":
        """NAME, NAME:FROM-TO or NAME:FROM-, counted from 1 and inclusive. A name may hold colons."""
        if not (match := _RANGE.fullmatch(text.strip())):
            return cls(text.strip())
        first, last = (_place(part) if part else sys.maxsize for part in match.group(2, 3))
        if not 1 <= first <= last:
            raise ValueError(f"in {text!r}, FROM must be at least 1 and at most TO.")
        return cls(match[1], first - 1, last)


def parse_regions(text: str) -> list[Region]:
    """One region, whole sequences with commas between them, or the name of a BED file."""
    if re.search(r"(?i)\.bed(\.(gz|bgz|bz2|xz|zst))?$", text):
        return _read_bed(text)
    return [Region.parse(part) for part in ([text] if ":" in text else text.split(","))]


def _read_bed(name: str) -> list[Region]:
    from arbtree.data.genome.files import is_feature, text_lines
    from arbtree.data.genome.junctions import bed_cells

    if not Path(name).exists():
        raise ValueError(f"there is no file {name}.")
    regions = []
    for number, line in enumerate(text_lines(Path(name)), 1):
        try:
            regions += [Region(*bed_cells(line)[:3], name)] if is_feature(line) else []
        except ValueError as error:
            raise ValueError(f"{name}, line {number:,}: {error}.") from error
    if not regions:
        raise ValueError(f"{name} lists no region.")
    return regions


def _place(text: str) -> int:
    number = text.lower().rstrip(" kmb")
    return round(float(number.replace(",", "")) * _BASES[text[len(number) :].strip()[:1].lower()])


class Selection:
    """Regions, held against a genome's sequences as they go by. With none included, everything is."""

    def __init__(self, included: Sequence[Region], excluded: Sequence[Region] = ()) -> None:
        self._included, self._excluded = _by_name(included), _by_name(excluded)
        self._unmet = _by_name([*included, *excluded])
        self._met_files: set[str] = set()

    def spans(self, names: Collection[str], length: int) -> list[range]:
        """The selected places of the sequence that goes by these names: in order, and each once."""
        keys = set(map(bare_name, names))
        for region in (region for key in keys for region in self._unmet.pop(key, ())):
            self._met_files.update(filter(None, [region.file]))
            if region.start >= length:
                raise UserError(
                    f"A region starts at {region.start + 1:,}, and {region.name} has only {length:,} bases."
                )
        included, excluded = (
            [range(length)[region.start : region.stop] for key in keys for region in regions.get(key, ())]
            for regions in (self._included, self._excluded)
        )
        return _less(included if self._included else [range(length)], excluded)

    def check_all_met(self, source: str, names: str) -> None:
        """A BED file may cover more sequences than the genome has, as long as it has one of them."""
        unmet = (region for regions in self._unmet.values() for region in regions)
        for region in (region for region in unmet if region.file not in self._met_files):
            raise UserError(
                f"{source} has no sequence {region.name!r}. Write a region as NAME or NAME:FROM-TO, "
                f"with one of its names: {names}. --name-field N names them by another part of their headers."
            )


def _by_name(regions: Sequence[Region]) -> dict[str, list[Region]]:
    grouped: dict[str, list[Region]] = {}
    for region in regions:
        grouped.setdefault(bare_name(region.name), []).append(region)
    return grouped


def _less(included: list[range], excluded: list[range]) -> list[range]:
    """A sweep over their bounds, which counts how many of each are open."""
    changes: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for side, spans in enumerate((included, excluded)):
        for span in filter(None, spans):
            changes[span.start][side] += 1
            changes[span.stop][side] -= 1
    bounds, inside, outside = list[int](), 0, 0
    for bound, (opened, barred) in sorted(changes.items()):
        inside, outside = inside + opened, outside + barred
        if (inside > 0 and not outside) != len(bounds) % 2:
            bounds.append(bound)
    return list(map(range, bounds[::2], bounds[1::2]))
