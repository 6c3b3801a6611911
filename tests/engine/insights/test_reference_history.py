"""Faults planted by a generator that is not ours."""

import runpy
from types import SimpleNamespace

from support import REFERENCE_DATA, needs_reference_data
from trailsift.engine import compare_runs, explain_failures, find_flaky, open_store
from trailsift.snapshot import pack


@needs_reference_data
def test_planted_faults_are_found(tmp_path):
    write_one = runpy.run_path(REFERENCE_DATA / "workload" / "make_sessions.py")["write_one"]
    options = SimpleNamespace(out=tmp_path / "sessions", seed=5, light=True, screenshots=False)
    for index in range(1600):
        if index % 160 // 4 in (7, 11):
            write_one(options, index)
    pack(options.out, tmp_path / "store", jobs=1)
    store = open_store(tmp_path / "store")

    flakiness = find_flaky(store)
    assert flakiness.flaky[0].trail == "pos/refund-7"
    broken = [(pair.device, pair.since) for pair in flakiness.broken if pair.trail == "pos/open-drawer-11"]
    assert broken == [("ios-ipad", "build-2"), ("ios-iphone", "build-2")]
    assert explain_failures(store, "pos/refund-7").associations[0].name.endswith("/{id}/lock → 409")
    assert "cannot satisfy constraints" in explain_failures(store, "pos/open-drawer-11").associations[0].name
    assert "pos/open-drawer-11" in [pair.trail for pair in compare_runs(store, "build-1", "build-2").newly_failing]
