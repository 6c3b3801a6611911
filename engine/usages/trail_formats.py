"""Reading a trail file, in the unified format or the legacy one. The content decides which."""

import os
import re

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from trailsift.engine.usages.trail import EVERY_DEVICE, Trail, TrailStep
from trailsift.snapshot.yaml_nodes import Invalid, is_null, items, mapping, parse, text

DRIVERS = (
    "ANDROID_ONDEVICE_ACCESSIBILITY",
    "ANDROID_ONDEVICE_INSTRUMENTATION",
    "ANDROID_TEST",
    "COMPOSE",
    "IOS_AXE",
    "IOS_HOST",
    "PLAYWRIGHT_ELECTRON",
    "PLAYWRIGHT_NATIVE",
    "REVYL_ANDROID",
    "REVYL_IOS",
)
_PLATFORMS = ("android", "ios", "web", "desktop", "compose")
_STEP_KEYS = ("step", "verify", "recording", "recordable", "maxRetries")
_TRAILHEAD_KEYS = ("step", "recording", "recordable", "maxRetries")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def read_trail(content: bytes, path: str) -> Trail:
    """Raises `Invalid` for a file that Trailblaze would not run."""
    root = parse(content)
    if isinstance(root, SequenceNode):
        return _legacy_trail(root, path)
    if isinstance(root, MappingNode):
        return _unified_trail(root)
    raise Invalid("it has no `config` or `trail`")


def _unified_trail(root: Node) -> Trail:
    parts = mapping(root, "a trail", ("config", "trailhead", "trail"))
    config = mapping(parts.get("config"), "`config`")
    nodes = items(parts.get("trail"), "`trail`")
    if not nodes and list(parts) != ["config"]:
        raise Invalid.at(parts.get("trail", root), "`trail` needs a step, unless the file has only `config`")
    steps = [_unified_step(node, index) for index, node in enumerate(nodes)]
    if "trailhead" in parts and not is_null(parts["trailhead"]):
        steps.insert(0, _unified_step(parts["trailhead"], None))
    skip = None
    if "skip" in config and not is_null(config["skip"]):
        skip = {key: text(reason, "a reason") or "" for key, reason in mapping(config["skip"], "`skip`").items()}
    devices, configurations = _configured_devices(config.get("devices"))
    return Trail(
        text(config.get("id"), "`id`"), text(config.get("title"), "`title`"), skip, devices, configurations, steps
    )


def _unified_step(node: Node, index: int | None) -> TrailStep:
    is_trailhead = index is None
    fields = mapping(node, "the trailhead", _TRAILHEAD_KEYS) if is_trailhead else mapping(node, "a step", _STEP_KEYS)
    recordings = {}
    for key, recording in mapping(fields.get("recording"), "`recording`").items():
        if is_trailhead and isinstance(recording, MappingNode):
            recordings[key] = _called_tools([recording] if recording.value else [])
        elif not is_trailhead and isinstance(recording, SequenceNode):
            recordings[key] = _called_tools(recording.value)
        else:
            form = "one call, or {} for none" if is_trailhead else "a list of calls, or [] for none"
            raise Invalid.at(recording, f"the recording for `{key}` must be {form}")
    return _checked_step(node, fields, index, recordings)


def _checked_step(node: Node, fields: dict[str, Node], index: int | None, recordings: dict[str, set[str]]) -> TrailStep:
    if ("step" in fields) == ("verify" in fields):
        raise Invalid.at(node, "a step needs exactly one of `step` and `verify`")
    if (text(fields.get("recordable"), "`recordable`") or "").lower() == "false" and any(recordings.values()):
        raise Invalid.at(node, "a step with `recordable: false` cannot have a recording")
    return TrailStep(index, text(fields.get("step", fields.get("verify")), "a step's text") or "", recordings)


def _configured_devices(node: Node | None) -> tuple[list[str], dict[str, list[str]]]:
    devices: list[str] = []
    configurations: dict[str, list[str]] = {}
    for key, entry in mapping(node, "`devices`").items():
        classifier, members = _device(entry)
        if members:
            mapping(entry, "a multi-device configuration", ("devices", "description"))
            configurations[key] = [classifier for member in members if (classifier := _member(member))]
            devices += configurations[key]
        elif classifier in (None, key):
            devices.append(key)
        else:
            raise Invalid.at(entry, f"the `classifier` of device `{key}` must be `{key}`, not `{classifier}`")
    return devices, configurations


