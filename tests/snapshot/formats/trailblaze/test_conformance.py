"""Awkward sessions in every form, against the records that they should give."""

import json
import re

import msgspec
import pytest

from support import REFERENCE_DATA, needs_reference_data
from support.awkward import CASES, write_case
from support.reading import COLLECTIONS, DROPPED, seen_in, zip_of
from trailsift.snapshot import pack

FORMS = ["directory", "zip", "whole store", "store"]
THEIRS = REFERENCE_DATA / "conformance"
# Fields that Trailblaze's records lack, or that its expectations leave out.
OURS_ALONE = {"host_time_ms", "log"}


def assert_gives(source, expected, form, scratch):
    if form == "zip":
        source = zip_of(source, scratch)
    elif form != "directory":
        pack(source, scratch / "store", keep="all" if form == "whole store" else (), redact=form == "store")
        source = scratch / "store"
    seen = seen_in(source)

    summary = msgspec.to_builtins(seen.summary)
    assert {key: value for key, value in summary.items() if key not in ("path", "build")} == expected["summary"]
    for collection in COLLECTIONS:
        for record, wanted in zip(getattr(seen, collection), expected.get(collection, []), strict=True):
            found = {name: value for name, value in vars(record).items() if name not in OURS_ALONE}
            assert wanted.keys() <= found.keys()
            for name, value in found.items():
                if value == DROPPED:
                    assert form == "store" and name in ("response_body", "data") and name in wanted
                elif name == "args" and collection == "tools" and form == "store":
                    assert value == wanted["detail"]["args"]
                elif name in wanted:
                    assert value == wanted[name], (collection, name)
                else:
                    assert value in (None, False, []), (collection, name)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_a_session_gives_the_records_that_its_case_lists(case, form, tmp_path):
    assert_gives(write_case(case, tmp_path / "logs"), CASES[case]["gives"], form, tmp_path)


def snake_case(document):
    return {re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key): value for key, value in document.items()}


@needs_reference_data
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", sorted(path.stem for path in THEIRS.glob("expected/*.json")) or ["none"])
def test_records_are_those_that_trailblazes_own_reader_finds(case, form, tmp_path):
    found = snake_case(json.loads((THEIRS / "expected" / f"{case}.json").read_text("utf-8")))
    expected = found | {name: list(map(snake_case, found[name])) for name in COLLECTIONS}
    assert_gives(THEIRS / "sessions" / case, expected, form, tmp_path)
