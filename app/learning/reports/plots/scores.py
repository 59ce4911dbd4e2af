"""Plots of a scorecard, for versions and evaluations alike."""

import numpy as np
from matplotlib.axes import Axes

from app.learning.reports.plots.canvas import BLUE, GREY, INK, label, legend, name_ticks, set_height, text
from app.learning.reports.shapes import Evaluation, Scorecard

MOST_CLASSES = 30
MOST_GROUPS = 40


def confusion_matrix(card: Scorecard, axes: Axes) -> None:
    assert card.confusion_matrix
    matrix = card.confusion_matrix
    counts = np.array(matrix.counts + ([matrix.unknown] if matrix.unknown else []))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = (np.sort(np.argsort(-counts.sum(axis=1)[:size])[:MOST_CLASSES]) for size in counts.shape)
    names = [*matrix.labels, "(unknown)"]
    size = max(4.6, 0.3 * len(rows))
    set_height(axes, size, width=size + 1)
    axes.pcolormesh(range(len(columns)), range(len(rows)), shares[np.ix_(rows, columns)], cmap="Blues", vmin=0, vmax=1)
    for (y, x), count in np.ndenumerate(counts[np.ix_(rows, columns)]):
        share, roomy = shares[rows[y], columns[x]], len(rows) <= 6
        note = f"{count:,}\n{share:.1%}" if roomy else str(count or "")
        axes.text(x, y, note, ha="center", va="center", size=10 if roomy else 7, color="white" if share > 0.55 else INK)
    name_ticks(axes, [names[at] for at in columns])
    axes.set_yticks(range(len(rows)), [text(names[at], 18) for at in rows])
    axes.invert_yaxis()
    axes.grid(visible=False)
    title = "Confusion matrix" + (f", {MOST_CLASSES} commonest classes" if len(counts) > MOST_CLASSES else "")
    label(axes, title, "Predicted", "Actual")


def roc(card: Scorecard, axes: Axes) -> None:
    for curve in card.curves.roc:
        axes.plot(curve.false_positive_rate, curve.true_positive_rate, label=_with_area(card, curve.label, "roc_auc"))
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="chance")
    label(axes, "ROC curve", "False positive rate", "True positive rate")
    legend(axes, "Area")


def precision_recall(card: Scorecard, axes: Axes) -> None:
    for curve in card.curves.precision_recall:
        x, y = [0, *curve.recall], [curve.precision[0], *curve.precision]
        axes.step(x, y, where="pre", label=_with_area(card, curve.label, "pr_auc"))
    if card.positive_label is not None:
        axes.axhline(card.baseline["pr_auc"] or 0, linestyle="--", color=GREY, linewidth=1, label="chance")
    axes.set_ylim(-0.03, 1.03)
    label(axes, "Precision and recall", "Recall", "Precision")
    legend(axes, "Average precision")


def threshold(card: Scorecard, axes: Axes) -> None:
    assert card.curves.threshold
    curve = card.curves.threshold
    for name in ("precision", "recall", "f1", "flagged_share"):
        axes.plot(curve.threshold, np.array(getattr(curve, name), float), label=name.replace("_", " "))
    axes.axvline(curve.chosen, linestyle="--", color=GREY, linewidth=1, label=f"in use: {curve.chosen:.3g}")
    label(axes, "Choosing a threshold", f"Flag as {text(card.positive_label)} above this probability", "Score")
    legend(axes)


def calibration(card: Scorecard, axes: Axes) -> None:
    assert card.curves.calibration
    curve = card.curves.calibration
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="perfect")
    axes.plot(curve.predicted, curve.observed, linewidth=1.2, label="model")
    axes.scatter(curve.predicted, curve.observed, 12 + 160 * np.sqrt(np.array(curve.rows) / max(curve.rows)), BLUE)
    of = "the predicted class" if card.positive_label is None else text(card.positive_label)
    label(axes, "Calibration", f"Probability of {of} (larger dots have more rows)", "Share of rows where it was so")
    legend(axes)


def predicted_vs_actual(card: Scorecard, axes: Axes) -> None:
    assert card.curves.residuals
    rows = card.curves.residuals
    ends = [min(*rows.actual, *rows.predicted), max(*rows.actual, *rows.predicted)]
    axes.plot(ends, ends, "--", color=GREY, linewidth=1)
    _dots(axes, rows.actual, rows.predicted)
    label(axes, "Predicted against actual", f"Actual {text(card.target)}", f"Predicted {text(card.target)}")


def residuals(card: Scorecard, axes: Axes) -> None:
    assert card.curves.residuals
    axes.axhline(0, linestyle="--", color=GREY, linewidth=1)
    _dots(axes, card.curves.residuals.predicted, card.curves.residuals.residual)
    label(axes, "Residuals", f"Predicted {text(card.target)}", "Actual minus predicted")


def qq(card: Scorecard, axes: Axes) -> None:
    assert card.curves.qq
    axes.axline((0, 0), slope=1, linestyle="--", color=GREY, linewidth=1)
    _dots(axes, card.curves.qq.normal, card.curves.qq.residual)
    label(axes, "Normal Q-Q plot of the residuals", "Normal quantile", "Standardised residual")


def slices(evaluation: Evaluation, axes: Axes) -> None:
    groups = [(part.column, group) for part in evaluation.slices for group in part.groups][:MOST_GROUPS]
    set_height(axes, 1.4 + 0.28 * len(groups))
    for y, (_, group) in enumerate(groups):
        axes.plot(group.interval or [], [y, y] if group.interval else [], color=BLUE, alpha=0.45)
    axes.plot(np.array([group.metrics[evaluation.metric] for _, group in groups], float), range(len(groups)), "o")
    if (overall := evaluation.metrics[evaluation.metric]) is not None:
        axes.axvline(overall, linestyle="--", color=GREY, linewidth=1, label="all rows")
        legend(axes)
    names = [f"{text(column, 16)}: {text(group.value, 24)} ({group.rows:,})" for column, group in groups]
    axes.set_yticks(range(len(groups)), names)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    label(axes, "Scores by group", f"{evaluation.metric}, with 95% intervals")


def _dots(axes: Axes, x: list[float], y: list[float]) -> None:
    axes.plot(x, y, "o", markersize=3.5 if len(x) > 200 else 5, alpha=0.4 if len(x) > 200 else 0.8, markeredgewidth=0)


def _with_area(card: Scorecard, name: object, metric: str) -> str:
    area = next(scores.metrics[metric] for scores in card.by_class or () if scores.label == name)
    return f"{text(name, 18)}: {area:.3f}"
