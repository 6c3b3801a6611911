# The writer restarted and counted from 1 again. A tool has a secret, a long text and more arguments than a summary shows.
logs:
  001_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 1000, sessionStatus: {class: $status.Started, trailConfig: {id: bikes/report}}}
  002_ObjectiveStartLog.json: {type: ObjectiveStartLog, at: 1500, promptStep: {step: Report a fault}}
  001_4000_TrailblazeToolLog.json:
    type: TrailblazeToolLog
    at: 4000
    toolName: fillForm
    successful: true
    durationMs: 9
    trailblazeTool:
      toolName: fillForm
      raw: &args {note: The rear brake squeals on every hill in town, otp: "990017", stars: 2.5, photo: null, urgent: true}
  002_4200_ObjectiveCompleteLog.json:
    type: ObjectiveCompleteLog
    at: 4200
    promptStep: {step: Report a fault}
    objectiveResult: {class: $result.Success.ObjectiveComplete}
  003_4300_TrailblazeSessionStatusChangeLog.json:
    {type: TrailblazeSessionStatusChangeLog, at: 4300, sessionStatus: {class: $status.Ended.SucceededWithSelfHeal}}
files:
  capture_metadata.json: {class: It starts with hex digits but is no log}

gives:
  summary:
    {id: restarted, trailId: bikes/report, testKey: bikes/report, deviceClassifiers: [], outcome: PASSED,
     startedAtMs: 1000, endedAtMs: 4300, durationMs: 3300, metadata: {}, eventStreams: [], hasNetworkCapture: false,
     hasDeviceLog: false}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: 001_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: ObjectiveStartLog, summary: "step started: Report a fault",
       file: 002_ObjectiveStartLog.json, time_ms: 1500}
    - {kind: log, index: 2, type: TrailblazeToolLog, summary: fillForm succeeded,
       file: 001_4000_TrailblazeToolLog.json, time_ms: 4000}
    - {kind: log, index: 3, type: ObjectiveCompleteLog, summary: "step ended: Report a fault",
       file: 002_4200_ObjectiveCompleteLog.json, time_ms: 4200}
    - {kind: log, index: 4, type: TrailblazeSessionStatusChangeLog, summary: session SucceededWithSelfHeal,
       file: 003_4300_TrailblazeSessionStatusChangeLog.json, time_ms: 4300}
  tools:
    - kind: tool
      name: fillForm
      args: *args
      successful: true
      duration_ms: 9
      summary: fillForm(note="The rear brake squeals on every hill in …", otp="[redacted]", stars=2.5, photo=null, …) succeeded
      file: 001_4000_TrailblazeToolLog.json
      time_ms: 4000
      detail: {name: fillForm, args: {<<: *args, otp: "[redacted]"}, successful: true, durationMs: 9}
  objectives:
    - {kind: objective, step: 1, prompt: Report a fault, status: complete, start_ms: 1500, end_ms: 4200,
       summary: "step 1 complete: Report a fault", file: 002_4200_ObjectiveCompleteLog.json, time_ms: 4200,
       detail: {step: 1, prompt: Report a fault, status: complete, startLog: 002_ObjectiveStartLog.json}}
