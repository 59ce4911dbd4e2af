"""How often a version's intervals or label sets held the truth on its test rows."""

import math

from pydantic import Field

from app.inference.bayesian import GroupedLines
from app.inference.bundle import Bundle
from app.inference.conformal import Cover, Intervals, cover
from app.learning.reports.shapes import Shape
from app.learning.results import Evidence

MEASURED_AT = (0.8, 0.9, 0.95)


class Coverage(Shape):
    asked: float
    measured: float = Field(description="The share of test rows whose label was in its interval or set.")
    std_error: float = Field(description="How far chance alone would move that share, with so many independent rows.")
    mean_size: float = Field(description="An interval's width in the target's units, or the labels in a set.")
    rows: int


def measured_coverage(bundle: Bundle, evidence: Evidence) -> list[Coverage]:
    """Empty without test rows, or what intervals are made from. A posterior needs inputs, which only a sample has."""
    y, conformal, held_out = evidence.test.y, bundle.conformal, evidence.held_out
    covers: dict[float, Cover] = {}
    if len(y) and isinstance(bundle.predictor, GroupedLines):
        y = held_out.y
        covers = {asked: Intervals(bundle.predictor.bounds(held_out.values, asked)) for asked in MEASURED_AT}
    elif len(y) and conformal:
        possible = (asked for asked in MEASURED_AT if asked <= conformal.levels[-1])
        covers = {asked: cover(conformal, bundle.task, evidence.test.outputs, asked) for asked in possible}
    return [
        Coverage(
            asked=asked,
            measured=float(covered.hold(y).mean()),
            std_error=math.sqrt(asked * (1 - asked) / len(y)),
            mean_size=covered.mean_size(),
            rows=len(y),
        )
        for asked, covered in covers.items()
    ]
