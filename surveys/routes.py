"""Routes: paths with their ids taken out, so that the requests to one endpoint group together."""

import re
from functools import lru_cache

UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# SQL's `route` macro uses this too, so it must stay valid for RE2.
ID_SEGMENT = "|".join(
    (
        r"\d+",
        r"[0-9a-fA-F]{8,}",
        UUID,
        # Three digits are more than a name such as `v2`, `oauth2` or `sha1-v2` has.
        r"(?:\D*\d){3}.*",
        r"[A-Za-z]+[_-]\d+",
        r"[^@]+(?:@|%40).+\..+",
    )
)
_is_id = re.compile(ID_SEGMENT, re.ASCII).fullmatch


@lru_cache(maxsize=4096)
def route_of(path: str) -> str:
    return "/".join("{id}" if _is_id(segment) else segment for segment in path.split("/"))
