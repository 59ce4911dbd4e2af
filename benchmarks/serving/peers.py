"""The other servers, each at its best: one worker, uvloop and httptools, no access log and no telemetry."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import orjson

from benchmarks.environments import environment
from benchmarks.service import PROGRAMS, free_port
from benchmarks.serving.interfaces import OIP, Interface, split_body
from benchmarks.serving.load import Call

HOSTED = Path(__file__).with_name("hosted")
HOST = "127.0.0.1"
QUIET = {
    "DO_NOT_TRACK": "true",
    "BENTOML_DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "OMP_NUM_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
    "UVICORN_ACCESS_LOG": "false",
}
Launch = tuple[list[object], dict[str, str]]


@dataclass(frozen=True)
class Peer:
    """`prepare` gets a folder that holds model.joblib, a port and whether to batch; gives a command and variables."""

    name: str
    prepare: Callable[[Path, int, bool], Launch]
    interface: Interface
    batching: tuple[bool, ...] = (False,)


def _programs(name: str, *packages: str, python: str = sys.executable) -> Path:
    same = [f"{library}=={version(library)}" for library in ("scikit-learn", "lightgbm")]
    return environment(name, [name, *packages, *same, "pandas", "uvloop", "httptools"], python=python)


def _fastapi(folder: Path, port: int, batching: bool) -> Launch:
    shutil.copy(HOSTED / "plain_fastapi.py", folder)
    return [PROGRAMS / "uvicorn", "plain_fastapi:app", "--host", HOST, "--port", port, "--no-access-log"], QUIET


def _mlserver(folder: Path, port: int, batching: bool) -> Launch:
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    (folder / "settings.json").write_text(json.dumps({"host": HOST, "parallel_workers": 0, "debug": False, **ports}))
    model = {"name": "model", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    model |= {"max_batch_size": 32, "max_batch_time": 0.005} if batching else {}
    (folder / "model-settings.json").write_text(json.dumps(model))
    programs = _programs("mlserver", "mlserver-sklearn", "pandas<3", python="python3.12")  # The newest that it takes.
    return [programs / "mlserver", "start", folder], QUIET


def _bentoml(folder: Path, port: int, batching: bool) -> Launch:
    shutil.copy(HOSTED / "bento.py", folder)
    variables = {"BATCHING": "on" * batching, "BENTOML_HOME": str(folder / "home")}
    return [_programs("bentoml") / "bentoml", "serve", "bento:Model", "--host", HOST, "--port", port], QUIET | variables


def _mlflow(folder: Path, port: int, batching: bool) -> Launch:
    """The command that `mlflow models serve` runs, without its idle parent process."""
    programs = _programs("mlflow")
    subprocess.run([programs / "python", HOSTED / "save_for_mlflow.py"], cwd=folder, env=QUIET, check=True)
    command = [programs / "uvicorn", "mlflow.pyfunc.scoring_server.app:app", "--host", HOST, "--port", port]
    return [*command, "--no-access-log"], QUIET | {"__pyfunc_model_path__": str(folder / "saved")}


def _rows_call(model: str, rows: list[dict]) -> Call:
    return Call("/predict", orjson.dumps({"rows": rows}))


PEERS = (
    Peer("FastAPI + scikit-learn", _fastapi, Interface(_rows_call)),
    Peer("MLServer", _mlserver, OIP, (False, True)),
    Peer("BentoML", _bentoml, Interface(_rows_call, lambda reply: reply.json()), (False, True)),
    Peer("MLflow", _mlflow, Interface(lambda model, rows: Call("/invocations", split_body(rows)))),
)
