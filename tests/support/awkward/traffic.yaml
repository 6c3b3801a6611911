# Exchanges that interleave, fail, never end or never began, with a row that is not JSON and a body in a file.
logs:
  001_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 1000, sessionStatus: {class: $status.Started}}
  002_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 2000, sessionStatus: {class: $status.Ended.TimeoutReached, message: Slow}}
files:
  bodies/ride.bin: dock=12
  network.ndjson:
    - {id: rent, phase: REQUEST_START, timestampMs: 1010, method: put, url: "http://Bikes.test:80/rides", source: IOS,
       requestHeaders: {Accept: text/plain}, requestBodyRef: {blobPath: bodies/ride.bin}, trailPhase: trail}
    - {id: map, phase: REQUEST_START, timestampMs: 1020, method: GET, url: "https://tiles.test:8443/z?x=3",
       urlPath: "/z?x=3", source: ANDROID}
    - <html>
    - {id: map, phase: RESPONSE_END, timestampMs: 1030, statusCode: 304, durationMs: 10}
    - {id: rent, phase: RESPONSE_END, timestampMs: 1090, statusCode: 503, durationMs: 80,
       responseHeaders: {Retry-After: "2"}, responseBodyRef: {inlineText: Try later}}
    - {id: ping, phase: REQUEST_START, timestampMs: 1100, method: HEAD, url: "https://bikes.test", source: IOS}
    - {id: ping, phase: FAILED, timestampMs: 1150, durationMs: 50}
    - {id: late, phase: RESPONSE_END, timestampMs: 1200, method: GET, url: "https://bikes.test/news", statusCode: 200,
       source: IOS}
    - {phase: REQUEST_START, timestampMs: 1300, method: GET, url: "https://bikes.test/wait", source: IOS, clock: device}

gives:
  summary:
    {id: traffic, deviceClassifiers: [], outcome: TIMEOUT, startedAtMs: 1000, endedAtMs: 2000, durationMs: 1000,
     metadata: {}, eventStreams: [], hasNetworkCapture: true, hasDeviceLog: false}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: 001_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: TrailblazeSessionStatusChangeLog, summary: session TimeoutReached,
       file: 002_TrailblazeSessionStatusChangeLog.json, time_ms: 2000}
  network:
    - {kind: network, id: rent, method: PUT, url: "http://Bikes.test:80/rides", host: bikes.test, path: /rides,
       status: 503, start_ms: 1010, end_ms: 1090, duration_ms: 80, source: IOS, trail_phase: trail,
       request_headers: {Accept: text/plain}, response_headers: {Retry-After: "2"}, request_body: dock=12,
       response_body: Try later, body_files: [bodies/ride.bin], response_line: 5, summary: PUT /rides → 503,
       file: network.ndjson, line: 1, time_ms: 1010,
       detail: {method: PUT, url: "http://Bikes.test:80/rides", status: 503, durationMs: 80,
                at: ["network.ndjson:1", "network.ndjson:5", bodies/ride.bin]}}
    - {kind: network, id: map, method: GET, url: "https://tiles.test:8443/z?x=3", host: "tiles.test:8443", path: /z,
       query: x=3, status: 304, ok: true, start_ms: 1020, end_ms: 1030, duration_ms: 10, source: ANDROID,
       response_line: 4, summary: GET /z → 304, file: network.ndjson, line: 2, time_ms: 1020,
       detail: {method: GET, url: "https://tiles.test:8443/z?x=3", status: 304, durationMs: 10,
                at: ["network.ndjson:2", "network.ndjson:4"]}}
    - {kind: network, id: ping, method: HEAD, url: "https://bikes.test", host: bikes.test, path: /, failed: true,
       start_ms: 1100, end_ms: 1150, source: IOS, response_line: 7, summary: HEAD / → failed,
       file: network.ndjson, line: 6, time_ms: 1100,
       detail: {method: HEAD, url: "https://bikes.test", at: ["network.ndjson:6", "network.ndjson:7"]}}
    - {kind: network, id: late, method: GET, url: "https://bikes.test/news", host: bikes.test, path: /news, status: 200,
       ok: true, start_ms: 1200, end_ms: 1200, source: IOS, response_line: 8, summary: GET /news → 200,
       file: network.ndjson, line: 8, time_ms: 1200,
       detail: {method: GET, url: "https://bikes.test/news", status: 200, at: ["network.ndjson:8"]}}
    - {kind: network, id: line-9, method: GET, url: "https://bikes.test/wait", host: bikes.test, path: /wait,
       failed: true, start_ms: 1300, source: IOS, clock: device, summary: GET /wait → failed,
       file: network.ndjson, line: 9, time_ms: 1300,
       detail: {method: GET, url: "https://bikes.test/wait", at: ["network.ndjson:9"]}}
