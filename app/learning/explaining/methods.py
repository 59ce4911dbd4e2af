"""Every method by name, and the one function that explains rows with them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from app.arrays import Floats
from app.errors import Invalid, TooLarge
from app.inference.tasks import Classification, Task
from app.inference.values import Values
from app.learning.explaining.contributions import contributions
from app.learning.explaining.counterfactual import counterfactual
from app.learning.explaining.explainer import Case, Explainer, class_named
from app.learning.explaining.question import MethodName, Question
from app.learning.explaining.rule import rule
from app.learning.explaining.shapes import Explanation
from app.learning.explaining.similar import similar
from app.learning.explaining.surrogate import surrogate
from app.learning.explaining.what_if import what_if
from app.limits import Limits

PACE_SECONDS = 0.5


@dataclass(frozen=True)
class Method:
    """`run` gives fields of an `Explanation`, or the one that has the method's name."""

    run: Callable[[Case], object]
    shows_training_rows: bool = False
    takes_images: bool = True


METHODS: dict[MethodName, Method] = {
    "contributions": Method(contributions),
    "surrogate": Method(surrogate, takes_images=False),
    "rule": Method(rule, takes_images=False),
    "counterfactual": Method(counterfactual, takes_images=False),
    "what_if": Method(what_if),
    "similar": Method(similar, shows_training_rows=True),
}


def explain(
    explainer: Explainer, question: Question, task: Task, values: Values, outputs: Floats, limits: Limits
) -> list[Explanation]:
    for name in question.methods:
        if explainer.images and not METHODS[name].takes_images:
            message = f"`{name}` does not apply to a model that takes images. Ask for `contributions` or `similar`."
            raise Invalid.at("not_for_images", message, field="methods")
    places = _explained_outputs(task, question, outputs)
    return [
        _explain(Case(explainer, question, task, values.take(slice(row, row + 1)), outputs[row], places[row]))
        for row in _in_time(len(values), limits)
    ]


def _explain(case: Case) -> Explanation:
    fields: dict[str, object] = (
        {"label": case.task.classes[case.output]} if isinstance(case.task, Classification) else {}
    )
    for name in dict.fromkeys(case.question.methods):
        result = METHODS[name].run(case)
        fields |= result if isinstance(result, dict) else {name: result}
    return Explanation.model_validate(fields)


def _explained_outputs(task: Task, question: Question, outputs: Floats) -> list[int]:
    if question.label is not None:
        return [class_named(task, question.label, "label")] * len(outputs)
    if not isinstance(task, Classification):
        return [0] * len(outputs)
    return task.decide(outputs).tolist() if task.positive is None else [task.positive] * len(outputs)


def _in_time(rows: int, limits: Limits) -> Iterator[int]:
    """Row numbers, until the pace shows that they will not all fit. The first row also prepares, so is not timed."""
    yield from range(min(rows, 1))
    started = time.process_time()
    for row in range(1, rows):
        used = time.process_time() - started
        if used > PACE_SECONDS and rows > (fitting := 1 + int(limits.max_explain_seconds * (row - 1) / used)):
            message = f"Explaining {rows:,} rows would take too many seconds. Send about {fitting * 3 // 4 or 1:,}"
            raise TooLarge("too_many_rows", f"{message} at a time. {limits.describe('max_explain_seconds')}")
        yield row
