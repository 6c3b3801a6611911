"""Writes an invented CI history as JUnit XML: `python bench/histories.py OUT [--tests N] [--builds N] [--prs N]`.

Results go to OUT/<branch>/<build>/, for `--tags-from '{branch}/{build}'`, in Surefire's dialect with one rerun after a
failure. OUT/truth.json says what was planted:

- flaky: each test that fails now and then, with its chance of failing an attempt.
- breakages: a test that fails on main from one build to another.
- outages: builds in which most tests fail because a service is down.
- pullRequests: for each build of a pull request, the test that its change broke, or null. Such a build also has main's
  flakes and the breakages of the build that it branched from.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from html import escape
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

FIRST_BUILD = 10_000
START = datetime(2024, 1, 8, 6, tzinfo=UTC)
BETWEEN_BUILDS = timedelta(hours=4)
# No pull request opens until main has this many builds to judge it by.
SETTLING_BUILDS = 50
TESTS_PER_CLASS = 10
FLAKY_SHARE, BREAKAGE_CHANCE, OUTAGE_CHANCE, REGRESSION_CHANCE = 0.08, 0.12, 0.03, 0.4

AREAS = ("menu", "order", "loyalty", "roastery", "delivery", "stock", "barista", "giftcard", "search", "profile")
ACTS = ("creates", "updates", "cancels", "restores", "validates", "exports", "sorts", "rounds", "notifies")
FLAKES = (
    ("java.util.concurrent.TimeoutException", "The {area} queue was not drained within {number} ms"),
    ("java.net.BindException", "Address already in use: 127.0.0.1:{number}"),
    ("crema.http.StatusException", "GET /v2/{area}/{id} answered 502"),
    ("java.sql.SQLTransientException", "Deadlock on {area}_rows in transaction {id}"),
)
FAULTS = (
    ("org.opentest4j.AssertionFailedError", "Expected a {area} balance of {number}, and found 0"),
    ("java.lang.IllegalStateException", "The {area} {id} is already closed"),
    ("crema.http.StatusException", "GET /v2/{area}/{id} answered 404"),
    ("java.util.NoSuchElementException", "No price is set for this {area}"),
)
OUTAGE = ("java.net.UnknownHostException", "cache-{number}.crema.example: Name or service not known")
Cause = tuple[str, str]


class Shape(NamedTuple):
    tests: int = 2000
    builds: int = 500
    prs: int = 0
    tests_per_file: int = 500
    seed: int = 1


class Test(NamedTuple):
    area: str
    class_name: str
    name: str
    seconds: float
    flake_chance: float
    flake: Cause

    @property
    def key(self) -> str:
        return f"{self.class_name}.{self.name}"


@dataclass
class Build:
    branch: str
    name: str
    time: datetime
    # By the test's position.
    faults: dict[int, Cause] = field(default_factory=dict)
    is_outage: bool = False


@cache
def tests_of(shape: Shape) -> list[Test]:
    random, tests = Random(f"tests {shape.seed}"), []
    for number in range(shape.tests):
        area = AREAS[(group := number // TESTS_PER_CLASS) % len(AREAS)]
        chance = random.uniform(0.05, 0.4) if random.random() < FLAKY_SHARE else 0
        names = f"crema.{area}.{area.title()}{group}Test", f"{random.choice(ACTS)}{area.title()}{number}"
        tests.append(Test(area, *names, random.lognormvariate(-1, 1.2), chance, random.choice(FLAKES)))
    return tests


def plan(shape: Shape) -> tuple[list[Build], dict[str, Any]]:
    """Every build in order of time, and the truth about them."""
    random, tests = Random(f"plan {shape.seed}"), tests_of(shape)
    main = [Build("main", str(FIRST_BUILD + at), START + at * BETWEEN_BUILDS) for at in range(shape.builds)]
    breakages = []
    for at, build in enumerate(main):
        build.is_outage = random.random() < OUTAGE_CHANCE
        if random.random() < BREAKAGE_CHANCE and (test := random.randrange(shape.tests)) not in build.faults:
            cause, broken = random.choice(FAULTS), main[at : at + random.randint(2, 12)]
            for each in broken:
                each.faults[test] = cause
            breakages.append({"test": tests[test].key, "first": build.name, "last": broken[-1].name})
    flaky = [number for number, test in enumerate(tests) if test.flake_chance]
    builds, regressions = list(main), {}
    for number in range(1, shape.prs + 1):
        base = random.choice(main[SETTLING_BUILDS:] or main[-1:])
        # The hard cases for a gate: a change breaks a flaky test, or one that main has broken in another way.
        test = random.choice(random.choice([range(shape.tests), flaky, list(base.faults)]) or range(shape.tests))
        cause = random.choice([fault for fault in FAULTS if fault != base.faults.get(test)])
        planted = {test: cause} if random.random() < REGRESSION_CHANCE else {}
        for push in range(1, random.choice((1, 1, 2, 3)) + 1):
            time = base.time + timedelta(minutes=50 * push)
            builds.append(Build(f"change-{number}", f"change-{number}.{push}", time, base.faults | planted))
            regressions[builds[-1].name] = tests[test].key if planted else None
    truth = {
        "flaky": {tests[number].key: round(tests[number].flake_chance, 3) for number in flaky},
        "breakages": breakages,
        "outages": [build.name for build in main if build.is_outage],
        "pullRequests": regressions,
    }
    return sorted(builds, key=lambda build: build.time), truth


def write_build(out: Path, shape: Shape, build: Build) -> None:
    random, folder = Random(f"{build.name} {shape.seed}"), out / build.branch / build.name
    cases = []
    for number, test in enumerate(tests := tests_of(shape)):
        lasting = OUTAGE if build.is_outage and random.random() < 0.85 else build.faults.get(number)
        cases.append(_case(test, lasting, random))
    folder.mkdir(parents=True)
    for first in range(0, shape.tests, shape.tests_per_file):
        own = cases[first : first + shape.tests_per_file]
        name = tests[first].class_name if shape.tests_per_file <= TESTS_PER_CLASS else f"part{first}"
        about = f'name="{name}" tests="{len(own)}" timestamp="{build.time:%FT%T}" hostname="ci{random.randrange(6)}"'
        xml = f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuite {about}>\n{"".join(own)}</testsuite>\n'
        (folder / f"TEST-{name}.xml").write_text(xml, encoding="utf-8")


def _case(test: Test, lasting: Cause | None, random: Random) -> str:
    seconds = test.seconds * (0.75 + random.random() / 2)
    start = f'  <testcase name="{test.name}" classname="{test.class_name}" time="{seconds:.3f}"'
    if not lasting and (not test.flake_chance or random.random() >= test.flake_chance):
        return f"{start}/>\n"
    fails_again = lasting or random.random() < test.flake_chance
    tags = ("failure", "rerunFailure") if fails_again else ("flakyFailure",)
    return f"{start}>\n{''.join(_failure(tag, test, lasting or test.flake, random) for tag in tags)}  </testcase>\n"


def _failure(tag: str, test: Test, cause: Cause, random: Random) -> str:
    kind, wording = cause
    message = wording.format(area=test.area, number=random.randrange(1000, 60_000), id=f"{random.getrandbits(48):012x}")
    stack = escape(f"{kind}: {message}\n\tat {test.key}({test.class_name.rpartition('.')[2]}.java:42)")
    inside = stack if tag == "failure" else f"<stackTrace>{stack}</stackTrace>"
    return f'    <{tag} message="{escape(message)}" type="{kind}">{inside}</{tag}>\n'


def write(out: Path, shape: Shape) -> Path:
    builds, truth = plan(shape)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_build, out, shape), builds, chunksize=20))
    (out / "truth.json").write_text(json.dumps(truth, indent=1), encoding="utf-8")
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    for name, default in Shape._field_defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help="default: %(default)s")
    options = vars(parser.parse_args())
    write(options.pop("out"), Shape(**options))


if __name__ == "__main__":
    main()
