"""The parts of a genome that a command is limited to. It imports little, for the sake of --help."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from arbtree.errors import UserError

_RANGE = re.compile(r"(.+):(\d[\d,]{0,20})[-–](\d[\d,]{0,20})?")


def without_chr(name: str) -> str:
    """What UCSC's and Ensembl's names for a chromosome have in common."""
    bare = name[3:] if name[:3].lower() == "chr" else name
    return "MT" if bare == "M" else bare


@dataclass(frozen=True)
class Region:
    name: str
    start: int = 0  # from 0
    stop: int = sys.maxsize  # exclusive

    @classmethod
    def parse(cls, text: str) -> "Region":
        """NAME, NAME:FROM-TO or NAME:FROM-, counted from 1 and inclusive. A name may hold colons."""
        if not (match := _RANGE.fullmatch(text.strip())):
            return cls(text.strip())
        first, last = (int(part.replace(",", "")) if part else sys.maxsize for part in match.group(2, 3))
        if not 1 <= first <= last:
            raise ValueError(f"in {text!r}, FROM must be at least 1 and at most TO.")
        return cls(match[1], first - 1, last)


class Selection:
    """Regions, held against a genome's sequences as they go by. With none included, everything is."""

    def __init__(self, included: Sequence[Region], excluded: Sequence[Region] = ()) -> None:
        self._included, self._excluded = _by_name(included), _by_name(excluded)
        self._unmet = _by_name([*included, *excluded])

    def spans(self, names: Collection[str], length: int) -> list[range]:
        """The selected places of the sequence that goes by these names: in order, and each once."""
        keys = set(map(without_chr, names))
        for region in (region for key in keys for region in self._unmet.pop(key, ())):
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
        for region, *_ in self._unmet.values():
            raise UserError(
                f"{source} has no sequence {region.name!r}. Write a region as NAME or NAME:FROM-TO, "
                f"with one of its names: {names}."
            )


def _by_name(regions: Sequence[Region]) -> dict[str, list[Region]]:
    grouped: dict[str, list[Region]] = {}
    for region in regions:
        grouped.setdefault(without_chr(region.name), []).append(region)
    return grouped


def _less(included: list[range], excluded: list[range]) -> list[range]:
    bounds = sorted({bound for span in included + excluded for bound in (span.start, span.stop)})
    return [
        range(start, stop)
        for start, stop in pairwise(bounds)
        if any(start in span for span in included) and not any(start in span for span in excluded)
    ]
