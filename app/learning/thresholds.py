"""Chooses the probability above which the positive class is predicted."""

from collections.abc import Iterator

import numpy as np

from app.arrays import Floats
from app.inference.tasks import Classification
from app.learning.metrics import Metric
from app.learning.outcomes import Outcomes, Ranking, Tally
from app.learning.recipe import Costs, MinPrecision, MinRecall, Threshold, TopShare
from app.notices import Notice

EVEN = 0.5
# Accuracy is best at an even threshold, and precision or recall alone at a useless extreme.
TUNED_METRICS = ("f1", "f1_macro", "f1_weighted", "balanced_accuracy", "recall_macro", "mcc")
ACCURACIES = ("accuracy", "error_rate")
RARE_SHARE = 0.2
LEAST_RECALL = 0.2
# A model that learnt nothing still has a constant of its own in each fold.
MOST_CONSTANT_SCORES = 5


def needs_predictions(rule: Threshold | None, metric: Metric, positive_share: float) -> bool:
    if rule is not None:
        return not isinstance(rule, float)
    return metric.name in TUNED_METRICS or (metric.name not in ACCURACIES and positive_share < RARE_SHARE)


def choose_threshold(task: Classification, y: Floats, outputs: Floats, rule: Threshold | None, metric: Metric) -> float:
    assert task.positive is not None
    positives = float((y == task.positive).sum())
    if not 0 < positives < len(y) or not needs_predictions(rule, metric, positives / len(y)):
        return rule if isinstance(rule, float) else EVEN
    ranking = Tally(Outcomes(task, y, outputs)).ranking(task.positive)
    tp, fp = ranking.tp, ranking.fp
    precision = tp / (tp + fp)
    match rule:
        case MinPrecision(min_precision=least):
            cut = np.where(precision >= min(least, precision.max()), tp + precision, -1).argmax()
        case MinRecall(min_recall=least):
            cut = (tp >= least * positives).argmax()
        case TopShare(top_share=share):
            cut = np.abs(tp + fp - share * len(y)).argmin()
        case Costs(costs=costs):
            cost = costs.false_positive * fp + costs.false_negative * (positives - tp)
            if cost.min() > costs.false_negative * positives:
                return float(ranking.scores[0] + 1) / 2
            cut = cost.argmin()
        case _ if metric.name in TUNED_METRICS:
            cut = np.nan_to_num(metric.from_counts(tp, fp, positives - tp, fp[-1] - fp), nan=-1).argmax()
        case _:
            # A rare class that an even threshold all but ignores is flagged as often as it occurs.
            cut = np.abs(tp + fp - positives).argmin()
            found = ranking.hits[ranking.scores > EVEN].sum()
            is_blind = len(tp) <= MOST_CONSTANT_SCORES and precision[cut] <= positives / len(y)
            if found >= LEAST_RECALL * positives or cut == len(tp) - 1 or is_blind:
                return EVEN
            return min(_just_below(ranking, int(cut)), EVEN)
    return _just_below(ranking, int(cut))


def threshold_notices(
    task: Classification, y: Floats, outputs: Floats, rule: Threshold | None, metric: Metric
) -> Iterator[Notice]:
    """Why the task's threshold is what it is, and where it falls short on these out-of-fold outputs."""
    if task.positive is None or not len(y):
        return
    if task.threshold != EVEN and not isinstance(rule, float):
        tuned, rare = f"for the best {metric.name}", "because at 0.5 the rare class would hardly ever be flagged"
        why = "as `threshold` asks" if rule else tuned if metric.name in TUNED_METRICS else rare
        yield Notice("threshold_chosen", f"The threshold is {task.threshold:.4g}, chosen out of fold {why}.")
    flagged = task.decide(outputs) == task.positive
    precision = (y[flagged] == task.positive).mean() if flagged.any() else 0
    if isinstance(rule, MinPrecision) and precision < rule.min_precision:
        ranking = Tally(Outcomes(task, y, outputs)).ranking(task.positive)
        if (best := (ranking.tp / (ranking.tp + ranking.fp)).max()) < rule.min_precision:
            message = (
                f"No threshold reaches a precision of {rule.min_precision:g} out of fold. "
                f"The one chosen gives the highest there is, about {best:.3g}."
            )
            yield Notice("precision_not_reached", message)
    elif not flagged.any():
        message = (
            f"At a threshold of {task.threshold:.4g}, no row was flagged as {task.classes[task.positive]!r} out of "
            "fold. Use the probabilities, set `threshold`, or choose by `f1`."
        )
        yield Notice("nothing_flagged", message)


def _just_below(ranking: Ranking, cut: int) -> float:
    """Midway to the next score, so that rows at the cut are flagged and the next are not."""
    following = ranking.scores[cut + 1] if cut + 1 < len(ranking.scores) else 0.0
    return float(ranking.scores[cut] + following) / 2
