# Screen text only in its first kind of export, the device log under its older name, and a trace.
logs:
  001_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 1000, sessionStatus: {class: $status.Started}}
  002_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 2000, sessionStatus: {class: $status.Ended.Succeeded}}
files:
  visible-strings.ndjson:
    - {kind: run, v: 1}
    - {kind: screen, v: 1, stepIndex: 4, captureId: fare.png, strings: [{text: Day fare, bounds: [10, 20, 30, 5]}]}
    - {kind: screen, v: 1, stepIndex: 5, captureId: no-image, strings: [], repeatOfStepIndex: 4}
  logcat.txt: |
    Lock paired

    The stations near by are Abbey Road, Brewer Street, Canal Basin, Dock Gate, Elm Park, Ferry Steps, Glass Works, Harbour Wall, Iron Bridge, Juniper Hill and Kiln Lane
  system_log.txt: Never read beside another device log
  trace.json:
    - {name: swipe, cat: driver, ph: X, ts: 1200500, dur: 900, args: {to: up}}
    - {name: settle, cat: wait, ph: X, ts: 1300499, dur: 1}

gives:
  summary:
    {id: older_files, deviceClassifiers: [], outcome: PASSED, startedAtMs: 1000, endedAtMs: 2000, durationMs: 1000,
     metadata: {}, eventStreams: [], hasNetworkCapture: false, hasDeviceLog: true}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: 001_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: TrailblazeSessionStatusChangeLog, summary: session Succeeded,
       file: 002_TrailblazeSessionStatusChangeLog.json, time_ms: 2000}
  screen_text:
    - {kind: screen-text, text: Day fare, source: text, capture_id: fare.png, screenshot: fare.png, step_index: 4,
       visible: true, bounds: [10, 20, 40, 25], summary: saw "Day fare", file: visible-strings.ndjson, line: 2,
       detail: {text: Day fare, captureId: fare.png}}
    - {kind: screen-text, text: Day fare, source: text, capture_id: no-image, step_index: 5,
       visible: true, bounds: [10, 20, 40, 25], summary: saw "Day fare", file: visible-strings.ndjson, line: 3,
       detail: {text: Day fare, captureId: no-image}}
  device_log:
    - {kind: device-log, text: Lock paired, summary: Lock paired, file: logcat.txt, line: 1}
    - {kind: device-log, text: "", summary: "", file: logcat.txt, line: 2}
    - kind: device-log
      text: The stations near by are Abbey Road, Brewer Street, Canal Basin, Dock Gate, Elm Park, Ferry Steps, Glass Works, Harbour Wall, Iron Bridge, Juniper Hill and Kiln Lane
      summary: The stations near by are Abbey Road, Brewer Street, Canal Basin, Dock Gate, Elm Park, Ferry Steps, Glass Works, Harbour Wall, Iron Bridge, Juniper Hill and Kiln…
      file: logcat.txt
      line: 3
  trace:
    - {kind: trace, name: swipe, category: driver, ts: 1200500, duration_us: 900, args: {to: up},
       summary: "driver: swipe", file: trace.json, line: 0, time_ms: 1201}
    - {kind: trace, name: settle, category: wait, ts: 1300499, duration_us: 1, args: {},
       summary: "wait: settle", file: trace.json, line: 1, time_ms: 1300}
