"""Self-training beside its base learner on digits with a tenth of the labels; and its time beside scikit-learn's.

python -m benchmarks.few_labels [accuracy | speed]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.images import digit_files, median_seconds, zipped
from benchmarks.service import Client, running_service

BASES = ("logistic_regression", "svm", "knn")
SEEDS = range(5)
LABELLED = 0.1


def digits(service: Client, seed: int) -> tuple[str, str]:
    """A dataset with a tenth of its labels, and one of other images to judge by."""
    files = digit_files()
    labels = {path: path.split("/")[0] for path in files}
    given, judged = train_test_split(list(files), test_size=0.3, random_state=seed, stratify=list(labels.values()))
    _, hidden = train_test_split(given, train_size=LABELLED, random_state=seed, stratify=[*map(labels.get, given)])
    names = {path: "unlabelled/" + path.split("/")[1] for path in hidden}
    few = {names.get(path, path): files[path] for path in given}
    return service.upload(zipped(few)), service.upload(zipped({path: files[path] for path in judged}))


def accuracy(service: Client) -> None:
    print("| Base | Alone | Self-trained | Gain by seed, in points | The versions' verdicts |\n|---|---|---|---|---|")
    datasets = [digits(service, seed) for seed in SEEDS]
    for base in BASES:
        recipes = {"alone": {"algorithm": base}, "taught": {"algorithm": "self_training"}}
        recipes["taught"]["params"] = {"base": {"algorithm": base}}
        scores, verdicts = [], []
        for seed, (few, judged) in zip(SEEDS, datasets, strict=True):
            for model, recipe in recipes.items():
                service.train(few, "label", model, seed=seed, split={"test_size": 0}, promote=True, **recipe)
                evaluation = service.call("POST", "/evaluate", json={"model": model, "dataset": judged})
                scores.append(evaluation["metrics"]["accuracy"])
            verdicts.append(service.call("GET", "/models/taught/versions/latest")["self_training"]["verdict"])
        alone, taught = np.reshape(scores, (-1, 2)).T
        gains = ", ".join(f"{100 * gain:+.1f}" for gain in taught - alone)
        print(f"| `{base}` | {alone.mean():.1%} | {taught.mean():.1%} | {gains} | {', '.join(verdicts)} |", flush=True)


def timed(service: Client, rows: int) -> None:
    matrix, y = make_classification(rows, 20, n_informative=10, n_classes=4, n_clusters_per_class=1, random_state=0)
    labelled = np.arange(rows * LABELLED, dtype=int)
    y[len(labelled) :] = -1
    table = pd.DataFrame(matrix).add_prefix("x")
    dataset = service.upload(table.assign(y=pd.Series(y, dtype="Int64").mask(y < 0)).to_parquet())
    library = make_pipeline(StandardScaler(), SelfTrainingClassifier(LogisticRegression()))

    def validated() -> None:
        for left_out in np.array_split(labelled, 5):
            library.fit(np.delete(matrix, left_out, 0), np.delete(y, left_out)).predict_proba(matrix[left_out])
        cross_val_predict(make_pipeline(StandardScaler(), LogisticRegression()), matrix[labelled], y[labelled])
        library.fit(matrix, y)

    train = partial(service.train, dataset, "y", "timed", algorithm="self_training", split={"test_size": 0})
    job, once, same = (median_seconds(call, 3) for call in (train, partial(library.fit, matrix, y), validated))
    cells = [f"{rows:,}", f"{job:.2f} s", f"{once:.2f} s", f"{same:.2f} s"]
    for count in (1, 1000):
        ours = partial(service.predict, "timed", table[:count].to_dict("records"), version="latest")
        calls = (ours, partial(library.predict_proba, matrix[:count]))
        cells.append(" / ".join(f"{1000 * median_seconds(call, 30):.2f}" for call in calls) + " ms")
    print("|", " | ".join(cells), "|", flush=True)


def speed(service: Client) -> None:
    print("| Rows | Job | Library, one fit | Library, with folds | Predict 1 | Predict 1,000 |\n" + "|---" * 6 + "|")
    with threadpool_limits(1):  # On matrices this small, more threads only slow the library down.
        for rows in (2000, 20_000):
            timed(service, rows)


if __name__ == "__main__":
    with running_service() as running:
        for part in (accuracy, speed):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(running)
