"""The renderer as one HTML page, with any data packed into blocks that the browser unpacks on demand."""

import gzip
import json
import posixpath
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec

from trailsift.engine.report.files import write_file
from trailsift.snapshot.captures import CAPTURES
from trailsift.snapshot.log_lines import layouts_for_browsers

Kind = Literal["report", "index", "viewer", "server"]

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("base", "widgets", "batch", "run", "lanes", "serving")
_RELATIVE_IMPORT = re.compile(r'(from |import\()"(\.[^"]+)"')
_START = 'import "trailsift/main.js";'
_BLOCK = '<script type="application/octet-stream" id="data-{key}">{content}</script>\n'

# Only the viewer fetches from other hosts (a linked zip), and only the server's page from its own.
_CONNECTS = {"report": "'none'", "index": "'none'", "viewer": "http: https:", "server": "'self'"}


def _modules(*, lazy_too: bool) -> dict[str, str]:
    """The scripts that the page needs, by name. A data URL has no folder, so imports are rewritten to those names."""
    modules: dict[str, str] = {}
    pending = ["main.js"]
    while pending:
        path = pending.pop()
        if f"trailsift/{path}" in modules:
            continue
        source = (_ASSETS / path).read_text("utf-8")
        for keyword, relative in _RELATIVE_IMPORT.findall(source):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
            source = source.replace(f'{keyword}"{relative}"', f'{keyword}"trailsift/{imported}"')
            if lazy_too or keyword == "from ":
                pending.append(imported)
        encoded = b64encode(f"{source}//# sourceURL=trailsift/{path}".encode()).decode()
        modules[f"trailsift/{path}"] = f"data:text/javascript;base64,{encoded}"
    return modules


def _digest(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"


@cache
def _frame(kind: Kind) -> tuple[str, str]:
    """The page before and after its data."""
    imports = json.dumps({"imports": _modules(lazy_too=kind != "index")})
    style = "".join((_ASSETS / "styles" / f"{name}.css").read_text("utf-8") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_digest(imports)} {_digest(_START)} data:; style-src {_digest(style)}; "
        "img-src 'self' blob: data: file: http: https:; media-src 'self' blob: file:; "
        f"connect-src {_CONNECTS[kind]}; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    template = (_ASSETS / "page.html").read_text("utf-8")
    before, after = template.split("{data}\n")
    return before.format(policy=policy, style=style, kind=kind), after.format(imports=imports, start=_START)


def packed(value: object) -> bytes:
    """JSON, compressed as the page expects a block of it."""
    return gzip.compress(msgspec.json.encode(value), compresslevel=6, mtime=0)


def block_size(key: str, content: bytes) -> int:
    return len(_BLOCK.format(key=key, content="")) + (len(content) + 2) // 3 * 4


def page(kind: Kind, blocks: Iterable[tuple[str, bytes]] = ()) -> Iterator[bytes]:
    """The page in pieces. Blocks are base64, so nothing in a session can end the element that holds it."""
    before, after = _frame(kind)
    yield before.encode()
    lacking = {name: capture.lacking for name, capture in CAPTURES.items()}
    shared = [("captures", packed(lacking)), ("log-layouts", packed(layouts_for_browsers()._asdict()))]
    for key, content in chain(shared, blocks):
        yield _BLOCK.format(key=key, content=b64encode(content).decode()).encode()
    yield after.encode()


def page_size(kind: Kind) -> int:
    """The bytes that a page takes before any block."""
    return sum(map(len, page(kind)))


def write_viewer(output: str | Path) -> Path:
    """Writes the renderer with no run in it. Session zips that are dropped on it or linked are read in the browser."""
    return write_file(Path(output), page("viewer"))
