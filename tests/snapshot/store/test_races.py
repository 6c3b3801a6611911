"""Packs, compactions, prunes and readers at once: nothing is lost, counted twice or brought back."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from support import cli
from support.stores import contents, files_of, write_session
from trailsift.snapshot import SessionFilter, StoreError, compact, pack, prune, verify
from trailsift.snapshot.inputs.s3 import S3Storage
from trailsift.snapshot.inputs.storage import DiskStorage
from trailsift.snapshot.store.state import StoreState


class Turns:
    """Runs jobs in threads, one at a time, switching at every storage request in an order that a seed decides."""

    def __init__(self, seed, monkeypatch):
        self._random = random.Random(seed)
        self._gates = {}
        self._paused = threading.Semaphore(0)
        self._local = threading.local()
        for kind in (DiskStorage, S3Storage):
            monkeypatch.setattr(kind, "each", lambda storage, request, items: list(map(request, items)))
            for name in ("names", "read", "publish", "delete"):
                monkeypatch.setattr(kind, name, self._pausing(getattr(kind, name)))

    def _pausing(self, request):
        def paused(*arguments):
            if gate := getattr(self._local, "gate", None):
                self._paused.release()
                gate.acquire()
            return request(*arguments)

        return paused

    def _take_turns(self, job, gate):
        self._local.gate = gate
        gate.acquire()
        try:
            return job()
        finally:
            del self._gates[job]
            self._paused.release()

    def run(self, jobs):
        self._gates = {job: threading.Semaphore(0) for job in jobs}
        with ThreadPoolExecutor(len(jobs)) as threads:
            futures = [threads.submit(self._take_turns, *each) for each in list(self._gates.items())]
            while self._gates:
                job = self._random.choice(list(self._gates))
                # Long runs as well as short ones, so that one job can finish between two steps of another.
                for _ in range(self._random.choice([1, 3, 10, 100])):
                    if job in self._gates:
                        self._gates[job].release()
                        self._paused.acquire()
        return futures


def tapped(state):
    return {name: session["tools"][0]["args"] for name, session in state.items()}


def test_every_interleaving_ends_in_the_same_store(place, tmp_path, monkeypatch, survey_file):
    first = [write_session(tmp_path / "first", name) for name in "abc"]
    changed, added = write_session(tmp_path / "second", "b", text="changed"), write_session(tmp_path / "second", "d")
    pack([changed, first[2], added], tmp_path / "expected")
    expected = contents(tmp_path / "expected")
    for seed in range(int(os.environ.get("TRAILSIFT_TEST_SEEDS", 2 if place.startswith("s3:") else 6))):
        store, grace = f"{place}/{seed}", "0" if seed % 2 else "1h"
        for session in first:
            pack(session, store)
        cli("survey", store, "--surveys", survey_file, "--write")
        results_of_c = contents(store)["c"]["results"]
        writers = [
            partial(pack, [changed, added], store),
            partial(pack, [added, first[0]], store),
            partial(prune, store, SessionFilter(session_ids=["a"]), grace=grace),
            partial(compact, store, grace=grace),
            partial(compact, store, grace=grace),
        ]
        with monkeypatch.context() as patch:
            *written, read = Turns(seed, patch).run([*writers, partial(contents, store)])
        for future in (*written, read):
            # Without a grace, whoever still reads a replaced file fails, by its name.
            if error := future.exception():
                assert grace == "0" and isinstance(error, StoreError) and " is missing. If the store" in str(error), (
                    seed
                )
        assert not written[0].exception() and not written[1].exception()
        assert read.exception() or {"b", "c"} <= read.result().keys(), seed
        for _ in "as left", "compacted":
            state = contents(store)
            assert state["c"].pop("results") == results_of_c
            assert state == expected, seed
            assert not verify(store).bad_files
            compact(store, grace="0")
        assert pack(first[0], store).pruned == 1


def test_writers_in_real_parallel_lose_nothing(place, tmp_path):
    sessions = [write_session(tmp_path / "sessions", f"s{number:02}") for number in range(12)]
    pack(sessions, tmp_path / "expected")
    with ThreadPoolExecutor(6) as threads:
        # All of these create the store, and each overlaps the next.
        list(threads.map(lambda start: pack(sessions[start : start + 3], place), range(0, 6, 2)))
        jobs = [partial(pack, sessions[start : start + 3], place) for start in range(6, 12, 2)]
        jobs += [partial(prune, place, SessionFilter(session_ids=["s00"])), *[partial(compact, place)] * 2]
        list(threads.map(lambda job: job(), jobs))
    expected = contents(tmp_path / "expected")
    del expected["s00"]
    assert contents(place) == expected


def test_a_listing_that_misses_both_the_old_commits_and_the_merged_one_is_made_again(tmp_path, monkeypatch):
    for name in "ab":
        pack(write_session(tmp_path, name), tmp_path / "store")
    compact(tmp_path / "store")
    listings, real = iter([[]]), DiskStorage.names
    monkeypatch.setattr(DiskStorage, "names", lambda storage, folder: next(listings, real(storage, folder)))
    assert sorted(StoreState(str(tmp_path / "store")).fingerprints()) == ["a", "b"]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_commits_never_matters(seed, tmp_path):
    store = tmp_path / "store"
    for text in ("one", "two", "three"):
        pack([write_session(tmp_path / text, name, text=text) for name in "ab"], store, tags={"text": text})
    history = {name: (store / name).read_bytes() for name in files_of(store) if name.startswith("commits/")}
    prune(store, SessionFilter(session_ids=["a"]))
    expected = contents(store)
    assert "three" in tapped(expected)["b"] and "a" not in expected
    # As if a compaction had been killed before it deleted them.
    for name, data in history.items():
        (store / name).write_bytes(data)
    commits = sorted((store / "commits").iterdir())
    for moment, commit in enumerate(random.Random(seed).sample(commits, len(commits))):
        commit.rename(commit.with_name(f"{moment}-{commit.name.partition('-')[2]}"))
    assert contents(store) == expected
