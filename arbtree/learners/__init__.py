"""Recipes and their models, a file each. Importing this package registers every model with the codec."""

from arbtree.learners import combination as combination  # no recipe leads to its model
from arbtree.learners import pipeline as pipeline  # written with a sign, and so not NAMED
from arbtree.learners.bayes import Bayes
from arbtree.learners.blend import Blend
from arbtree.learners.boost import Boost
from arbtree.learners.cart import Cart
from arbtree.learners.committees import Vote, WeightedVote
from arbtree.learners.id3 import Id3
from arbtree.learners.multistrategy import Arbitrated, Mix
from arbtree.learners.recipe import Declared
from arbtree.learners.transforms.composition import Composition
from arbtree.learners.transforms.rankings import FScore
from arbtree.learners.transforms.scaling import Rescale, Standardize
from arbtree.learners.transforms.selection import Select
from arbtree.learners.wpebls import Wpebls

_ALL: tuple[type[Declared], ...] = (Boost, Cart, Id3, Bayes, Wpebls)
_ALL += (Vote, WeightedVote)
_ALL += (Mix, Arbitrated)
_ALL += (Standardize, Rescale, Select, FScore)
_ALL += (Blend,)
_ALL += (Composition,)
NAMED = {kind.name: kind for kind in _ALL}
