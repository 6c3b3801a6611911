"""Each query of the cookbook finds something in the demo's history. The docs test only shows that they run."""

import re
import shutil

import pytest

from support import ROOT, cli
from trailsift.engine import open_store

PAGE = (ROOT / "docs/sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"\*\*([^\n]+)\*\*\n\n```sql\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture(scope="module")
def store(demo, tmp_path_factory):
    location = shutil.copytree(demo.store, tmp_path_factory.mktemp("cookbook") / "store")
    cli("survey", location, "--surveys", demo.surveys, "--write", "--format=none", "--jobs=1")
    return open_store(location)


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_finds_rows(store, title):
    frame = store.sql(RECIPES[title])
    assert len(frame) > 0
    assert [name for name in frame.columns if frame[name].null_count() == len(frame)] == []


def test_the_macro_examples_are_true(store):
    examples = re.findall(r"\| `((?:route|mask|cause)\('.*'\))` \| `(.*)` \|", PAGE)
    assert len(examples) == 3
    assert [store.sql(f"SELECT {call}").item() for call, _ in examples] == [result for _, result in examples]
