"""Every plot by name, and what it needs. Drawings are named, not imported, since listing needs no matplotlib."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from app.errors import NotFound, suggestion
from app.learning.exploring.shapes import Charted
from app.learning.reports.shapes import Evaluation, Scorecard
from app.learning.reports.version_shapes import Report


@dataclass(frozen=True)
class Plot[S]:
    drawing: str
    needs: Callable[[S], object]


SCORE_PLOTS: dict[str, Plot[Scorecard]] = {
    "confusion_matrix": Plot("scores:confusion_matrix", lambda card: card.confusion_matrix),
    "roc": Plot("scores:roc", lambda card: card.curves.roc),
    "precision_recall": Plot("scores:precision_recall", lambda card: card.curves.precision_recall),
    "threshold": Plot("scores:threshold", lambda card: card.curves.threshold),
    "calibration": Plot("scores:calibration", lambda card: card.curves.calibration),
    "predicted_vs_actual": Plot("scores:predicted_vs_actual", lambda card: card.curves.residuals),
    "residuals": Plot("scores:residuals", lambda card: card.curves.residuals),
    "qq": Plot("scores:qq", lambda card: card.curves.qq),
}
EVALUATION_PLOTS: dict[str, Plot[Evaluation]] = {
    **SCORE_PLOTS,
    "slices": Plot("scores:slices", lambda evaluation: evaluation.slices),
}
REPORT_PLOTS: dict[str, Plot[Report]] = {
    **SCORE_PLOTS,
    "validation_curve": Plot("models:validation_curves", lambda report: report.validation_curves),
    "loss_curve": Plot("models:loss_curve", lambda report: report.loss_curve),
    "explained_variance": Plot("models:explained_variance", lambda r: r.components and r.components.explained_variance),
    "coefficients": Plot("models:coefficients", lambda r: r.coefficients and r.coefficients.equations[0].terms),
    "tree": Plot("models:tree", lambda report: report.tree),
    "groups": Plot("bayesian:groups", lambda report: report.pooling and report.pooling.groups),
    "network": Plot("bayesian:network", lambda report: report.network),
    "fitted_curve": Plot("models:surface", lambda report: report.surface and not report.surface.classes),
    "decision_boundary": Plot("models:surface", lambda report: report.surface and report.surface.classes),
}
EXPLORATION_PLOTS: dict[str, Plot[Charted]] = {
    "by_k": Plot("exploring:by_k", lambda found: len(found.by_k or ()) > 1),
    "map": Plot("exploring:points", lambda found: found.charts.points),
    "distances": Plot("exploring:distances", lambda found: found.charts.distances),
    "dendrogram": Plot("exploring:dendrogram", lambda found: found.charts.tree),
    "explained_variance": Plot("exploring:variance", lambda found: found.components),
    "scores": Plot("exploring:scores", lambda found: found.charts.scores),
    "rules": Plot("exploring:rules", lambda found: found.rules),
    "itemsets": Plot("exploring:itemsets", lambda found: found.itemsets),
}


def plot_names[S](plots: Mapping[str, Plot[S]], subject: S) -> list[str]:
    return [name for name, plot in plots.items() if plot.needs(subject)]


def draw[S](plots: Mapping[str, Plot[S]], subject: S, name: str) -> bytes:
    names = plot_names(plots, subject)
    if name not in names:
        choices = f"Choose from: {', '.join(names)}." if names else "With several targets, each has plots of its own."
        raise NotFound("plot_not_found", f"There is no plot {name!r} here.{suggestion(name, names)} {choices}")
    return render(plots[name].drawing, subject)


def render(drawing: str, *subjects: object) -> bytes:
    from app.learning.reports.plots.canvas import svg

    return svg(partial(pkgutil.resolve_name(f"{__package__}.{drawing}"), *subjects))
