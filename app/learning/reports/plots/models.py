"""Plots of how a version was fitted, and of what it learned."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from app.learning.reports.plots import canvas
from app.learning.reports.plots.canvas import BLUE, GREY, ORANGE, colour, label, legend, name_ticks, text
from app.learning.reports.version_shapes import Branch, LearningCurve, Report, Surface, SurfaceAxis, ValidationCurve
from app.notices import readable

MOST_TERMS = 20
MOST_PARAMETERS = 8
WIDE_RANGE = 50


def validation_curves(report: Report, axes: Axes) -> None:
    """One above another, a parameter each."""
    curves, figure = report.validation_curves[:MOST_PARAMETERS], axes.figure
    axes.remove()
    for place, curve in enumerate(curves, 1):
        _validation_curve(curve, report.metric, figure.add_subplot(len(curves), 1, place))
    canvas.set_height(figure.axes[0], 1.4 + 3.2 * len(curves))


def _validation_curve(curve: ValidationCurve, metric: str, axes: Axes) -> None:
    values = [point.value for point in curve.points]
    x = [float(value) for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    ordered = len(x) == len(values)
    if not ordered:
        x = [float(at) for at in range(len(values))]
        name_ticks(axes, ["null" if value is None else value for value in values])
    elif min(x) > 0 and max(x) > WIDE_RANGE * min(x):
        canvas.log_x(axes)
    elif all(isinstance(value, int) for value in values):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    scores = [(point.train_mean, point.mean, point.std_error) for point in curve.points]
    _train_and_validation(axes, x, scores, "o-" if ordered else "o")
    if curve.chosen in values:
        axes.axvline(x[values.index(curve.chosen)], linestyle="--", color=GREY, linewidth=1, label="chosen")
    label(axes, "Validation curve", text(curve.parameter, 60), f"{metric}, with one standard error")
    legend(axes)


def learning_curve(curve: LearningCurve, axes: Axes) -> None:
    scores = [(point.train, point.validation, point.std_error) for point in curve.points]
    _train_and_validation(axes, [point.rows for point in curve.points], scores, "o-")
    label(axes, "Learning curve", "Training rows", f"{curve.metric}, with one standard error")
    legend(axes)


def loss_curve(report: Report, axes: Axes) -> None:
    assert report.loss_curve
    checked = "validation score" if report.algorithm == "mlp" else "validation loss"
    curves = {"training loss": (report.loss_curve.train, ORANGE), checked: (report.loss_curve.validation, BLUE)}
    for name, (losses, shade) in curves.items():
        if losses:
            axes.plot(range(1, len(losses) + 1), losses, color=shade, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    label(axes, "Loss curve", "Iteration", "As the estimator measures it")
    legend(axes)


def explained_variance(report: Report, axes: Axes) -> None:
    assert report.components
    shares = report.components.explained_variance
    axes.bar(range(1, len(shares) + 1), shares)
    axes.plot(range(1, len(shares) + 1), np.cumsum(shares), ".-", color=ORANGE, label="in all")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    label(axes, "Explained variance", "Component", "Share of the variance")
    legend(axes)


def coefficients(report: Report, axes: Axes) -> None:
    assert report.coefficients
    several = len(report.coefficients.equations) > 1
    terms = [(equation.label, term) for equation in report.coefficients.equations for term in equation.terms]
    terms = sorted(terms, key=lambda pair: -abs(pair[1].effect))[:MOST_TERMS]
    canvas.set_height(axes, 1.3 + 0.28 * len(terms))
    effects = [term.effect for _, term in terms]
    bars = axes.barh(range(len(terms)), effects, 0.7, color=[BLUE if effect > 0 else ORANGE for effect in effects])
    axes.bar_label(bars, [readable(term.weight) for _, term in terms], padding=3, size=8)
    axes.set_yticks(
        range(len(terms)), [text(term.name) + (f" → {text(of, 12)}" if several else "") for of, term in terms]
    )
    axes.invert_yaxis()
    axes.use_sticky_edges = False
    axes.margins(x=0.2, y=0.02)
    axes.grid(visible=False, axis="y")
    label(axes, "Coefficients", "Bars: effect of one standard deviation. Numbers: weight per unit.")


def surface(report: Report, axes: Axes) -> None:
    assert report.surface
    surface, target = report.surface, text(report.target)
    if len(surface.axes) == 2:
        _map(surface, target, axes)
        return
    (axis,) = surface.axes
    if surface.classes and surface.probabilities:
        for at, (name, curve) in enumerate(zip(surface.classes, surface.probabilities, strict=True)):
            own = np.array(axis.points)[np.array(surface.actual) == at]
            axes.plot(axis.grid, curve, color=colour(at), label=text(name, 18))
            axes.plot(own, np.full(len(own), -0.04 * (at % 10 + 1)), "|", color=colour(at), alpha=0.5)
        axes.set_yticks(np.linspace(0, 1, 6))
    else:
        axes.plot(axis.points, surface.actual, "o", alpha=0.6, markeredgewidth=0, label="training rows")
        axes.plot(axis.grid, surface.predictions, color=ORANGE, label="model")
    _mark(axes, axis)
    label(axes, "Fitted curve", text(axis.column), f"Probability of each {target}" if surface.classes else target)
    legend(axes)


def tree(report: Report, axes: Axes) -> None:
    """From left to right, with a line for each leaf, since conditions are wider than they are tall."""
    assert report.tree
    lines = count()
    labels = [scores.label for scores in report.by_class or ()]
    _, depth = _draw_branch(report.tree.root, 0, lines, labels, axes)
    leaves = next(lines)
    canvas.set_height(axes, 0.7 + 0.55 * leaves, width=2.2 * (depth + 1))
    axes.set(xlim=(-0.5, depth + 0.5), ylim=(leaves - 0.5, -0.5))
    axes.set_axis_off()
    label(axes, "Decision tree")


def _draw_branch(
    branch: Branch, depth: int, lines: Iterator[int], labels: Sequence[object], axes: Axes
) -> tuple[float, int]:
    """Gives the branch's line, and the greatest depth below it."""
    children = [_draw_branch(child, depth + 1, lines, labels, axes) for child in branch.children]
    y = float(np.mean([line for line, _ in children])) if children else next(lines)
    for line, _ in children:
        axes.plot([depth, depth + 0.5, depth + 0.5, depth + 1], [y, y, line, line], color=GREY, linewidth=1)
    answer = readable(float(branch.prediction)) if branch.probability is None else text(branch.prediction, 12)
    sure = "" if branch.probability is None else f" ({branch.probability:.0%})"
    note = f"{text(branch.condition or 'all rows', 30)}\n{answer}{sure} · {branch.share:.0%} of rows"
    edge = colour(labels.index(branch.prediction) if labels else 0)
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": edge, "linewidth": 0.8 if children else 1.8}
    axes.text(depth, y, note + (" …" if branch.cut_short else ""), ha="center", va="center", size=7.5, bbox=box)
    return y, max((deepest for _, deepest in children), default=depth)


