"""Plots of an exploration."""

from collections import Counter
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from app.learning.exploring.shapes import Charted, MapPoints
from app.learning.reports.plots.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    colour,
    label,
    legend,
    log_x,
    set_height,
    text,
)
from app.tables.columns import Label

MOST_BARS = 15
OTHERS = "#c3ccd4"
MARKERS = "os^Dv"


def by_k(found: Charted, axes: Axes) -> None:
    assert found.by_k
    panels = {
        "Error (inertia)": ["inertia"],
        "Silhouette": ["silhouette"],
        "BIC": ["bic"],
        f"Agreement with {text(found.against, 14)}": ["adjusted_rand", "rand"],
    }
    panels = {
        title: names for title, names in panels.items() if any(getattr(at, names[0]) is not None for at in found.by_k)
    }
    set_height(axes, 3.4, width=3.4 * len(panels))
    figure = axes.figure
    axes.remove()
    for place, (title, names) in enumerate(panels.items(), 1):
        panel = figure.add_subplot(1, len(panels), place)
        for name in names:
            values = np.array([getattr(at, name) for at in found.by_k], float)
            panel.plot([at.k for at in found.by_k], values, "o-", label=name.replace("_", " ").replace("rand", "Rand"))
        panel.axvline(found.k or 0, color=GREY, linestyle="--", linewidth=1)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        label(panel, title, f"Clusters ({found.k} chosen)")
        if len(names) > 1:
            panel.legend()


def points(found: Charted, axes: Axes) -> None:
    shown = found.charts.points
    assert shown
    size = 6 if len(shown.rows) < 100 else 4 if len(shown.rows) < 1000 else 3
    values = {value for value in shown.colours or () if value is not None}
    if (
        found.clusters is None
        and len(values) > len(PALETTE)
        and all(isinstance(value, int | float) for value in values)
    ):
        dots = axes.scatter(shown.x, shown.y, size**2, np.array(shown.colours, float), linewidths=0, plotnonfinite=True)
        dots.set_cmap(dots.get_cmap().with_extremes(bad=OTHERS))
        axes.figure.colorbar(dots, label=text(shown.colour_by))
    else:
        _in_groups(shown, size, len(values) if found.clusters else len(PALETTE) - 1, axes)
    is_own = found.trustworthiness is not None
    names = ["Axis 1", "Axis 2"] if is_own and not found.components else ["Component 1", "Component 2"]
    for at, component in enumerate((found.components or ())[:2]):
        names[at] += f" ({component.explained_variance:.0%} of the variance)"
    rows = f"{len(shown.rows):,} of {found.rows:,}" if len(shown.rows) < found.rows else f"{found.rows:,}"
    label(axes, f"{rows} rows, by {found.method if is_own else 'principal components'}", *names)


def _in_groups(shown: MapPoints, size: float, most: int, axes: Axes) -> None:
    x, y, colours = np.array(shown.x), np.array(shown.y), shown.colours or [None] * len(shown.x)
    commonest = [value for value, _ in Counter(colours).most_common() if value is not None][:most]
    named: list[Label] = sorted(commonest, key=lambda value: (isinstance(value, str), value))
    groups = np.array([named.index(value) if value in named else -1 for value in colours])
    dots = partial(axes.plot, linestyle="", markersize=size, markeredgewidth=0, alpha=0.75)
    if (rest := groups < 0).any():
        dots(x[rest], y[rest], marker="o", color=OTHERS if named else BLUE, label="(others)")
    for at, value in enumerate(named):
        marker = MARKERS[at // len(PALETTE) % len(MARKERS)]
        dots(x[groups == at], y[groups == at], marker=marker, color=colour(at), label=text(value, 18))
    if 0 < len(named) <= 2 * len(PALETTE):
        legend(axes, text(shown.colour_by, 18))


def distances(found: Charted, axes: Axes) -> None:
    assert found.charts.distances
    matrix, clusters = np.array(found.charts.distances.matrix), np.array(found.charts.distances.clusters)
    low, high = np.quantile(matrix[~np.eye(len(matrix), dtype=bool)], [0.02, 0.98])
    image = axes.imshow(matrix, cmap="Blues_r", vmin=low, vmax=high, interpolation="none")
    axes.figure.colorbar(image, label="Distance (dark is near)")
    names, starts, sizes = np.unique(clusters, return_index=True, return_counts=True)
    for edge in starts[1:] - 0.5:
        axes.axhline(edge, color=ORANGE, linewidth=0.6)
        axes.axvline(edge, color=ORANGE, linewidth=0.6)
    roomy = sizes >= len(matrix) / 30
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks((starts + sizes / 2 - 0.5)[roomy], list(map(str, names[roomy])))
    axes.grid(visible=False)
    label(axes, f"Distances between {len(matrix)} rows, sorted by cluster", "Cluster", "Cluster")


def dendrogram(found: Charted, axes: Axes) -> None:
    tree = found.charts.tree
    assert tree
    axes.plot(np.transpose(tree.x), np.transpose(tree.heights), color=BLUE, linewidth=1.2)
    if tree.cut is not None:
        axes.axhline(tree.cut, color=ORANGE, linestyle="--", linewidth=1)
    axes.set_xticks(range(len(tree.leaf_rows)), [f"{rows:,}" for rows in tree.leaf_rows], rotation=90, size=8)
    axes.set_ylim(bottom=0)
    axes.grid(visible=False, axis="x")
    label(axes, f"The last merges, cut into {found.k}", "Rows in each branch", "Distance at which they merge")


def variance(found: Charted, axes: Axes) -> None:
    shares = [component.explained_variance for component in found.components or ()]
    places = range(1, len(shares) + 1)
    axes.bar(places, shares, label="Each")
    axes.plot(places, np.cumsum(shares), "o-", color=ORANGE, label="Together")
    axes.set_xticks(places)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(axes)
    label(axes, "Explained variance", "Component")


def scores(found: Charted, axes: Axes) -> None:
    assert found.charts.scores
    ranks, values = np.transpose(found.charts.scores)
    axes.plot(ranks, values, "o-", markersize=3, linewidth=1, label="Score")
    axes.axhline(found.threshold or 0, color=ORANGE, linestyle="--", linewidth=1, label="Threshold")
    log_x(axes)
    legend(axes)
    label(axes, f"Rows above the threshold: {found.outlier_count:,}", "Rank, oddest first", "Outlier score")


def rules(found: Charted, axes: Axes) -> None:
    support, confidence, lift = np.transpose(
        [(rule.support, rule.confidence, rule.lift) for rule in (found.rules or ())[::-1]]
    )
    axes.figure.colorbar(axes.scatter(support, confidence, 26, lift, edgecolors=INK, linewidths=0.2), label="Lift")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    label(axes, "Rules", "Support", "Confidence")


def itemsets(found: Charted, axes: Axes) -> None:
    listed = found.itemsets or []
    shown = ([itemset for itemset in listed if len(itemset.items) > 1] or listed)[:MOST_BARS]
    axes.barh(range(len(shown)), [itemset.support for itemset in shown])
    axes.set_yticks(range(len(shown)), [text(", ".join(itemset.items), 48) for itemset in shown], size=8.5)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="y")
    label(axes, "Commonest together" if len(shown[0].items) > 1 else "Commonest items", "Support")
