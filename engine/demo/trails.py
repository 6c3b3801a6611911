"""The invented app's test suite: its devices, its trails, and which run each session index stands for."""

from dataclasses import dataclass, field
from random import Random
from typing import Literal

from trailsift.snapshot.jsonio import JsonObject


@dataclass(frozen=True)
class Device:
    name: str
    platform: str
    form: str
    driver: str
    app_id: str
    width: int
    height: int


@dataclass(frozen=True)
class Call:
    """A request that an action causes. Strings in the bodies are templates, filled in from the run's facts."""

    method: str
    path: str
    request: JsonObject | None = None
    response: JsonObject = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Action:
    tool: str
    args: dict[str, str]
    leads_to: str | None = None
    calls: tuple[Call, ...] = ()
    event: str | None = None


@dataclass(frozen=True)
class DemoStep:
    prompt: str
    actions: tuple[Action, ...]
    kind: Literal["direction", "verification", "trailhead", "unrecorded"] = "direction"


@dataclass(frozen=True)
class DemoTrail:
    id: str
    title: str
    team: str
    steps: tuple[DemoStep, ...]


Mishap = Literal["conflict", "locked wallet", "crash", "self-heal"]


@dataclass(frozen=True)
class PlannedRun:
    index: int
    build: int
    trail: DemoTrail
    device: Device
    mishap: Mishap | None = None
    attempt: int = 1


def tap(text: str, leads_to: str | None = None, *calls: Call, event: str | None = None) -> Action:
    return Action("tapOnElementWithText", {"text": text}, leads_to, calls, event)


def enter(text: str) -> Action:
    return Action("inputText", {"text": text})


def verify(prompt: str, text: str) -> DemoStep:
    return DemoStep(prompt, (Action("assertVisibleWithText", {"text": text}),), "verification")


DEVICES = (
    Device("pixel-9", "android", "phone", "ANDROID_ONDEVICE_ACCESSIBILITY", "com.example.crema", 1080, 2340),
    Device("iphone-17", "ios", "iphone", "IOS_HOST", "com.example.Crema", 402, 874),
    Device("galaxy-tab", "android", "tablet", "ANDROID_ONDEVICE_ACCESSIBILITY", "com.example.crema", 1600, 2560),
)

_ORDER = {"order_id": "{order_id}", "total_cents": "{total_cents}"}
CHECKOUT = Call("POST", "/v2/checkout", {**_ORDER, "tender": "card"}, {**_ORDER, "state": "PAID"}, 201)
REDEEM = Call("POST", "/v2/rewards/redeem", {"reward": "free_drink"}, {"stars_left": "{stars}"})
HISTORY = Call("GET", "/v2/orders?limit=20", None, {"orders": [{"drink": "{drink}", "state": "PICKED_UP"}]})
_LOGIN = Call(
    "POST", "/v2/login", {"email": "{email}", "password": "{password}"}, {"access_token": "{token}", "expires_in": 3600}
)
_MENU = Call("GET", "/v2/menu?store={store_id}", None, {"drinks": ["Flat white", "Cortado", "Cold brew", "Mocha"]})
_ADD = Call("POST", "/v2/cart/items", {"drink": "{drink}", "milk": "{milk}"}, _ORDER, 201)
_STORES = Call("GET", "/v2/stores?near=harbour", None, {"stores": [{"id": "{store_id}", "name": "{store}"}]})
_REWARDS = Call("GET", "/v2/rewards", None, {"stars": "{stars}", "available": ["free_drink"]})
_GIFT = Call("POST", "/v2/gift-cards/reload", {"amount_cents": 2500}, {"balance_cents": 3140})

_SIGN_IN = DemoStep(
    "Open the app and sign in",
    (
        Action("launchApp", {"appId": "{app_id}"}, "sign_in", (), "App Opened"),
        Action("fillSignInForm", {"email": "{email}", "password": "{password}"}),
        tap("Sign in", "home", _LOGIN, event="Signed In"),
    ),
    "trailhead",
)
_OPEN_MENU = DemoStep("Open the menu", (tap("Menu", "menu", _MENU, event="Menu Viewed"),))
_PICK_DRINK = DemoStep("Choose a drink", (tap("{drink}", "drink", event="Drink Viewed"),))
_ADD_TO_CART = DemoStep("Add it to the cart", (tap("Add to cart", "cart", _ADD, event="Added To Cart"),))
_OPEN_ACCOUNT = DemoStep("Open the account page", (tap("Account", "account"),))

