"""Waypoints as data, and what one asks of a particular device."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from trailsift.surveys.waypoints.drivers import DRIVERS
from trailsift.surveys.waypoints.java_regex import UnsupportedPatternError
from trailsift.surveys.waypoints.patterns import compile_pattern
from trailsift.surveys.waypoints.selectors import APP_ID_PLACEHOLDER, Selector

_PLACEHOLDER = re.compile(r"\{\{\s*target\.[^{}]*\}\}")


@dataclass(frozen=True)
class Condition:
    """Something a screen must show, or must not. Without a selector it finds nothing."""

    selector: Selector | None
    forbidden: bool = False
    min_count: int = 1
    description: str | None = None
    undecidable: str | None = None
    """Why it cannot be judged on any screen, if so."""


@dataclass(frozen=True)
class DeviceConditions:
    """A waypoint's conditions for one device classifier."""

    source: str
    required: tuple[Condition, ...] = ()
    forbidden: tuple[Condition, ...] = ()
    app_ids: tuple[str, ...] = ()
    """Those of the file's trailmap, for sessions that do not say which app they ran."""


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A rule for recognising one screen. Get them from `load_waypoints`."""

    id: str
    description: str | None
    source: str
    """Its file, relative to the enclosing Git repository, or else to the folder that was loaded."""
    warnings: tuple[str, ...]
    """The parts of its file that have no effect, each with its line."""
    blocks: Mapping[str, DeviceConditions] = field(repr=False)


@dataclass(frozen=True)
class Resolved:
    """A waypoint as it applies to one device and app."""

    waypoint: Waypoint
    classifier: str
    source: str
    conditions: tuple[Condition, ...]
    skipped: str | None


def lineage(classifiers: Iterable[str]) -> list[str]:
    """The classifiers whose blocks apply to a device, nearest first."""
    names = [name.strip().lower() for name in classifiers if name.strip()]
    chain = []
    for name in ("-".join(names), *reversed(names)):
        while name:
            chain.append(name)
            name = "" if name.endswith("-") else name.rpartition("-")[0]
    return list(dict.fromkeys([*chain, "all"])) if names else []


def resolve(waypoint: Waypoint, chain: list[str], app_id: str | None) -> Resolved | None:
    """None when the waypoint has no block for the device."""
    names = [name for name in chain if name in waypoint.blocks]
    if not names:
        return None
    blocks = [waypoint.blocks[name] for name in names]
    required = next((block.required for block in blocks if block.required), ())
    forbidden = next((block.forbidden for block in blocks if block.forbidden), ())
    app_ids = (app_id,) if app_id else blocks[0].app_ids
    conditions = tuple(_prepared(condition, app_ids) for condition in (*required, *forbidden))
    return Resolved(waypoint, names[0], blocks[0].source, conditions, _unfilled_placeholder(conditions))


def _prepared(condition: Condition, app_ids: tuple[str, ...]) -> Condition:
    selector = condition.selector
    if selector is None:
        return condition
    if app_ids and any(APP_ID_PLACEHOLDER.search(text) for _, text in selector.patterns()):
        escaped = "|".join(map(re.escape, app_ids))
        selector = selector.with_app_id(escaped if len(app_ids) == 1 else f"(?:{escaped})")
        condition = replace(condition, selector=selector)
    for driver, text in selector.patterns():
        try:
            compile_pattern(text, DRIVERS[driver].dialect)
        except UnsupportedPatternError as error:
            return replace(condition, undecidable=f"the pattern {text!r} cannot be evaluated: {error}")
    return condition


def _unfilled_placeholder(conditions: tuple[Condition, ...]) -> str | None:
    for condition in conditions:
        for _, text in condition.selector.patterns() if condition.selector else ():
            if APP_ID_PLACEHOLDER.search(text):
                return "it needs {{target.appId}}, and neither the session nor a trailmap.yaml gives an app id"
            if found := _PLACEHOLDER.search(text):
                return f"it uses {found[0]}, and the only placeholder is {{{{target.appId}}}}"
    return None
