"""Ids and labels travel as text. On the way out they get the types that came in."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
UNDECLARED = pa.null()  # as are the columns of a text file
_LABEL_TYPES = {
    "boolean": [pa.bool_()],
    "integer": [pa.int64(), pa.uint64()],
    "float": [pa.float64()],
    "text": [],
}
_WHOLE = r"[-+]?(0|[1-9]\d*)"  # with leading zeros it is a code
_SPELLINGS = {
    pa.int64(): _WHOLE,
    pa.uint64(): _WHOLE,
    pa.bool_(): "(?i:true|false)",
    pa.float64(): r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?",
}


def typed(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(texts.type):
        return typed(texts.dictionary, kind).take(texts.indices)
    if texts.type == TEXT and pa.types.is_integer(kind):
        texts = pc.ascii_ltrim(texts, "+")
    return texts.cast(kind)


def typed_labels(classes: Sequence[str], declared: str | None) -> pa.Array:
    """In the declared type, else in the one that all spell. They stay text where two would become equal."""
    texts = pa.array(classes, TEXT)
    spelled = [kind for kind in _SPELLINGS if _spell(texts, kind)]
    for kind in _LABEL_TYPES.get(declared or "", spelled):
        if (values := _tried(texts, kind)) is not None and len(set(values.to_pylist())) == len(classes):
            return values
    return texts


def id_types(declared: pa.DataType) -> list[pa.DataType]:
    """The types other than text that an id column may turn out to have, in order of preference."""
    if declared == UNDECLARED:
        return list(_SPELLINGS)
    if pa.types.is_dictionary(declared):
        return id_types(declared.value_type)
    is_date = pa.types.is_temporal(declared) and not pa.types.is_duration(declared)
    is_number = pa.types.is_integer(declared) or pa.types.is_floating(declared)
    return [declared] * (is_date or is_number or pa.types.is_decimal(declared) or declared == pa.bool_())


def holds_ids(kind: pa.DataType, texts: pa.Array, declared: pa.DataType) -> bool:
    """An undeclared id must keep its spelling, since `1.10` may name another row than `1.1`."""
    if declared != UNDECLARED:
        return _tried(texts, kind) is not None
    if not _spell(texts, kind) or (values := _tried(texts, kind)) is None:
        return False
    spelled = pc.replace_substring_regex(texts, r"\.0$", "") if kind == pa.float64() else texts
    return not pc.not_equal(values.cast(TEXT), pc.ascii_lower(spelled)).true_count


def _spell(texts: pa.Array, kind: pa.DataType) -> bool:
    return not pc.match_substring_regex(texts, f"^{_SPELLINGS[kind]}$").false_count


def _tried(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return typed(texts, kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
