"""Runs side by side, and two runs compared."""


def write_pair(script):
    base = script("base", device="android-phone").step("Sign in", "login", isTrailhead=True)
    base.begin("Open").tool("tap", trace="a", text="Menu", reason="first").action(colour="white", log={"traceId": "a"})
    base.tool("scroll").tool("type", trace="b", text="latte").action(colour="white", log={"traceId": "b"}).finish()
    base.begin("Pay").tool("pay", trace="c").action(colour="white", log={"traceId": "c"}).finish()
    base.step("Leave", "back").end()
    later = script("later", device="ios-iphone", at=5)
    later.begin("Open").tool("tap", trace="a", text="Menu", reason="second").action(
        colour="#fefefe", log={"traceId": "a"}
    )
    later.tool("type", trace="b", text="mocha").action(colour="black", log={"traceId": "b"}).tool("dismiss").finish()
    later.begin("Pay").tool("pay", ok=False, trace="c").action(colour="white", size=(60, 100), log={"traceId": "c"})
    later.finish(False).end("Failed")
    for session, order, ending in ((base, "3f2a9c1d77", "Paid"), (later, "9b8c7d6e55", "Declined")):
        opened = {"name": "Opened", "order_id": order, "path": f"/o/{order}", "sentAt": session.now}
        session.write(
            "events/shop.ndjson", {"timeMs": session.now, "data": opened}, {"timeMs": session.now, "data": ending}
        )


def test_lanes_of_one_trail_align_by_step(tab, script, report):
    write_pair(script)
    tab.open(report(), "view=runs").click(".matrix a.lead")
    assert tab.query == "view=trail&trail=trail%3Ashop%252Fpay%3Ashop"
    assert tab.texts(".map h2") == ["Step 1 · TrailheadSign in", "Step 2Open", "Step 3Pay", "Step 4Leave"]
    assert tab.texts(".branch.skipped") == ["Not in this run ios-iphone", "Not reached ios-iphone"]
    tab.click("a:text('Grid')")
    assert tab.texts(".lanes thead th") == ["android-phone", "ios-iphone"]
    assert tab.marks(".lanes tbody tr:nth-child(3)") == ["passed", "failed"]
    assert "Pay" in tab.click(".lanes tbody tr:nth-child(3) a >> nth=1").text(".entry[aria-current]")


def test_replay_runs_every_lane_on_one_clock(tab, script, report):
    write_pair(script)
    tab.open(report(), "view=trail&pick=1,0,0,99&mode=replay&t=250")
    assert tab.texts(".player b") == ["Step 1 · Trailhead: Sign in", "Step 1: Open"]
    tab.page.get_by_label("Speed").select_option("8")
    tab.click("button:text('Play')").page.wait_for_selector(".player .badge.passed")
    assert tab.texts(".player .badge") == ["Passed", "Failed"]


def test_different_trails_align_by_position_and_have_no_map(tab, script, report):
    script("a", "shop/a").step("Only in a", "tap").end()
    both = script("b", "shop/b").begin("Only in b").tool("send", log={"deviceName": "buyer"})
    both.tool("accept", log={"deviceName": "seller"}).finish().end()
    tab.open(report(), "view=runs").click("[aria-label='Pick every run of A']").click(
        "[aria-label='Pick B on android-phone']"
    )
    tab.click("a:text('Side by side')")
    assert tab.texts(".switch a") == ["Grid", "Replay"]
    assert tab.texts(".lanes thead th") == ["A · android-phone", "B · buyer", "B · seller"]
    assert tab.texts(".lanes td > p") == ["Step 1: Only in a", "Step 1: Only in b", "Step 1: Only in b"]
    assert tab.texts(".tool-list") == ["tap", "send", "accept"]
    assert tab.go("view=trail&pick=99").count(".matrix") == 1


def test_two_runs_are_diffed_by_tools_screens_and_events(tab, script, report):
    write_pair(script)
    tab.open(report(), "view=compare")
    assert tab.page.locator(".diff [data-change]").evaluate_all("rows => rows.map(row => row.dataset.change)") == [
        *(
            "baseline_only",
            "set_aside",
            "baseline_only",
            "args_changed",
            "current_only",
            "outcome_changed",
            "baseline_only",
        )
    ]
    assert tab.click("a:text('Screens')").texts(".screen-pair .chip") == ["Same", "Differs", "Sizes differ"]
    assert tab.click("a:text('Events')").texts(".first-difference td") == ['"Paid"', '"Declined"']
    assert tab.text(".stream .quiet > summary") == "1 set aside as noise: order_id, path, sentAt"
    assert "Not captured: network traffic was never captured" in tab.text()


def test_a_run_that_is_not_there_is_never_replaced_by_another(tab, script, report):
    write_pair(script)
    assert "There is no run gone" in tab.open(report(), "view=compare&basesession=gone&vssession=later").text()
    assert tab.count(".diff") == 0
    assert "There is no run gone" in tab.go("run=gone").text()
