"""Four surveys of the runner's own records. With the demo's six they are the benchmark's ten."""

from trailsift.surveys import Finding, rule, survey


@survey(requires_finished_session=True)
def tool_errors(session):
    return [Finding(f"{tool.name}: {tool.error}", evidence=[tool]) for tool in session.tools.filter(successful=False)]


@survey(requires_finished_session=True)
def longest_span(session):
    if span := max(session.trace, key=lambda span: span.duration_us or 0, default=None):
        yield Finding(f"Most time went to {span.name}", evidence=[span], data={"us": span.duration_us})


@survey(requires_finished_session=True)
def model_was_asked(session):
    if calls := list(session.trailblaze_logs.of_type("TrailblazeLlmRequestLog")):
        yield Finding(f"{sum(call.log['durationMs'] for call in calls)} ms of model time", evidence=calls[:3])


reached_the_cart = rule("Saw the cart", screen_text={"text": "cart"}, requires_finished_session=True)
