"""Recipes and their models, a file each. Importing this package registers every model with the codec."""

from arbtree.learners import combination as combination  # no recipe leads to its model
from arbtree.learners import pipeline as pipeline  # written with a sign, and so not NAMED
from arbtree.learners.bayes import Bayes
from arbtree.learners.blend import Blend
from arbtree.learners.boost import Boost
from arbtree.learners.cart import Cart
from arbtree.learners.committees import Vote, WeightedVote
from arbtree.learners.competence import Competence
from arbtree.learners.forest import Forest
from arbtree.learners.fsm import Fsm
from arbtree.learners.id3 import Id3
from arbtree.learners.knn import Knn
from arbtree.learners.linear import Linear
from arbtree.learners.multistrategy import Arbitrated, Mix
from arbtree.learners.plugin import Plugin
from arbtree.learners.recipe import Declared
from arbtree.learners.ssv import Ssv
from arbtree.learners.stacking import Stack
from arbtree.learners.svm import Svm
from arbtree.learners.transforms import values as values  # which stand in front of every learner
from arbtree.learners.transforms.composition import Composition
from arbtree.learners.transforms.discretising import Discretize
from arbtree.learners.transforms.pca import Pca
from arbtree.learners.transforms.rankings import Correlation, FScore, MeanRank, MutualInformation, SsvScore
from arbtree.learners.transforms.row_selection import Condense, Edit, Prototypes
from arbtree.learners.transforms.scaling import Rescale, Standardize
from arbtree.learners.transforms.selection import Select
from arbtree.learners.transforms.symbols import ClassShares, OneHot
from arbtree.learners.wpebls import Wpebls

_ALL: tuple[type[Declared], ...] = (Boost, Cart, Id3, Bayes, Wpebls)
_ALL += (Forest, Linear, Knn, Svm, Ssv, Fsm, Plugin)
_ALL += (Vote, WeightedVote, Competence, Stack, Blend)
_ALL += (Mix, Arbitrated)
_ALL += (Standardize, Rescale, Select, Pca, Discretize, OneHot, ClassShares, Edit, Condense, Prototypes)
_ALL += (Composition,)
_ALL += (FScore, Correlation, MutualInformation, SsvScore, MeanRank)
NAMED = {kind.name: kind for kind in _ALL}
