"""Device logs, a block at a time: they can have millions of lines, so they never become Python strings."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.files import SessionFiles
from trailsift.snapshot.readers.lines import CaptureFile
from trailsift.snapshot.readers.problems import Problems

_MAIN_LOGS = ("device.log", "logcat.txt", "system_log.txt")
_OTHER_DEVICE = re.compile(r"device-[^/]+\.log", re.IGNORECASE)
_IOS_ENTRY = r"^\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2}\.\d+ "
_XCTEST_ENTRY = "(?i)" + _IOS_ENTRY + r"\S+ [^[]*\[\d+:[0-9a-f]+\] \[com\.apple\.dt\.xctest[.:]"


def device_log_files(names: Iterable[str]) -> list[str]:
    by_lower_case = {name.lower(): name for name in names}
    main = [by_lower_case[name] for name in _MAIN_LOGS if name in by_lower_case][:1]
    return main + sorted(filter(_OTHER_DEVICE.fullmatch, by_lower_case.values()))


def device_log_blocks(files: SessionFiles, problems: Problems) -> Iterator[dict[str, Any]]:
    """Arrow columns for each block. Lines are whole in `rest`, and XCTest's own entries are left out."""
    for name in device_log_files(files.sizes):
        file, in_xctest = CaptureFile(name, problems, "device_log"), False
        for first_line, block in file.blocks(files):
            lines = _lines(file, first_line, block)
            numbers = pa.arange(first_line, first_line + len(lines))
            if in_xctest or b"] [" in block:
                # A line that starts no entry continues the one before it.
                starts = pc.match_substring_regex(lines, _IOS_ENTRY)
                verdicts = pc.if_else(starts, pc.match_substring_regex(lines, _XCTEST_ENTRY), None)
                noise = pc.fill_null(pc.fill_null_forward(verdicts), in_xctest)
                in_xctest, wanted = noise[-1].as_py(), pc.invert(noise)
                lines, numbers = lines.filter(wanted), numbers.filter(wanted)
            yield {"file": pa.repeat(name, len(lines)), "line": numbers, "rest": lines}


def _lines(file: CaptureFile, first_line: int, block: bytes) -> Any:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
    if not block.isascii():
        try:
            block.decode()
        except UnicodeDecodeError as error:
            line = first_line + block.count(b"\n", 0, error.start)
            file.mended(line, "bytes that are not UTF-8 were replaced, here and perhaps on later lines")
            block = block.decode("utf-8", "replace").encode()
    lines = block.split(b"\n")
    if not lines[-1]:
        lines.pop()
    return pa.array(lines, pa.binary()).view(pa.string())
