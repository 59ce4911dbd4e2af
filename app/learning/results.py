"""What training leaves behind: a card to list, a bundle to serve, and evidence to report from."""

from dataclasses import dataclass, field
from typing import cast

from pydantic import JsonValue

from app.arrays import Floats, Hashes, Ints
from app.inference.packing import pack, packable, unpack
from app.inference.tasks import TaskName, target_place
from app.learning.metrics import Scores
from app.learning.progress import Trial
from app.learning.reports.shapes import PoolEffect
from app.learning.rows import Rows
from app.notices import Notice
from app.tables.columns import ColumnType, Label

TEST = -1

packable(Trial)


@dataclass(frozen=True)
class VersionMetrics:
    """`baseline` always predicts the training mean or class shares, on the test rows or else the folds'."""

    train: Scores
    cv: Scores
    test: Scores
    baseline: Scores


@dataclass(frozen=True)
class SignatureColumn:
    name: str
    type: ColumnType


@dataclass(frozen=True)
class RowCounts:
    train: int
    test: int
    unlabelled: int


@dataclass(frozen=True)
class Member:
    """A part of a blend, or the simple model that it is compared with. `cv` is in the version's metric."""

    algorithm: str
    params: dict[str, JsonValue]
    preprocessing: dict[str, JsonValue]
    cv: float | None
    weight: float


@dataclass(frozen=True)
class Card:
    """A version as callers see it. `notations` has the inputs' decimal commas and orders of day and month.

    With several targets, each has a card of its own in `targets`, with no signature.
    """

    task: TaskName
    target: str | tuple[str, ...]
    algorithm: str
    params: dict[str, JsonValue]
    preprocessing: dict[str, JsonValue]
    signature: tuple[SignatureColumn, ...]
    classes: tuple[Label, ...] | None
    positive_label: Label | None
    threshold: float | None
    metric: str
    metrics: VersionMetrics
    rows: RowCounts
    notices: tuple[Notice, ...]
    members: tuple[Member, ...] = ()
    best_simple: Member | None = None
    notations: dict[str, str] = field(default_factory=dict)
    self_training: PoolEffect | None = None
    targets: tuple[Card, ...] = ()

    @property
    def target_names(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    def of_target(self, target: str | None) -> Card:
        return (self.targets or (self,))[target_place(self.target_names, target)]


@packable
@dataclass(frozen=True)
class Predictions:
    """Outputs for rows that the predicting fit never saw. `part` is the fold, or TEST; `row` counts in the dataset.

    Rows with the same `group` were kept on one side of the split.
    """

    row: Ints
    part: Ints
    y: Floats
    outputs: Floats
    group: Ints | None = None


@packable
@dataclass(frozen=True)
class FitDetails:
    """What only the fitted estimator knew. Each is empty where the algorithm has no such thing."""

    loss_curve: tuple[float, ...] = ()
    validation_curve: tuple[float, ...] = ()
    out_of_bag_score: float | None = None
    explained_variance: tuple[float, ...] = ()
    components: dict[str, tuple[float, ...]] = field(default_factory=dict)
    class_totals: tuple[tuple[float, float], ...] = ()  # Of a model that counts: each class's rows and features.


@packable
@dataclass(frozen=True)
class Evidence:
    """What later features need once the dataset is gone. It holds training data, so it stays out of exports.

    `fitted_hashes` are the sorted `Values.hashes` of every row fitted on. `fitted` and `held_out` are samples of
    the training and test rows, in the dataset's order; `held_out` has no rows where there was no test split.
    """

    fitted_hashes: Hashes
    cv: Predictions
    test: Predictions
    fitted: Rows
    held_out: Rows
    baseline_output: Floats
    trials: tuple[Trial, ...]
    details: FitDetails

    def to_bytes(self) -> bytes:
        return pack(self)

    @staticmethod
    def from_bytes(data: bytes, target: str | None = None) -> Evidence:
        each = open_evidence(data)
        return each[target_place([one.fitted.task.target.name for one in each], target)]


@packable
@dataclass(frozen=True)
class JointEvidence:
    members: tuple[Evidence, ...]


def open_evidence(data: bytes) -> tuple[Evidence, ...]:
    """Each target's."""
    stored = cast(Evidence | JointEvidence, unpack(data, Evidence, JointEvidence))
    return stored.members if isinstance(stored, JointEvidence) else (stored,)


@dataclass(frozen=True)
class Trained:
    """One new version: its card, and its `Bundle` and `Evidence` as the bytes to store."""

    card: Card
    bundle: bytes
    evidence: bytes
