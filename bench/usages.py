"""Times `trailsift usages` on generated trails: `python bench/usages.py [--trails 5000] [--runs 3]`.

Each figure is for the whole command, from starting Python to the last byte of JSON.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import TRAILSIFT, measure, print_table

SCRIPTED_TOOLS = [f"library_task{number}" for number in range(200)]
DEVICE_SETS = [["android"], ["web"], ["all", "ios-iphone"], ["android-phone", "android-tablet", "ios"]]
SCRIPT = """\
import {{ trailblaze }} from "@trailblaze/scripting";
import {{ label }} from "./helper{helper}";

export const {name} = trailblaze.tool(async (input, ctx) => {{
  await ctx.tools.{callee}({{ text: label(input) }});
}});
"""


def write_trail(path: Path, chance: random.Random) -> set[str]:
    """Writes a trail of 3 to 9 steps, and returns the tools it calls."""
    devices = chance.choice(DEVICE_SETS)
    called = {"library_signIn"}
    lines = ["config:", f"  title: Renew loan {chance.randrange(10_000)}", "  devices:"]
    lines += [f"    {device}:" for device in devices if device != "all"]
    lines += ["trailhead:", "  step: Sign in as a member", "  recording:", "    all: {library_signIn: {member: ada}}"]
    lines.append("trail:")
    for step in range(chance.randint(3, 9)):
        lines += [f"  - step: Open shelf {step} and choose the first book that is due", "    recording:"]
        for device in devices:
            tool = chance.choice(["tapOnElementBySelector", "assertVisibleBySelector", chance.choice(SCRIPTED_TOOLS)])
            called.add(tool)
            lines += [
                f"      {device}:",
                f"        - {tool}:",
                "            reason: The book has to be on screen before it can be renewed.",
                "            nodeSelector:",
                "              androidAccessibility:",
                f"                textRegex: Book {chance.randrange(10_000)}",
            ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return called


def write_tools(workspace: Path) -> None:
    """Commits the scripted tools, then edits a helper that a tenth of them import."""
    tools = workspace / "trailblaze-config/trailmaps/library/tools"
    tools.mkdir(parents=True)
    for helper in range(10):
        (tools / f"helper{helper}.ts").write_text("export const label = (input) => String(input.text);\n")
    for number, name in enumerate(SCRIPTED_TOOLS):
        callee = SCRIPTED_TOOLS[number - 1] if number % 2 else "inputText"
        (tools / f"{name}.ts").write_text(SCRIPT.format(name=name, helper=number % 10, callee=callee))
    git = ["git", "-C", str(workspace), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Add trails and tools"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    (tools / "helper0.ts").write_text("export const label = (input) => String(input.text).trim();\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trails", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    queries = {
        "one rare tool": [SCRIPTED_TOOLS[0]],
        "one tool that every trail calls": ["library_signIn"],
        f"--changed-since, {len(SCRIPTED_TOOLS)} scripted tools": ["--changed-since", "HEAD"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        workspace, chance = Path(scratch, "workspace"), random.Random(1)
        paths = [workspace / f"trails/area{number % 50}/case{number}/trail.yaml" for number in range(options.trails)]
        calls = [write_trail(path, chance) for path in paths]
        write_tools(workspace)
        print(f"{len(paths):,} trails, {sum(path.stat().st_size for path in paths) / 1e6:.1f} MB of YAML")
        rows = []
        for label, query in queries.items():
            command = [*TRAILSIFT, "usages", *query, "--json", "--trails", str(workspace / "trails")]
            report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            found = sum(len(tool["usages"]) for tool in report["tools"])
            expected = sum(tool["tool"] in called for tool in report["tools"] for called in calls)
            if found != expected or report["warnings"] or not report["tools"]:
                sys.exit(f"{label}: {found} usages instead of {expected}, with warnings {report['warnings']}")
            measured = measure(command, runs=options.runs)
            rows.append((label, measured.seconds, round(measured.peak_mb), found))
        print_table(("Query", "Seconds", "Peak MB", "Usages"), rows)


if __name__ == "__main__":
    main()
