"""`trailsift check`: finds mistakes in surveys without running them."""

from trailsift.cli.arguments import SurveyPaths, TrailmapPaths
from trailsift.cli.output import say, show
from trailsift.snapshot.text import plural

PANEL = "Surveys"


def run(surveys: SurveyPaths = None, trailmaps: TrailmapPaths = None) -> int:
    """Load every survey, and fail on repeated names, cycles, bad queries and misuse of finished-session data.

    For example: `trailsift check --surveys surveys`
    """
    from trailsift.engine.handlers.containment import contained
    from trailsift.engine.surveying.checking import check_surveys

    with contained():
        loaded, mistakes = check_surveys(surveys or (), trailmaps or ())
    for note in loaded.notes:
        say(note)
    for mistake in mistakes:
        show(mistake)
    say(f"Checked {plural(len(loaded.surveys), 'survey')}: {plural(len(mistakes), 'mistake')}.")
    return 1 if mistakes else 0
