"""What a suite says of all its cases, wherever its runner puts that."""

import re

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.junit.document import Suite, properties, time_ms
from trailsift.snapshot.formats.junit.runners import runner_of

# Which emulator or simulator ran a test is no part of its device.
_INSTANCE = re.compile(r"(?<=emulator)-\d+| - [0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)
_PLATFORMS = {
    "ios": re.compile(r"\b(ios|iphone|ipad)", re.IGNORECASE),
    "android": re.compile(r"android|emulator|pixel|\(AVD\)", re.IGNORECASE),
    "web": re.compile("chrom", re.IGNORECASE),
}
_SOURCE_FILE = re.compile(r"\S+\.([cm]?[jt]sx?|py|rb|php|feature)")
_METHOD = re.compile(r"\w+\(\)")


class Setting:
    """Where and when a suite ran."""

    def __init__(self, suite: Suite, parent: "Setting | None", file_time_ms: int | None) -> None:
        self.name = suite.attributes.get("name", "").strip()
        self.properties: dict[str, str] = (parent.properties if parent else {}) | properties(suite.parts)
        self.runner = runner_of(suite, self.properties)
        self.is_pytest = self.runner == "pytest"
        # The class of a case that names none.
        self.default_class = "" if self.is_pytest else self.name
        self.started_ms: int | None = time_ms(suite.attributes.get("timestamp")) or (
            parent.started_ms if parent else file_time_ms
        )
        host = suite.inherited("hostname")
        self.host = None if host == "localhost" else host
        self.file = suite.attributes.get("file") or (self.name if _SOURCE_FILE.fullmatch(self.name) else None)
        device = suite.inherited("device") or self.properties.get("device") or ""
        self.device = _INSTANCE.sub("", device).strip() or None
        is_android = self.runner == "android"
        self.target = (self.properties["flavor"] or None) if is_android else None
        named = (name for name, pattern in _PLATFORMS.items() if device and pattern.search(device))
        self.platform = "android" if is_android else next(named, None)

    def metadata_with(self, more: dict[str, str]) -> str:
        """A suite's own properties are left out: Surefire lists the whole JVM there, secrets and all."""
        return jsonio.dumps({"suite": self.name, **more} if self.name else more)

    def repeats_only_to_retry(self, class_name: str, name: str) -> bool:
        """Whether no two tests can share this name. In Jest or Mocha they can, and one must not hide the other."""
        if self.runner in ("pytest", "go", "android") or (_METHOD.fullmatch(name) and " " not in class_name):
            return True
        # JUnit 5 calls the cases of every parameterized method `[1] ...`, `[2] ...`.
        return class_name == self.name and " " not in class_name and not name.startswith(("[", "repetition "))
