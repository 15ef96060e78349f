"""Recipes and their models, a file each. Importing this package registers every model with the codec."""

from arbtree.learners import pipeline as pipeline  # written with a sign, and so not NAMED
from arbtree.learners.bayes import Bayes
from arbtree.learners.boost.recipe import Boost
from arbtree.learners.ensembles import combination as combination  # no recipe leads to its model
from arbtree.learners.ensembles.adjustment import Adjust
from arbtree.learners.ensembles.blend import Blend
from arbtree.learners.ensembles.committees import Vote, WeightedVote
from arbtree.learners.ensembles.competence import Competence
from arbtree.learners.ensembles.multistrategy import Arbitrated, Mix
from arbtree.learners.ensembles.stacking import Stack
from arbtree.learners.fsm import Fsm
from arbtree.learners.linear import Linear
from arbtree.learners.mlp import Mlp
from arbtree.learners.neighbours.knn import Knn
from arbtree.learners.neighbours.wpebls import Wpebls
from arbtree.learners.plugin import Plugin
from arbtree.learners.recipe import Declared
from arbtree.learners.svm import Svm
from arbtree.learners.transforms import (
    target_statistics as target_statistics,  # which stand in front of every learner
)
from arbtree.learners.transforms.categorical import ClassShares, OneHot
from arbtree.learners.transforms.composition import Composition
from arbtree.learners.transforms.discretising import Discretize
from arbtree.learners.transforms.pca import Pca
from arbtree.learners.transforms.rankings import Correlation, FScore, MeanRank, MutualInformation, SsvScore
from arbtree.learners.transforms.row_selection import Condense, Edit, Prototypes
from arbtree.learners.transforms.scaling import Rescale, Standardize
from arbtree.learners.transforms.selection import Select
from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.forest import Forest
from arbtree.learners.trees.id3 import Id3
from arbtree.learners.trees.ssv import Ssv

_ALL: tuple[type[Declared], ...] = (Boost, Cart, Id3, Bayes, Wpebls)
_ALL += (Forest, Linear, Mlp, Knn, Svm, Ssv, Fsm, Plugin)
_ALL += (Vote, WeightedVote, Competence, Stack, Blend, Adjust)
_ALL += (Mix, Arbitrated)
_ALL += (Standardize, Rescale, Select, Pca, Discretize, OneHot, ClassShares, Edit, Condense, Prototypes)
_ALL += (Composition,)
_ALL += (FScore, Correlation, MutualInformation, SsvScore, MeanRank)
NAMED = {kind.name: kind for kind in _ALL}
