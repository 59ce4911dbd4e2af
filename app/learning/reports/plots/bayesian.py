"""Plots of what the Bayesian entries learnt."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from app.learning.reports.plots import canvas
from app.learning.reports.plots.canvas import BLUE, GREY, ORANGE, label, text
from app.learning.reports.version_shapes import Dependency, Report
from app.notices import readable

MOST_PANELS, MOST_GROUPS = 4, 60
MOST_COLUMNS = 40


def groups(report: Report, axes: Axes) -> None:
    """One above another, a varying coefficient each, with groups from the lowest to the highest."""
    assert report.pooling
    pooling, figure = report.pooling, axes.figure
    varying = pooling.population[: min(len(pooling.groups[0].coefficients), MOST_PANELS)]
    axes.remove()
    for place, term in enumerate(varying):
        ranked = sorted((line.coefficients[place] for line in pooling.groups), key=lambda own: own.estimate)
        ranks = np.unique(np.linspace(0, len(ranked) - 1, MOST_GROUPS).round().astype(int))
        means, lows, highs = np.array([(ranked[at].estimate, *ranked[at].interval) for at in ranks]).T
        panel = figure.add_subplot(len(varying), 1, place + 1)
        panel.vlines(ranks + 1, lows, highs, color=BLUE, linewidth=1, alpha=0.6)
        panel.plot(ranks + 1, means, ".", color=BLUE, label="group")
        panel.axhline(term.estimate, color=ORANGE, label="population")
        label(panel, text(term.name, 60), f"{text(pooling.group)}, by rank", "With 95% intervals")
        canvas.legend(panel)
    canvas.set_height(figure.axes[0], 1 + 2.4 * len(varying))


def network(report: Report, axes: Axes) -> None:
    """An outline, with each column under its parent. Of many columns, those nearest the root."""
    assert report.network
    below: dict[str, list[Dependency]] = defaultdict(list)
    for edge in report.network.edges:
        below[edge.parent].append(edge)
    shown = [report.network.root]
    for name in shown:
        below[name] = below[name][: MOST_COLUMNS - len(shown)]
        shown += [edge.child for edge in below[name] if edge.child not in shown]
    waiting, line, deepest = [(shown[0], "", 0, 0)], 0, 0
    while waiting and line < MOST_COLUMNS:
        name, strength, depth, parent_line = waiting.pop()
        if depth:
            axes.plot([depth - 0.8, depth - 0.8, depth - 0.1], [parent_line + 0.4, line, line], color=GREY, linewidth=1)
        axes.text(depth, line, text(name) + strength, va="center", size=8.5)
        waiting += [(edge.child, f"  ({readable(edge.information)})", depth + 1, line) for edge in below[name][::-1]]
        line, deepest = line + 1, max(deepest, depth)
    canvas.set_height(axes, 0.9 + 0.26 * line)
    axes.set(xlim=(-0.2, 1.6 * deepest + 8), ylim=(line - 0.5, -0.5))
    axes.set_axis_off()
    label(axes, "Each column under its parent (shared information, in nats)")
