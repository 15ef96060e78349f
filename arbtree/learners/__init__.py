"""Recipes and their models, a file each. Importing this package registers every model with the codec."""

from arbtree.learners import arbitration as arbitration  # no recipe leads to its model
from arbtree.learners import vote  # noqa: F401
from arbtree.learners.bayes import Bayes
from arbtree.learners.boost import Boost
from arbtree.learners.cart import Cart
from arbtree.learners.id3 import Id3
from arbtree.learners.recipe import Declared
from arbtree.learners.wpebls import Wpebls

_ALL: tuple[type[Declared], ...] = (Boost, Cart, Id3, Bayes, Wpebls)
NAMED = {kind.name: kind for kind in _ALL}
