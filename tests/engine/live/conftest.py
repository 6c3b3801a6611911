import pytest

from support.live import ANALYTICS, NETWORK, Run, Writer
from trailsift.engine import LiveSession


@pytest.fixture(scope="package")
def writer():
    writer = Writer()
    yield writer
    writer.close()


@pytest.fixture
def bare_run(tmp_path, writer):
    """A session that has started and captures nothing yet."""
    yield Run(tmp_path / "order_1", writer)
    writer.catch_up()


@pytest.fixture
def run(bare_run):
    bare_run.add(NETWORK)
    bare_run.add(ANALYTICS)
    return bare_run


@pytest.fixture
def live(bare_run):
    return LiveSession(bare_run.dir)
