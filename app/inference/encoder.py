"""A pretrained model, in ONNX form, that turns a text into a vector."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from app.arrays import Objects
from app.errors import Damaged, Invalid
from app.inference.packing import packable
from app.inference.vectored import Vectored

LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
MOST_TOKENS = 256
# More than the tokens that are read can span, so that a huge text costs no more than a long one.
MOST_CHARS = 32 * MOST_TOKENS
FEW_TEXTS = 8
CHECK_TEXT = "A check of the model: 3 cafés, and one question?"
CHECK_DISTANCE = 0.02  # Far below that between two texts; above what another processor does to a quantised model.


def require_extra() -> None:
    if not all(map(find_spec, LIBRARIES)):
        message = "Text embeddings need the extra `embedding`. An operator can install `fitserve[embedding]`."
        raise Invalid.at("missing_extra", message, field="preprocessing.text")


def work_seconds(texts: Objects) -> float:
    """About how long a small model takes to embed those that lack a vector: the same on any machine."""
    wanted = {text for text in texts.tolist() if type(text) is not Vectored}
    return sum(0.001 + 0.0001 * min(len(text) / 4, MOST_TOKENS) for text in wanted)


@packable
@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """`weights` and `tokenizer` are the model's own files. `check` is its vector for CHECK_TEXT."""

    name: str
    weights: bytes
    tokenizer: bytes
    pooling: Literal["mean", "first"]
    check: bytes = b""

    def with_check(self) -> Self:
        return replace(self, check=self._vector(CHECK_TEXT).tobytes())

    def verify(self) -> None:
        if not np.linalg.norm(self._vector(CHECK_TEXT) - np.frombuffer(self.check, np.float32)) <= CHECK_DISTANCE:
            raise Damaged("check_rows_failed", f"The bundle's text model, {self.name}, no longer gives its own answer.")

    def embedded(self, texts: Objects) -> Objects:
        """The texts, each with its vector. Those that have one keep it, and equal ones are embedded once."""
        cells = texts.tolist()
        made = {cell: cell for cell in cells if type(cell) is Vectored or not cell}
        wanted = [cell for cell in dict.fromkeys(cells) if cell not in made]
        for text, vector in zip(wanted, self._vectors(wanted), strict=True):
            made[text] = Vectored.of(text, vector)
        return np.array([made[cell] for cell in cells], object)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _vectors(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        threads = os.environ.get("OMP_NUM_THREADS", "")  # How `compute` tells a process its share of the cores.
        if len(texts) <= FEW_TEXTS or not threads.isdecimal() or int(threads) < 2:
            return list(map(self._vector, texts))
        first = self._vector(texts[0])  # Which loads the model, once.
        with ThreadPoolExecutor(int(threads)) as pool:
            return [first, *pool.map(self._vector, texts[1:])]

    def _vector(self, text: str) -> NDArray[np.float32]:
        """One text a run: in a batch, padding and a quantised model's ranges would tie it to its neighbours."""
        session, tokenizer, names, output = self._loaded
        tokens = tokenizer.encode(text[:MOST_CHARS])
        ids = np.array([tokens.ids or [0]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [[states]] = session.run([output], {name: inputs[name] for name in names})
        vector = states if states.ndim == 1 else states[0] if self.pooling == "first" else states.mean(axis=0)
        return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str], str]:
        require_extra()
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # With no threads of its own, it keeps to its share of the cores, and has none to lose in a fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for each length of text.
        session = onnxruntime.InferenceSession(self.weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_str(self.tokenizer.decode())
        tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
        outputs = [output.name for output in session.get_outputs()]
        output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        return session, tokenizer.compile(), [item.name for item in session.get_inputs()], output
