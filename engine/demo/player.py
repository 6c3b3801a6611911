"""Plays one run of a trail against the invented app, mishap included, and records it."""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

from trailsift.engine.demo import screens
from trailsift.engine.demo.background import ANALYTICS_STREAM, API_HOST, add_background
from trailsift.engine.demo.recorder import Recorder, compact, iso
from trailsift.engine.demo.screenshots import screenshot
from trailsift.engine.demo.trails import CHECKOUT, HISTORY, REDEEM, RUNS_PER_BUILD, Action, Call, DemoStep, PlannedRun

_PACKAGE = "xyz.block.trailblaze"
_FIRST_BUILD_NUMBER = 1041
_FIRST_BUILD_MS = 1_790_834_400_000  # 2026-10-01 06:00 UTC
_BUILD_GAP_MS = 12 * 3_600_000
_ASSERT_TIMEOUT_MS = 10_000
_PRICES = {"Flat white": 450, "Cortado": 425, "Cold brew": 475, "Mocha": 525}
_STORES = ("Harbour Street", "Old Market", "Station Square")
_MODEL = {
    "modelId": "example-vision-1",
    "trailblazeLlmProvider": {"id": "example", "display": "Example"},
    "inputCostPerOneMillionTokens": 2.0,
    "outputCostPerOneMillionTokens": 8.0,
    "contextLength": 200_000,
    "maxOutputTokens": 8192,
}
_CONFLICT = replace(CHECKOUT, status=409, response={"error": "cart_version_conflict", "order_id": "{order_id}"})
_CRASH_STACK = [
    "java.lang.IndexOutOfBoundsException: Index 2 out of bounds for length 2",
    "\tat com.example.crema.orders.OrderListAdapter.bind(OrderListAdapter.kt:58)",
    "\tat com.example.crema.orders.OrdersFragment.render(OrdersFragment.kt:112)",
]


def start_time_ms(run: PlannedRun) -> int:
    return _FIRST_BUILD_MS + run.build * _BUILD_GAP_MS + run.index % RUNS_PER_BUILD * 60_000


