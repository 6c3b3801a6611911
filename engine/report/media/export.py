"""Which pictures of a run were asked for, checked before any work is done, and then drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from trailsift.engine.report.batch import RunRow
from trailsift.engine.report.images import has_pillow
from trailsift.engine.report.run_parts import RunParts
from trailsift.snapshot.errors import TrailsiftError, UsageError, dropped_error, unknown_name
from trailsift.snapshot.extras import missing_extra
from trailsift.snapshot.text import plural

_ANIMATIONS = {"webp": "webp", "gif": "gif", "video": "mp4"}
_KINDS = ["storyboard", *_ANIMATIONS]
_MOST_COLUMNS = 12


@dataclass(frozen=True)
class MediaRequest:
    kinds: tuple[str, ...]
    storyboard_columns: int | None
    storyboard_yaml: bool
    max_size: int | None

    def __post_init__(self) -> None:
        for kind in set(self.kinds) - set(_KINDS):
            raise unknown_name("kind of media", kind, _KINDS)
        if self.storyboard_columns is not None and not 1 <= self.storyboard_columns <= _MOST_COLUMNS:
            raise UsageError(f"--storyboard-columns takes 1 to {_MOST_COLUMNS}, not {self.storyboard_columns}.")
        if "storyboard" not in self.kinds and (self.storyboard_columns or not self.storyboard_yaml):
            raise UsageError("--storyboard-columns and --no-storyboard-yaml adjust --storyboard. Add that too.")
        if self.kinds and not has_pillow():
            raise missing_extra(f"--{self.kinds[0]}", "Pillow", "media")
        if "video" in self.kinds:
            from trailsift.engine.report.media.animation import find_ffmpeg

            find_ffmpeg()

    def check_run_count(self, count: int) -> None:
        if self.kinds and count != 1:
            raise UsageError(f"--{self.kinds[0]} draws one run, and there are {count:,}. Choose one with --id.")

    def draw(self, run: RunRow, parts: RunParts, problems: list[str], notes: list[str]) -> Iterator[tuple[str, bytes]]:
        """Each file's name and content. One that cannot be made is added to `problems`, and the others still are."""
        from trailsift.engine.report.media.animation import animation
        from trailsift.engine.report.media.frames import frames_of
        from trailsift.engine.report.media.storyboard import default_columns, storyboard, storyboard_twin

        if parts.states["screenshots"] == "dropped":
            raise dropped_error("Every screenshot", run.id, "screenshots")
        names = parts.screenshots
        frames, missing = frames_of(parts.timeline, lambda ref: parts.file(names[ref]) if ref in names else None)
        if not frames:
            raise TrailsiftError(f"Session {run.id} has no screenshot of an action or snapshot to draw.")
        if missing:
            notes.append(
                f"Not drawn, for want of a readable screenshot: {plural(len(missing), 'log')}, from {missing[0]}."
            )
        took = run.duration_ms and run.duration_ms < 10**12 and str(timedelta(seconds=round(run.duration_ms / 1000)))
        subtitle = " · ".join(filter(None, [run.outcome.capitalize(), run.device, took or None, run.id]))
        for kind in dict.fromkeys(self.kinds):
            try:
                if kind == "storyboard":
                    columns = self.storyboard_columns or default_columns(frames)
                    yield "storyboard.webp", storyboard(frames, run.title, subtitle, columns, self.storyboard_yaml)
                    yield "storyboard.html", storyboard_twin(frames, run.title, subtitle, columns, self.storyboard_yaml)
                else:
                    extension = _ANIMATIONS[kind]
                    yield f"timeline.{extension}", animation(frames, run.title, subtitle, extension, self.max_size)
            except TrailsiftError as error:
                problems.append(str(error))
