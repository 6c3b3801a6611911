"""The cause in a failure message: what is left without the runner's boilerplate, call logs and stack frames.

The rules go by a message's layout and never by its session's format, since JUnit XML carries every runner's messages.
"""

from trailsift.engine.sql.rewriting import Replacement, rewritten

# A root cause may follow some hundreds of stack frames.
MESSAGE_CHARACTERS = 50_000
# Cut by words, a cause ends at the same place however long its ids are.
CAUSE_WORDS, CAUSE_CHARACTERS = 80, 2_000

_TERMINAL_CODES = Replacement(r"(?:\x1b|#x1B)\[[0-9;]*[A-Za-z]|\r")
_SPACES = Replacement(r"\s\s+|[\t\n\f]", " ")

# Where the cause comes late, what precedes it.
_PREAMBLES = (
    # Trailblaze's replay names the step and its tools first.
    Replacement(r"(?s)^.*?\sfailed tool(?: call)?: .*?\sfailure: "),
    Replacement(r'(?s)^.*?\nStatus Type: .*"llmExplanation": ?"((?:[^"\\]|\\.)+)".*', r"\1"),
    Replacement(
        r"(?s)^.*?Failed to successfully run prompt with AI.*?\nStatus Type: \S*?(\w+)\n.*", r"The agent gave up: \1"
    ),
    # pytest marks the exception's lines with E, and the last exception is the one that ended the test.
    Replacement(r"(?m)^[ \t]*E(?: {3,}| *$| (\w+(?:Error|Exception)\b))", "\x1e\\1"),
    Replacement(r"(?s)^.*(?:^|\n)(?:[^\x1e\n][^\n]*)?\n((?:\x1e[^\n]*\n?)+).*", r"\1"),
    Replacement(r"\x1e"),
    Replacement(r"(?s)^.*Traceback \(most recent call last\):\n(?:[ \t][^\n]*\n)+"),
    # Go's testify.
    Replacement(r"(?s)^.*?\sError Trace:.*?\n\s*Error:\s+"),
)

# What starts a dump or advice that runs to the end of the message.
_APPENDICES = (
    # Trailblaze
    r"\(fatal tool error",
    r"The run was aborted before any trail steps ran",
    # Playwright
    r"Call log:",
    r"Browser logs:",
    r"=+ logs =+",
    r"attachment #\d+:",
    r"Error Context:",
    r"Retry #\d+ ",
    r"\d+\) <\w.* aka ",
    # Espresso and Compose
    r"View Hierarchy:",
    r"If the target view is not part of the view hierarchy",
    r"Problem views are marked with",
    r"View Details:|Target view:",
    r"Semantics of the node:",
    # Jest, Testing Library and the diffs of any runner
    r"Ignored nodes: ",
    r"Here are the (?:accessible|available|matching) ",
    r"<body\b",
    r"[-+] (?i:expected|received|actual)\b",
    r"(?:Full d|D)iff:",
    # pytest
    r"\+ +(?:where|and) ",
    r"Use -v+ to ",
    r"-+ Captured ",
    # Go
    r"goroutine \d+ \[",
    r"\[signal SIG",
    r"Test: +\t",
    # Maestro
    r"Possible causes:",
    r"Element with .* not found\. Check the UI hierarchy",
    r"Assertion .* failed\. Check the UI hierarchy",
    # Selenium and Appium
    r"(?:Build|System|Driver|\(Session) info:",
    r"For documentation on this error",
    r"Stacktrace:",
    # XCTest
    r"(?:Element subtree|Path to element|Query chain):",
)

_NOISE_LINES = (
    # Stack frames of the JVM, JavaScript, .NET, Python, Ruby, Vitest and native code.
    r"[ \t]+at \S.*",
    r"at (?:\S+ ?\(.*\)|\S+:\d+).*",
    r"[ \t]*\.\.\. ?\d+ (?:more|common frames omitted|trimmed).*",
    r'[ \t]+File ".*", line \d+.*',
    r"[ \t]*(?:from |# |❯ )\S.*:\d+.*",
    r"[ \t]*#\d+ +(?:pc|0x).*",
    r"[ \t]*Suppressed: .*",
    # Excerpts of source.
    r"[ \t]*>? *\d* ?\|(?: .*)?",
    r"[ \t]*[~^]+",
    # The test's own name and progress.
    r"[ \t]*(?:=== (?:RUN|PAUSE|CONT|NAME)|--- (?:FAIL|PASS|SKIP):|FAIL\t|● ).*",
    r"FAIL|Failed",
    r"[ \t]*(?:\[[^\]\n]+\] › )?\S+:\d+:\d+ › .*",
    # Android's heading for a crash.
    r"FATAL EXCEPTION: .*|Process: \S+, PID: \d+",
)

_SOURCE_LINE = r"[^\s:()]+\.(?:go|swift|mm?|py|rb|rs|cc|cpp):\d+(?::\d+)?"

_MANY_LINES = (
    *_PREAMBLES,
    # Playwright names the element that an action waited for only in its call log.
    Replacement(r"(?s)(exceeded\.)\s*(?:Call log:\s*-|=+ logs =+)\s*(waiting for [^\n]*).*", r"\1 \2"),
    Replacement(rf"(?m)^(?:{'|'.join(_NOISE_LINES)})$"),
    Replacement(rf"\n[ \t]*(?:{'|'.join(_APPENDICES)})(?s:.*)"),
    # Of a chain of exceptions, the outermost says what was tried and the innermost why it failed.
    Replacement(r"(?s)\n\s*Caused by: .*(\n\s*Caused by: )", r"\1"),
    Replacement(rf"(?m)^[ \t]+{_SOURCE_LINE}: "),
)

_LEADS = (
    r"Trail run failed: ",
    r"[\w.]*\bTrailblaze\w*Exception: ",
    r"Error: ",
    r"Failed to run recording for prompt step.*?\sfailed tool: .*?\sfailure: ",
    # XCTest and Go put the place first.
    rf"{_SOURCE_LINE}:? (?:error: )?(?:(?:-\[[^\]]*\]|[\w.]+) : |- )?",
)
_TAILS = (
    r" // (?:Object\.is|deep) equality",
    rf" \({_SOURCE_LINE}\)$",
    r" from input \{\(.*",
    r" Got: \W?\w+\{id=.*",
    r" \[recovered[^\]]*\].*",
)
_ONE_LINE = (
    _SPACES,
    Replacement(rf"^ ?(?:{'|'.join(_LEADS)})+"),
    Replacement("|".join(_TAILS)),
)


def cause_sql(message: str) -> str:
    """SQL for the cause in a message, on one line. A message that is all boilerplate is its own cause."""
    lines = f"CASE WHEN contains(_whole, chr(10)) THEN {rewritten('_whole', _MANY_LINES)} ELSE _whole END"
    found = f"nullif(trim({rewritten(lines, _ONE_LINE)}), '')"
    flat = f"trim({rewritten('_whole', [_SPACES])})"
    whole = rewritten(f"left({message}, {MESSAGE_CHARACTERS})", [_TERMINAL_CODES])
    # The lambda names the text, which would otherwise be computed wherever it is mentioned.
    cause = f"list_transform([{whole}], lambda _whole: left(coalesce({found}, {flat}), {CAUSE_CHARACTERS}))[1]"
    return f"regexp_extract({cause}, '^[^ ]*(?: [^ ]+){{0,{CAUSE_WORDS - 1}}}')"
