"""Every made-up table of the experiments.

A maker takes the number of rows to learn from, and gives those and new rows to test on.
Libraries are imported where they are used, because a benchmark's own memory counts toward its commands'.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

Pair = tuple[Any, Any]  # of pandas frames, whose last column is `label`
Columns = dict[str, np.ndarray]
TESTED = 100_000  # rows
_TESTED_WIDE = 10_000
_CSV_PART_BYTES = 20 * 10**6


def clusters(rows: int) -> Pair:
    """Two classes of twelve overlapping clusters each, in 16 columns. More rows keep helping a learner."""
    from sklearn.datasets import make_classification

    shape = {"n_informative": 10, "n_clusters_per_class": 12, "flip_y": 0.05, "random_state": 0}
    cells, labels = make_classification(rows + 2 * TESTED, 16, **shape)
    frame = _frame(a=cells).assign(label=labels)
    return frame[:rows], frame[rows:]


def few_interactions(rows: int) -> Pair:
    """Six of 20 numbers decide, through products, a wave and a square."""

    def part(seed: int, rows: int) -> Any:
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(20, rows))
        signal = x[0] * x[1] + np.sin(2 * x[2]) + x[3] * (x[4] > 0) + x[5] ** 2 / 2
        return _frame(x=x.T.round(3)).assign(label=(signal + rng.normal(size=rows) / 2 > 0.5).astype(int))

    return part(0, rows), part(1, TESTED // 2)


def wide_noise(rng: Generator, rows: int) -> Any:
    """One frame of 2,000 columns that say nothing of the label."""
    return _frame(x=rng.normal(size=(rows, 2000)).round(3)).assign(label=rng.permutation(rows) % 2)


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
    return train.loc[np.tile(train.index, 3)].sample(frac=1, random_state=rng), test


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
    train = train.loc[np.r_[common.index, rare.sample(len(common), replace=True, random_state=rng).index]]
    return train, test.groupby("label").head(min(TESTED // 2, test.label.sum()))


def few_patterns(rng: Generator, rows: int) -> Pair:
    """Rows repeat by chance: 300 products, each described by eight columns and with a label of its own."""
    products = _zipf(rng, 300, rows, 0.8)
    return _split(rng, rows, rng.normal(0, 3, 300)[products], x=rng.normal(size=(300, 8))[products])


def rule_book(rng: Generator, rows: int) -> Pair:
    """Six graded categories decide among five classes, through sums, minima and maxima, with no noise."""
    grades = rng.integers(3 + (rows > 2000) * 3, size=(rows + TESTED, 6))
    a, b, c, d, e, f = grades.T
    merit = np.minimum(a + b, 2 * c + 1) + np.maximum(d, e) * (f > 0) - np.abs(a - f)
    frame = _frame(c=_named(grades)).assign(
        label=np.quantile(merit, [0.3, 0.6, 0.8, 0.95]).searchsorted(merit)
    )
    return frame[:rows], frame[rows:]


def curved_classes(rng: Generator, rows: int) -> Pair:
    """Twelve classes of three clusters each in five dimensions, bent into 16 noisy columns."""
    clusters = rng.integers(36, size=rows + TESTED)
    hidden = rng.normal(size=(36, 5))[clusters] + rng.normal(0, 0.33, (len(clusters), 5))
    numbers = np.sin(hidden @ rng.normal(0, 0.6, (5, 16)) + rng.normal(size=16))
    frame = _frame(x=numbers + rng.normal(0, 0.1, numbers.shape)).assign(label=clusters % 12)
    return frame[:rows], frame[rows:]


def few_of_many_columns(rng: Generator, rows: int) -> Pair:
    """Of 5,000 numbers, 50 have effects of falling size, and six act through interactions."""
    numbers = rng.standard_normal((rows + _TESTED_WIDE, 5000), np.float32).round(3)
    scores = numbers[:, 100::98][:, :50] @ (1.5 / np.arange(1, 51) ** 0.7) + 2 * _interactions(numbers)
    return _split(rng, rows, scores, x=numbers)


def two_hundred_classes(rng: Generator, rows: int) -> Pair:
    """Each class is two clusters in 20 columns."""
    clusters = rng.integers(400, size=rows + _TESTED_WIDE)
    numbers = 1.3 * rng.normal(size=(400, 20))[clusters] + rng.normal(size=(len(clusters), 20))
    frame = _frame(x=numbers.round(3)).assign(label=clusters // 2)
    return frame[:rows], frame[rows:]


def word_counts(rng: Generator, rows: int) -> tuple[Any, np.ndarray]:
    """A sparse matrix and its labels, with rows to test on at the end.

    A row counts 60 draws from 100,000 words of falling frequency. One word in twenty has an effect.
    """
    from scipy.sparse import csr_matrix

    count, shares = rows + _TESTED_WIDE, 1 / np.arange(10, 100_010)
    words = rng.permutation(100_000)[rng.choice(100_000, 60 * count, p=shares / shares.sum())]
    matrix = csr_matrix((np.ones(len(words)), (np.arange(len(words)) // 60, words)), (count, 100_000))
    scores = matrix @ (rng.normal(0, 2.5, 100_000) * (rng.random(100_000) < 0.05))
    return matrix, (scores - np.median(scores) + rng.logistic(size=count) > 0).astype(int)


# The tables that a shortcut for speed would hurt, each with its two numbers of training rows.
AWKWARD: dict[Callable[[Generator, int], Pair], tuple[int, int]] = {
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


def _number_columns(rng: Generator, rows: int, count: int = 20) -> Columns:
    return {f"x{place}": rng.normal(size=rows).round(5) for place in range(count)}


def _category_columns(rng: Generator, rows: int, count: int, values: int) -> Columns:
    words = np.array([f"value-{place}" for place in range(values)])
    return {f"c{place}": rng.choice(words, rows) for place in range(count)}


def _window_columns(rng: Generator, rows: int) -> Columns:
    letters = rng.choice(np.frombuffer(b"ACGT", np.uint8), (rows, 60))
    return {
        "site": rng.integers(2**40, size=rows).astype(str).astype(object) + "+",
        "dna": letters.view("S60")[:, 0],
    }


# The kinds of table that `write_csv` writes.
CSV_KINDS: dict[str, Callable[[Generator, int], Columns]] = {
    "numbers": _number_columns,
    "mixed": lambda rng, rows: _number_columns(rng, rows, 6) | _category_columns(rng, rows, 8, 20),
    "dna": _window_columns,
    "5000-columns": lambda rng, rows: _number_columns(rng, rows, 5000),
    "100000-categories": lambda rng, rows: (
        _number_columns(rng, rows, 6) | _category_columns(rng, rows, 1, 100_000)
    ),
}


def write_csv(path: Path, kind: str, size: int) -> None:
    """About `size` bytes. The label is the sign of `x0`, if there is one, with a tenth flipped."""
    import pyarrow as pa
    from pyarrow import csv

    rng, rows = np.random.default_rng(0), 100
    with path.open("wb") as file:
        while (start := file.tell()) < size:
            columns = CSV_KINDS[kind](rng, rows)
            labels = (columns.get("x0", np.ones(rows)) > 0) ^ (rng.random(rows) < 0.1)
            style = csv.WriteOptions(include_header=not start, quoting_style="none")
            csv.write_csv(pa.table(columns | {"class": np.where(labels, "yes", "no")}), file, style)
            rows = rows * min(_CSV_PART_BYTES, size) // (file.tell() - start)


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
    import pandas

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
