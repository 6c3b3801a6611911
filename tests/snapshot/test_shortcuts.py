"""The quick ways of reading and searching give what the plain ones do."""

import json
import random

import pyarrow as pa
import pytest

from trailsift.snapshot.arrow_text import cells_with
from trailsift.snapshot.formats.trailblaze import known_trees
from trailsift.snapshot.formats.trailblaze.known_trees import KnownTrees

KEYS = ("viewHierarchy", "trailblazeNodeTree")


def tree(password):
    return json.dumps({"children": [{"text": "row"}] * 200 + [{"isPassword": True, "text": password}]})


@pytest.mark.parametrize("budget", [10_000, 1 << 20])
def test_a_log_is_split_alike_whichever_trees_came_before(monkeypatch, budget):
    monkeypatch.setattr(known_trees, "REMEMBERED_TREE_BYTES", budget)
    pick, known = random.Random(1), KnownTrees()
    for _ in range(500):
        trees = [tree(f"secret-{pick.randrange(20)}") for _ in range(3)]
        values = [*trees, "null", f'{{"viewHierarchy": {trees[0]}}}']
        members = [f'"{pick.choice([*KEYS, "other"])}": {pick.choice(values)}' for _ in range(pick.randrange(4))]
        log = f"{{{', '.join(members)}}}".encode()
        (found, screen), whole = known.split(log), json.loads(log)
        assert list(found) == list(whole)
        assert json.loads(bytes(found.get("other", b"null"))) == whole.get("other")
        expected = whole.get("trailblazeNodeTree") or whole.get("viewHierarchy")
        assert (screen and json.loads(screen.json)) == expected
        if screen:
            assert screen.passwords == [expected.get("viewHierarchy", expected)["children"][-1]["text"]]


@pytest.mark.parametrize("ending", ["", ",}", "1}", "}}"])
def test_damage_after_a_known_tree_is_noticed(ending):
    known, opening = KnownTrees(), f'{{"viewHierarchy": {tree("secret-1")}'
    known.split(f"{opening}}}".encode())
    with pytest.raises(ValueError, match=r"malformed|truncated"):
        known.split(f"{opening}{ending}".encode())


def test_a_needle_is_found_within_cells_and_not_across_them():
    pick = random.Random(2)
    for _ in range(300):
        cells = [None, *("".join(pick.choices("abé", k=length)) for length in range(9))]
        chunks = [pa.array(pick.choices(cells, k=pick.randrange(8)), pa.string()) for _ in range(3)]
        strings = pa.chunked_array(chunks)[pick.randrange(4) :]
        expected = {at for at, text in enumerate(strings.to_pylist()) if text and ("aba" in text or "bb" in text)}
        assert set(cells_with(strings, [b"aba", b"bb"])) == expected
