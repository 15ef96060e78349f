"""Sequence logos: which positions and letters a model relies on."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Bbox, BboxTransform

from arbtree.cli.output.report import plain
from arbtree.splicing.motifs import Motif

_COLOURS = {"A": "#109648", "C": "#255c99", "G": "#f7b32b", "T": "#d62839"}
_INCHES = 1.8  # of a logo's height
_LEAST_BITS = 0.003  # a flatter letter would not show


def room_for(figure: Figure, levels: int, logos: int) -> tuple[SubFigure, SubFigure]:
    """For a tree of so many levels, and for the logos below it."""
    heights = (1.3 + 0.4 * levels, _INCHES * logos) if logos else (figure.get_figheight(), 1e-3)
    figure.set_figheight(sum(heights))
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=heights)[:, 0]
    return above, below


def draw_logos(figure: SubFigure, motifs: Sequence[Motif]) -> None:
    if motifs:
        panels = figure.subplots(len(motifs), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, motif in zip(panels, motifs, strict=True):
            _draw_logo(axes, motif)
        panels[-1].set_xlabel("position; the taller a letter, the more the model looks for it", color="0.4")
        panels[-1].set_ylim(0, max(0.1, *(motif.bits.max() for motif in motifs)))


def _draw_logo(axes: Axes, motif: Motif) -> None:
    shapes = [
        TextPath((0, 0), plain(letter), prop=FontProperties(weight="bold")) for letter in motif.alphabet
    ]
    extents = [shape.get_extents() for shape in shapes]
    for position, heights in enumerate(motif.shares * motif.bits[:, None], motif.first + 1):
        order = np.argsort(heights)
        for letter, top in zip(order, heights[order].cumsum(), strict=True):
            if heights[letter] >= _LEAST_BITS:
                box = Bbox.from_bounds(position - 0.47, top - heights[letter], 0.94, heights[letter])
                shape = shapes[letter].transformed(BboxTransform(extents[letter], box))
                colour = _COLOURS.get(motif.alphabet[letter], f"C{letter % 10}")
                axes.add_artist(PathPatch(shape, facecolor=colour, linewidth=0))
    axes.set(xlim=(motif.first + 0.5, motif.first + len(motif.shares) + 0.5), ylabel="bits")
    axes.set_title(plain(motif.label)[:60], loc="left", size="medium")
    axes.spines[["top", "right"]].set_visible(False)