def _device(node: Node) -> tuple[str | None, list[Node]]:
    """A device entry's `classifier`, and its members if it is a configuration."""
    fields = {"driver": node} if isinstance(node, ScalarNode) else mapping(node, "a device")
    driver = text(fields.get("driver"), "`driver`")
    if driver is not None and driver.upper() not in DRIVERS:
        raise Invalid.at(fields["driver"], f"unknown driver `{driver}`; the drivers are {', '.join(DRIVERS)}")
    return text(fields.get("classifier"), "`classifier`"), list(mapping(fields.get("devices"), "`devices`").values())


def _member(node: Node) -> str | None:
    classifier, members = _device(node)
    if members:
        raise Invalid.at(node, "a multi-device configuration cannot hold another")
    return classifier


def _legacy_trail(root: Node, path: str) -> Trail:
    parts: list[tuple[str, Node]] = []
    for item in items(root, "a trail"):
        fields = mapping(item, "an item of a legacy trail", ("config", "trailhead", "tools", "prompts"))
        if len(fields) != 1:
            raise Invalid.at(item, "an item of a legacy trail must have exactly one key")
        parts += fields.items()
    config = mapping(next((node for kind, node in parts if kind == "config"), None), "`config`")
    device = _legacy_device(path, text(config.get("platform"), "`platform`"))
    trailheads = [_legacy_trailhead(node, device) for kind, node in parts if kind == "trailhead"]
    steps: list[TrailStep] = []
    for kind, node in parts:
        if kind == "tools":
            steps.append(TrailStep(len(steps), "", {device: _called_tools(items(node, "`tools`"))}))
        elif kind == "prompts":
            for prompt in items(node, "`prompts`"):
                steps.append(_legacy_prompt(prompt, len(steps), device))
    reason = text(config.get("skip"), "`skip`")
    skip = None if reason is None else {device: reason}
    return Trail(
        text(config.get("id"), "`id`"), text(config.get("title"), "`title`"), skip, [device], {}, trailheads + steps
    )


def _legacy_device(path: str, platform: str | None) -> str:
    """A legacy file records one device, and is usually named after it. `checkout.trail.yaml` is not."""
    folder, name = os.path.split(path)
    stem = name.removesuffix(".trail.yaml")
    if stem != name and (stem.partition("-")[0] in _PLATFORMS or os.path.exists(os.path.join(folder, "blaze.yaml"))):
        return stem
    return platform.lower() if platform else EVERY_DEVICE


def _legacy_trailhead(node: Node, device: str) -> TrailStep:
    if isinstance(node, ScalarNode):
        tool = text(node, "`trailhead`")
        return TrailStep(None, "", {device: {tool} if tool else set()})
    fields = mapping(node, "the trailhead", ("step", "tools", "maxRetries"))
    called = _called_tools(items(fields.get("tools"), "`tools`"))
    return TrailStep(None, text(fields.get("step"), "`step`") or "", {device: called})


def _legacy_prompt(node: Node, index: int, device: str) -> TrailStep:
    fields = mapping(node, "a step", _STEP_KEYS)
    recording = mapping(fields.get("recording"), "a legacy `recording`", ("tools",))
    return _checked_step(node, fields, index, {device: _called_tools(items(recording.get("tools"), "`tools`"))})


def _called_tools(calls: list[Node]) -> set[str]:
    tools: set[str] = set()
    for call in calls:
        if not isinstance(call, MappingNode) or not (entries := mapping(call, "a call")):
            raise Invalid.at(call, "a call must be a mapping from a tool's name to its arguments, like `pressBack: {}`")
        name, arguments = next(iter(entries.items()))
        tools.add(name)
        _add_nested_calls(arguments, tools)
    return tools


def _add_nested_calls(arguments: Node, tools: set[str]) -> None:
    """Conditional wrappers keep calls in their arguments, at any depth."""
    if isinstance(arguments, SequenceNode):
        for item in arguments.value:
            _add_nested_calls(item, tools)
    elif isinstance(arguments, MappingNode):
        for key, value in arguments.value:
            if isinstance(value, ScalarNode):
                continue
            if key.value == "tool":
                _add_if_call(value, tools)
            elif key.value in ("tools", "then", "else") and isinstance(value, SequenceNode):
                for item in value.value:
                    _add_if_call(item, tools)
            _add_nested_calls(value, tools)


def _add_if_call(node: Node, tools: set[str]) -> None:
    if isinstance(node, MappingNode) and len(entries := mapping(node, "a call")) == 1:
        tools.update(filter(_IDENTIFIER.fullmatch, entries))
