"""The prediction along one column, with the others as they are."""

import numpy as np

from app.errors import Invalid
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
        raise Invalid.at(error.code, message, column=explainer.names[position], field="what_if.values") from None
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
        return explainer.position(options.column, "what_if.column")
    if options.values:
        message = "`what_if.values` needs `what_if.column`."
        raise Invalid.at("invalid_request", message, field="what_if.column")
    plain = [at for at in range(len(explainer.names)) if at not in case.row.texts]
    return explainer.leading(1, plain or None)[0]


def _typical(case: Case, position: int) -> list[Label | None]:
    """With the row's own value among them, unless it is an unseen category. A text loses one word at a time."""
    if position in case.explainer.images:
        message = "An image has no typical values to try. Name its `what_if.column`, and give images as `values`."
        raise Invalid.at("not_for_images", message, field="what_if.values")
    if wording := case.wordings.get(position):
        return [text or None for text in (wording.text, *(wording.toggled([word]) for word in wording.words[:POINTS]))]
    domain, own = case.explainer.domains[position], case.row.numbers[0, position]
    grid = domain.grid(POINTS)
    if own not in grid and (domain.ordered or not own < 0):
        grid = np.append(grid, own)
    return list(map(case.explainer.inputs[position].show, np.sort(grid) if domain.ordered else grid))
