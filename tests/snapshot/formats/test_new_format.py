"""A format is a folder and a line in a list. This one reads `name,outcome,output` from `*.runs` files."""

import hashlib
import json
from dataclasses import dataclass

from support import cli
from support.junit import packed, rows
from trailsift.snapshot.columns import MEMBER, Same
from trailsift.snapshot.formats.format import Format, Source
from trailsift.snapshot.formats.known import FORMATS
from trailsift.snapshot.formats.records import Bundle
from trailsift.snapshot.inputs.folders import File


@dataclass
class RunsSource(Source):
    has_parts = False
    file: File

    def read(self):
        data = self.file.read()
        names, outcomes, said = map(list, zip(*(line.split(",") for line in data.decode().splitlines()), strict=True))
        members, fingerprint = list(range(len(names))), hashlib.sha256(data).hexdigest()[:12]
        sessions = {"test_key": names, "outcome": outcomes, "format": Same("runs"), "captured": Same(["device_log"])}
        log = {"file": Same(self.file.name), "line": [member + 1 for member in members], "rest": said}
        tables = {"sessions": {MEMBER: members, **sessions}, "device_log": {MEMBER: members, **log}}
        yield Bundle(fingerprint, fingerprint, self.path, len(data), len(members), tables)


class Runs(Format):
    looks_like = "*.runs files"

    def claim(self, offer, batch):
        files = [offer.folder.child(name) for name in offer.names if name.endswith(".runs")]
        batch.sources += [RunsSource(file.path, file) for file in files]
        return [file.name for file in files]


def test_every_command_reads_a_format_that_is_in_the_list(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.runs").write_text("adds,PASSED,fine\npays,FAILED,no card\n")
    survey = tmp_path / "cards_survey.py"
    survey.write_text("from trailsift.surveys import rule\ncards = rule('card', device_log={'text': 'card'})")
    cli("pack", folder, "--out", tmp_path / "store", code=3)
    FORMATS.append(Runs())
    try:
        assert packed(folder, "--out", tmp_path / "store")["packed"] == 2
        assert packed(folder, "--out", tmp_path / "store")["unchanged"] == 2
        for source in (folder, tmp_path / "store"):
            assert rows(source, "SELECT format, test_key FROM sessions WHERE failed") == [("runs", "pays")]
            report = json.loads(cli("survey", source, "--surveys", survey, "--format", "json").stdout)
            [found] = report["sessions"][1]["findings"]
            assert (found["evidence"][0]["file"], found["evidence"][0]["line"]) == ("a.runs", 2)
            assert "pays" in cli("failures", source).stdout
    finally:
        FORMATS.pop()
