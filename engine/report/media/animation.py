"""A run playing itself, as an animated WebP, a GIF or an MP4."""

import shutil
import subprocess
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw

from trailsift.engine.report.media import drawing
from trailsift.engine.report.media.drawing import INK, MUTED, font, wrap, write
from trailsift.engine.report.media.frames import Frame
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.text import size

WIDTHS = (1280, 1024, 720, 640, 480)
# The encoders hold every frame in memory.
MOST_FRAMES = 400
_SHORTEST_MS, _LONGEST_MS = 250, 1000


def find_ffmpeg() -> str:
    if (program := shutil.which("ffmpeg")) is None:
        raise UsageError("--video needs ffmpeg on the PATH. Install it, or use --webp or --gif.")
    return program


def durations(frames: list[Frame]) -> list[int]:
    """A frame lasts a quarter of its real gap, within limits that keep it readable and brisk."""
    gaps = [(after.time_ms - before.time_ms) // 4 for before, after in pairwise(frames)]
    return [min(_LONGEST_MS, max(_SHORTEST_MS, gap)) for gap in (*gaps, _LONGEST_MS)]


def _pictures(frames: list[Frame], title: str, subtitle: str, width: int) -> Iterator[Image.Image]:
    """The screen on the left and its labels on the right. Both sides are even, as H.264 needs."""
    height, unit = width * 5 // 16 * 2, width / 64
    wide = sum(frame.size[0] > frame.size[1] for frame in frames) * 2 > len(frames)
    box = (round(width * (0.62 if wide else 0.4)), round(height - 3.5 * unit))
    left = box[0] + 3 * unit
    for number, frame in enumerate(frames, 1):
        picture = Image.new("RGB", (width, height), drawing.PAGE)
        screen = drawing.marked(frame, box)
        picture.paste(
            screen, (round(1.5 * unit + (box[0] - screen.width) / 2), round((height - screen.height - unit / 2) / 2))
        )
        draw, y = ImageDraw.Draw(picture), 2 * unit
        elapsed = f"{number} of {len(frames)}, at {(frame.time_ms - frames[0].time_ms) / 1000:.1f} s"
        for words, face, scale, colour, most_lines, gap in (
            (title, "bold", 1.4, INK, 2, 0),
            (subtitle, "plain", 0.9, MUTED, 2, 3),
            (elapsed, "plain", 0.9, MUTED, 1, 0.3),
            (frame.step, "bold", 1.2, INK, 4, 1),
            (frame.tool_yaml or frame.action_name, "mono", 0.9, INK, 10, 1),
        ):
            typeface, pitch = font(face, round(unit * scale)), round(unit * scale * 1.4)
            lines = wrap(words, typeface, width - left - 1.5 * unit, most_lines)
            write(draw, left, y, lines, typeface, colour, pitch)
            y += len(lines) * pitch + gap * unit
        drawing.source_chips(draw, left, y, frame, round(unit * 0.8))
        draw.rectangle((0, height - unit / 2, width * number / len(frames), height), fill=drawing.ACCENT)
        yield picture


def _mp4(pictures: Iterator[Image.Image], lengths: list[int]) -> bytes:
    with TemporaryDirectory() as folder:
        script = []
        for number, (picture, length) in enumerate(zip(pictures, lengths, strict=True)):
            picture.save(Path(folder, f"{number}.png"), compress_level=1)
            script += [f"file {number}.png", f"duration {length / 1000}"]
        # The last file is named again, or ffmpeg ignores its duration.
        Path(folder, "frames.txt").write_text("\n".join([*script, script[-2], ""]))
        options = f"-nostdin -v error -f concat -i frames.txt -vf fps=20 -t {sum(lengths) / 1000} -pix_fmt yuv420p"
        command = [find_ffmpeg(), *options.split(), "-movflags", "+faststart", "out.mp4"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise TrailsiftError(f"ffmpeg could not make the video: {done.stderr.strip()[-400:]}")
        return Path(folder, "out.mp4").read_bytes()


def _encode(pictures: Iterator[Image.Image], lengths: list[int], extension: str) -> bytes:
    if extension == "mp4":
        return _mp4(pictures, lengths)
    if extension == "gif":
        pictures = (picture.quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures)
    encoded = BytesIO()
    next(pictures).save(encoded, extension, save_all=True, append_images=pictures, duration=lengths, loop=0, quality=80)
    return encoded.getvalue()


def animation(frames: list[Frame], title: str, subtitle: str, extension: str, max_size: int | None) -> bytes:
    """At the greatest width that keeps it within `max_size`."""
    if len(frames) > MOST_FRAMES and extension != "mp4":
        raise TrailsiftError(
            f"The run has {len(frames):,} screens, and a {extension} holds {MOST_FRAMES}. Use --video."
        )
    for width in WIDTHS:
        content = _encode(_pictures(frames, title, subtitle, width), durations(frames), extension)
        if max_size is None or len(content) <= max_size:
            return content
    raise TrailsiftError(
        f"timeline.{extension} is {size(len(content))} even at {WIDTHS[-1]} pixels wide. Give a larger --max-size."
    )
