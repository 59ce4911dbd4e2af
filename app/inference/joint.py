"""A version with several targets: an ordinary bundle for each, over one signature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from app.arrays import Floats
from app.inference.bundle import Bundle
from app.inference.features import Features
from app.inference.histograms import Histograms
from app.inference.packing import fingerprint, packable, unpack
from app.inference.predictors import Finished, Pipeline, Predictor
from app.inference.scorers.base import Matrix
from app.inference.signature import Signature
from app.inference.tasks import MultiOutput, target_place
from app.inference.values import Values


@dataclass(frozen=True)
class SideBySide:
    """Neighbours that share their `Features` compute them once."""

    members: tuple[Predictor, ...]

    def predict(self, values: Values) -> Floats:
        latest: dict[Features, Matrix] = {}
        return np.concatenate([_outputs(member, values, latest) for member in self.members], axis=1)


def _outputs(member: Predictor, values: Values, latest: dict[Features, Matrix]) -> Floats:
    if isinstance(member, Finished):
        return member.finish.apply(_outputs(member.member, values, latest))
    if not isinstance(member, Pipeline):
        return member.predict(values)
    if member.features not in latest:
        latest.clear()  # Or memory would grow with the targets.
        latest[member.features] = member.features.transform(values)
    return member.scorer.score(latest[member.features])


def sharing_features(member: Predictor, known: dict[str, Features]) -> Predictor:
    """With an equal one of the `known` features in place of its own, which otherwise join them."""
    if isinstance(member, Finished):
        return replace(member, member=sharing_features(member.member, known))
    if isinstance(member, Pipeline):
        return replace(member, features=known.setdefault(fingerprint(member.features), member.features))
    return member


@packable
@dataclass(frozen=True)
class JointBundle:
    """`histograms` follow the inputs alone."""

    members: tuple[Bundle, ...]
    histograms: Histograms | None

    @cached_property
    def signature(self) -> Signature:
        return self.members[0].signature

    @cached_property
    def task(self) -> MultiOutput:
        return MultiOutput(tuple(member.task for member in self.members))

    @cached_property
    def predictor(self) -> Predictor:
        return SideBySide(tuple(member.predictor for member in self.members))

    @property
    def check_values(self) -> Values:
        return self.members[0].check_values


type AnyBundle = Bundle | JointBundle


def open_bundle(data: bytes) -> AnyBundle:
    bundle = cast(AnyBundle, unpack(data, Bundle, JointBundle))
    for member in members_of(bundle):
        member.replay()
    return bundle


def members_of(bundle: AnyBundle) -> tuple[Bundle, ...]:
    return bundle.members if isinstance(bundle, JointBundle) else (bundle,)


def member_of(bundle: AnyBundle, target: str | None) -> Bundle:
    members = members_of(bundle)
    return members[target_place([member.task.target.name for member in members], target)]
