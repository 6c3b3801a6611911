"""What to say when an optional library is missing."""

import json
import shlex
import sys
from urllib.parse import urlsplit

from trailsift.snapshot.errors import UsageError


def missing_extra(feature: str, libraries: str, extra: str) -> UsageError:
    command = shlex.join([sys.executable, "-m", "pip", "install", _requirement(extra)])
    return UsageError(f"{feature} needs {libraries}, from the extra [{extra}]. To install it: {command}")


def _requirement(extra: str) -> str:
    """trailsift is not on PyPI, so this names the place that it was installed from, which PEP 610 records."""
    from importlib.metadata import distributions
    from os.path import exists
    from urllib.request import url2pathname

    recorded = (each.read_text("direct_url.json") for each in distributions(name="trailsift"))
    origin = json.loads(next(filter(None, recorded), "{}"))
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        # pip 23 refuses such a URL without a host.
        return f"trailsift[{extra}] @ {vcs['vcs']}+{url.replace('file:///', 'file://localhost/')}@{vcs['commit_id']}"
    if url and not url.startswith("file:"):
        return f"trailsift[{extra}] @ {url}"
    path = url2pathname(urlsplit(url).path)
    return f"{path if exists(path) else 'PATH/TO/trailsift'}[{extra}]"
