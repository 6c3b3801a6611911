# The app's own streams are the only capture. They are out of order, and have analytics in each shape.
logs:
  001_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 1000, sessionStatus: {class: $status.Started}}
  002_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 2000, sessionStatus: {class: $status.Ended.Cancelled, durationMs: 950}}
files:
  events/bikes.ANALYTICS.ndjson:
    - {timeMs: 1500, data: &row {columnItems: {Name: Docked, source: lock, properties: '{"minutes": 14}'}}}
    - &bare {timestampMs: 1400, eventName: Rode, props: {km: 3}}
    - {timeMs: 1600, data: {event: ""}}
    - {timeMs: 1700, data: Not an object}
  events/bikes.Network.ndjson:
    - {timeMs: 1100, data: &asked {request: {_0: {id: q, method: DELETE, url: "https://bikes.test/hold", body: why=late}}}}
    - {timeMs: 1200, data: &stray {response: {requestId: nobody, statusCode: 500}}}
    - {timeMs: 1300, data: &answer {finalizedResponse: {requestID: q, statusCode: 202, humanReadableBody: Released}}}

gives:
  summary:
    {id: streams, deviceClassifiers: [], outcome: CANCELLED, startedAtMs: 1000, endedAtMs: 2000, durationMs: 950,
     metadata: {}, eventStreams: [bikes.Network, bikes.ANALYTICS], hasNetworkCapture: true, hasDeviceLog: false}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: 001_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: TrailblazeSessionStatusChangeLog, summary: session Cancelled,
       file: 002_TrailblazeSessionStatusChangeLog.json, time_ms: 2000}
  network:
    - {kind: network, id: q, method: DELETE, url: "https://bikes.test/hold", host: bikes.test, path: /hold, status: 202,
       ok: true, start_ms: 1100, end_ms: 1300, source: IN_APP, request_body: why=late, response_body: Released,
       response_file: events/bikes.Network.ndjson, response_line: 3, summary: DELETE /hold → 202,
       file: events/bikes.Network.ndjson, line: 1, time_ms: 1100,
       detail: {method: DELETE, url: "https://bikes.test/hold", status: 202,
                at: ["events/bikes.Network.ndjson:1", "events/bikes.Network.ndjson:3"]}}
  analytics:
    - {kind: analytics, stream: bikes.ANALYTICS, name: Rode, properties: {km: 3}, raw: *bare, summary: Rode,
       file: events/bikes.ANALYTICS.ndjson, line: 2, time_ms: 1400, detail: {name: Rode}}
    - {kind: analytics, stream: bikes.ANALYTICS, name: Docked, source: lock, properties: {minutes: 14}, raw: *row,
       summary: "lock: Docked", file: events/bikes.ANALYTICS.ndjson, line: 1, time_ms: 1500,
       detail: {name: Docked, source: lock}}
  events:
    - &network {kind: event, stream: bikes.Network, summary: bikes.Network event, file: events/bikes.Network.ndjson,
                line: 1, time_ms: 1100, data: *asked}
    - {<<: *network, line: 2, time_ms: 1200, data: *stray}
    - {<<: *network, line: 3, time_ms: 1300, data: *answer}
    - &analytics {kind: event, stream: bikes.ANALYTICS, summary: bikes.ANALYTICS event,
                  file: events/bikes.ANALYTICS.ndjson, line: 2, time_ms: 1400, data: *bare}
    - {<<: *analytics, line: 1, time_ms: 1500, data: *row}
    - {<<: *analytics, line: 3, time_ms: 1600, data: {event: ""}}
    - {<<: *analytics, line: 4, time_ms: 1700, data: Not an object}
