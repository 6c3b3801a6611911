"""Which trails use these tools? The engine behind `trailsift usages`."""

from trailsift.engine.usages.document import UsagesReport
from trailsift.engine.usages.search import find_usages

__all__ = ["UsagesReport", "find_usages"]
