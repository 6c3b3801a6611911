// Device and host clocks differ by seconds. Only a time marked as the device's is ever shifted.

import { text } from "../format.js";
import { typeOf } from "./values.js";

export function parseTime(value) {
  const ms = typeof value === "string" ? Date.parse(value.replace(/(\.\d{3})\d+/, "$1")) : NaN;
  return Number.isNaN(ms) ? null : ms;
}

/** Each log's time on the host's clock, from the smallest delay between a tool's end and the host hearing of it. */
export function hostTimes(logs) {
  const endOf = (log) => parseTime(log.timestamp) + (log.durationMs ?? 0);
  const tools = logs.filter((log) => typeOf(log) === "TrailblazeToolLog" && parseTime(log.timestamp) != null);
  const handovers = tools
    .filter((log) => log.clock !== "device" && log.deviceName && (log.toolName !== "switchDevice" || log.successful))
    .sort((a, b) => endOf(a) - endOf(b));
  const deviceOf = (log) =>
    log.deviceName ?? handovers.findLast((tool) => endOf(tool) <= parseTime(log.hostReceivedAt))?.deviceName ?? null;

  const offsets = new Map();
  for (const log of tools.filter((tool) => tool.clock === "device" && parseTime(tool.hostReceivedAt) != null)) {
    const sample = parseTime(log.hostReceivedAt) - endOf(log);
    offsets.set(deviceOf(log), Math.min(sample, offsets.get(deviceOf(log)) ?? Infinity));
  }
  return logs.map((log) => {
    const time = parseTime(log.timestamp);
    if (time == null || log.clock !== "device" || !offsets.size) return time;
    const kin = tools.includes(log) || !log.traceId ? [] : tools.filter((tool) => tool.traceId === log.traceId);
    const devices = new Set(kin.map(deviceOf));
    return time + (offsets.get(devices.size === 1 ? [...devices][0] : deviceOf(log)) ?? Math.min(...offsets.values()));
  });
}

function leadAt(samples, timeMs) {
  const after = samples.find((sample) => sample.deviceMs >= timeMs) ?? samples.at(-1);
  const before = samples.findLast((sample) => sample.deviceMs <= timeMs) ?? samples[0];
  if (after.deviceMs === before.deviceMs) return before.lead;
  const share = (timeMs - before.deviceMs) / (after.deviceMs - before.deviceMs);
  if (Math.abs(after.lead - before.lead) > 1000) return share <= 0.5 ? before.lead : after.lead;
  return Math.round(before.lead + share * (after.lead - before.lead));
}

const list = (value) => (Array.isArray(value) ? value.filter(Boolean) : []);

/** From `session_device_clock.json`, a function that puts a request or an event on the host's clock if it can. */
export function measuredClock(measurements) {
  const devices = list(measurements?.devices).map((device) => ({
    id: device.deviceId,
    suffix: device.deviceName ? `.${text(device.deviceName).replace(/[^\w.-]/g, "_")}` : null,
    samples: list(device.samples)
      .map(({ hostBeforeMs, hostAfterMs, deviceMs }) => ({
        deviceMs,
        lead: deviceMs - hostBeforeMs - Math.trunc((hostAfterMs - hostBeforeMs) / 2),
      }))
      .filter(({ lead }) => Number.isFinite(lead))
      .sort((a, b) => a.deviceMs - b.deviceMs),
  }));
  const named = devices.filter(({ suffix }) => suffix).sort((a, b) => b.suffix.length - a.suffix.length);
  const sampled = devices.filter(({ samples }) => samples.length);
  const startId = measurements?.startDeviceId;
  const first =
    startId == null ? sampled.length === 1 && sampled[0] : devices.find(({ id }) => text(id) === text(startId));
  return (record) => {
    if (record.clock !== "device" || record.timeMs == null) return record;
    const stream = record.stream ?? record.file.replace(/\.ndjson$/, "");
    const device = named.find(({ suffix }) => stream.endsWith(suffix)) ?? first;
    if (!device?.samples?.length) return record;
    return { ...record, clock: null, timeMs: record.timeMs - leadAt(device.samples, record.timeMs) };
  };
}
