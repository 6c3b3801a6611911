"""A real S3 server on loopback: SeaweedFS."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from support import program

BUCKET = "runs"
_PORTS = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def client(settings, **options):
    from pyarrow import fs

    return fs.S3FileSystem(
        access_key=settings["AWS_ACCESS_KEY_ID"],
        secret_key=settings["AWS_SECRET_ACCESS_KEY"],
        region=settings["AWS_REGION"],
        endpoint_override=settings["AWS_ENDPOINT_URL"],
        **options,
    )


@contextmanager
def s3_server(folder):
    """Starts a server with one bucket, and sets the environment so that nothing else can be reached.

    SeaweedFS holds back uploads for its first 15 seconds.
    """
    ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}
    limited = {"name": "limited", "credentials": [{"accessKey": "limited", "secretKey": "limited-secret"}]}
    limited["actions"] = [f"{action}:{BUCKET}/team/*" for action in ("Read", "Write", "List")]
    (folder / "s3.json").write_text(json.dumps({"identities": [{**identity, "actions": ["Admin"]}, limited]}))
    command = [
        *(program("weed"), "-logtostderr", "server", "-s3", "-s3.config=s3.json", "-dir=.", "-s3.port.iceberg=0"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with open(folder / "log", "wb") as log, mock.patch.dict(os.environ, {**others, **settings}, clear=True):
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            _wait_until_ready(server, settings, folder / "log")
            yield settings
        finally:
            server.kill()
            server.wait()
            for name in ("master", "volume", "filer", "s3"):
                Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'{name}.port.grpc']}.sock").unlink(missing_ok=True)


def _wait_until_ready(server, settings, log):
    deadline = time.monotonic() + 120
    while True:
        try:
            s3 = client(settings, allow_bucket_creation=True)
            s3.create_dir(BUCKET)
            return
        except OSError:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
