"""Surveys of the demo's coffee-shop app. Change one and run it again."""

import re
from collections.abc import Iterator

from trailsift.surveys import Batch, Finding, Label, Session, ge, rule, survey


@survey
def order_placed(session: Session) -> Iterator[Finding]:
    """Orders that the server accepted and the app reported."""
    # Bodies are dropped from a store by default, so the order's details come from its analytics event.
    for request in session.network.filter(method="POST", path="/v2/checkout", status="ok"):
        if placed := session.analytics.find(name="Order Placed"):
            order_id, drink = placed.properties["order_id"], placed.properties["drink"]
            added = session.analytics.filter(name="Added To Cart", properties={"order_id": order_id})
            yield Finding(
                f"Ordered a {drink.lower()}",
                evidence=[*added, request, placed],
                data={"drink": drink, "cents": placed.properties["total_cents"]},
            )


@order_placed.label
def by_drink(batch: Batch) -> Iterator[Label]:
    for drink, findings in batch.group_by(lambda finding: finding.data["drink"]).items():
        yield Label(drink, type="drink", findings=findings)


checkout_conflict = rule(
    "Checkout met a conflict and the order was never placed",
    network={"method": "POST", "path": "/v2/checkout", "status": 409},
    screen_text={"text": "please try again"},
    absent={"analytics": {"name": "Order Placed"}},
    requires_finished_session=True,
)


@survey(platforms=["ios"], requires_finished_session=True)
def wallet_locked(session: Session) -> Finding | None:
    """The app could not read the keychain, and a step failed."""
    line = session.device_log.find(text=re.compile(r"keychain read failed.*-34018"))
    step = session.objectives.find(status="failed")
    if line and step:
        return Finding(
            f"A keychain error came before step {step.step} failed",
            evidence=[line, step],
            data={"version": session.summary.app_version},
        )
    return None


@wallet_locked.label
def by_app_version(batch: Batch) -> Iterator[Label]:
    for version, findings in batch.group_by(lambda finding: finding.data["version"]).items():
        yield Label(version, type="affected version", findings=findings)


@survey
def server_errors(session: Session) -> Iterator[Finding]:
    """Requests that the server failed to answer, whether or not the trail noticed."""
    for request in session.network.filter(status=ge(500)):
        yield Finding(f"{request.method} {request.path} answered {request.status}", evidence=[request])


app_crashed = rule(
    "The app crashed",
    events={"stream": "crash"},
    device_log={"text": "fatal exception"},
    requires_finished_session=True,
)


@survey(requires_finished_session=True)
def self_healed(session: Session) -> Iterator[Finding]:
    """Recordings that no longer replay, and passed only because the LLM stepped in."""
    for heal in session.trailblaze_logs.of_type("SelfHealInvokedLog"):
        yield Finding(f"Healed the step: {heal.log['promptStep']['step']}", evidence=[heal])
