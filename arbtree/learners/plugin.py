"""Any classifier in scikit-learn's style. It is stored by skops, which can name code to run."""

import dataclasses
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np

from arbtree.codec import Bytes, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError, require
from arbtree.learners.checks import are_rising_places
from arbtree.learners.ensembles.vote import Constant
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.scores import among_all_classes
from arbtree.learners.numerics.tiles import by_batch
from arbtree.learners.recipe import Declared, LocalRecipe, Model, spell

_EXAMPLE = 'sklearn("sklearn.ensemble.RandomForestClassifier", n_estimators=200)'
_FEW_ROWS = 20  # a class that fails on fewer is taken to want more, as for its neighbours or its own folds
_QUADRATIC = ("sklearn.svm.SVC", "sklearn.svm.NuSVC", "sklearn.neighbors.", "sklearn.gaussian_process.")


@stored("plug-in")
@dataclass(frozen=True, eq=False)
class PluginModel(Model):
    """Decoding and checking it run nothing. Scoring does, so whoever opens a file asks `plugins_in` first."""

    source: str  # the class, as the recipe named it
    features: Features
    takes_gaps: bool
    present: Ints  # the classes that training saw
    archive: Bytes

    @cached_property
    def estimator(self) -> Any:
        from skops import io

        archive = self.archive.tobytes()
        with _as_user_error(
            f"Cannot load the {self.source} in this model", "Install the version that trained it."
        ):
            return io.loads(archive, trusted=io.get_untrusted_types(data=archive))

    def probabilities(self, rows: Rows) -> np.ndarray:
        shares = by_batch(self._score, rows, self.features.width) if len(rows) else np.empty((0, 1))
        return among_all_classes(shares, self.present, rows.layout.classes)

    def _score(self, rows: Rows) -> np.ndarray:
        estimator, table = self.estimator, _table(self.features, rows, self.takes_gaps)
        with _as_user_error(f"{self.source} failed to classify"):
            if not hasattr(estimator, "predict_proba"):
                return estimator.predict(table).reshape(-1, 1) == np.arange(len(self.present))
            shares = estimator.predict_proba(table)
        return np.where(np.isfinite(shares).all(axis=1, keepdims=True), shares, 1 / len(self.present))

    def check(self, layout: FeatureLayout) -> None:
        self.features.check(layout)
        require(
            len(self.present) > 1 and are_rising_places(self.present, layout.classes),
            "a plug-in is malformed",
        )

    def cost(self, layout: FeatureLayout) -> float:
        return 5 * self.features.width + 20 * len(self.archive) ** 0.5


@dataclass(frozen=True)
class Plugin(LocalRecipe):
    """Any classifier in scikit-learn's style, as sklearn("module.Class", setting=value)."""

    name = "sklearn"

    source: str = ""
    settings: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def called_with(cls, *members: Any, **settings: Any) -> Declared:
        parts = members[0].split(".") if len(members) == 1 and isinstance(members[0], str) else []
        if len(parts) < 2 or not all(part.isidentifier() for part in parts):
            raise UserError(f"sklearn takes a class's full name in quotes, then its settings: {_EXAMPLE}.")
        return cls(members[0], tuple(settings.items()))

    def arguments(self) -> list[str]:
        return [spell(self.source), *(f"{key}={spell(value)}" for key, value in self.settings)]

    @property
    def comfortable_rows(self) -> int:  # type: ignore[override]
        return 10_000 if self.source.startswith(_QUADRATIC) else 100_000

    def fit_alone(self, rows: Rows, seed: int) -> Model:
        from skops import io

        estimator, features = self.build(seed), Features.centred(rows)
        rows, weights = _weighted_for(estimator, rows, seed)
        present, labels = np.unique(rows.labels, return_inverse=True)
        if len(present) == 1 or features.width == 0:
            return Constant.of(rows)
        table = _table(features, rows, takes_gaps := _takes_gaps(estimator))
        with _as_user_error(f"{self} failed on {len(rows):,} rows"), redirect_stdout(sys.stderr):
            try:
                estimator.fit(table, labels, **weights)
                estimator.predict(table[:1])
            except ValueError as error:
                if len(rows) >= _FEW_ROWS or isinstance(error, TypeError):  # a bad setting's error is both
                    raise
                return Constant.of(rows)
        with _as_user_error(f"skops cannot store a {self.source}", "Choose another class."):
            archive = np.frombuffer(io.dumps(estimator, compression=ZIP_DEFLATED, compresslevel=1), np.uint8)
        return PluginModel(self.source, features, takes_gaps, present, archive)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return 0.05 + 2e-7 * rows * likely_width(layout)

    def build(self, seed: int) -> Any:
        """The estimator. Unless told otherwise it is seeded, and leaves other cores to other ranks."""
        module, _, name = self.source.rpartition(".")
        with _as_user_error(
            f"Cannot import {self.source}", "Check the spelling, and install its package on every node."
        ):
            kind = getattr(importlib.import_module(module), name)
        if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "predict")):
            raise UserError(f"{self.source} is no class with fit and predict. Write it like {_EXAMPLE}.")
        given = {key: _built(value, seed) for key, value in self.settings}
        with _as_user_error(f"Cannot make {self}"):
            estimator = kind(**given)
        if (tags := _tags(estimator)) and tags.estimator_type not in ("classifier", None):
            raise UserError(f"{self.source} is no classifier. Write it like {_EXAMPLE}.")
        known = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
        wanted = {"random_state": derive_seed(seed, "plug-in") % 2**31, "n_jobs": 1}
        defaults = {key: value for key, value in wanted.items() if key in known and key not in given}
        if module.startswith("lightgbm") and not given.keys() & {"verbose", "verbosity"}:
            defaults["verbose"] = -1
        return estimator.set_params(**defaults) if defaults else estimator


