"""The invented app's screens, and the view trees and strings that a driver would capture of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from trailsift.engine.demo.trails import Device
from trailsift.snapshot.jsonio import JsonObject

Box = tuple[int, int, int, int]

# Screens are laid out on this grid and scaled to each device.
WIDTH, HEIGHT = 360, 780
_MARGIN, _GAP = 20, 12
_HEIGHTS = {"hero": 150, "text": 26, "field": 52, "row": 64, "banner": 56, "button": 52}
_TABS = ("Home", "Menu", "Rewards", "Account")

_CHECKOUT = (
    "text:Pickup at {store}",
    "row:{drink}|{total}",
    "row:Visa ending 4242|Saved",
    "text:Ready in {minutes} min",
)
_REWARDS = ("hero:{stars} stars", "row:Free drink|150 stars", "row:Free pastry|200 stars")
_SCREENS = {
    "sign_in": (
        "Welcome to Crema",
        "hero:Coffee, ready when you are",
        "field:Email",
        "field:Password",
        "button:Sign in",
    ),
    "home": (
        "Good morning",
        "hero:Autumn roast is here",
        "text:Pickup at {store}",
        "row:Your usual|{drink}",
        "row:Stars|{stars}",
        "button:Change store",
    ),
    "menu": (
        "Our drinks",
        "field:Search drinks",
        "row:Flat white|$4.50",
        "row:Cortado|$4.25",
        "row:Cold brew|$4.75",
        "row:Mocha|$5.25",
    ),
    "drink": ("Make it yours", "hero:{drink}", "row:Oat milk|+$0.70", "row:Almond milk|+$0.70", "button:Add to cart"),
    "cart": ("Your cart", "row:{drink}|{total}", "text:{milk}", "text:Total {total}", "button:Check out"),
    "checkout": ("Checkout", *_CHECKOUT, "button:Place order"),
    "checkout_error": ("Checkout", "banner:Your cart changed. Please try again.", *_CHECKOUT, "button:Place order"),
    "receipt": ("Order confirmed", "hero:Order {order_id}", "text:Ready in {minutes} min", "row:Paid|{total}"),
    "rewards": ("Your rewards", *_REWARDS, "button:Redeem"),
    "rewards_error": ("Your rewards", "banner:Rewards are unavailable right now.", *_REWARDS, "button:Redeem"),
    "voucher": ("Your free drink is ready", "hero:Code {order_id}", "text:Show this at {store}", "button:Done"),
    "account": ("Your account", "text:{email}", "row:Past orders|12", "row:Gift card|Top up", "button:Sign out"),
    "orders": ("Order history", "row:{drink}|Yesterday", "row:Croissant|Last week", "button:Order again"),
    "stores": ("Choose a store", "hero:Map", "row:{store}|{minutes} min walk", "row:Airport kiosk|Closed"),
    "gift_card": ("Your gift card", "hero:Balance $6.40", "text:Charged to Visa ending 4242", "button:Add $25.00"),
    "crashed": ("Crema keeps stopping", "text:App info", "button:Close app"),
}
_EXTRAS = ("Croissant", "Banana bread", "Cardamom bun", "Granola pot", "Espresso beans", "Travel mug", "Lemon tart")
_CLASSES = {
    "group": ("android.view.ViewGroup", "UIView"),
    "text": ("android.widget.TextView", "UILabel"),
    "button": ("android.widget.Button", "UIButton"),
    "field": ("android.widget.EditText", "UITextField"),
}


@dataclass(slots=True)
class View:
    style: str
    box: Box
    text: str = ""
    children: list["View"] = field(default_factory=list)

    def walk(self) -> Iterator["View"]:
        yield self
        for child in self.children:
            yield from child.walk()


def lay_out(screen: str, facts: Mapping[str, Any], *, extra_rows: int = 0, scroll: int = 0) -> View:
    title, *parts = _SCREENS[screen]
    parts += [f"row:{_EXTRAS[n % len(_EXTRAS)]} no. {n + 1}|${3 + n % 4}.{n * 35 % 100:02}" for n in range(extra_rows)]
    left, right, top = _MARGIN, WIDTH - _MARGIN, 112 - scroll
    content = []
    for part in parts:
        style, _, text = part.format_map(facts).partition(":")
        bottom = top + _HEIGHTS[style]
        view = View(style, (left, top, right, bottom), text)
        if style == "row":
            name, _, value = text.partition("|")
            view.text = ""
            view.children = [
                View("text", (left + 64, top + 20, right - 90, bottom - 20), name),
                View("value", (right - 84, top + 20, right - 12, bottom - 20), value),
            ]
        content.append(view)
        top = bottom + _GAP
    children = [
        View("toolbar", (0, 0, WIDTH, 92), "", [View("title", (left, 44, right, 76), title)]),
        View("content", (0, 92, WIDTH, HEIGHT - 64), "", content),
    ]
    if screen not in ("sign_in", "crashed"):
        tabs = [View("tab", (90 * n, HEIGHT - 64, 90 * n + 90, HEIGHT), name) for n, name in enumerate(_TABS)]
        children.append(View("tabs", (0, HEIGHT - 64, WIDTH, HEIGHT), "", tabs))
    return View(screen, (0, 0, WIDTH, HEIGHT), "", children)


def on_device(box: Box, device: Device) -> Box:
    left, top, right, bottom = box
    width, height = device.width, device.height
    return left * width // WIDTH, top * height // HEIGHT, right * width // WIDTH, bottom * height // HEIGHT


def visible_strings(root: View, device: Device) -> list[JsonObject]:
    entries: dict[tuple[str, str], JsonObject] = {}
    for view in root.walk():
        source = "hint" if view.style == "field" else "text"
        if view.text and (view.text, source) not in entries:
            entry = {"text": view.text, "source": source, "bounds": list(on_device(view.box, device))}
            entries[view.text, source] = entry if view.box[1] < HEIGHT else {**entry, "visible": False}
    return list(entries.values())


def view_trees(root: View, device: Device) -> JsonObject:
    """The generic tree and the driver's tree, under the keys that a capture log gives them."""
    ios = device.platform == "ios"
    prefix = "" if ios else f"{device.app_id}:id/"
    count = 0

    def convert(view: View) -> tuple[JsonObject, JsonObject]:
        nonlocal count
        count += 1
        left, top, right, bottom = on_device(view.box, device)
        widget = view.style if view.style in _CLASSES else "text" if view.text else "group"
        shared: JsonObject = {"className": _CLASSES[widget][ios], "resourceId": prefix + view.style}
        if view.text:
            shared["hintText" if widget == "field" else "text"] = view.text
        generic = {"nodeId": count, **shared, "x1": left, "y1": top, "x2": right, "y2": bottom}
        detail = {"class": "iosMaestro" if ios else "androidAccessibility", **shared}
        if not ios:
            detail["packageName"] = device.app_id
        if view.style in ("button", "row", "tab", "field"):
            generic["clickable"] = detail["clickable" if ios else "isClickable"] = True
        bounds = {"left": left, "top": top, "right": right, "bottom": bottom}
        node = {"nodeId": count, "bounds": bounds, "driverDetail": detail}
        if view.children:
            generic["children"], node["children"] = zip(*map(convert, view.children), strict=True)
        return generic, node

    return dict(zip(("viewHierarchy", "trailblazeNodeTree"), convert(root), strict=True))
