"""What sharding made of a table, and what it assumed on the way."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from arbtree.data.schema import (
    CategoryColumn,
    DateColumn,
    ManyValuedColumn,
    NumberColumn,
    SequenceColumn,
)
from arbtree.data.store import Manifest
from arbtree.data.tables.cells import listed, quoted
from arbtree.data.tables.inference.assembly import Assumptions
from arbtree.data.tables.inference.inferred import InferredTable
from arbtree.data.tables.inference.roles import NO_LABEL
from arbtree.errors import abridged

_MOST_NAMES = 24  # of a kind
_KINDS = {
    NumberColumn: "numbers",
    DateColumn: "dates",
    CategoryColumn: "categories",
    ManyValuedColumn: "categories",
    SequenceColumn: "sequences",
}


@dataclass(frozen=True)
class Summary:
    manifest: Manifest
    missing: dict[str, int]  # cells, by column
    rows_left_out: dict[str, int]  # by reason
    columns_left_out: dict[str, list[str]]  # by reason
    notes: list[str]

    @property
    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.manifest.schema.classes, self.manifest.class_counts, strict=True))

    def as_json(self) -> dict[str, Any]:
        schema = self.manifest.schema
        return {
            "rows": sum(self.class_counts.values()),
            "shards": len(self.manifest.entries),
            "partition": self.manifest.partition,
            **{part: getattr(schema, part) for part in ("label", "id", "weight", "group", "time")},
            "classes": self.class_counts,
            **{
                noun: [column.name for column in schema.columns if _KINDS.get(type(column)) == noun]
                for noun in _KINDS.values()
            },
            "bundled": len(schema.bundled),
            "missing": self.missing,
            "rows_left_out": self.rows_left_out,
            "columns_left_out": self.columns_left_out,
            "notes": self.notes,
        }

    def facts(self) -> dict[str, str]:
        """The same for people, without what does not apply."""
        whole = self.as_json()
        left_out = [f"rows with {reason} ({count:,})" for reason, count in self.rows_left_out.items()]
        left_out += [
            f"{listed(names, _MOST_NAMES)} ({reason})" for reason, names in self.columns_left_out.items()
        ]
        facts = {
            "rows": f"{whole['rows']:,} in {whole['shards']:,} shards, {whole['partition']}",
            "label": f"{quoted(whole['label'])}: {_counted(self.class_counts)}",
            **{part: quoted(whole[part]) for part in ("id", "weight", "group", "time") if whole[part]},
            **{noun: listed(whole[noun], _MOST_NAMES) for noun in _KINDS.values()},
            "bundled": f"{whole['bundled']:,} rare features" * bool(whole["bundled"]),
            "missing": _counted(self.missing),
            "left out": "; ".join(left_out),
        }
        return {subject: fact for subject, fact in facts.items() if fact}


def summarise(manifest: Manifest, inferred: InferredTable, assumptions: Assumptions) -> Summary:
    schema, class_counts = manifest.schema, manifest.class_counts
    gaps = {column.name: inferred.rows - inferred.columns[column.name].filled for column in schema.columns}
    ids = [
        name
        for name in (*inferred.roles.other_ids, *assumptions.ids)
        if name not in (schema.id, schema.group)
    ]
    left_out = {"ignored": list(inferred.roles.ignored), "ids": ids, "empty": assumptions.empty}
    return Summary(
        manifest,
        {name: count for name, count in gaps.items() if count},
        dict(inferred.left_out + Counter({NO_LABEL: inferred.rows - sum(class_counts)})),
        {reason: names for reason, names in left_out.items() if names},
        assumptions.notes,
    )


def _counted(counts: Mapping[str, int]) -> str:
    return abridged([f"{quoted(name)} ({count:,})" for name, count in counts.items()], 6)
