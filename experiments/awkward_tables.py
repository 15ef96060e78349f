"""Made-up tables of the kinds that a shortcut for speed would hurt.

Each maker takes a generator and a count, and gives the rows to learn from and new rows to test on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas
from numpy.random import Generator

Pair = tuple[Any, Any]  # of pandas frames, whose last column is `label`
TESTED = 100_000  # rows


def rare_flags(rng: Generator, rows: int) -> Pair:
    """Thirty flags, each set in about 50 training rows, always mean the rarer class."""
    numbers = rng.normal(size=(rows + TESTED, 6))
    chances = np.r_[np.full(rows, 50 / rows), np.full(TESTED, 0.005)]  # so that the test weighs them well
    flags = rng.random((rows + TESTED, 30)) < chances[:, None]
    scores = np.where(flags.any(axis=1), 30, 2 * _interactions(numbers) - 3)
    return _split(rng, rows, scores, x=numbers, flag=flags.astype(np.int8))


def one_hot(rng: Generator, rows: int) -> Pair:
    """A category of 200 values, some of them rare, as 200 columns of 0 or 1."""
    numbers, values = rng.normal(size=(rows + TESTED, 3)), _zipf(rng, 200, rows, 0.7)
    flags = (values[:, None] == np.arange(200)).astype(np.int8)
    return _split(rng, rows, numbers[:, 0] + rng.normal(0, 2, 200)[values], x=numbers, flag=flags)


def noise_codes(rng: Generator, rows: int) -> Pair:
    """Two numbers decide, beside meaningless codes drawn from 40, 250 and 1,500."""
    numbers = rng.normal(size=(rows + TESTED, 2))
    codes = np.column_stack([_named(rng.integers(count, size=len(numbers))) for count in (40, 250, 1500)])
    return _split(rng, rows, 3 * numbers.sum(axis=1), x=numbers, code=codes)


def many_values(rng: Generator, rows: int) -> Pair:
    """A shop for every 20 rows, each with an effect of its own."""
    numbers, shops = rng.normal(size=(rows + TESTED, 3)), rng.integers(rows // 20, size=rows + TESTED)
    scores = numbers[:, 0] / 2 + rng.normal(0, 1.7, rows // 20)[shops]
    return _split(rng, rows, scores, x=numbers, shop=_named(shops))


def copies(rng: Generator, rows: int) -> Pair:
    """Each training row stands three times."""
    numbers = rng.normal(size=(rows // 3 + TESTED, 9))
    train, test = _split(rng, rows // 3, _interactions(numbers), x=numbers)
    return pandas.concat([train] * 3).sample(frac=1, random_state=rng), test


def skewed_weights(rng: Generator, rows: int) -> Pair:
    """Log-normal weights, of which the heaviest hundredth holds a third."""
    numbers = rng.normal(size=(rows + TESTED, 9))
    weights = rng.lognormal(0, 1.9, len(numbers))
    weights[rows:] = 1  # they say nothing of the label, and would only make the test noisy
    return _split(rng, rows, 2 * _interactions(numbers), x=numbers, row_weight=weights)


def heavy_tails(rng: Generator, rows: int) -> Pair:
    """Cauchy and log-normal columns, whose far ends decide."""
    cauchy, spread = rng.standard_cauchy((rows + TESTED, 4)), rng.lognormal(0, 3, (rows + TESTED, 2))
    scores = (cauchy[:, 0] - cauchy[:, 1]) / 8 + np.sign(cauchy[:, 2]) * spread[:, 0] / 100
    return _split(rng, rows, scores, x=cauchy, amount=spread)


def categories_and_interactions(rng: Generator, rows: int) -> Pair:
    """Additive categories of 3 to 200 values, beside 20 numbers in 60 three-way interactions."""
    numbers = rng.normal(size=(rows + TESTED, 20))
    scores: Any = sum(
        rng.normal(0, 0.3) * np.tanh(numbers[:, a]) * numbers[:, b] * (numbers[:, c] > 0) * 2
        for a, b, c in rng.integers(20, size=(60, 3))
    )
    values = {count: rng.integers(count, size=len(numbers)) for count in (3, 12, 40, 200)}
    scores += sum(rng.normal(0, 0.7, count)[own] for count, own in values.items())
    return _split(rng, rows, scores, x=numbers, kind=np.column_stack([*map(_named, values.values())]))


def slopes_by_value(rng: Generator, rows: int) -> Pair:
    """A shop for every 100 rows sets the sign of a number's effect, and has no effect alone."""
    numbers, shops = rng.normal(size=(rows + TESTED, 3)), rng.integers(rows // 100, size=rows + TESTED)
    scores = 2 * numbers[:, 0] * rng.choice([-1, 1], rows // 100)[shops]
    return _split(rng, rows, scores, x=numbers, shop=_named(shops))


def decisive_values(rng: Generator, rows: int) -> Pair:
    """Of 200 categories, ten rare ones always mean the rarer class, and the rest mean nothing."""
    numbers, values = rng.normal(size=(rows + TESTED, 6)), rng.integers(10, 200, rows + TESTED)
    chances = np.r_[np.full(rows, 300 / rows), np.full(TESTED, 0.1)]
    values = np.where(rng.random(len(values)) < chances, values % 10, values)
    scores = np.where(values < 10, 30, 2 * _interactions(numbers) - 3)
    return _split(rng, rows, scores, x=numbers, kind=_named(values))


def telling_gaps(rng: Generator, rows: int) -> Pair:
    """Nine cells in ten are missing, and which they are tells the class."""
    numbers = rng.normal(size=(rows + TESTED, 30))
    known = rng.random(numbers.shape) < 0.1
    scores = known @ rng.normal(0, 1.5, 30) + (known * numbers) @ rng.normal(0, 1, 30)
    return _split(rng, rows, scores, x=np.where(known, numbers, np.nan))


def long_tail_of_classes(rng: Generator, rows: int) -> Pair:
    """Twenty classes of falling size, and a many-valued column that leans to one of them."""
    labels = _zipf(rng, 20, rows, 1.5)
    numbers = rng.normal(size=(20, 6))[labels] + rng.normal(size=(len(labels), 6))
    leaning = labels * 50 + rng.integers(50, size=len(labels))
    makers = np.where(rng.random(len(labels)) < 0.5, leaning, rng.integers(1000, size=len(labels)))
    frame = _frame(x=numbers, maker=_named(makers)).assign(label=labels)
    return frame[:rows], frame[rows:]


def oversampled(rng: Generator, rows: int) -> Pair:
    """The rarer class was drawn with replacement up to the size of the other. The test is balanced too."""
    numbers = rng.normal(size=(rows + 10 * TESTED, 9))
    train, test = _split(rng, rows // 2, 2 * _interactions(numbers) - 5, x=numbers)
    common, rare = train[train.label == 0], train[train.label == 1]
    train = pandas.concat([common, rare.sample(len(common), replace=True, random_state=rng)])
    return train, test.groupby("label").head(min(TESTED // 2, test.label.sum()))


def few_patterns(rng: Generator, rows: int) -> Pair:
    """Rows repeat by chance: 300 products, each described by eight columns and with a label of its own."""
    products = _zipf(rng, 300, rows, 0.8)
    return _split(rng, rows, rng.normal(0, 3, 300)[products], x=rng.normal(size=(300, 8))[products])


# Each kind, with its two numbers of training rows.
KINDS: dict[Callable[[Generator, int], Pair], tuple[int, int]] = {
    rare_flags: (20_000, 300_000),
    one_hot: (5_000, 100_000),
    noise_codes: (900, 100_000),
    many_values: (20_000, 400_000),
    copies: (15_000, 300_000),
    skewed_weights: (10_000, 300_000),
    heavy_tails: (10_000, 300_000),
    categories_and_interactions: (30_000, 500_000),
    slopes_by_value: (10_000, 200_000),
    decisive_values: (10_000, 300_000),
    telling_gaps: (5_000, 200_000),
    long_tail_of_classes: (5_000, 100_000),
    oversampled: (10_000, 200_000),
    few_patterns: (5_000, 200_000),
}


def _interactions(numbers: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = numbers.T[:6]
    return a + b * c + np.sin(2 * d) + (e > 0) * f


def _zipf(rng: Generator, count: int, rows: int, power: float) -> np.ndarray:
    shares = np.arange(1, count + 1) ** -power
    return rng.choice(count, rows + TESTED, p=shares / shares.sum())


def _named(values: np.ndarray) -> np.ndarray:
    return np.char.add("v", values.astype(str))


def _frame(**tables: np.ndarray) -> Any:
    """A column for each array, or for each column of one."""
    columns = {}
    for name, table in tables.items():
        for place, cells in enumerate(np.atleast_2d(table.T)):
            column = pandas.Categorical(cells) if cells.dtype.kind == "U" else cells
            columns[f"{name}{place}" if table.ndim > 1 else name] = column
    return pandas.DataFrame(columns)


def _split(rng: Generator, rows: int, scores: np.ndarray, **tables: np.ndarray) -> Pair:
    """`scores` are the log-odds of the label 1."""
    frame = _frame(**tables).assign(label=(scores + rng.logistic(size=len(scores)) > 0).astype(int))
    return frame[:rows], frame[rows:]
