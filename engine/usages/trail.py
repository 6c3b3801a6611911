"""A trail reduced to who calls what, and the closest-wins rule that says which device runs which recording."""

from dataclasses import dataclass

from trailsift.engine.usages.document import StepUsage, TrailUsage

EVERY_DEVICE = "all"


def chain(classifier: str) -> list[str]:
    """The keys a device tries, in order: `android-phone`, `android`, `all`."""
    keys = [classifier]
    while 0 < (cut := keys[-1].rfind("-")) < len(keys[-1]) - 1:
        keys.append(keys[-1][:cut])
    return [*keys, EVERY_DEVICE]


@dataclass(frozen=True, slots=True)
class TrailStep:
    index: int | None
    text: str
    recordings: dict[str, set[str]]
    """The tools called under each key, nested calls included."""

    def tools_run_by(self, keys: list[str]) -> set[str]:
        """The first declared key wins, even when its recording is empty."""
        return next((self.recordings[key] for key in keys if key in self.recordings), set())


@dataclass(frozen=True, slots=True)
class Trail:
    id: str | None
    title: str | None
    skip: dict[str, str] | None
    configured_devices: list[str]
    configurations: dict[str, list[str]]
    """The classifiers of each multi-device configuration's members."""
    steps: list[TrailStep]

    def tools(self) -> set[str]:
        return {tool for step in self.steps for called in step.recordings.values() for tool in called}

    def devices(self) -> list[str]:
        declared = dict.fromkeys([*self.configured_devices, *(key for step in self.steps for key in step.recordings)])
        return [key for key in declared if key not in self.configurations]

    def usage(self, tool: str, root: str, path: str) -> TrailUsage:
        calling = [
            (step, keys)
            for step in self.steps
            if (keys := [key for key, called in step.recordings.items() if tool in called])
        ]
        devices = self.devices()
        return TrailUsage(
            trail=path.removesuffix(".trail.yaml").removesuffix(".yaml"),
            path=path,
            root=root,
            title=self.title,
            classifiers=list(dict.fromkeys(key for _, keys in calling for key in keys)),
            skip=self.skip,
            steps=[
                StepUsage(
                    step_index=step.index, step=step.text, classifiers=keys, declared_classifiers=list(step.recordings)
                )
                for step, keys in calling
            ],
            devices=devices,
            invoking_devices=[
                device
                for device in devices
                if any(tool in step.tools_run_by(keys) for keys in self._chains(device) for step, _ in calling)
            ],
        )

    def _chains(self, device: str) -> list[list[str]]:
        """A trail with a configuration runs only as that configuration, so other devices get no chain."""
        if not self.configurations:
            return [chain(device)]
        return [[name, *chain(device)] for name, members in self.configurations.items() if device in members]
