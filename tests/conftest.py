import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "ARBTREE_DATA" not in os.environ:
        pytest.skip("needs the real data sets: set ARBTREE_DATA to their folder")
    return Path(os.environ["ARBTREE_DATA"]).resolve()
