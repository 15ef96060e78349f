import pytest

from arbtree.search.splits import cross_validated
from tests.samples import noisy_rows


@pytest.fixture(scope="session")
def splits():
    return cross_validated(noisy_rows(400), 0)
