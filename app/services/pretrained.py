"""The text model that the operator's setting names: a folder, or a repository on the Hugging Face Hub."""

import os
from contextlib import suppress
from pathlib import Path

import orjson

from app.errors import Failed
from app.inference.encoder import Encoder, require_extra

WEIGHTS = ("onnx/model.onnx", "model.onnx")
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"
LONGEST_WAIT_SECONDS = 3600


def load_encoder(setting: str) -> Encoder:
    """Only reads: the model is first run in a fit's process, which can be killed."""
    require_extra()
    folder = Path(setting).expanduser()
    is_local = folder.is_dir() or setting.startswith(("/", ".", "~"))
    name, folder = (folder.resolve().name, folder) if is_local else (setting, _from_hub(setting))
    weights = next((folder / file for file in WEIGHTS if (folder / file).is_file()), folder / WEIGHTS[0])
    try:
        pooling = orjson.loads((folder / POOLING).read_bytes()) if (folder / POOLING).exists() else {}
        files = weights.read_bytes(), (folder / TOKENIZER).read_bytes()
    except (OSError, ValueError) as error:
        raise _unavailable(f"needs a readable {TOKENIZER}, and {' or '.join(WEIGHTS)}") from error
    return Encoder(name, *files, "first" if pooling.get("pooling_mode_cls_token") else "mean")


def _from_hub(repository: str) -> Path:
    """The Hub is asked only until its client's cache has the model."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import constants, snapshot_download

    # Users set a huge timeout to mean none, and the client then overflows.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    files = [*WEIGHTS, TOKENIZER, POOLING]
    try:
        with suppress(FileNotFoundError):
            return Path(snapshot_download(repository, allow_patterns=files, local_files_only=True))
        return Path(snapshot_download(repository, allow_patterns=files))
    except Exception as error:
        raise _unavailable(f"could not be downloaded ({type(error).__name__})") from error


def _unavailable(reason: str) -> Failed:
    advice = "An operator can set it to a model on the Hugging Face Hub that the worker can reach, or to a folder."
    return Failed("no_embedding_model", f"The model that FITSERVE_EMBEDDING_MODEL names {reason}. {advice}")