def _map(surface: Surface, target: str, axes: Axes) -> None:
    across, up = surface.axes
    predictions = np.reshape(surface.predictions, (len(up.grid), len(across.grid)))
    extent = (across.grid[0], across.grid[-1], up.grid[0], up.grid[-1])
    image = axes.imshow(predictions, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    if surface.classes:
        shades = ListedColormap([colour(at) for at in range(len(surface.classes))])
        image.set(cmap=shades, clim=(-0.5, len(surface.classes) - 0.5), alpha=0.22)
        for at, name in enumerate(surface.classes):
            x, y = np.array([across.points, up.points])[:, np.array(surface.actual) == at]
            axes.plot(x, y, "o", color=colour(at), markeredgecolor="white", markeredgewidth=0.4, label=text(name, 18))
        legend(axes, target)
    else:
        dots = axes.scatter(across.points, up.points, 22, surface.actual, edgecolors="white", linewidths=0.5)
        dots.set_norm(image.norm)
        axes.figure.colorbar(image, label=target)
    _mark(axes, across)
    if up.ticks:
        axes.set_yticks(list(up.ticks.values()), [text(name, 18) for name in up.ticks])
    axes.grid(visible=False)
    label(axes, "Decision boundary" if surface.classes else "Fitted surface", text(across.column), text(up.column))


def _mark(axes: Axes, axis: SurfaceAxis) -> None:
    if axis.ticks:
        name_ticks(axes, axis.ticks, list(axis.ticks.values()))


def _train_and_validation(
    axes: Axes, x: list[float], scores: Sequence[tuple[float | None, float | None, float | None]], style: str
) -> None:
    train, validation, error = np.array(scores, float).T
    axes.plot(x, train, style, color=ORANGE, label="training")
    axes.plot(x, validation, style, color=BLUE, label="validation")
    axes.vlines(x, validation - error, validation + error, color=BLUE, linewidth=1.2)
    shown = np.abs(np.concatenate([train, validation]))
    if np.nanmin(validation) > 0 and np.nanmax(shown) > WIDE_RANGE * np.nanmedian(shown) > 0:
        axes.set_ylim(0, 4 * np.nanmedian(shown))  # One wild candidate would flatten all the others.
