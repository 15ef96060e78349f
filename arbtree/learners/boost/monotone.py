"""Monotone constraints, from the names of columns to the attributes that a kernel sees."""

from arbtree.data.schema import NumberColumn, Schema
from arbtree.errors import UserError, abridged


def signs_of(schema: Schema, increasing: str, decreasing: str) -> tuple[int, ...]:
    """[attribute] 1, -1 or 0."""
    from arbtree.data.tables.cells import by_normal_form, normal_form  # spares --help the loading of Arrow

    if len(schema.classes) != 2:
        raise UserError(
            f"`increasing` and `decreasing` need two classes, and the data has {len(schema.classes)}."
        )
    numbers = [column.name for column in schema.columns if isinstance(column, NumberColumn)]
    signs: dict[str, int] = {}
    alike = by_normal_form(numbers)
    for parameter, text, sign in ("increasing", increasing, 1), ("decreasing", decreasing, -1):
        for given in [text] if text in numbers else filter(None, map(str.strip, text.split(","))):
            name, *others = [given] if given in numbers else alike.get(normal_form(given), [given])
            if others or name not in numbers:
                raise UserError(
                    f"In {parameter}, {given!r} is no number column. "
                    f"Those are: {abridged(numbers, 12) or 'none'}."
                )
            if signs.setdefault(name, sign) != sign:
                raise UserError(f"{name!r} is given as both increasing and decreasing. Choose one.")
    return tuple(signs.get(column.name, 0) for column in schema.columns for _ in column.sizes)
