"""Routes: paths with their ids taken out, so that the requests to one endpoint group together.

SQL's `route` macro is built from the same patterns, so they must mean the same to RE2.
"""

import re
from functools import lru_cache

from trailsift.surveys.records.random_ids import UNLIKELY_PAIR, UUID, camel_case

# A custom method, as in `/orders/12345:cancel`.
VERB = ":[a-z][A-Za-z]*"
ID_SEGMENT = "|".join(
    (
        r"-?\d+",
        r"[0-9a-fA-F]{8,}",
        UUID,
        # Three digits are more than a name such as `v2`, `oauth2` or `sha1-v2` has.
        r"(?:\D*\d){3}.*",
        r"[A-Za-z]+[_-]\d+",
        r"[^@]+(?:@|%40).+\..+",
    )
)
# What may be a random id, with or without a prefix such as `cus_`. The bounds keep Python's backtracking short.
TOKEN = r"(?:[A-Za-z]{1,12}[_-]){0,2}[A-Za-z0-9]{8,64}|[\w-]{20,24}"
# A token is an id if it has the first of these, or if a part of it has the second and is no name.
RANDOM = rf"(?:{UNLIKELY_PAIR}[A-Za-z0-9]*?){{3}}|[a-z]\d[a-z]+\d[a-z]"
MIXED = r"[a-z][A-Z]|[A-Z][A-Z][a-z]|[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]{6}"
_VERSION = r"[vV]\d+(?:(?:alpha|beta|p)\d*)+"
_SPOKEN = "(?:[aeiou][cdnrsx]?)?(?:(?:[bcdfghklmnprstvw][hlrt]?)[aeiouy][cnrs]?){2,5}[dlt]?s?"


def name_pattern(*, for_python: bool = False) -> str:
    """Names with capitals or digits, such as `ListObjectsV2`, `listS3Buckets` or `html2canvas`."""
    words = camel_case(for_python=for_python)
    return rf"(?:(?:[A-Za-z][a-z]*[A-Z]?|\w*Auth)?\d\d?)?{words}(?:V?\d\d?)?|[a-z]*\d\d?[a-z]?{_SPOKEN}|{_VERSION}"


def _is_id(text: str) -> bool:
    if re.fullmatch(ID_SEGMENT, text, re.ASCII):
        return True
    if not re.fullmatch(TOKEN, text, re.ASCII):
        return False
    name = name_pattern(for_python=True)
    return bool(re.search(RANDOM, text, re.ASCII)) or any(
        re.search(MIXED, part, re.ASCII) and not re.fullmatch(name, part, re.ASCII) for part in re.split("[_-]", text)
    )


@lru_cache(maxsize=4096)
def _route_segment(segment: str) -> str:
    verb = re.search(rf"{VERB}\Z", segment)
    end = verb.start() if verb else len(segment)
    return "{id}" + segment[end:] if _is_id(segment[:end]) else segment


@lru_cache(maxsize=4096)
def route_of(path: str) -> str:
    return "/".join(map(_route_segment, path.split("/")))
