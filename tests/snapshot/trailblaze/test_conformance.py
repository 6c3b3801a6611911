"""Awkward sessions, against the records that Trailblaze's own reader finds in them."""

import json
import re

import msgspec
import pytest

from support import REFERENCE_DATA, needs_reference_data
from support.reading import COLLECTIONS, DROPPED, seen_in, zip_of
from trailsift.snapshot import pack

pytestmark = needs_reference_data
CASES = REFERENCE_DATA / "conformance"
# Fields that Trailblaze's records lack, or that its expectations leave out.
OURS_ALONE = {"host_time_ms", "log"}


def snake_case(document):
    return {re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key): value for key, value in document.items()}


@pytest.mark.parametrize("form", ["directory", "zip", "whole store", "store"])
@pytest.mark.parametrize("case", sorted(path.stem for path in CASES.glob("expected/*.json")) or ["none"])
def test_records_are_those_that_trailblaze_finds(case, form, tmp_path):
    source = CASES / "sessions" / case
    if form == "zip":
        source = zip_of(source, tmp_path)
    elif form != "directory":
        pack(source, tmp_path / "store", keep="all" if form == "whole store" else (), redact=form == "store")
        source = tmp_path / "store"
    seen = seen_in(source)
    expected = snake_case(json.loads((CASES / "expected" / f"{case}.json").read_text("utf-8")))

    summary = msgspec.to_builtins(seen.summary)
    assert {key: value for key, value in summary.items() if key not in ("path", "build")} == expected["summary"]
    for collection in COLLECTIONS:
        for record, theirs in zip(getattr(seen, collection), map(snake_case, expected[collection]), strict=True):
            ours = {name: value for name, value in vars(record).items() if name not in OURS_ALONE}
            assert theirs.keys() <= ours.keys()
            for name, value in ours.items():
                if value == DROPPED:
                    assert form == "store" and name in ("response_body", "data") and name in theirs
                elif name == "args" and collection == "tools" and form == "store":
                    assert value == theirs["detail"]["args"]
                elif name in theirs:
                    assert value == theirs[name], (collection, name)
                else:
                    assert value in (None, False, []), (collection, name)
