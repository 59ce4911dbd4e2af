"""The text model that the operator's setting names: a folder, or a repository on the Hugging Face Hub."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import orjson

from app.errors import Failed
from app.inference.encoder import Encoder, require_extra

WEIGHTS = ("onnx/model.onnx", "model.onnx")
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"


def load_encoder(setting: str) -> Encoder:
    """Only reads: the model is first run in a fit's process, which can be killed."""
    require_extra()
    folder = Path(setting).expanduser()
    is_local = folder.is_dir() or setting.startswith(("/", ".", "~"))
    find: Callable[[str], Path | None] = partial(_in_folder, folder) if is_local else partial(_from_hub, setting)
    weights, tokenizer = next(filter(None, map(find, WEIGHTS)), None), find(TOKENIZER)
    if weights is None or tokenizer is None:
        raise _unavailable(f"needs {TOKENIZER}, and {' or '.join(WEIGHTS)}, but they were not found")
    by_first = (pooling := find(POOLING)) and orjson.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    name = folder.resolve().name if is_local else setting
    return Encoder(name, weights.read_bytes(), tokenizer.read_bytes(), "first" if by_first else "mean")


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _from_hub(repository: str, name: str) -> Path | None:
    """The Hub is asked only for what its client's cache has never been asked for."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    try:
        if cached := try_to_load_from_cache(repository, name):
            return Path(cached) if isinstance(cached, str) else None
        return Path(hf_hub_download(repository, name))
    except EntryNotFoundError:  # Also what it raises with no network.
        return None
    except Exception as error:
        raise _unavailable(f"could not be downloaded ({type(error).__name__})") from error


def _unavailable(reason: str) -> Failed:
    advice = "An operator can set it to a model on the Hugging Face Hub that the worker can reach, or to a folder."
    return Failed("no_embedding_model", f"The model that FITSERVE_EMBEDDING_MODEL names {reason}. {advice}")
