"""The CPU time of a full scorecard, intervals and curves included, beside a few of scikit-learn's bare metrics."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn import metrics

from app.arrays import Floats
from app.inference.tasks import Classification, Regression, Task
from app.learning.metrics import DEFAULTS
from app.learning.outcomes import Outcomes
from app.learning.reports.scorecard import scorecard_of
from app.tables.columns import Column, ColumnType

TARGET = Column("y", ColumnType.NUMBER)
TASKS: dict[str, Task] = {
    "regression": Regression(TARGET),
    "2 classes": Classification(TARGET, (0, 1), positive=1),
    "10 classes": Classification(TARGET, tuple(range(10))),
}


def answers(task: Task, rows: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    y, noise = rng.integers(0, max(task.width, 2), rows), rng.normal(size=(rows, task.width))
    outputs = noise + y[:, None] if task.width == 1 else softmax(noise + 2 * np.eye(task.width)[y], axis=1)
    return y.astype(np.float64), outputs


def ours(task: Task, y: Floats, outputs: Floats) -> None:
    scorecard_of(Outcomes(task, y, outputs), outputs.mean(axis=0), DEFAULTS[task.name])


def theirs(task: Task, y: Floats, outputs: Floats) -> None:
    if task.width == 1:
        for metric in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score):
            metric(y, outputs[:, 0])
        return
    metrics.classification_report(y, outputs.argmax(axis=1))
    metrics.log_loss(y, outputs)
    metrics.roc_auc_score(y, outputs[:, 1] if task.width == 2 else outputs, multi_class="ovr")


def seconds(work: Callable[[], None]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    print("| Task | Rows | Scorecard | scikit-learn, no intervals |\n|---|---|---|---|")
    for name, task in TASKS.items():
        for rows in (1000, 1_000_000):
            times = [seconds(partial(side, task, *answers(task, rows))) for side in (ours, theirs)]
            print(f"| {name} | {rows:,} | {times[0]:.2f} s | {times[1]:.2f} s |")


if __name__ == "__main__":
    main()
