# Hashes in place of ordinals, so time gives the order. CI's result overrides the logs, even with a zero.
logs:
  e9_TrailblazeSessionStatusChangeLog.json:
    type: TrailblazeSessionStatusChangeLog
    at: 1000
    sessionStatus:
      class: $status.Started
      trailConfig: {id: bikes/unlock, title: Unlock, target: bikes, metadata: {team: docks, areas: [north, 2], rank: 1}}
      trailblazeDeviceInfo: {trailblazeDriverType: IOS_HOST, classifiers: [tablet, iOS]}
      targetAppInfo: {bundleId: test.bikes, version: "7.0"}
  c4_ObjectiveStartLog.json:
    type: ObjectiveStartLog
    at: 1100
    promptStep: {verify: The lock opens, recording: {tools: [{name: scanCode}, {name: ""}]}}
  07_TrailblazeToolLog.json:
    type: TrailblazeToolLog
    at: 1200
    toolName: scanCode
    successful: false
    durationMs: 75
    deviceName: rider
    trailblazeTool: {toolName: scanCode, raw: {dock: 12}}
  b0_ObjectiveCompleteLog.json:
    type: ObjectiveCompleteLog
    at: 1300
    promptStep: {verify: The lock opens}
    objectiveResult: {class: $result.Failure.ObjectiveFailed, llmExplanation: It stayed shut}
  1d_TrailblazeSessionStatusChangeLog.json:
    type: TrailblazeSessionStatusChangeLog
    at: 1400
    sessionStatus: {class: $status.Ended.Failed, durationMs: 400, exceptionMessage: The log's reason}
files:
  session_result.json:
    {title: Unlock a bike, test_key: T-9, outcome: error, failure_reason: CI's reason, duration_ms: 0, app_id: 5,
     metadata: {team: locks}, ci_job_id: loses, logs_zip_filename: logs.zip}
  host_ci_context.json: {ci_job_id: nightly-4, ci_agent_name: rack-2}

gives:
  summary:
    {id: rebuilt_by_ci, title: Unlock a bike, trailId: bikes/unlock, testKey: T-9, target: bikes, platform: ios,
     appId: test.bikes, appVersion: "7.0", driver: IOS_HOST, deviceClassifiers: [tablet, iOS], outcome: ERROR,
     failureReason: CI's reason, startedAtMs: 1000, endedAtMs: 1400, durationMs: 0,
     metadata: {team: locks, areas: '["north",2]'}, ci: {jobId: nightly-4, agentName: rack-2, zipFilename: logs.zip},
     eventStreams: [], hasNetworkCapture: false, hasDeviceLog: false}
  trailblaze_logs:
    - {kind: log, index: 0, type: TrailblazeSessionStatusChangeLog, summary: session Started,
       file: e9_TrailblazeSessionStatusChangeLog.json, time_ms: 1000}
    - {kind: log, index: 1, type: ObjectiveStartLog, summary: "step started: The lock opens",
       file: c4_ObjectiveStartLog.json, time_ms: 1100}
    - {kind: log, index: 2, type: TrailblazeToolLog, summary: scanCode failed,
       file: 07_TrailblazeToolLog.json, time_ms: 1200}
    - {kind: log, index: 3, type: ObjectiveCompleteLog, summary: "step ended: The lock opens",
       file: b0_ObjectiveCompleteLog.json, time_ms: 1300}
    - {kind: log, index: 4, type: TrailblazeSessionStatusChangeLog, summary: session Failed,
       file: 1d_TrailblazeSessionStatusChangeLog.json, time_ms: 1400}
  tools:
    - {kind: tool, name: scanCode, args: {dock: 12}, successful: false, duration_ms: 75, device_name: rider,
       summary: scanCode(dock=12) failed, file: 07_TrailblazeToolLog.json, time_ms: 1200,
       detail: {name: scanCode, args: {dock: 12}, successful: false, durationMs: 75}}
  objectives:
    - {kind: objective, step: 1, prompt: The lock opens, status: failed, recorded_tools: [scanCode], start_ms: 1100,
       end_ms: 1300, explanation: It stayed shut, summary: "step 1 failed: The lock opens",
       file: b0_ObjectiveCompleteLog.json, time_ms: 1300,
       detail: {step: 1, prompt: The lock opens, status: failed, explanation: It stayed shut,
                startLog: c4_ObjectiveStartLog.json}}
