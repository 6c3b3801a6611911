from itertools import count

import pytest

from support.reading import seen_everywhere, write_session


@pytest.fixture
def read(tmp_path):
    """Writes a session, and gives what its directory, its zip and its store all show."""
    numbers = count()
    return lambda files=None, logs=None: seen_everywhere(
        write_session(tmp_path / str(next(numbers)) / "run", files, logs)
    )
