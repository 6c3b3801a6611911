"""Device logs, a block at a time: they can have millions of lines, so they never become Python strings."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_text import split_lines
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems

_MAIN_LOGS = ("device.log", "logcat.txt", "system_log.txt")
_OTHER_DEVICE = re.compile(r"device-[^/]+\.log", re.IGNORECASE)
_IOS_ENTRY = r"^\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2}\.\d+ "
_XCTEST_ENTRY = "(?i)" + _IOS_ENTRY + r"\S+ [^[]*\[\d+:[0-9a-f]+\] \[com\.apple\.dt\.xctest[.:]"
_NO_VERDICT = pa.scalar(None, pa.bool_())


def device_log_files(names: Iterable[str]) -> list[str]:
    by_lower_case = {name.lower(): name for name in names}
    main = [by_lower_case[name] for name in _MAIN_LOGS if name in by_lower_case][:1]
    return main + sorted(filter(_OTHER_DEVICE.fullmatch, by_lower_case.values()))


def device_log_blocks(files: SessionFiles, problems: Problems) -> Iterator[tuple[str, Any, Any]]:
    """For each block its file, and Arrow arrays of its line numbers and lines. XCTest's own entries are left out."""
    for name in device_log_files(files.sizes):
        file, in_xctest, is_mended = CaptureFile(name, problems, "device_log"), False, False
        for first_line, block in file.blocks(files):
            if (bad_byte := _first_bad_byte(block)) is not None:
                if not is_mended:
                    line = first_line + block.count(b"\n", 0, bad_byte)
                    file.mended(line, "bytes that are not UTF-8 were replaced, here and perhaps on later lines")
                block, is_mended = block.decode("utf-8", "replace").encode(), True
            lines = split_lines(block.replace(b"\r\n", b"\n") if b"\r" in block else block)
            numbers = pa.arange(first_line, first_line + len(lines))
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