def _built(setting: Any, seed: int) -> Any:
    """Scikit-learn takes a list wherever it takes a sequence, but pairs inside one as tuples."""
    if isinstance(setting, tuple):
        return [
            tuple(_built(item, seed)) if isinstance(item, tuple) else _built(item, seed) for item in setting
        ]
    return setting.build(seed) if isinstance(setting, Plugin) else setting


def plugins_in(value: Any) -> Iterator[str]:
    """The classes that scoring with a stored value would load."""
    if isinstance(value, PluginModel):
        yield value.source
    elif dataclasses.is_dataclass(value):
        yield from plugins_in(tuple(getattr(value, field.name) for field in dataclasses.fields(value)))
    elif isinstance(value, tuple):
        for item in value:
            yield from plugins_in(item)


def _table(features: Features, rows: Rows, takes_gaps: bool) -> np.ndarray:
    """[row, feature] the numbers as they are, then the flags. Trees refuse more than a float32 holds."""
    numbers = features.filled(rows).clip(-1e38, 1e38)
    return np.hstack([np.where(np.isnan(rows.numbers) & takes_gaps, np.nan, numbers), features.flags(rows).T])


def _tags(estimator: Any) -> Any:
    """None for a class that only follows scikit-learn's style."""
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None


def _takes_gaps(estimator: Any) -> bool:
    return bool((tags := _tags(estimator)) and tags.input_tags.allow_nan)


def _weighted_for(estimator: Any, rows: Rows, seed: int) -> tuple[Rows, dict[str, np.ndarray]]:
    """The rows and the arguments of `fit`. A class that takes no weights gets rows drawn by weight."""
    from sklearn.utils.validation import has_fit_parameter

    if rows.weights.min() == rows.weights.max():
        return rows, {}
    if has_fit_parameter(estimator, "sample_weight"):
        return rows, {"sample_weight": rows.counts()}
    reached = np.cumsum(rows.weights)
    marks = (np.arange(len(rows)) + uniform_hashes(derive_seed(seed, "resampling"), rows.ids[:1])) / len(rows)
    return rows[np.searchsorted(reached, marks * reached[-1])], {}


@contextmanager
def _as_user_error(subject: str, remedy: str = "") -> Iterator[None]:
    """Reports a failure in a plug-in's code as an error for the user to mend."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise UserError(f"{subject}: {str(error).strip().rstrip('.')}. {remedy}".strip()) from error


def refuse_planted(model: Model, recipe: str) -> None:
    """A checkpoint may have come with the data, and its plug-in would run code that the user never named."""
    require(f"{Plugin.name}(" in recipe or not [*plugins_in(model)], "it holds a plug-in")
