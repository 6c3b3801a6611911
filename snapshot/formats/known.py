"""Every format, in the order in which they are offered a folder."""

from trailsift.snapshot.formats.exports.source import Exports
from trailsift.snapshot.formats.format import Format
from trailsift.snapshot.formats.junit.source import JUnit
from trailsift.snapshot.formats.playwright.format import Playwright
from trailsift.snapshot.formats.snapshots.source import Snapshots
from trailsift.snapshot.formats.trailblaze.source import Trailblaze

FORMATS: list[Format] = [
    # First, since an exported session holds files of the other formats.
    Exports(),
    Trailblaze(),
    Snapshots(),
    Playwright(),
    JUnit(),
]
