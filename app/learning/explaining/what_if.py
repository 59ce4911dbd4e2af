"""The prediction along one column, with the others as they are."""

import numpy as np

from app.errors import Fault, Invalid
from app.inference.tasks import Classification
from app.learning.explaining.explainer import Case
from app.learning.explaining.shapes import WhatIf
from app.tables.columns import Label

POINTS = 25


def what_if(case: Case) -> WhatIf:
    explainer, options = case.explainer, case.question.what_if
    position = _position(case)
    cells = options.values or _typical(case, position)
    values = case.copies(len(cells))
    try:
        values.numbers[:, position], texts = explainer.inputs[position].read(cells)
    except Invalid as error:
        message = f"`what_if.values` does not suit the column. {error.message}"
        raise Invalid(
            error.code, message, [Fault(message, explainer.names[position], field="what_if.values")]
        ) from None
    if texts is not None:
        values.texts[position] = texts
    outputs = case.predict(values)
    return WhatIf(
        column=explainer.names[position],
        values=cells,
        predictions=case.task.predictions(outputs),
        probabilities=outputs[:, case.output].tolist() if isinstance(case.task, Classification) else None,
    )


def _position(case: Case) -> int:
    explainer, options = case.explainer, case.question.what_if
    if options.column is not None:
        position = explainer.position(options.column, "what_if.column")
    elif options.values:
        raise _refusal("`what_if.values` needs `what_if.column`.", "what_if.column")
    else:
        plain = [at for at in range(len(explainer.names)) if at not in case.row.texts]
        position = explainer.leading(1, plain or None)[0]
    if position in case.row.texts and not options.values:
        raise _refusal(f"{explainer.names[position]!r} is a text, so give the texts to try.", "what_if.values")
    return position


def _typical(case: Case, position: int) -> list[Label | None]:
    """With the row's own value among them, unless it is an unseen category."""
    domain, own = case.explainer.domains[position], case.row.numbers[0, position]
    grid = domain.grid(POINTS)
    if own not in grid and (domain.ordered or not own < 0):
        grid = np.append(grid, own)
    return list(map(case.explainer.inputs[position].show, np.sort(grid) if domain.ordered else grid))


def _refusal(message: str, field: str) -> Invalid:
    return Invalid("invalid_request", message, [Fault(message, field=field)])
