"""`POST /explain`: a prediction whose reply also says why. It is always made in a helper process."""

from functools import lru_cache
from typing import ClassVar

from app.inference.signature import Signature
from app.inference.tasks import refuse_for
from app.learning.explaining.explainer import Explainer
from app.learning.explaining.methods import METHODS, explain
from app.learning.results import Evidence
from app.limits import Limits
from app.schemas.explanations import ExplainFileOptions, ExplainRequest
from app.schemas.keys import Scope
from app.schemas.predictions import PredictOptions
from app.services.access import Caller
from app.services.answers import Answer
from app.services.context import Context
from app.services.loaded import Loaded
from app.services.protocols.exchange import Address, Exchange, Reply, dumps
from app.services.protocols.native import FileExchange, JsonExchange
from app.services.raw_rows import Rows
from app.services.snapshot import VersionRef
from app.storage import Storage


class _JsonQuestion(JsonExchange):
    shape: ClassVar[type[ExplainRequest]] = ExplainRequest
    options: ExplainRequest


class _FileQuestion(FileExchange):
    shape: ClassVar[type[ExplainFileOptions]] = ExplainFileOptions
    options: ExplainFileOptions


class ExplainExchange(Exchange):
    """Reads as `/predict` does, and adds to its JSON reply."""

    needs_helper = True
    is_traffic = False

    def __init__(self, context: Context, caller: Caller, query: dict[str, str], is_file: bool) -> None:
        self._native = _FileQuestion(query, None) if is_file else _JsonQuestion(query, None)
        self._loaded, self._storage, self._limits = context.loaded, context.storage, context.limits
        self._caller = caller

    def likely_address(self, head: bytes, tail: bytes) -> Address | None:
        return self._native.likely_address(head, tail)

    def address(self, body: bytes) -> Address:
        address = self._native.address(body)
        for name in self._native.options.methods:
            if METHODS[name].shows_training_rows:
                self._caller.require(Scope.READ, f"The method `{name}` shows training rows, so it")
        return address

    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, PredictOptions]:
        return self._native.read(body, signature, limits)

    def write(self, rows: Rows, answer: Answer) -> Reply:
        question = self._native.options
        explainer = explainer_of(self._loaded, self._storage, answer.ref, question.target)
        part = answer.part(question.target)
        made = explain(explainer, question, part.task, answer.values, part.outputs, self._limits)
        explanations = [explanation.model_dump(exclude_unset=True) for explanation in made]
        return Reply(dumps(self._native.fields(rows, answer) | {"explanations": explanations}))


@lru_cache(maxsize=4)
def explainer_of(loaded: Loaded, storage: Storage, ref: VersionRef, target: str | None) -> Explainer:
    bundle = loaded.bundle(ref, target)
    refuse_for(bundle.task.name, "Explaining by column")
    return Explainer(bundle, Evidence.from_bytes(storage.read(ref.evidence_key), target).fitted)
