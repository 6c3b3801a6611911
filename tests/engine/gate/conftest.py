import itertools
from xml.sax.saxutils import quoteattr

import pytest

from trailsift.engine.demo.recorder import iso
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack

HOUR_MS = 3_600_000
STEADY = [f"steady{number}" for number in range(9)]


class Ci:
    """Builds of ten tests, an hour apart. `pay` is given its attempts: a message for each failure, None for a pass."""

    def __init__(self, root, format):
        self.root, self.store, self.format = root, root / "store", format
        self._hours = itertools.count()

    def build(self, branch, *pay, without=(), **others):
        number = next(self._hours)
        folder, began = self.root / "runs" / branch / str(number), SessionBuilder.START_MS + number * HOUR_MS
        folder.mkdir(parents=True)
        tests = {**{name: [None] for name in STEADY}, "pay": pay or [None], **others}
        tests = {name: attempts for name, attempts in tests.items() if name not in without}
        (self._junit if self.format == "junit" else self._trailblaze)(folder, began, tests)
        return str(number)

    def main(self, *each):
        """A build of main for each item: the attempts of `pay`, or None for a pass."""
        return [self.build("main", *(attempts or ())) for attempts in each]

    def packed(self):
        assert not pack(self.root / "runs", self.store, tags_from="{branch}/{build}", jobs=1).unreadable
        return self.store

    def _trailblaze(self, folder, began, tests):
        for name, attempts in tests.items():
            for at, message in enumerate(attempts):
                outcome = "PASSED" if message is None else "UNKNOWN" if message == "hangs" else "FAILED"
                run = SessionBuilder(
                    trail_id=name, outcome=outcome, failure_reason=message, started_at=began + at * 9000
                )
                run.step("Pay", "failed" if message else "complete").write(
                    folder, f"b{folder.name}_{len(name)}_{name[-1:].encode().hex()}_{at}"
                )

    def _junit(self, folder, began, tests):
        def case(name, attempts):
            tags = itertools.repeat("flakyFailure") if attempts[-1] is None else ["failure", *["rerunFailure"] * 3]
            failures = (
                f"<{tag} message={quoteattr(each)}/>" for tag, each in zip(tags, attempts, strict=False) if each
            )
            return (
                f"<testcase name={quoteattr(name)} time='1' file='tests/{name[:3]}.py'>{''.join(failures)}</testcase>\n"
            )

        stamp = iso(began)
        cases = "".join(itertools.starmap(case, tests.items()))
        (folder / "junit.xml").write_text(f'<testsuite timestamp="{stamp}">\n{cases}</testsuite>', encoding="utf-8")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ci(tmp_path):
    return Ci(tmp_path, "junit")


@pytest.fixture(params=["trailblaze", "junit"])
def any_ci(request, tmp_path):
    return Ci(tmp_path, request.param)
