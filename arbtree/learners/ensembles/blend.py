"""A vote whose members' shares are given, as in the committees that `search` chooses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.data.rows import Rows
from arbtree.errors import UserError
from arbtree.learners.ensembles.committees import Vote


@dataclass(frozen=True)
class Blend(Vote):
    """A vote in given shares, as in blend(boost, knn, shares="3:1")."""

    name = "blend"

    shares: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        pattern = ":".join([r"[1-9][0-9]{0,8}"] * len(self.members))
        if not isinstance(self.shares, str) or not re.fullmatch(pattern, self.shares):
            raise UserError('In blend, shares must give each member a whole number, as in shares="3:1".')

    def weights(self, answers: Sequence[np.ndarray], rows: Rows) -> tuple[float, ...]:
        return tuple(map(float, self.shares.split(":")))