PAY = DemoTrail(
    "checkout/pay-with-saved-card",
    "Pay with a saved card",
    "payments",
    (
        _SIGN_IN,
        _OPEN_MENU,
        _PICK_DRINK,
        _ADD_TO_CART,
        DemoStep("Go to checkout", (tap("Check out", "checkout", event="Checkout Started"),)),
        DemoStep("Pay with the saved card", (tap("Place order", "receipt", CHECKOUT, event="Order Placed"),)),
        verify("The order is confirmed", "Order confirmed"),
    ),
)
REWARD = DemoTrail(
    "rewards/redeem-free-drink",
    "Redeem a free drink",
    "loyalty",
    (
        _SIGN_IN,
        DemoStep("Open the rewards page", (tap("Rewards", "rewards", _REWARDS, event="Rewards Viewed"),)),
        DemoStep("Redeem the free drink", (tap("Redeem", "voucher", REDEEM, event="Reward Redeemed"),)),
        verify("The voucher is shown", "Your free drink is ready"),
    ),
)
REORDER = DemoTrail(
    "orders/reorder-last-drink",
    "Reorder the last drink",
    "ordering",
    (
        _SIGN_IN,
        _OPEN_ACCOUNT,
        DemoStep("Open past orders", (tap("Past orders", "orders", HISTORY, event="Orders Viewed"),)),
        DemoStep("Order the latest one again", (tap("Order again", "cart", _ADD, event="Added To Cart"),)),
        verify("The drink is in the cart", "{drink}"),
    ),
)
CUSTOMISE = DemoTrail(
    "menu/customise-drink",
    "Customise a drink",
    "ordering",
    (
        _SIGN_IN,
        _OPEN_MENU,
        _PICK_DRINK,
        DemoStep("Change the milk", (tap("{milk}", event="Drink Customised"),)),
        _ADD_TO_CART,
        verify("The cart shows the milk", "{milk}"),
    ),
)
TRAILS = (
    DemoTrail(
        "account/sign-in-and-out",
        "Sign in and out",
        "identity",
        (
            _SIGN_IN,
            _OPEN_ACCOUNT,
            DemoStep("Sign out", (tap("Sign out", "sign_in", Call("POST", "/v2/logout"), event="Signed Out"),)),
            verify("The sign-in form is back", "Welcome to Crema"),
        ),
    ),
    DemoTrail(
        "menu/search",
        "Search the menu",
        "ordering",
        (
            _SIGN_IN,
            _OPEN_MENU,
            DemoStep("Search for a drink", (tap("Search drinks"), enter("{drink}"))),
            _PICK_DRINK,
            verify("The drink can be ordered", "Add to cart"),
        ),
    ),
    CUSTOMISE,
    PAY,
    REWARD,
    REORDER,
    DemoTrail(
        "stores/change-pickup-store",
        "Change the pickup store",
        "stores",
        (
            _SIGN_IN,
            DemoStep("Open the store list", (tap("Change store", "stores", _STORES),)),
            DemoStep("Pick the nearest open store", (tap("{store}", "home", event="Store Selected"),), "unrecorded"),
            verify("The home page names the store", "Pickup at {store}"),
        ),
    ),
    DemoTrail(
        "wallet/reload-gift-card",
        "Reload a gift card",
        "payments",
        (
            _SIGN_IN,
            _OPEN_ACCOUNT,
            DemoStep("Open the gift card", (tap("Gift card", "gift_card"),)),
            DemoStep("Add 25 dollars", (tap("Add $25.00", "account", _GIFT, event="Gift Card Reloaded"),)),
            verify("The account page is back", "Past orders"),
        ),
    ),
)

RUNS_PER_BUILD = len(TRAILS) * len(DEVICES)
FIRST_BROKEN_BUILD = 6
_BUILDS_PER_DRAW = 4


def plan(index: int, seed: int) -> PlannedRun:
    """The run at an index. When a build's payment trail fails, the build gives its last slot to one retry."""
    build, slot = divmod(index, RUNS_PER_BUILD)
    conflicts = _devices_with_conflict(build, seed)
    if conflicts and slot == RUNS_PER_BUILD - 1:
        return PlannedRun(index, build, PAY, conflicts[0], attempt=2)
    trail, device = TRAILS[slot // len(DEVICES)], DEVICES[slot % len(DEVICES)]
    mishap: Mishap | None = None
    if trail is PAY and device in conflicts:
        mishap = "conflict"
    elif trail is REWARD and device.platform == "ios" and build >= FIRST_BROKEN_BUILD:
        mishap = "locked wallet"
    elif trail is REORDER and device.form == "phone" and build % 10 == 3:
        mishap = "crash"
    elif trail is CUSTOMISE and device.form == "tablet" and build % 5 == 2:
        mishap = "self-heal"
    return PlannedRun(index, build, trail, device, mishap)


def _devices_with_conflict(build: int, seed: int) -> list[Device]:
    # Drawn without replacement, so that every seed fails exactly one payment run in four.
    draw, position = divmod(build, _BUILDS_PER_DRAW)
    runs = [(each, device) for each in range(_BUILDS_PER_DRAW) for device in DEVICES]
    return [device for each, device in Random(f"{seed}/conflicts/{draw}").sample(runs, 3) if each == position]
