"""Looking inside a predictor that is one pipeline."""

from dataclasses import dataclass, replace

from app.arrays import Floats
from app.inference.encoding import Encoding, Output
from app.inference.features import Block, Features
from app.inference.predictors import Finish, Finished, Pipeline, Predictor, TargetUnits
from app.inference.scorers.base import Scorer
from app.inference.signature import Signature
from app.inference.steps import Selection


@dataclass(frozen=True)
class Anatomy:
    """`finishes` are in the order that they apply."""

    features: Features
    scorer: Scorer
    finishes: tuple[Finish, ...] = ()

    @property
    def units(self) -> TargetUnits:
        return next((finish for finish in self.finishes if isinstance(finish, TargetUnits)), TargetUnits())

    def finished(self, outputs: Floats) -> Floats:
        for finish in self.finishes:
            outputs = finish.apply(outputs)
        return outputs


def anatomy_of(predictor: Predictor) -> Anatomy | None:
    if isinstance(predictor, Finished):
        inner = anatomy_of(predictor.member)
        return inner and replace(inner, finishes=(*inner.finishes, predictor.finish))
    return Anatomy(predictor.features, predictor.scorer) if isinstance(predictor, Pipeline) else None


def origins(block: Block, signature: Signature) -> list[Output | None]:
    """For each matrix column, how it was encoded; None where it is not simply one encoded input."""
    if isinstance(block, Encoding):
        return list(block.columns())
    if not isinstance(block, Features) or not all(isinstance(step, Selection) for step in block.steps):
        return [None] * len(block.names(signature))
    found = [origin for part in block.blocks for origin in origins(part, signature)]
    for step in block.steps:
        assert isinstance(step, Selection)
        found = [found[column] for column in step.columns]
    return found
