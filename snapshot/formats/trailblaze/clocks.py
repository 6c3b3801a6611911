"""Device time to host time, from what the logs imply and from what the host measured."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from trailsift.snapshot.jsonio import Json, JsonObject, items, members, text, whole
from trailsift.snapshot.times import epoch_ms

CLOCK_FILE = "session_device_clock.json"
# Two measurements further apart than this mean the clock was set, not that it drifted.
_JUMP_MS = 1000


def sanitised(device_name: str) -> str:
    """A device's name as it appears in a stream's name."""
    return re.sub("[^A-Za-z0-9._-]", "_", device_name)


class LogOffsets:
    """What to add to a device-stamped log's time: the shortest delay seen between a tool's end and its arrival."""

    def __init__(self, tool_logs: Sequence[JsonObject]) -> None:
        self.by_device: dict[str | None, int] = {}
        self._handovers: list[tuple[int, str]] = []
        self._devices_by_trace: dict[str, set[str | None]] = {}
        if not any(log.get("clock") == "device" for log in tool_logs):
            return
        for log in tool_logs:
            device, ended = text(log.get("deviceName")), _end_ms(log)
            failed_switch = log.get("toolName") == "switchDevice" and log.get("successful") is False
            if log.get("clock") != "device" and device and ended is not None and not failed_switch:
                self._handovers.append((ended, device))
        self._handovers.sort(key=lambda handover: handover[0])
        for log in tool_logs:
            device, ended, received = self._device(log), _end_ms(log), _received_ms(log)
            if trace := text(log.get("traceId")):
                self._devices_by_trace.setdefault(trace, set()).add(device)
            delay = None if ended is None or received is None else whole(received - ended)
            if log.get("clock") == "device" and delay is not None:
                self.by_device[device] = min(delay, self.by_device.get(device, delay))

    @property
    def session_wide(self) -> int | None:
        return min(self.by_device.values(), default=None)

    def _device(self, log: JsonObject) -> str | None:
        received = _received_ms(log)
        earlier = 0 if received is None else bisect_right(self._handovers, received, key=lambda handover: handover[0])
        return text(log.get("deviceName")) or (self._handovers[earlier - 1][1] if earlier else None)

    def of(self, log: JsonObject, *, is_tool: bool) -> int | None:
        devices = set() if is_tool else self._devices_by_trace.get(text(log.get("traceId")) or "", set())
        return self.by_device.get(next(iter(devices)) if len(devices) == 1 else self._device(log), self.session_wide)


def _end_ms(log: JsonObject) -> int | None:
    started = epoch_ms(log.get("timestamp"))
    return None if started is None else whole(started + (whole(log.get("durationMs")) or 0))


def _received_ms(log: JsonObject) -> int | None:
    received = log.get("hostReceivedAt")
    return epoch_ms(received) if isinstance(received, str) else whole(received)


class _Sample(NamedTuple):
    device_ms: int
    lead_ms: int


class Clocks:
    """Shifts for streams and spans. A measurement is used where there is one, else the logs' offset."""

    def __init__(self, offsets: LogOffsets | Callable[[], LogOffsets], clock_file: Json = None) -> None:
        """A function is called only once a device time is met, since the offsets take every log to work out."""
        self._offsets = offsets
        document = members(clock_file)
        devices = [(members(device), _samples(members(device))) for device in items(document.get("devices"))]
        self._by_name = {
            sanitised(name): samples for device, samples in devices if (name := text(device.get("deviceName")))
        }
        start_id = document.get("startDeviceId")
        starting = [found for device, found in devices if found and start_id in (None, device.get("deviceId"))]
        self._start = starting[0] if len(starting) == 1 else []

    @cached_property
    def offsets(self) -> LogOffsets:
        return self._offsets() if callable(self._offsets) else self._offsets

    @cached_property
    def _log_offsets(self) -> dict[str, int]:
        return {sanitised(name): offset for name, offset in self.offsets.by_device.items() if name}

    @property
    def start_device_was_measured(self) -> bool:
        return bool(self._start)

    def shift(self, stream: str, device_ms: int | None) -> int | None:
        """What to add to a device time in a stream, if that is known."""
        suffixes = [name for name in chain(self._by_name, self._log_offsets) if stream.endswith(f".{name}")]
        device = max(suffixes, key=len, default=None)
        samples = self._start if device is None else self._by_name.get(device)
        if samples and device_ms is not None:
            return whole(-_lead(samples, device_ms))
        if device is None:
            return self.offsets.by_device.get(None, self.offsets.session_wide)
        return self._log_offsets.get(device)


def _samples(device: JsonObject) -> list[_Sample]:
    samples = []
    for sample in map(members, items(device.get("samples"))):
        before, after, at = (whole(sample.get(key)) for key in ("hostBeforeMs", "hostAfterMs", "deviceMs"))
        if before is not None and after is not None and at is not None:
            samples.append(_Sample(at, at - (before + int((after - before) / 2))))
    return sorted(samples)


def _lead(samples: list[_Sample], device_ms: int) -> int:
    position = bisect_left(samples, device_ms, key=lambda sample: sample.device_ms)
    if position in (0, len(samples)):
        return samples[min(position, len(samples) - 1)].lead_ms
    earlier, later = samples[position - 1], samples[position]
    share = (device_ms - earlier.device_ms) / (later.device_ms - earlier.device_ms)
    if abs(later.lead_ms - earlier.lead_ms) > _JUMP_MS:
        return (earlier if share <= 0.5 else later).lead_ms
    return earlier.lead_ms + int((share * (later.lead_ms - earlier.lead_ms) + 0.5) // 1)
