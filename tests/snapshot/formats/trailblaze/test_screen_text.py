from support.reading import START, columns, lines, log
from trailsift.engine.demo.recorder import iso


def capture(strings, at=0, **fields):
    strings = strings and [{"text": each} if isinstance(each, str) else each for each in strings]
    return log("MaestroDriverLog", at, visibleStrings=strings, **fields)


def test_each_capture_counts_once_and_only_if_it_has_an_id(read):
    hidden = {"text": "Below", "source": "hint", "visible": False, "bounds": [1, 2, 3, 4]}
    logs = [
        capture(["Pay", "", hidden], 1, screenshotFile="a.webp", captureId="unused"),
        capture(["Shared image"], screenshotFile="https://farm.test/x/a.webp?sig=1"),
        capture(["No id"]),
        capture(None, screenshotFile="unknown.png"),
        capture([], screenshotFile="blank.png"),
        capture(["Pay"], 2, captureId="capture-2"),
    ]
    seen = read({"visible-strings.ndjson": lines({"kind": "screen", "strings": [{"text": "Export"}]})}, logs)
    assert columns(seen.screen_text, "text source visible bounds capture_id screenshot step_index time_ms") == [
        ("Pay", "text", True, None, "a.webp", "a.webp", 0, START + 1),
        ("Below", "hint", False, [1, 2, 3, 4], "a.webp", "a.webp", 0, START + 1),
        ("Pay", "text", True, None, "capture-2", None, 2, START + 2),
    ]


def test_the_image_is_found_in_a_signed_url(read):
    names = {
        "https://farm.test/shots/my+run%201.PNG?sig=b.png#c.png": "my run 1.PNG",
        "https://farm.test/get?first=a.jpg&key=shots%2Fb.jpeg&sig=1": "b.jpeg",
        "https://farm.test/get?id=7": "https://farm.test/get?id=7",
    }
    seen = read(logs=[capture(["Pay"], screenshotFile=reference) for reference in names])
    assert columns(seen.screen_text, "capture_id") == list(names.values())


def test_a_screen_that_comes_again_is_read_again_with_its_own_place(read):
    menu = [f"Item {number}" for number in range(300)]
    logs = [capture(menu, captureId="a"), capture([*menu, "More"], captureId="b"), capture(menu, captureId="c")]
    expected = [(id, text) for id, texts in zip("abc", [menu, [*menu, "More"], menu], strict=True) for text in texts]
    assert columns(read(logs=logs).screen_text, "capture_id text") == expected


def export(version, *screens):
    rows = [{"v": version, "kind": "screen", "timestamp": iso(START + at), **each} for at, each in enumerate(screens)]
    return {"visible-strings.ndjson": lines({"v": version, "kind": "run"}, *rows)}


def test_the_first_export_has_sizes_and_repeats_by_step(read):
    first = {"stepIndex": 0, "captureId": "a.png", "strings": [{"text": "Pay", "bounds": [10, 20, 5, 6]}]}
    seen = read(export(1, first, {"stepIndex": 7, "strings": [], "repeatOfStepIndex": 0}))
    assert columns(seen.screen_text, "bounds step_index line time_ms capture_id screenshot") == [
        ([10, 20, 15, 26], 0, 2, START, "a.png", "a.png"),
        ([10, 20, 15, 26], 7, 3, START + 1, "", None),
    ]


def test_the_second_export_has_corners_and_repeats_by_id(read):
    first = {"captureId": "a", "strings": [{"text": "Pay", "bounds": [10, 20, 15, 26]}]}
    seen = read(export(2, first, {"captureId": "b", "strings": []}, {"captureId": "c", "strings": [], "repeatOf": "a"}))
    assert columns(seen.screen_text, "bounds step_index capture_id") == [
        ([10, 20, 15, 26], 0, "a"),
        ([10, 20, 15, 26], 2, "c"),
    ]


def test_without_recorded_strings_the_text_comes_from_the_trees(read):
    seen = read(logs=[log("MaestroDriverLog", viewHierarchy={"children": [{"text": "Pay"}]})])
    assert columns(seen.screen_text, "text file") == [("Pay", "001_Log.json")]


def test_an_odd_entry_costs_only_what_is_odd_in_it(read):
    strings = [{"text": "Half", "bounds": [0.5, 1, 2, 3.9]}, 7, {"text": "Short", "bounds": [1]}, {"text": 8}]
    seen = read(logs=[capture(strings, captureId="a")])
    assert columns(seen.screen_text, "text bounds") == [("Half", [0, 1, 2, 3]), ("Short", None)]
    assert [kind for _, _, kind in seen.problems] == ["unreadable", "repaired", "repaired"]
