"""What every method works with: a version with its sample of training rows, and one row to explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid, suggestion
from app.inference.batches import predict_in_chunks
from app.inference.bundle import Bundle
from app.inference.encoder import work_seconds
from app.inference.signature import Input
from app.inference.tasks import Classification, Task
from app.inference.values import Values
from app.learning.explaining import stand_ins
from app.learning.explaining.exact import Exact, exact_for
from app.learning.explaining.question import Question
from app.learning.explaining.regions import Regions
from app.learning.explaining.stand_ins import Domain
from app.learning.explaining.words import WordIndex, Wording
from app.learning.rows import Rows, sample
from app.tables.columns import ColumnType, Label

MOST_COLUMNS = 2000
MOST_TEXT_CHARS = 20_000
MOST_EMBEDDING_SECONDS = 20
INFLUENCE_PREDICTIONS = 10_000
SAMPLED_PREDICTIONS = 2400
LEAST_BACKGROUND, MOST_BACKGROUND = 4, 128
EVEN_SHARE = 0.1  # Of the weight in a distance, so that no column is quite ignored.


class Explainer:
    """All that it knows is worked out when first needed, and kept."""

    def __init__(self, bundle: Bundle, fitted: Rows) -> None:
        self.bundle = bundle
        self.fitted = fitted
        self.inputs: tuple[Input, ...] = bundle.signature.inputs
        self.names = bundle.signature.names

    def predict(self, values: Values) -> Floats:
        outputs = predict_in_chunks(self.bundle.predictor, values, self.bundle.task.width)
        if not np.isfinite(outputs).all():
            raise Invalid("prediction_out_of_range", "Rows like this one have predictions that are not finite numbers.")
        return outputs

    def position(self, name: str, field: str) -> int:
        if name not in self.names:
            message = f"The model takes no column {name!r}.{suggestion(name, self.names)}"
            raise Invalid.at("unknown_column", message, column=name, field=field)
        return self.names.index(name)

    def require_narrow(self) -> None:
        """For work that varies each column in turn, and so grows with the square of their number."""
        if len(self.names) > MOST_COLUMNS:
            message = f"This needs a model with at most {MOST_COLUMNS:,} columns, and the version takes"
            raise Invalid("too_wide_to_explain", f"{message} {len(self.names):,}. Train on fewer with `features`.")

    @cached_property
    def exact(self) -> Exact | None:
        return exact_for(self.bundle, self.fitted.values)

    @cached_property
    def fitted_outputs(self) -> Floats:
        return self.predict(self.fitted.values)

    @cached_property
    def domains(self) -> list[Domain]:
        return list(map(Domain.of, self.inputs, self.fitted.values.numbers.T, strict=True))

    @cached_property
    def words(self) -> dict[int, WordIndex]:
        signature, texts = self.bundle.signature, self.fitted.values.texts
        return {at: WordIndex(texts[at], self.fitted_outputs) for at in signature.positions(ColumnType.TEXT)}

    @cached_property
    def images(self) -> dict[int, Regions]:
        signature, texts = self.bundle.signature, self.fitted.values.texts
        return {at: Regions(signature.columns[at].shape, texts[at]) for at in signature.positions(ColumnType.IMAGE)}

    @cached_property
    def stand_ins(self) -> Values:
        return stand_ins.stand_ins(self.fitted.values, self.domains, self._by_prediction)

    @cached_property
    def background(self) -> Values:
        """The rows that sampled contributions start from: as many as leave two walks over the columns for each."""
        self.require_narrow()
        count = min(max(SAMPLED_PREDICTIONS // (2 * len(self.names) + 2), LEAST_BACKGROUND), MOST_BACKGROUND)
        return stand_ins.condensed(self.fitted.values, self.domains, self._by_prediction, count)

    @cached_property
    def influence(self) -> Floats:
        """Each column's share of how far the outputs move when columns are shuffled one at a time."""
        self.require_narrow()
        rows = sample(np.arange(len(self.fitted)), max(INFLUENCE_PREDICTIONS // len(self.names), 25), 0)
        values, outputs = self.fitted.values.take(rows), self.fitted_outputs[rows]
        order = np.random.default_rng(0).permutation(len(rows))
        moved = np.array(
            [np.abs(self.predict(shuffled(values, at, order)) - outputs).mean() for at in range(len(self.names))]
        )
        shares: Floats = moved / (moved.sum() or 1.0)
        return shares

    def leading(self, most: int, among: Sequence[int] | None = None) -> list[int]:
        """The positions of the most influential columns."""
        return sorted(range(len(self.names)) if among is None else among, key=lambda at: -self.influence[at])[:most]

    def distances(self, row: Values) -> Floats:
        """To each training row: Gower's distance, with a column weighing about as much as it has influence."""
        numbers, own = self.fitted.values.numbers, row.numbers[0]
        gaps = np.abs(numbers - own) / [domain.spread for domain in self.domains]
        gaps = np.where([domain.ordered for domain in self.domains], gaps / (1 + gaps), gaps > 0)
        gaps = np.where(np.isnan(numbers) | np.isnan(own), np.isnan(numbers) != np.isnan(own), gaps)
        for position, index in (self.words | self.images).items():
            gaps[:, position] = index.distances(row.texts[position][0])
        distances: Floats = gaps @ ((1 - EVEN_SHARE) * self.influence + EVEN_SHARE / len(own))
        return distances

    @cached_property
    def _by_prediction(self) -> Ints:
        return np.lexsort((self.fitted_outputs.max(axis=1), self.fitted_outputs.argmax(axis=1)))


@dataclass(frozen=True)
class Case:
    """One row with its outputs. `task` has the caller's threshold; `output` is the place of the one to explain."""

    explainer: Explainer
    question: Question
    task: Task
    row: Values
    outputs: Floats
    output: int

    def rng(self) -> np.random.Generator:
        """Fresh for each method and row, so that an answer does not depend on what else was asked."""
        return np.random.default_rng(self.question.seed)

    @cached_property
    def wordings(self) -> dict[int, Wording]:
        positions = self.explainer.bundle.signature.positions(ColumnType.TEXT)
        return {position: Wording(self.row.texts[position][0]) for position in positions}

    @cached_property
    def _embedding_seconds(self) -> list[float]:
        return []

    def predict(self, values: Values) -> Floats:
        """For the many rows that are made from this one."""
        for position, texts in self.row.texts.items():
            if len(texts[0]) > MOST_TEXT_CHARS:
                name = self.explainer.names[position]
                message = f"This needs texts of at most {MOST_TEXT_CHARS:,} characters, and {name!r} is longer."
                raise Invalid.at("too_long_to_explain", message, column=name)
        return self.explainer.predict(self._embedded(values) if self.explainer.bundle.signature.encoder else values)

    def _embedded(self, values: Values) -> Values:
        self._embedding_seconds.extend(work_seconds(values.texts[position]) for position in self.wordings)
        if sum(self._embedding_seconds) > MOST_EMBEDDING_SECONDS:
            message = "Too many variants of this text would have to be embedded. Ask for `contributions` or `what_if`."
            raise Invalid.at("too_long_to_explain", message, field="methods")
        return self.explainer.bundle.signature.embedded(values)

    def copies(self, count: int) -> Values:
        return self.row.take(np.zeros(count, np.int64))

    def varied(self, changes: Sequence[Mapping[int, float | str]]) -> Values:
        """A copy of the row for each set of new values by position."""
        values = self.copies(len(changes))
        for number, change in enumerate(changes):
            for position, value in change.items():
                if isinstance(value, str):
                    values.texts[position][number], values.numbers[number, position] = value, len(value) or np.nan
                else:
                    values.numbers[number, position] = value
        return values


def shuffled(values: Values, position: int, order: Ints) -> Values:
    numbers = values.numbers.copy()
    numbers[:, position] = numbers[order, position]
    return Values(numbers, {at: texts[order] if at == position else texts for at, texts in values.texts.items()})


def class_named(task: Task, label: object, field: str) -> int:
    if not isinstance(task, Classification):
        message = f"`{field}` names a class, but the model predicts a value."
        raise Invalid.at("label_not_applicable", message, field=field)
    if (position := task.position_of(label)) is None:
        message = f"`{field}` names {label!r}, but the classes are {', '.join(map(repr, task.classes[:20]))}."
        raise Invalid.at("unknown_label", message, field=field)
    return position


def shown_row(inputs: Sequence[Input], values: Values, row: int) -> dict[str, Label | None]:
    texts = values.texts
    return {
        item.column.name: item.show_text(texts[at][row]) if at in texts else item.show(values.numbers[row, at])
        for at, item in enumerate(inputs)
    }
