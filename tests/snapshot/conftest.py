import uuid

import pytest

from support.s3 import BUCKET, s3_server
from support.stores import SURVEY


@pytest.fixture(scope="session")
def s3_settings(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as settings:
        yield settings


@pytest.fixture
def s3(s3_settings):
    """A folder of its own in the test server's bucket."""
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    """A folder for stores, on disk and on S3."""
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "place")


@pytest.fixture
def survey_file(tmp_path):
    path = tmp_path / "taps_survey.py"
    path.write_text(SURVEY)
    return path
