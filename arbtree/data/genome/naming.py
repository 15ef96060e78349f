"""Which of an annotation's sequences each of a FASTA's is."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from arbtree.data.genome.fasta import Record, header_fields
from arbtree.data.genome.files import text_lines
from arbtree.data.genome.regions import bare_name


class Naming:
    """Each line of `aliases` lists the names of one sequence."""

    def __init__(self, annotated: Collection[str], aliases: Path | None) -> None:
        self._annotated = annotated
        first_words = {name: bare_name(name.split()[0]) for name in annotated if len(name.split()) > 1}
        uses = Counter(first_words.values())  # of names that are whole headers
        self._by_bare_name = {word: name for name, word in first_words.items() if uses[word] == 1}
        self._by_bare_name |= {bare_name(name): name for name in annotated}
        lines = text_lines(aliases) if aliases else ()
        groups = [re.findall(r'[^\s,;"]+', line) for line in lines if not line.startswith("#")]
        self._aliases = {name: group for group in groups for name in group}

    def names(self, record: Record) -> list[str]:
        """All that a sequence goes by."""
        return [*self.with_aliases(record.name), record.header, *record.header.split()[:1]]

    def with_aliases(self, name: str) -> list[str]:
        return [name, *self._aliases.get(name, ())]

    def match(self, names: Sequence[str]) -> str | None:
        """The annotation's name for the sequence with these names."""
        exact = (name for name in names if name in self._annotated)
        near = (self._by_bare_name.get(bare_name(name)) for name in names)
        return next(exact, None) or next(filter(None, near), None)

    def remedy(self, headers: Sequence[str]) -> str:
        """What to do when no name matches."""
        matches = {
            (field, name)
            for header in headers
            for field, text in enumerate(header_fields(header), 1)
            if (name := self.match([text]))
        }
        aliases = "--aliases FILE, where each line of FILE has both names of one sequence"
        for field, count in Counter(field for field, _ in sorted(matches)).most_common(1):
            if 2 * count > min(len(headers), len(self._annotated)):
                return f"Add --name-field {field} to take that part of each header as its name, or {aliases}."
        return f"If the files belong together, add {aliases}."
