"""Limits of size and nesting. Past one, the line, file or archive is refused by name and the batch goes on."""

MB = 1_000_000

JSON_DEPTH = 256
XML_DEPTH = 64
LINE_BYTES = 32 * MB
# A file that must be held whole: a log, a trace, a kept file.
WHOLE_FILE_BYTES = 256 * MB
BODY_BYTES = 1 * MB
REQUEST_BODY_CHARACTERS = 32_768
# Of JUnit XML: one `system-out` or `system-err`, a failure's message, and its stack trace.
OUTPUT_CHARACTERS = 8 * MB
REASON_CHARACTERS = 4096
STACK_TRACE_CHARACTERS = 65_536
FOLDER_DEPTH = 32
# How much of one session's device log is searched for secrets before any of the session's rows are written.
REDACTED_LOG_BYTES = 32 * MB
ARCHIVE_NESTING = 4
# Past the allowance, an archive or one of its entries may not grow by more than the ratio when it is unpacked.
EXPANSION_ALLOWANCE_BYTES = 64 * MB
EXPANSION_RATIO = 500
# The memory that unpacking a zstd file may take. `zstd --long` needs half of it.
ZSTD_WINDOW_BYTES = 256 << 20


# How much a shard may take in memory, where each session counts for its summary as Python objects too.
SHARD_BYTES = 128 << 20
SESSION_BYTES = 4096
