"""Plots of what a version's columns do."""

import math
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from app.learning.explaining.shapes import Effect, Effects, Importance
from app.learning.reports.plots import canvas
from app.learning.reports.plots.canvas import GREY, colour, label, legend, name_ticks, text

MOST_BARS = 25
PANELS_ACROSS = 3


def importance(measured: Importance, axes: Axes) -> None:
    shown = measured.importance[:MOST_BARS][::-1]
    canvas.set_height(axes, 1.3 + 0.28 * len(shown))
    losses, deviations = [item.importance or 0 for item in shown], [item.std or 0 for item in shown]
    axes.barh(range(len(shown)), losses, xerr=deviations, ecolor=GREY)
    axes.set_yticks(range(len(shown)), [text(item.column) for item in shown])
    axes.grid(axis="y", visible=False)
    label(axes, "Permutation importance", f"How much worse {measured.metric} gets, on {measured.scored_on} rows")


def effects(measured: Effects, axes: Axes) -> None:
    figure, count = axes.figure, len(measured.effects)
    if not count:
        axes.set_axis_off()
        label(axes, "The model takes only texts or images, which have no effect curve")
        return
    across = min(count, PANELS_ACROSS)
    down = math.ceil(count / across)
    canvas.set_height(axes, 1 + 2.8 * down, 3.4 + 3.4 * across)
    axes.remove()
    mpl.rc("date", converter="concise")
    for place, effect in enumerate(measured.effects):
        panel = figure.add_subplot(down, across, place + 1, sharey=figure.axes[0] if place else None)
        _effect(effect, panel)
        if place % across == 0:
            panel.set_ylabel("Probability" if measured.scale == "probability" else text(measured.target))
        if place == across - 1 and measured.scale == "probability":
            legend(panel, text(measured.target))
    figure.suptitle(
        "Partial dependence (solid) and accumulated local effects (dashed)", x=0.01, ha="left", weight="bold"
    )


def _effect(effect: Effect, axes: Axes) -> None:
    ordered = effect.curves[0].ale is not None
    x = _along(effect) if ordered else np.arange(len(effect.values))
    if not ordered:
        name_ticks(axes, effect.values)
        axes.set_xlim(-0.5, max(len(x), 1) - 0.5)
    elif x.dtype == np.float64:
        axes.locator_params("x", nbins=4, integer=bool((x == x.round()).all()))
    for place, curve in enumerate(effect.curves):
        axes.plot(x, curve.partial_dependence, "-" if ordered else "o", color=colour(place), label=text(curve.label))
        if curve.ale is not None:  # It has no level of its own, so it is drawn at the other curve's.
            level = np.mean(curve.partial_dependence) - np.mean(curve.ale)
            axes.plot(x, np.add(curve.ale, level), "--", color=colour(place), linewidth=1.2)
    axes.set_xlabel(text(effect.column))


def _along(effect: Effect) -> NDArray[Any]:
    """Ordered values are numbers, or dates as text."""
    if isinstance(effect.values[0], str):
        return np.array([str(value).removesuffix("Z") for value in effect.values], "datetime64[us]")
    return np.array(effect.values, np.float64)
