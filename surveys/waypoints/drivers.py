"""What each driver block of a selector may test, and which fields of a node each test reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trailsift.snapshot.jsonio import JsonView
from trailsift.surveys.waypoints.patterns import Dialect

GENERIC = "generic"
"""The node class given to nodes of the generic tree, which name no driver."""

Value = str | bool | int


@dataclass(frozen=True)
class Driver:
    family: str
    dialect: Dialect
    keys: Mapping[str, type]
    generic_fields: Mapping[str, str]
    """The keys that the generic tree can answer, and the field that answers each."""


def _keys(patterns: str, *, flags: str = "", texts: str = "", numbers: str = "") -> dict[str, type]:
    return {
        **{f"{name}Regex": str for name in patterns.split()},
        **dict.fromkeys(flags.split(), bool),
        **dict.fromkeys(texts.split(), str),
        **dict.fromkeys(numbers.split(), int),
    }


def _same(keys: Mapping[str, type]) -> dict[str, str]:
    return {key: key.removesuffix("Regex") for key in keys}


def _flags(names: str) -> dict[str, str]:
    return {f"is{name.title()}": name for name in names.split()}


_INDEXES = "collectionItemRowIndex collectionItemColumnIndex"
_MAESTRO_PATTERNS = "text resourceId accessibilityText className hintText"
_ANDROID_MAESTRO = _keys(_MAESTRO_PATTERNS, flags="clickable enabled focused checked selected")
_IOS_MAESTRO = _keys(_MAESTRO_PATTERNS, flags="focused selected")
_ANDROID_GENERIC = {
    **_same(_keys("className resourceId text hintText")),
    "contentDescriptionRegex": "accessibilityText",
    **_flags("enabled clickable selected focused password"),
}

# In order of precedence: of several blocks in one selector, only the first counts.
DRIVERS = {
    "androidAccessibility": Driver(
        "android",
        "native",
        _keys(
            "className resourceId composeTestTag text contentDescription hintText labeledByText stateDescription "
            "paneTitle roleDescription",
            flags="isEnabled isClickable isCheckable isChecked isSelected isFocused isEditable isScrollable "
            "isPassword isHeading isMultiLine",
            texts="uniqueId",
            numbers=f"inputType {_INDEXES}",
        ),
        {**_ANDROID_GENERIC, **_flags("checked scrollable")},
    ),
    "androidView": Driver(
        "android",
        "native",
        _keys(
            "className resourceId tag text contentDescription hintText stateDescription errorText",
            flags="isEnabled isClickable isChecked isSelected isFocused isEditable isPassword",
            numbers="inputType",
        ),
        _ANDROID_GENERIC,
    ),
    "androidMaestro": Driver("android", "maestro", _ANDROID_MAESTRO, _same(_ANDROID_MAESTRO)),
    "web": Driver(
        "web",
        "native",
        _keys("ariaName ariaDescriptor", texts="ariaRole cssSelector dataTestId", numbers="headingLevel nthIndex"),
        {"ariaNameRegex": "text", "ariaRole": "className"},
    ),
    "compose": Driver(
        "android",
        "native",
        _keys(
            "text editableText contentDescription stateDescription paneTitle errorText",
            flags="isEnabled isFocused isSelected isPassword isHeading isDialog isPopup hasSetTextAction",
            texts="testTag role toggleableState",
            numbers=_INDEXES,
        ),
        {
            "textRegex": "text",
            "contentDescriptionRegex": "accessibilityText",
            **_flags("enabled focused selected password"),
        },
    ),
    "iosMaestro": Driver("ios", "maestro", _IOS_MAESTRO, _same(_IOS_MAESTRO)),
    "iosAxe": Driver(
        "ios",
        "native",
        _keys("role subrole label value type title", flags="enabled", texts="uniqueId customAction"),
        {"labelRegex": "text", "roleRegex": "className", "uniqueId": "resourceId", "enabled": "enabled"},
    ),
}

_ANDROID_TEXT = ("text", "hintText", "contentDescription")
_MAESTRO_TEXT = ("text", "hintText", "accessibilityText")
_RESOLVED_TEXT = {
    "androidAccessibility": _ANDROID_TEXT,
    "androidView": _ANDROID_TEXT,
    "androidMaestro": _MAESTRO_TEXT,
    "iosMaestro": _MAESTRO_TEXT,
    GENERIC: _MAESTRO_TEXT,
    "compose": ("editableText", "text", "contentDescription"),
}
_DEFAULTS: dict[str, Value] = {
    **{key: False for driver in DRIVERS.values() for key, kind in driver.keys.items() if kind is bool},
    **dict.fromkeys(("scrollable", "password", "accessibilityProjectionOnly"), False),
    **dict.fromkeys(("isEnabled", "enabled"), True),
    **dict.fromkeys(("inputType", "nthIndex"), 0),
}
_COLLECTION_INDEXES = {"collectionItemRowIndex": "rowIndex", "collectionItemColumnIndex": "columnIndex"}

# An `iosMaestro` block also reads `iosAxe` nodes, through these fields.
BRIDGE_FIELDS = {
    "textRegex": "anyText",
    "accessibilityTextRegex": "label",
    "resourceIdRegex": "uniqueId",
    "classNameRegex": "anyClassName",
    "hintTextRegex": "anyHint",
}
_TEXT_INPUTS = ("TextField", "SecureTextField", "SearchField", "TextView")
_TYPE_ALIASES = {
    "StaticText": ("UILabel", "LabelView"),
    "Button": ("UIButton", "UIButtonLabel", "UILabel", "LabelView"),
    "TextField": ("UITextField", "UITextFieldLabel"),
    "SecureTextField": ("UISecureTextField", "UITextFieldLabel"),
}


def read_field(node_class: str, field: str, detail: JsonView) -> list[Value]:
    """The values that a test of the field sees on a node. The test passes if any of them does."""
    get = detail.get
    values: list[Any]
    if field == "text":
        values = [value for value in map(get, _RESOLVED_TEXT[node_class]) if value is not None][:1]
    elif node_class == "iosAxe":
        values = _read_axe_field(field, detail)
    elif node_class == "androidAccessibility" and field in _COLLECTION_INDEXES:
        item = get("collectionItemInfo")
        values = [item.get(_COLLECTION_INDEXES[field], 0)] if isinstance(item, dict) else []
    elif get(field) is not None or (node_class, field) == ("androidView", "isChecked"):
        values = [get(field)]
    else:
        values = [_DEFAULTS.get(field)]
    return [value for value in values if isinstance(value, (str, int))]


def _read_axe_field(field: str, detail: JsonView) -> list[Any]:
    get = detail.get
    match field:
        case "anyText":
            return [get("label"), get("value"), get("title")]
        case "anyClassName":
            return [get("type"), get("role"), *_TYPE_ALIASES.get(str(get("type")), ())]
        case "anyHint":
            return [get("help"), get("label"), get("value")] if get("type") in _TEXT_INPUTS else [get("help")]
        case "customAction":
            return actions if isinstance(actions := get("customActions"), list) else []
        case "namesTheApp":
            return [get("type") in ("Application", "Window") or get("role") in ("AXApplication", "AXWindow")]
    return [_DEFAULTS.get(field) if get(field) is None else get(field)]
