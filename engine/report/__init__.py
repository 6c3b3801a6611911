"""Reports: one renderer, in `assets`, behind the exported report, the index, the viewer and the server."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.report.export import write_report
    from trailsift.engine.report.files import Written
    from trailsift.engine.report.index import write_index
else:
    __getattr__ = exports(__name__, {".export": ["write_report"], ".files": ["Written"], ".index": ["write_index"]})

__all__ = ["Written", "write_index", "write_report"]
