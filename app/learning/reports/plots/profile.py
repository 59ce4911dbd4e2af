"""Plots of a dataset's profile."""

import numpy as np
from matplotlib.axes import Axes

from app.learning.reports.plots.canvas import INK, colour, label, legend, name_ticks, set_height, text
from app.notices import readable
from app.tables.columns import ColumnType
from app.tables.profile import ColumnProfile, Profile

MOST_COLUMNS = 30


def histogram(profile: Profile, column: ColumnProfile, axes: Axes) -> None:
    counts = column.histogram.counts
    axes.bar(range(len(counts)), counts, 0.96 if column.histogram.edges else 0.8)
    _mark_bins(column, axes)
    label(axes, f"Histogram of {text(column.name)}", _axis_name(column), f"Rows, of {profile.rows:,}")


def against_target(profile: Profile, column: ColumnProfile, axes: Axes) -> None:
    assert column.against_target
    against, counts, target = column.against_target, np.array(column.histogram.counts), text(profile.target)
    if profile.classes is None:
        means = np.array(against.means, float)
        axes.plot(means, "-" if column.histogram.edges else "", linewidth=1.2 if column.histogram.edges else 0)
        axes.scatter(range(len(counts)), means, 12 + 160 * np.sqrt(counts / counts.max(initial=1)))
        up = f"Mean {target} (larger dots have more rows)"
    else:
        rows = [row or [0] * len(profile.classes) for row in against.shares or ()]
        shares = np.reshape(rows, (len(counts), len(profile.classes))).T
        for at, (name, share, top) in enumerate(zip(profile.classes, shares, shares.cumsum(axis=0), strict=True)):
            axes.bar(range(len(counts)), share, 0.9, top - share, color=colour(at), label=text(_value(name), 18))
        legend(axes, target)
        up = "Share of rows"
    _mark_bins(column, axes)
    label(axes, f"{text(target, 24)} by {text(column.name, 24)}", _axis_name(column), up)


def correlations(profile: Profile, axes: Axes) -> None:
    """Of many columns, those with the strongest correlations."""
    matrix = np.array(profile.correlations.matrix, float)
    strongest = np.abs(np.nan_to_num(matrix) * (1 - np.eye(len(matrix)))).max(axis=1)
    kept = np.sort(np.argsort(-strongest, kind="stable")[:MOST_COLUMNS])
    matrix, names = matrix[np.ix_(kept, kept)], [profile.correlations.columns[at] for at in kept]
    size = max(4.6, 1.8 + 0.3 * len(kept))
    set_height(axes, size, width=size + 1.4)
    mesh = axes.pcolormesh(range(len(kept)), range(len(kept)), matrix, cmap="RdBu", vmin=-1, vmax=1)
    for (y, x), value in np.ndenumerate(matrix if len(kept) <= 12 else np.empty((0, 0))):
        note = "" if np.isnan(value) else f"{value:.2f}"
        axes.text(x, y, note, ha="center", va="center", size=7, color="white" if abs(value) > 0.6 else INK)
    axes.figure.colorbar(mesh, label="Pearson's r")
    name_ticks(axes, names)
    axes.set_yticks(range(len(kept)), [text(name, 18) for name in names])
    axes.invert_yaxis()
    axes.grid(visible=False)
    label(axes, "Correlations")


def _mark_bins(column: ColumnProfile, axes: Axes) -> None:
    edges = column.histogram.edges
    if edges:
        name_ticks(axes, map(_value, edges[::4]), [at - 0.5 for at in range(0, len(edges), 4)])
    else:
        name_ticks(axes, map(_value, column.histogram.values or ()))
    axes.grid(visible=False, axis="x")


def _value(value: object) -> object:
    return "(others)" if value is None else readable(value) if isinstance(value, float) else value


def _axis_name(column: ColumnProfile) -> str:
    name = {ColumnType.TEXT: "Length of ", ColumnType.IMAGE: "Brightness of "}.get(column.type, "") + text(column.name)
    return f"{name} ({column.missing:,} missing)" if column.missing else name
