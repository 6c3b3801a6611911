"""Four ways that people write surveys, none of which one simple query serves. They suit any sessions."""

import json
import os
import re
from functools import cache
from pathlib import Path

from trailsift.surveys import Finding, match_finding, survey


@survey
def lambda_over_analytics(session):
    if event := session.analytics.find(lambda event: event.properties.get("amount", 0) > 4900):
        return Finding("A large amount", evidence=[event])
    return None


@survey
def join_per_session(session):
    """Both queries hold values taken from the session at hand."""
    request, event = session.network.find_last(), session.analytics.find_last()
    if request and event:
        same_request = session.network.filter(url=request.url, duration_ms=request.duration_ms)
        same_event = session.analytics.filter(name=event.name, properties=event.properties)
        return Finding("Joined", evidence=[*same_request, *same_event])
    return None


@cache
def rules():
    """`rich_sessions.py` lists the store's commonest pairs of a request path and an analytics event."""
    pairs = json.loads(Path(os.environ["BENCH_CATALOG"]).read_text("utf-8"))
    return [{"analytics": {"name": pair["name"]}, "network": {"path": pair["path"], "status": 503}} for pair in pairs]


@survey
def catalog_of_rules(session):
    for rule in rules():
        if evidence := match_finding(session, rule):
            yield Finding(f"{rule['analytics']['name']} in a run with a 503", evidence=evidence)


@survey(requires_finished_session=True)
def regex_over_device_log(session):
    for line in session.device_log.filter(text=re.compile(r"(?i)fatal \w+|\bANR in|failed.*-\d{5}")):
        yield Finding("A worrying line", evidence=[line])
