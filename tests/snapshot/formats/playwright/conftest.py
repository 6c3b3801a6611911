import shutil
from itertools import count

import pytest

from support.shop import RECORDINGS
from trailsift.engine import open_store
from trailsift.snapshot import pack


class Packed:
    def __init__(self, inputs, store, options):
        self.path, self.result = store, pack(list(inputs), store, jobs=1, **options)

    def rows(self, statement):
        return open_store(self.path).sql(statement).rows()

    def column(self, statement):
        return [value for (value,) in self.rows(statement)]


@pytest.fixture
def packed(tmp_path):
    """Packs inputs into a new store, or `into` an earlier one."""
    numbers = count()

    def run(*inputs, into=None, **options):
        return Packed(inputs, into.path if into else tmp_path / f"store-{next(numbers)}", options)

    return run


@pytest.fixture
def run(tmp_path):
    """A copy of the recorded run, to spoil."""
    return shutil.copytree(RECORDINGS / "1.66", tmp_path / "run")
