"""A real S3 server, SeaweedFS, on loopback with its telemetry off."""

import json
from contextlib import contextmanager

from benchmarks.service import accepts, free_port, start

KEY, SECRET = "not-a-real-key", "not-a-real-secret"


@contextmanager
def s3_server(folder):
    """Gives the variables that point a client at it. With all of them set, no client looks for other credentials."""
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = {
        **ports,
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.preStopSeconds": 0,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    server = start(["weed", "server", *(f"-{name}={value}" for name, value in options.items())], folder / "log")
    try:
        server.wait_until(lambda: accepts(ports["s3.port"]))
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        yield {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": endpoint,
        }
    finally:
        server.process.kill()
        server.process.wait()
