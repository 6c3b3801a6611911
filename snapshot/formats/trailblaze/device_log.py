"""Device logs, a block at a time: they can have millions of lines, so they never become Python strings."""

import re
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_text import split_lines
from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.formats.lines import CaptureFile, without_twins
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems

DEVICE_LOG_FILE = re.compile(r"(device(-[^/]+)?\.log|logcat\.txt|system_log\.txt)(\.gz)?", re.IGNORECASE)
# What a disk leaves where a write never landed, and what UTF-16 looks like. A lone NUL is only a character.
_NOT_TEXT = re.compile(rb"\0(?:[^\n]?\0){7}")
_MAIN_LOGS = ("device.log", "logcat.txt", "system_log.txt")
_IOS_ENTRY = r"^\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2}\.\d+ "
_XCTEST_ENTRY = "(?i)" + _IOS_ENTRY + r"\S+ [^[]*\[\d+:[0-9a-f]+\] \[com\.apple\.dt\.xctest[.:]"
_NO_VERDICT = pa.scalar(None, pa.bool_())


def device_log_files(sizes: Mapping[str, int]) -> list[str]:
    """The first of the main logs that has anything in it, and the other devices' logs."""
    names = without_twins(filter(DEVICE_LOG_FILE.fullmatch, sizes), sizes)
    main = [name for wanted in _MAIN_LOGS for name in sorted(names) if name.lower().removesuffix(".gz") == wanted]
    return sorted(main, key=lambda name: not sizes[name])[:1] + sorted(set(names).difference(main))


def device_log_blocks(files: SessionFiles, problems: Problems) -> Iterator[tuple[str, Array, Array]]:
    """For each block its file, and Arrow arrays of its line numbers and lines. XCTest's own entries are left out."""
    for name in device_log_files(files.sizes):
        file, in_xctest, is_mended = CaptureFile(name, problems, "device_log"), False, False
        for first_line, block in file.blocks(files):
            if b"\0" in block and (hole := _NOT_TEXT.search(block)):
                line = first_line + block.count(b"\n", 0, hole.start())
                file.lost(line, "it has NUL bytes in place of text; if it is UTF-16, save it as UTF-8")
            if (bad_byte := _first_bad_byte(block)) is not None:
                if not is_mended:
                    line = first_line + block.count(b"\n", 0, bad_byte)
                    file.mended(line, "bytes that are not UTF-8 were replaced, here and perhaps on later lines")
                block, is_mended = block.decode("utf-8", "replace").encode(), True
            lines = split_lines(block.replace(b"\r\n", b"\n") if b"\r" in block else block)
            numbers = pa.arange(first_line, first_line + len(lines))  # type: ignore[attr-defined]
            if in_xctest or (b"[" in block and b"] [" in block):
                # A line that starts no entry continues the one before it.
                starts = pc.match_substring_regex(lines, _IOS_ENTRY)
                verdicts = pc.if_else(starts, pc.match_substring_regex(lines, _XCTEST_ENTRY), _NO_VERDICT)
                noise = pc.coalesce(pc.fill_null_forward(verdicts), pa.scalar(in_xctest, pa.bool_()))
                in_xctest, wanted = noise[-1].as_py(), pc.invert(noise)
                lines, numbers = lines.filter(wanted), numbers.filter(wanted)
            yield name, numbers, lines


def _first_bad_byte(block: bytes) -> int | None:
    try:
        if not block.isascii():
            block.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None
