"""The summary of tables to stack, from their own summaries and without reading their rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from app.tables.columns import Label
from app.tables.summary import MOST_TOP, ColumnSummary, Frequency


def stack_summaries(tables: Sequence[Sequence[ColumnSummary]]) -> list[ColumnSummary]:
    """`distinct` is the least that there can be, and exact where each table names all its values."""
    by_name = [{column.name: column for column in columns} for columns in tables]
    return [_stacked([columns[name] for columns in by_name]) for name in by_name[0]]


def _stacked(parts: Sequence[ColumnSummary]) -> ColumnSummary:
    filled = [part for part in parts if part.distinct] or parts[:1]
    name, missing, distinct = parts[0].name, sum(part.missing for part in parts), max(p.distinct for p in parts)
    if len({part.type for part in filled}) > 1:  # Only the rows can settle the type, so the job has the last word.
        return replace(filled[0], missing=missing)
    counts: Counter[Label] = Counter()
    for part in filled:
        counts.update({one.value: one.count for one in part.top or ()})
    ends = sorted({end for part in filled for end in (part.min, part.max) if end is not None})
    return ColumnSummary(
        name,
        filled[0].type,
        missing,
        max(distinct, len(counts), len(ends)),
        min=ends[0] if ends else None,
        max=ends[-1] if ends else None,
        top=tuple(Frequency(*pair) for pair in counts.most_common(MOST_TOP)) or None,
        shape=filled[0].shape,
    )
