"""Finding the trail files under a root. Whatever cannot be searched is reported."""

import os
from collections.abc import Sequence
from heapq import heappop, heappush
from pathlib import Path

from trailsift.engine.usages.document import Diagnostic
from trailsift.engine.usages.files import reason


def is_trail_name(name: str) -> bool:
    return name in ("trail.yaml", "blaze.yaml") or name.endswith(".trail.yaml")


class TrailWalk:
    """The trail files of one root, as sorted relative `paths`. Raises `OSError` if the root cannot be listed."""

    def __init__(self, root: Path, all_roots: Sequence[Path] = ()) -> None:
        self.paths: list[str] = []
        self.diagnostics: list[Diagnostic] = []
        self._root = root
        self._roots = [root, *all_roots]
        # A root inside this one is walked for itself, so that no trail is listed twice.
        self._visited = {str(folder) for folder in self._roots}
        self._folders: list[tuple[str, str]] = []
        self._links: list[tuple[str, str]] = []
        self._list(str(root), "")
        # Links wait, so that a folder with two names is reported under its own.
        while self._folders or self._links:
            if self._folders:
                self._enter(*self._folders.pop())
            else:
                self._follow(*heappop(self._links))
        self.paths.sort()
        self.diagnostics.sort(key=lambda diagnostic: diagnostic.subject)

    def _enter(self, folder: str, relative: str) -> None:
        if folder in self._visited:
            return
        self._visited.add(folder)
        try:
            self._list(folder, f"{relative}/")
        except OSError as error:
            self._report_folder(relative, reason(error))

    def _list(self, folder: str, prefix: str) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    heappush(self._links, (entry.path, prefix + entry.name))
                elif entry.is_dir():
                    if not entry.name.startswith("."):
                        self._folders.append((entry.path, prefix + entry.name))
                elif is_trail_name(entry.name):
                    self.paths.append(prefix + entry.name)

    def _follow(self, link: str, relative: str) -> None:
        target = Path(os.path.realpath(link))
        name = os.path.basename(link)
        inside = any(target.is_relative_to(root) for root in self._roots)
        outside = f"it is a link to {target}, outside the scanned roots. Add that folder with --trails"
        if os.path.isdir(target):
            if name.startswith(".") or "node_modules" in relative.split("/"):
                return
            if target.is_relative_to(self._root):
                self._enter(str(target), relative)
            elif not inside:
                self._report_folder(relative, outside)
        elif is_trail_name(name):
            if inside or not os.path.exists(target):
                self.paths.append(relative)
            else:
                self.diagnostics.append(unreadable_trail(self._root / relative, outside))

    def _report_folder(self, relative: str, why: str) -> None:
        folder = self._root / relative
        self.diagnostics.append(Diagnostic.incomplete("folder-unscanned", folder, f"Cannot search {folder}: {why}"))


def unreadable_trail(path: Path | str, why: str) -> Diagnostic:
    return Diagnostic.incomplete("trail-unparseable", path, f"Cannot read the trail {path}: {why}")
