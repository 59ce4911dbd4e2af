"""`fitserve demo`: a first model, made through the API as any client would make it."""

import json
import shlex
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from app.cli.sample import CUSTOMER, sample
from app.services.access import admin_key
from app.settings import Settings

MODEL = "demo"
KEY_DAYS = 7


def show(url: str, settings: Settings) -> None:
    print(f"Starting at {url}. The first start compiles kernels, which can take a minute...", flush=True)
    key_source = "FITSERVE_ADMIN_KEY" if settings.admin_key else str(settings.key_file)
    headers = {"Authorization": f"Bearer {admin_key(settings)}"}
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
            print(_tour(client, url, key_source), flush=True)
    except (httpx.HTTPError, RuntimeError) as error:
        print(f"The demo did not finish: {error}", file=sys.stderr)


def _tour(client: httpx.Client, url: str, key_source: str) -> str:
    while client.get("/readyz").is_error:
        time.sleep(0.1)
    if client.get(f"/models/{MODEL}").status_code == httpx.codes.NOT_FOUND:
        _train(client)
    version = _read(client.get(f"/models/{MODEL}/versions/production"))
    request = {"model": MODEL, "rows": [CUSTOMER]}
    prediction = _read(client.post("/predict", json=request))
    # A key that can do nothing else, since this output may end up in a log.
    expiry = datetime.now(UTC) + timedelta(days=KEY_DAYS)
    wanted = {"name": "demo", "scope": "predict", "models": [MODEL], "expires_at": expiry.isoformat()}
    key = _read(client.post("/keys", json=wanted))["key"]
    link = _read(client.post("/ui/links"))["path"]
    curl = ["curl", f"{url}/predict", "-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return f"""
The model `{MODEL}` tells which made-up customers will leave. Its ROC AUC on test rows is \
{version["metrics"]["test"]["roc_auc"]:.2f}.

Prediction: {json.dumps(prediction)}

Ask for it yourself:

{shlex.join([*curl, "-d", json.dumps(request)])}

Open the console: {url}{link}
The link signs in once, within 15 minutes.

The API is described at {url}/docs. To upload and train, use the admin key in {key_source}.
Ctrl-C stops the server.
"""


def _train(client: httpx.Client) -> None:
    print("Training a first model...", flush=True)
    dataset = _read(client.post("/datasets", files={"file": ("customers.csv", sample())}))
    body = {"dataset": dataset["id"], "target": "left", "model": MODEL, "algorithm": "lightgbm"}
    job = _read(client.post("/train", json=body))
    while job["state"] in ("queued", "running"):
        job = _read(client.get(f"/jobs/{job['id']}", params={"wait": 30}))
    if job["state"] != "succeeded":
        raise RuntimeError(f"its job is {job['state']}. {job['error'] or ''}")


def _read(reply: httpx.Response) -> Any:
    if reply.is_error:
        raise RuntimeError(f"{reply.request.url.path} answered {reply.text}")
    return reply.json()
