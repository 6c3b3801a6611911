"""Small sessions made of captured screens, and a way to look at sessions as a survey does."""

import json

from trailsift.engine import run_surveys
from trailsift.engine.demo.recorder import iso
from trailsift.surveys import survey

START = 1_790_000_000_000
_MODEL = "xyz.block.trailblaze"


def screen(*nodes, driver="androidAccessibility"):
    """A driver's tree, with a child for each text or dict of details."""
    details = [{"text": node} if isinstance(node, str) else node for node in nodes]
    children = [{"driverDetail": {"class": driver, **each}} for each in details]
    return {"nodeId": 0, "driverDetail": {"class": driver}, "children": children}


def generic_screen(*nodes):
    return {"nodeId": 1, "children": [{"text": node} if isinstance(node, str) else node for node in nodes]}


class Run:
    """Writes a session directory, log by log. Times are milliseconds from its start."""

    def __init__(self, folder, name="run", classifiers=("android", "phone"), app_id="com.example.shop"):
        self.dir = folder / name
        self.dir.mkdir(parents=True)
        self._count = 0
        device = {"classifiers": list(classifiers)}
        if classifiers:
            device["trailblazeDeviceId"] = {"trailblazeDevicePlatform": classifiers[0].upper()}
        self._status("Started", 0, trailblazeDeviceInfo=device, targetAppInfo={"appId": app_id})

    def log(self, kind, at, **fields):
        self._count += 1
        log = {"class": f"{_MODEL}.logs.client.TrailblazeLog.{kind}", **fields, "session": self.dir.name}
        if at is not None:
            log["timestamp"] = iso(START + at)
        path = self.dir / f"{self._count:03}_{kind}.json"
        path.write_text(json.dumps(log, indent=2))
        return path

    def capture(self, at, tree, **fields):
        action = {"class": f"{_MODEL}.api.AgentDriverAction.TapPoint"}
        return self.log("MaestroDriverLog", at, action=action, trailblazeNodeTree=tree, **fields)

    def step(self, prompt, start, end=None):
        self.log("ObjectiveStartLog", start, promptStep={"step": prompt})
        if end is not None:
            result = {"class": f"{_MODEL}.agent.model.AgentTaskStatus.Success.ObjectiveComplete"}
            self.log("ObjectiveCompleteLog", end, promptStep={"step": prompt}, objectiveResult=result)

    def end(self, how="Succeeded"):
        self._status(f"Ended.{how}", 100_000)

    def _status(self, name, at, **fields):
        status = {"class": f"{_MODEL}.logs.model.SessionStatus.{name}", **fields}
        self.log("TrailblazeSessionStatusChangeLog", at, sessionStatus=status)


def read(inputs, look):
    """What `look(session)` returns for each session, or the exception that it raises, by session id."""
    seen = {}

    @survey
    def looking(session):
        try:
            seen[session.id] = look(session)
        except Exception as error:
            seen[session.id] = error

    run_surveys([looking], inputs, jobs=1)
    return seen
