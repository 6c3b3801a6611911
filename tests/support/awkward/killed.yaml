# It never ended and its last log is cut off. Two logs share a screenshot, and one names its own by a signed URL.
logs:
  001_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 1000, sessionStatus: {class: $status.Started, trailConfig: null}}
  002_ObjectiveStartLog.json: {type: ObjectiveStartLog, at: 1100, promptStep: {step: Find a dock}}
  003_AgentDriverLog.json:
    type: MaestroDriverLog
    at: 1200
    screenshotFile: map.webp
    viewHierarchy: {children: [{text: Not among the strings}]}
    visibleStrings:
      - {text: Vélo 🚲, bounds: [4, 8, 60, 20]}
      - {text: ""}
      - {text: Zoom, source: contentDescription, visible: false}
  004_TrailblazeSnapshotLog.json:
    {type: TrailblazeSnapshotLog, at: 1300, screenshotFile: map.webp, visibleStrings: [{text: Seen already}]}
  005_AgentDriverLog.json:
    type: MaestroDriverLog
    at: 1400
    screenshotFile: https://devices.test/fetch?object=a%2Fb%2Fdock+7.JPG&expires=5
    visibleStrings: [{text: Dock 7}]
files:
  006_TrailblazeToolLog.json: '{"toolName": "tap", "cla'
  events/gps.ndjson:
    - {timeMs: 1250, data: "a line\u2028separator does not end a row"}
    - '{"timeMs": 1260, "data": {"fix": "lost", "fix": "found"}}'
    - '{"timeMs": 1270, "da'

gives:
  summary:
    {id: killed, deviceClassifiers: [], outcome: UNKNOWN, startedAtMs: 1000, metadata: {}, eventStreams: [gps],
     hasNetworkCapture: false, hasDeviceLog: false}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: 001_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: ObjectiveStartLog, summary: "step started: Find a dock",
       file: 002_ObjectiveStartLog.json, time_ms: 1100}
    - {kind: log, index: 2, type: MaestroDriverLog, summary: MaestroDriverLog,
       file: 003_AgentDriverLog.json, time_ms: 1200}
    - {kind: log, index: 3, type: TrailblazeSnapshotLog, summary: TrailblazeSnapshotLog,
       file: 004_TrailblazeSnapshotLog.json, time_ms: 1300}
    - {kind: log, index: 4, type: MaestroDriverLog, summary: MaestroDriverLog,
       file: 005_AgentDriverLog.json, time_ms: 1400}
  objectives:
    - {kind: objective, step: 1, prompt: Find a dock, status: unknown, start_ms: 1100, summary: "step 1: Find a dock",
       file: 002_ObjectiveStartLog.json, time_ms: 1100, detail: {step: 1, prompt: Find a dock, status: unknown}}
  events:
    - {kind: event, stream: gps, data: "a line\u2028separator does not end a row", summary: gps event,
       file: events/gps.ndjson, line: 1, time_ms: 1250}
    - {kind: event, stream: gps, data: {fix: found}, summary: gps event, file: events/gps.ndjson, line: 2, time_ms: 1260}
  screen_text:
    - {kind: screen-text, text: Vélo 🚲, source: text, capture_id: map.webp, screenshot: map.webp, step_index: 0,
       visible: true, bounds: [4, 8, 60, 20], summary: saw "Vélo 🚲", file: 003_AgentDriverLog.json, time_ms: 1200,
       detail: {text: Vélo 🚲, captureId: map.webp}}
    - {kind: screen-text, text: Zoom, source: contentDescription, capture_id: map.webp, screenshot: map.webp,
       step_index: 0, visible: false, summary: saw "Zoom", file: 003_AgentDriverLog.json, time_ms: 1200,
       detail: {text: Zoom, captureId: map.webp}}
    - {kind: screen-text, text: Dock 7, source: text, capture_id: dock 7.JPG, screenshot: dock 7.JPG, step_index: 1,
       visible: true, summary: saw "Dock 7", file: 005_AgentDriverLog.json, time_ms: 1400,
       detail: {text: Dock 7, captureId: dock 7.JPG}}
