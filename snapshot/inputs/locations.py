"""From what a user names, a path or a URL, to the storage that is there."""

import re

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.storage import DiskStorage, Storage

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def open_storage(location: str) -> Storage:
    if not location:
        raise UsageError("The store's name is empty. Name a folder or an s3:// URL.")
    if not is_url(location):
        return DiskStorage(location)
    from trailsift.snapshot.inputs.s3 import S3Storage

    return S3Storage(location)


def is_store(location: str) -> bool:
    return open_storage(location).is_store()
