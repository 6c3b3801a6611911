"""An invented CI history: eight trails of a coffee-shop app on three devices, build after build.

Planted in it, for surveys and insights to find:

- `checkout/pay-with-saved-card` is flaky. One run in four fails after `POST /v2/checkout` answers 409. Its build
  then retries it once, and passes, in place of its last run, which leaves a record under `skipped/`.
- `rewards/redeem-free-drink` fails on iOS from the seventh build (1047) on, after a keychain error in the device log.
- `orders/reorder-last-drink` crashes on the Android phone in one build of ten, first in 1044.
- `menu/customise-drink` heals itself on the tablet in one build of five, first in 1043.
- Every run signs in with a password and sends a bearer token, which a store must redact.
"""

from hashlib import sha256
from itertools import product
from pathlib import Path

from trailsift.engine.demo.player import Player, start_time_ms
from trailsift.engine.demo.recorder import compact
from trailsift.engine.demo.trails import DEVICES, PAY, REORDER, REWARD, RUNS_PER_BUILD, TRAILS, Mishap, PlannedRun, plan


def write_history(
    out: Path,
    count: int,
    *,
    seed: int = 1,
    first: int = 0,
    traffic: int = 1,
    trees: bool = True,
    screenshots: bool = False,
) -> None:
    """Writes `count` session directories under `out`, starting from session `first` of the history.

    A build is 24 sessions. A session depends only on its index and the options, so a history can be written in parts.
    `traffic` multiplies background requests, events and log lines, and grows the view trees.
    """
    out.mkdir(parents=True, exist_ok=True)
    for index in range(first, first + count):
        run = plan(index, seed)
        Player(run, out, seed=seed, traffic=traffic, trees=trees, screenshots=screenshots).play()
        if run.attempt > 1:
            _write_skip(out / "skipped", start_time_ms(run))


def write_pull_request(out: Path, first: int) -> None:
    """One more build, which meets the flaky payment and the broken reward, and crashes an iPhone that never did."""
    out.mkdir(parents=True, exist_ok=True)
    mishaps: dict[tuple[str, str], Mishap] = {
        (PAY.id, DEVICES[0].name): "conflict",
        (REORDER.id, DEVICES[1].name): "crash",
        **{(REWARD.id, device.name): "locked wallet" for device in DEVICES if device.platform == "ios"},
    }
    for index, (trail, device) in enumerate(product(TRAILS, DEVICES), first):
        run = PlannedRun(index, first // RUNS_PER_BUILD, trail, device, mishaps.get((trail.id, device.name)))
        Player(run, out, seed=1, traffic=1, trees=True, screenshots=False).play()


def _write_skip(directory: Path, time_ms: int) -> None:
    trail, device = TRAILS[-1], DEVICES[-1]
    classifier = f"{device.platform}-{device.form}"
    record = {
        "trail_path": f"trails/{trail.id}.trail.yaml",
        "title": trail.title,
        "test_key": trail.id,
        "trail_id": trail.id,
        "target": "crema",
        "reason": "The build spent its last device slot on a retry",
        "platform": device.platform,
        "device_classifier": classifier,
        "trail_source": "HANDWRITTEN",
        "recorded_at_epoch_ms": time_ms,
    }
    digest = sha256(f"{trail.id}|crema|{classifier}".encode()).hexdigest()[:16]
    directory.mkdir(exist_ok=True)
    (directory / f"skip-{digest}.json").write_text(compact(record), encoding="utf-8")
