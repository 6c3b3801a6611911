"""Size of a store that keeps its trees, and the time to match waypoints over it.

Each figure is taken twice: on the sessions as they are, and on a copy in which no two trees are equal, as in real runs.

    python bench/waypoints.py [--sessions DIR --waypoints DIR] [--count N] [--runs N]
"""

import argparse
import json
import os
import random
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import zstandard
from measure import TRAILSIFT, measure, megabytes, print_table

from trailsift.engine.demo.history import write_history
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.trees import DRIVER_TREE, GENERIC_TREE

KEPT = "trees,bodies,llm"
INVENTED_WAYPOINTS = 204
TEXT_FIELDS = ("text", "contentDescription", "accessibilityText", "label")


def nodes_of(root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield root
    for child in root.get("children") or ():
        yield from nodes_of(child)


def perturb(tree: dict[str, Any], seed: str) -> None:
    """Renumbers the nodes, scrolls the lower half by some pixels, and puts a new time in one text in ten."""
    pick = random.Random(seed)
    first_id, scroll = pick.randrange(10_000), pick.randint(1, 200)
    nodes = list(nodes_of(tree))
    for position, node in enumerate(nodes):
        node["nodeId"] = first_id + position
        box, fields = node.get("bounds") or node, node.get("driverDetail") or node
        for side in ("top", "bottom", "y1", "y2") if position > len(nodes) // 2 else ():
            if side in box:
                box[side] += scroll
        for name in TEXT_FIELDS:
            if fields.get(name) and pick.random() < 0.1:
                fields[name] += f" {pick.randrange(24)}:{pick.randrange(60):02}:{pick.randrange(60):02}"


def perturbed_copy(session: Path, out: Path) -> None:
    def copy(source: str, target: str) -> None:
        content = Path(source).read_bytes()
        if LOG_FILE.fullmatch(os.path.basename(source)) and f'"{GENERIC_TREE}"'.encode() in content:
            log = json.loads(content)
            for key in (DRIVER_TREE, GENERIC_TREE):
                if log.get(key):
                    perturb(log[key], f"{session.name}/{os.path.basename(source)}")
            content = json.dumps(log, ensure_ascii=False, separators=(",", ":")).encode()
        Path(target).write_bytes(content)

    shutil.copytree(session, out / session.name, copy_function=copy)


def invent_waypoints(sessions: Path, out: Path) -> None:
    """Waypoints that each require two strings of a real screen and forbid one of another."""
    pick, screens = random.Random(1), []
    for path in sorted(sessions.glob("*/*_AgentDriverLog.json"))[:2000]:
        tree = json.loads(path.read_bytes()).get(DRIVER_TREE) or {}
        details = [node.get("driverDetail", {}) for node in nodes_of(tree)]
        if len(texts := [(each["class"], each["text"]) for each in details if each.get("text")]) > 1:
            screens.append(texts)
    out.mkdir()
    for number in range(INVENTED_WAYPOINTS):
        (driver, first), (_, second) = pick.sample(pick.choice(screens), 2)
        patterns = rf"\Q{first}\E", rf"(?i).*\Q{second}\E.*", rf"\Q{pick.choice(pick.choice(screens))[1]}\E"
        *required, forbidden = ({"selector": {driver: {"textRegex": pattern}}} for pattern in patterns)
        block = {"required": required, "forbidden": [forbidden]}
        waypoint = {"id": f"bench/{number}", "ios" if driver.startswith("ios") else "android": block}
        (out / f"{number}.waypoint.yaml").write_text(json.dumps(waypoint, ensure_ascii=False), encoding="utf-8")


def archive_megabytes(sessions: Path, archive: Path) -> float:
    """What `tar | zstd --long` gives."""
    settings = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, enable_ldm=True)
    with (
        zstandard.ZstdCompressor(compression_params=settings).stream_writer(archive.open("wb")) as stream,
        tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as tar,
    ):
        tar.add(sessions, ".")
    return megabytes(archive)


def figures(sessions: Path, waypoints: Path, scratch: Path, runs: int) -> dict[str, float]:
    store = scratch / "store"
    packing = measure(
        [*TRAILSIFT, "pack", sessions, "--out", store, "--keep", KEPT],
        runs=runs,
        before=lambda: shutil.rmtree(store, ignore_errors=True),
    )
    from_store, from_directories = (
        measure([*TRAILSIFT, "survey", source, "--waypoints", waypoints, "--format", "json"], runs=runs)
        for source in (store, sessions)
    )
    return {
        "sessions, MB": megabytes(sessions),
        "tar and zstd --long, MB": archive_megabytes(sessions, scratch / "sessions.tar.zst"),
        f"store with --keep {KEPT}, MB": megabytes(store),
        "its trees, MB": megabytes(store / "trees"),
        "pack, s": packing.seconds,
        "pack, peak MB": packing.peak_mb,
        "survey --waypoints on the store, s": from_store.seconds,
        "survey --waypoints on the store, peak MB": from_store.peak_mb,
        "survey --waypoints on the directories, s": from_directories.seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sessions", type=Path, help="a folder of session directories; invented if left out")
    parser.add_argument("--waypoints", type=Path, help="a folder of waypoints; made from the sessions if left out")
    parser.add_argument("--count", type=int, default=320, help="how many sessions to invent")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sessions, waypoints = options.sessions or scratch / "sessions", options.waypoints or scratch / "waypoints"
        if not options.sessions:
            write_history(sessions, options.count, traffic=8)
        if not options.waypoints:
            invent_waypoints(sessions, waypoints)
        directories = [each for each in sorted(sessions.iterdir()) if each.is_dir()]
        with ProcessPoolExecutor() as pool:
            list(pool.map(perturbed_copy, directories, [scratch / "perturbed"] * len(directories)))
        plain, perturbed = (
            figures(each, waypoints, scratch, options.runs) for each in (sessions, scratch / "perturbed")
        )
    print_table(["", "as they are", "no two trees equal"], [[name, plain[name], perturbed[name]] for name in plain])


if __name__ == "__main__":
    main()
