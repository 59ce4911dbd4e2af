"""How often a version's intervals or label sets held the truth on its test rows."""

import math

from pydantic import Field

from app.inference.bundle import Bundle
from app.inference.conformal import cover
from app.learning.reports.shapes import Shape
from app.learning.results import Predictions

MEASURED_AT = (0.8, 0.9, 0.95)


class Coverage(Shape):
    asked: float
    measured: float = Field(description="The share of test rows whose label was in its interval or set.")
    std_error: float = Field(description="How far chance alone would move that share, with so many independent rows.")
    mean_size: float = Field(description="An interval's width in the target's units, or the labels in a set.")
    rows: int


def measured_coverage(bundle: Bundle, test: Predictions) -> list[Coverage]:
    """Empty without test rows or out-of-fold predictions."""
    rows, conformal = len(test.y), bundle.conformal
    if not rows or conformal is None:
        return []
    possible = (asked for asked in MEASURED_AT if asked <= conformal.levels[-1])
    covers = {asked: cover(conformal, bundle.task, test.outputs, asked) for asked in possible}
    return [
        Coverage(
            asked=asked,
            measured=float(covered.hold(test.y).mean()),
            std_error=math.sqrt(asked * (1 - asked) / rows),
            mean_size=covered.mean_size(),
            rows=rows,
        )
        for asked, covered in covers.items()
    ]
