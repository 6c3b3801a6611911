"""One failed run explained: what went wrong, how it differs from runs that passed, and what is known of it."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.explain.explaining import explain_session, explain_sessions
else:
    __getattr__ = exports(__name__, {".explaining": ["explain_session", "explain_sessions"]})

__all__ = ["explain_session", "explain_sessions"]