class Player:
    def __init__(self, run: PlannedRun, out: Path, *, seed: int, traffic: int, trees: bool, screenshots: bool) -> None:
        self._run, self._traffic, self._trees, self._screenshots = run, traffic, trees, screenshots
        self._random = random = Random(f"{seed}/session/{run.index}")
        self._now = self._start = start_time_ms(run) + random.randrange(5000)
        name = f"{iso(self._start)[:19]}_{run.trail.id.partition('/')[2]}_{random.randrange(10_000, 100_000)}"
        self._pid = random.randrange(2000, 9000)
        self._recorder = Recorder(out / name.translate(str.maketrans("-T:", "___")), run.device, self._pid)
        self._screen = "sign_in"
        self._memory_kb = random.randrange(58_000, 66_000)
        self._version = f"4.{12 + run.build // 3}.{run.build % 3}"
        drink = random.choice(list(_PRICES))
        cents, store = _PRICES[drink] + 70, random.randrange(len(_STORES))
        self._facts: dict[str, Any] = {
            "app_id": run.device.app_id,
            "email": f"tester{random.randrange(1, 9)}@crema.example",
            "password": "demo-double-shot-42",
            "token": f"demo-{random.getrandbits(96):024x}",
            "drink": drink,
            "milk": random.choice(("Oat milk", "Almond milk")),
            "order_id": f"C{random.randrange(100_000, 1_000_000)}",
            "total_cents": cents,
            "total": f"${cents / 100:.2f}",
            "store": _STORES[store],
            "store_id": 101 + store,
            "stars": random.randrange(150, 400),
            "minutes": random.randrange(3, 12),
        }
        self._headers = {"Authorization": f"Bearer {self._facts['token']}", "User-Agent": f"Crema/{self._version}"}

    def play(self) -> None:
        run, recorder = self._run, self._recorder
        self._status("Started", **self._started())
        self._sample_memory("first")
        failure = None
        for number, step in enumerate(run.trail.steps):
            if failure := self._play_step(number, step):
                break
        name = "failure_screenshot" if failure else "final_screenshot"
        recorder.log("TrailblazeSnapshotLog", self._now, displayName=name, **self._capture(self._lay_out()))
        self._sample_memory("final")
        add_background(recorder, self._random, self._start, self._now, self._traffic, self._headers)
        self._pass_time(200, 400)
        duration_ms = self._now - self._start
        if failure:
            self._status("Ended.Failed", durationMs=duration_ms, exceptionMessage=failure)
        else:
            healed = run.mishap == "self-heal"
            self._status("Ended.SucceededWithSelfHeal" if healed else "Ended.Succeeded", durationMs=duration_ms)
        context = {"ci_job_id": str(_FIRST_BUILD_NUMBER + run.build), "ci_agent_name": f"agent-{run.index % 4 + 1}"}
        recorder.write("host_ci_context.json", compact(context).encode())
        recorder.close()

    def _started(self) -> dict[str, Any]:
        trail, device = self._run.trail, self._run.device
        return {
            "trailConfig": {"id": trail.id, "title": trail.title, "target": "crema", "metadata": {"team": trail.team}},
            "trailblazeDeviceInfo": {
                "trailblazeDeviceId": {"instanceId": device.name, "trailblazeDevicePlatform": device.platform.upper()},
                "trailblazeDriverType": device.driver,
                "widthPixels": device.width,
                "heightPixels": device.height,
                "classifiers": [device.platform, device.form],
            },
            "targetAppInfo": {
                "appId": device.app_id,
                "versionName": self._version,
                "versionCode": str(_FIRST_BUILD_NUMBER + self._run.build),
            },
            "trailFilePath": f"trails/{trail.id}.trail.yaml",
            "hasRecordedSteps": True,
            "testClassName": "CremaTrails",
            "testMethodName": trail.id,
        }

    def _play_step(self, number: int, step: DemoStep) -> str | None:
        """Plays a step, and returns why it failed if it did."""
        start = self._now
        verifies = step.kind == "verification"
        prompt: dict[str, Any] = {
            "class": f"{_PACKAGE}.yaml.{'VerificationStep' if verifies else 'DirectionStep'}",
            "verify" if verifies else "step": step.prompt,
        }
        if step.kind == "trailhead":
            prompt["isTrailhead"] = True
        if step.kind != "unrecorded":
            prompt["recording"] = {"tools": [self._recorded(action) for action in step.actions]}
        self._recorder.log("ObjectiveStartLog", start, promptStep=prompt)
        failure = None
        for action in step.actions:
            if step.kind == "unrecorded":
                self._ask_llm(step, action)
            elif self._run.mishap == "self-heal" and action.args.get("text") == "Add to cart":
                stale = replace(action, args={"text": "Add to order"})
                error = f"{_PACKAGE}.toolcalls.TrailblazeToolResult.Error.ExceptionThrown"
                result = {
                    "successfulTools": [],
                    "failedTool": self._recorded(stale),
                    "failureResult": {"class": error, "errorMessage": self._play_action(stale)},
                }
                fields = {"promptStep": prompt, "stepIndex": number, "recordingResult": result}
                self._recorder.log("SelfHealInvokedLog", self._now, **fields)
                self._ask_llm(step, action)
            if failure := self._play_action(action):
                break
        outcome = self._task_status("Failure.ObjectiveFailed" if failure else "Success.ObjectiveComplete", step, start)
        outcome["llmExplanation"] = failure or "The step was carried out."
        self._recorder.log("ObjectiveCompleteLog", self._now, promptStep=prompt, objectiveResult=outcome)
        self._pass_time(20, 80)
        return failure

    def _play_action(self, action: Action) -> str | None:
        recorder, start = self._recorder, self._now
        tool = self._recorded(action)["trailblazeTool"]
        trace_id = self._trace_id("tool")
        root = self._lay_out()
        text = tool["raw"].get("text")
        target = next((view for view in root.walk() if view.text == text), None)
        failure = f'No element with text "{text}" is on screen' if text and not target else None
        move = self._driver_action(action.tool, tool["raw"], target)
        fields = {"action": move, "durationMs": self._pass_time(120, 480), "traceId": trace_id}
        recorder.log("MaestroDriverLog", start, **fields, **self._capture(root))
        recorder.span(action.tool, "driver", start, self._now - start)
        if failure:
            self._now += _ASSERT_TIMEOUT_MS
        else:
            self._react(action)
            self._settle(trace_id)
        result = {"successful": not failure, "durationMs": self._now - start, "traceId": trace_id}
        error = {"exceptionMessage": failure} if failure else {}
        recorder.log("TrailblazeToolLog", start, trailblazeTool=tool, toolName=action.tool, **result, **error)
        recorder.span(action.tool, "tool", start, self._now - start, **({"error": failure} if failure else {}))
        self._sample_memory("after_tool", tool=action.tool)
        return failure

    def _react(self, action: Action) -> None:
        """The app's answer to an action. Every mishap but the self-heal is planted here."""
        recorder, mishap = self._recorder, self._run.mishap
        if mishap == "conflict" and CHECKOUT in action.calls:
            action = replace(action, calls=(_CONFLICT,), leads_to="checkout_error", event="Checkout Failed")
        elif mishap == "locked wallet" and REDEEM in action.calls:
            recorder.device_line(self._now, "E", "Wallet", "keychain read failed: missing entitlement (-34018)")
            action = replace(action, calls=(), leads_to="rewards_error", event=None)
        for call in action.calls:
            self._call(call)
        if mishap == "crash" and HISTORY in action.calls:
            recorder.crash(self._now, _CRASH_STACK)
            self._screen = "crashed"
            return
        if action.event:
            keys = ("order_id", "drink", "total_cents") if action.leads_to in ("cart", "receipt") else ("store_id",)
            properties = {"screen": self._screen, **{key: self._facts[key] for key in keys}}
            recorder.event(
                ANALYTICS_STREAM, self._now, {"name": action.event, "source": "app", "properties": properties}
            )
        if action.leads_to:
            self._screen = action.leads_to
            recorder.device_line(self._now, "I", "Navigation", f"showing {self._screen.removesuffix('_error')}")

    def _call(self, call: Call) -> None:
        start = self._now
        self._recorder.exchange(
            start,
            self._pass_time(90, 700),
            call.method,
            API_HOST,
            self._filled(call.path),
            call.status,
            headers=self._headers,
            request=self._filled(call.request),
            response=self._filled(call.response),
        )

    def _settle(self, trace_id: str) -> None:
        start, duration_ms = self._now, self._pass_time(300, 1500)
        self._recorder.span("waitForSettle", "driver", start, duration_ms)
        # A busy app is captured again while it settles.
        for _ in range(int(min(self._traffic - 1, 9) / 6 + self._random.random())):
            wait = {"class": f"{_PACKAGE}.api.AgentDriverAction.WaitForSettle"}
            fields = {"action": wait, "durationMs": self._pass_time(40, 90), "traceId": trace_id}
            self._recorder.log("MaestroDriverLog", self._now, **fields, **self._capture(self._lay_out()))

    def _ask_llm(self, step: DemoStep, action: Action) -> None:
        start, args = self._now, self._filled(action.args)
        tokens_in, tokens_out = self._random.randrange(3200, 5200), self._random.randrange(60, 180)
        usage = {"inputTokens": tokens_in, "outputTokens": tokens_out, "trailblazeLlmModel": _MODEL}
        self._recorder.log(
            "TrailblazeLlmRequestLog",
            start,
            agentTaskStatus=self._task_status("InProgress", step, start),
            trailblazeLlmModel=_MODEL,
            llmRequestUsageAndCost={**usage, "promptCost": tokens_in * 2 / 1e6, "completionCost": tokens_out * 8 / 1e6},
            instructions=step.prompt,
            llmMessages=[
                {"role": "system", "message": "You operate a mobile app. Answer with one tool call."},
                {"role": "user", "message": f"Objective: {step.prompt}"},
            ],
            llmResponse=[{"content": f"Tapping {args['text']} should do it."}],
            actions=[{"name": action.tool, "args": args}],
            toolOptions=[{"name": action.tool, "description": "Taps the element that shows a text."}],
            durationMs=self._pass_time(1400, 5200),
            traceId=self._trace_id("llm"),
            **self._capture(self._lay_out()),
        )
        self._recorder.span("request", "llm", start, self._now - start)

    def _driver_action(self, tool: str, args: dict[str, str], target: screens.View | None) -> dict[str, Any]:
        left, top, right, bottom = screens.on_device(target.box, self._run.device) if target else (0, 0, 0, 0)
        point = {"x": (left + right) // 2, "y": (top + bottom) // 2}
        fields: dict[str, Any]
        if tool == "launchApp":
            name, fields = "LaunchApp", args
        elif tool == "tapOnElementWithText" and target:
            name, fields = "TapPoint", point
        elif tool in ("inputText", "fillSignInForm"):
            name, fields = "EnterText", {"text": args.get("text") or args["email"]}
        else:
            seen = {"isVisible": True, "succeeded": target is not None}
            name, fields = "AssertCondition", {"conditionDescription": f"{args['text']} is visible", **point, **seen}
        return {"class": f"{_PACKAGE}.api.AgentDriverAction.{name}", **fields}

    def _lay_out(self) -> screens.View:
        extra_rows = max(0, 2 * self._traffic - 3)
        return screens.lay_out(self._screen, self._facts, extra_rows=extra_rows, scroll=self._random.randrange(8))

    def _capture(self, root: screens.View) -> dict[str, Any]:
        device = self._run.device
        self._pass_time(15, 40)
        image = f"{self._recorder.session_id}_{self._now}.png"
        if self._screenshots:
            self._recorder.write(image, screenshot(self._screen))
        return {
            "screenshotFile": image,
            "deviceWidth": device.width,
            "deviceHeight": device.height,
            **(screens.view_trees(root, device) if self._trees else {}),
            "visibleStrings": screens.visible_strings(root, device),
        }

    def _sample_memory(self, reason: str, **fields: str) -> None:
        self._memory_kb += self._random.randrange(-400, 2400)
        size = {"footprintKb" if self._run.device.platform == "ios" else "heapUsedKb": self._memory_kb}
        process = {"appId": self._run.device.app_id, "pid": self._pid}
        self._recorder.event("memory", self._now, {"reason": reason, **fields, **process, **size})

    def _status(self, variant: str, **fields: Any) -> None:
        status = {"class": f"{_PACKAGE}.logs.model.SessionStatus.{variant}", **fields}
        self._recorder.log("TrailblazeSessionStatusChangeLog", self._now, sessionStatus=status)

    def _task_status(self, variant: str, step: DemoStep, start: int) -> dict[str, Any]:
        data = {"taskId": f"task-{start}", "prompt": step.prompt, "callCount": len(step.actions)}
        times = {"taskStartTime": iso(start), "totalDurationMs": self._now - start}
        return {"class": f"{_PACKAGE}.agent.model.AgentTaskStatus.{variant}", "statusData": {**data, **times}}

    def _recorded(self, action: Action) -> dict[str, Any]:
        return {"name": action.tool, "trailblazeTool": {"toolName": action.tool, "raw": self._filled(action.args)}}

    def _filled(self, template: Any) -> Any:
        if isinstance(template, dict):
            return {key: self._filled(value) for key, value in template.items()}
        if isinstance(template, list):
            return [self._filled(value) for value in template]
        if isinstance(template, str):
            # A lone placeholder keeps its fact's type, so that amounts stay numbers.
            return self._facts.get(template[1:-1]) or template.format_map(self._facts)
        return template

    def _trace_id(self, origin: str) -> str:
        return f"{origin}-{UUID(int=self._random.getrandbits(128), version=4)}"

    def _pass_time(self, least_ms: int, most_ms: int) -> int:
        elapsed = self._random.randrange(least_ms, most_ms)
        self._now += elapsed
        return elapsed
