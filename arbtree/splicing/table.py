"""Labelled windows as the table `site,sequence,class`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.outputs.atomic import Kind
from arbtree.data.outputs.predictions import header_of
from arbtree.data.schema import ROW_WEIGHT
from arbtree.splicing.annotated import LabelledStretch
from arbtree.splicing.labelling import Windowing
from arbtree.splicing.windows import CLASSES, LETTERS

_TEXT = pa.large_string()


def columns(windowing: Windowing) -> pa.Schema:
    weight = [(ROW_WEIGHT, pa.float64())] if windowing.negatives < 1 else []
    return pa.schema([("site", _TEXT), ("sequence", _TEXT), *weight, ("class", _TEXT)])


def site_table(stretch: LabelledStretch, windowing: Windowing) -> pa.Table:
    """A site is named by its sequence, its leftmost base counted from 1, and its strand."""
    (found, labels), schema = windowing.kept(stretch), windowing.schema
    letters = np.ascontiguousarray(LETTERS.take(schema.layout.unpack(found.rows(schema).packed)).T)
    place, strand = pa.array(found.places + 1).cast(pa.string()), pc.if_else(found.reverse, "-", "+")
    cells = {
        "site": pc.binary_join_element_wise(stretch.name, place, strand, ":"),
        "sequence": pa.array(letters.view(f"S{windowing.width}").ravel()).cast(_TEXT),
        ROW_WEIGHT: windowing.weights(labels),
        "class": pa.array(CLASSES).take(labels),
    }
    return pa.table(cells).select(columns(windowing).names).cast(columns(windowing))


def _holds_sites(path: Path) -> bool:
    return [name for name in header_of(path) if name != ROW_WEIGHT] == ["site", "sequence", "class"]


SITES = Kind("a table of sites", _holds_sites)
