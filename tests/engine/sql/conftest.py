import json
from types import SimpleNamespace

import pytest

from trailsift.engine.demo.history import write_history
from trailsift.snapshot import pack


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Six sessions with every heavy column, and stores that keep none, all and some of those."""
    root = tmp_path_factory.mktemp("runs")
    write_history(root / "sessions", 6, screenshots=True)
    sessions = sorted(path for path in (root / "sessions").rglob("network.ndjson"))
    sessions = [path.parent for path in sessions]
    for position, session in enumerate(sessions):
        in_app = {"timeMs": 1, "data": {"note": f"in-app {position}"}}
        (session / "events/app.network.ndjson").write_text(json.dumps(in_app) + "\n")
        request = {"id": "long", "phase": "REQUEST_START", "method": "POST", "url": "https://a.example/upload"}
        request |= {"timestampMs": 1, "requestBodyRef": {"inlineText": f"upload {position} " + "x" * 100_000}}
        with open(session / "network.ndjson", "a") as network:
            network.write(json.dumps(request) + "\n")
        log = {"class": "TrailblazeLlmRequestLog", "llmMessages": [{"text": f'it\'s "{position}"'}], "toolOptions": []}
        (session / "900_TrailblazeLlmRequestLog.json").write_text(json.dumps(log))
    pack(sessions, root / "light", jobs=1)
    pack(sessions, root / "kept", keep="all", redact=False, jobs=1)
    # The first two are packed again with more kept, which leaves their dropped copies beside the others.
    pack(sessions, root / "mixed", jobs=1)
    pack(sessions[:2], root / "mixed", keep="all", jobs=1)
    stores = {name: root / name for name in ("light", "kept", "mixed")}
    return SimpleNamespace(sessions=sessions, ids=[session.name for session in sessions], **stores)
