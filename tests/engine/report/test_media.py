"""One run as a storyboard and as animations."""

import subprocess

import pytest
from PIL import Image, ImageSequence

from support import cli, program
from trailsift.engine.report import write_report
from trailsift.snapshot import pack
from trailsift.snapshot.errors import TrailsiftError, UsageError


def write_run(script, name="one"):
    run = script(name).begin("Open").tool("tapOn", trace="a", text="Menu", password="hunter2")
    run.action(colour="red", x=250, y=500, log={"traceId": "a"}).finish()
    run.begin("Pay").log("TrailblazeLlmRequestLog", traceId="b", screenshotFile="shot_3.png")
    run.action("Swipe", "lime", direction="UP", log={"traceId": "b", "after": 1700})
    return run.action("BackPress", "blue", log={"after": 100}).finish().end()


def has_colour(image, wanted):
    pixels = image.convert("RGB").getcolors(1 << 24)
    return (
        sum(count for count, pixel in pixels if all(abs(a - b) < 30 for a, b in zip(pixel, wanted, strict=True))) > 200
    )


def test_a_storyboard_has_a_cell_for_each_action(script, logs, tmp_path):
    write_run(script)
    cli("report", logs, "--output-dir", tmp_path, "--storyboard", "--storyboard-columns", 3)
    sheet = Image.open(tmp_path / "storyboard.webp")
    assert sheet.width == 3 * 320 + 20
    assert all(has_colour(sheet, colour) for colour in ((255, 0, 0), (0, 255, 0), (0, 0, 255), (240, 57, 139)))
    twin = (tmp_path / "storyboard.html").read_text()
    for words in ("Step 1: Open", "1 · REC", "text: Menu", "Step 2: Pay", "2 · AI", "Swipe", "3 · REC"):
        assert words in twin
    assert twin.count("<figure>") == 3
    assert "hunter2" not in twin
    write_report(logs, tmp_path, media=["storyboard"], storyboard_yaml=False)
    assert "TapPoint" in (tmp_path / "storyboard.html").read_text()


def test_storyboard_cells_shrink_to_fit_and_then_it_is_an_error(script, logs, tmp_path):
    run = script("long")
    for _ in range(30):
        run.action(colour="red")
    write_report(logs, tmp_path, media=["storyboard"], storyboard_columns=1)
    assert Image.open(tmp_path / "storyboard.webp").width < 340
    for _ in range(30):
        run.action(colour="red")
    [problem] = write_report(logs, tmp_path / "again", media=["storyboard"], storyboard_columns=1).problems
    assert "--storyboard-columns" in problem
    assert not (tmp_path / "again" / "storyboard.webp").exists()


def test_animations_play_at_a_quarter_of_the_real_gaps(script, logs, tmp_path):
    write_run(script)
    write_report(logs, tmp_path, media=["webp", "gif"])
    for name in ("timeline.webp", "timeline.gif"):
        frames = [
            (has_colour(frame, (0, 255, 0)), frame.info["duration"])
            for frame in ImageSequence.Iterator(Image.open(tmp_path / name))
        ]
        assert frames == [(False, 500), (True, 250), (False, 1000)]

    limit = (tmp_path / "timeline.gif").stat().st_size - 1
    write_report(logs, tmp_path, media=["gif"], max_size=limit)
    assert Image.open(tmp_path / "timeline.gif").width == 1024
    assert "even at 480 pixels" in write_report(logs, tmp_path, media=["gif"], max_size=100).problems[0]


def test_a_video_goes_through_ffmpeg(script, logs, tmp_path):
    probe = [program("ffprobe"), "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]
    write_run(script)
    done = cli("report", logs, "--output-dir", tmp_path, "--video", env={"PATH": ""}, code=3)
    assert "--video needs ffmpeg" in done.stderr
    write_report(logs, tmp_path, media=["video"])
    assert float(subprocess.check_output([*probe, tmp_path / "timeline.mp4"])) == pytest.approx(1.75, abs=0.1)


def test_media_needs_one_run_and_its_screenshots(script, logs, tmp_path):
    (write_run(script, "first").path / "shot_3.png").write_bytes(b"not a picture")
    write_run(script, "second")
    with pytest.raises(UsageError, match="--id"):
        write_report(logs, tmp_path / "out", media=["gif"])
    assert not (tmp_path / "out").exists()
    done = cli("report", logs, "--output-dir", tmp_path, "--gif", "--id", "fir")
    assert "004_MaestroDriverLog.json" in done.stderr
    assert Image.open(tmp_path / "timeline.gif").n_frames == 2

    pack([logs / "second"], tmp_path / "store")
    with pytest.raises(TrailsiftError, match="--keep screenshots"):
        write_report(tmp_path / "store", tmp_path, media=["gif"])
