"""The parts of a genome that a command is limited to. It imports little, for the sake of --help."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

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
    """Regions, held against a genome's sequences as they go by. No region at all selects everything."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self._regions: dict[str, list[Region]] = {}
        for region in regions:
            self._regions.setdefault(without_chr(region.name), []).append(region)
        self._unmet = dict(self._regions)

    def spans(self, names: Collection[str], length: int) -> list[range]:
        """The selected places of the sequence that goes by these names: in order, and each once."""
        if not self._regions:
            return [range(length)]
        keys = set(map(without_chr, names)) & self._regions.keys()
        spans: list[range] = []
        for region in sorted((one for key in keys for one in self._regions[key]), key=lambda one: one.start):
            self._unmet.pop(without_chr(region.name), None)
            if region.start >= length:
                raise UserError(
                    f"--region starts at {region.start + 1:,}, and {region.name} has only {length:,} bases."
                )
            earlier = spans.pop() if spans and spans[-1].stop >= region.start else region
            spans.append(range(earlier.start, min(max(earlier.stop, region.stop), length)))
        return spans

    def check_all_met(self, source: str, names: str) -> None:
        for region, *_ in self._unmet.values():
            raise UserError(
                f"{source} has no sequence {region.name!r}. Write --region NAME or NAME:FROM-TO, "
                f"with one of its names: {names}."
            )
