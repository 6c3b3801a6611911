import json

import pytest

from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.surveys import rule


@pytest.mark.parametrize("packed", [False, True])
def test_a_body_that_could_not_be_read_does_not_pass_for_one_that_lacks_the_text(packed):
    row = {"id": "big", "phase": "REQUEST_START", "url": "/pay", "requestBodyRef": {"blobPath": "gone.bin"}}
    session = SessionBuilder().request("GET", "/menu").file("network.ndjson", json.dumps(row) + "\n")

    by_body = try_survey(rule(network={}, absent={"network": {"request_body": "cash"}}), session, packed=packed)
    by_path = try_survey(rule(network={}, absent={"network": {"path": "/refund"}}), session, packed=packed)

    assert (by_body.findings, len(by_path.findings)) == ([], 1)
    assert by_body.inconclusive == ["network.ndjson:3: its body's file is missing or outside the session"]
