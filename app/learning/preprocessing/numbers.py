"""Matrix columns for numbers, booleans, dates and the lengths of texts."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from app.arrays import Floats
from app.inference.encoding import DAY_SECONDS, Encoding, Form, Output, Read
from app.learning.options import Impute, Preprocessing
from app.learning.rows import Rows

# Days that training must span. Until a part has come round again it is only elapsed time, and mispredicts what follows.
CALENDAR = {Read.MONTH: 548, Read.DAY: 46, Read.WEEKDAY: 11, Read.HOUR: 1.5}
QUANTILE_KNOTS = 65


def _most_frequent(present: Floats) -> float:
    distinct, counts = np.unique(present, return_counts=True)
    return float(distinct[counts.argmax()])


FILLS: dict[str, Callable[[Floats], float | np.floating]] = {
    "median": np.median,
    "drop_rows": np.median,  # Only fitting drops rows; a prediction still needs a value.
    "mean": np.mean,
    "most_frequent": _most_frequent,
}
SHIFTS_AND_SCALES: dict[str, Callable[[Floats], tuple[np.floating, np.floating]]] = {
    "standard": lambda column: (column.mean(), column.std()),
    "quantile": lambda column: (column.mean(), column.std()),
    "minmax": lambda column: (column.min(), np.ptp(column)),
    "robust": lambda column: (np.median(column), np.ptp(np.quantile(column, [0.25, 0.75]))),
}


def column_of(output: Output, rows: Rows) -> Floats:
    return Encoding.of(len(rows.signature.inputs), [output]).transform(rows.values)[:, 0]


def fences(present: Floats, factor: float) -> tuple[float, float]:
    """Where outliers begin. A column that is mostly one value has none: its rare values are its information."""
    lower, upper = np.quantile(present, [0.25, 0.75]) if len(present) else (0, 0)
    reach = factor * (upper - lower) or np.inf
    return float(lower - reach), float(upper + reach)


def number_outputs(output: Output, rows: Rows, options: Preprocessing) -> Iterator[Output]:
    """The number itself, imputed, clipped and scaled; then whether it was missing."""
    column = column_of(output, rows)
    present = column[~np.isnan(column)]
    gaps = Output(output.source, output.read, output.other, Form.MISSING)
    impute = options.impute or Impute()
    if options.scale and options.scale.method == "quantile" and len(present):
        output = _to_normal(output, present)
        column = column_of(output, rows)
        present = column[~np.isnan(column)]
    if options.outliers and options.outliers.method == "clip":
        low, high = fences(present, options.outliers.factor)
        output = replace(output, low=low, high=high)
    if impute.method != "none":
        fill = FILLS[impute.method](present) if impute.method in FILLS and len(present) else impute.value
        output = replace(output, fill=float(fill))
    yield scaled(output, np.where(np.isnan(column), output.fill, column).clip(output.low, output.high), options)
    if impute.method != "none" and impute.indicators and 0 < len(present) < len(column):
        yield gaps


def scaled(output: Output, column: Floats, options: Preprocessing) -> Output:
    shift, scale = shift_and_scale(column, options)
    return output if (shift, scale) == (0, 1) else replace(output, shift=shift, scale=scale)


def shift_and_scale(column: Floats, options: Preprocessing) -> tuple[float, float]:
    if options.scale is None or options.scale.method == "none" or np.isnan(column).all():
        return 0.0, 1.0
    present = column[~np.isnan(column)]
    shift, scale = SHIFTS_AND_SCALES[options.scale.method](present)
    return float(shift), float(scale) if scale > 0 and np.ptp(present) > 0 else 1.0


def date_outputs(source: int, rows: Rows, options: Preprocessing) -> Iterator[Output]:
    """Elapsed days, and the calendar parts that vary: in order for trees, and one column a value for the rest."""
    seconds = rows.values.numbers[:, source]
    start = float(np.nan_to_num(np.fmin.reduce(seconds)))
    elapsed, *gaps = number_outputs(Output(source), rows, options)
    yield replace(elapsed, shift=start, scale=DAY_SECONDS) if (elapsed.shift, elapsed.scale) == (0, 1) else elapsed
    yield from gaps
    days = (np.fmax.reduce(seconds) - start) / DAY_SECONDS
    for part in (part for part, least in CALENDAR.items() if days >= least):
        column = column_of(Output(source, part), rows)
        distinct = np.unique(column[~np.isnan(column)])
        if len(distinct) < 2:
            continue
        if options.scale is None or options.scale.method == "none" or part is Read.DAY:
            yield next(number_outputs(Output(source, part), rows, options))
        elif len(rows) >= 10 * len(distinct):
            yield from (Output(source, part, form=Form.EQUALS, table=[value]) for value in distinct)


def _to_normal(output: Output, present: Floats) -> Output:
    ordered = np.sort(present)
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, QUANTILE_KNOTS).astype(np.int64)])
    ranks = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / (2 * len(ordered))
    return replace(output, form=Form.INTERPOLATE, table=np.concatenate([knots, ndtri(ranks).clip(-3, 3)]))
