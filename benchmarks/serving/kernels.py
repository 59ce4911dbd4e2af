"""The scorers beside each library's own predict, on one thread: python -m benchmarks.serving.kernels"""

import timeit
from collections.abc import Callable

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from app.learning.compiling import compile_estimator
from benchmarks.serving.load import print_table

ROWS, COLUMNS, BATCH = 10_000, 28, 1000
CATEGORICAL = list(range(8))


def table(classes: int, messy: bool) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS + BATCH, COLUMNS))
    if messy:
        x[:, CATEGORICAL] = random.integers(0, 20, (len(x), len(CATEGORICAL)))
    score = np.sin(x).sum(axis=1) + x[:, -1] * x[:, -2] + random.normal(size=len(x))
    if messy:
        x[random.random(x.shape) < 0.1] = np.nan
    return x, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


def milliseconds(work: Callable[[], object], calls: int) -> float:
    work()
    return min(timeit.repeat(work, number=calls, repeat=5)) / calls * 1000


def compare(name: str, estimator: object, classes: int = 2, messy: bool = False, **options: object) -> list[object]:
    x, y = table(classes, messy)
    scorer, batch = compile_estimator(estimator.fit(x[:ROWS], y[:ROWS], **options)), x[ROWS:]
    threads = {"thread_count": 1} if isinstance(estimator, CatBoostClassifier) else {}

    def theirs(rows: np.ndarray) -> np.ndarray:
        return estimator.predict_proba(rows, **threads)

    np.testing.assert_allclose(scorer.score(batch), theirs(batch), rtol=1e-9, atol=1e-12)
    singles = [row[None] for row in batch[:50]]
    one = [milliseconds(lambda f=f: list(map(f, singles)), 1) / len(singles) * 1000 for f in (theirs, scorer.score)]
    many = [milliseconds(lambda f=f: f(batch), 2) for f in (theirs, scorer.score)]
    return [name, *one, *many, f"{many[0] / many[1]:.1f}x"]


def main() -> None:
    def lightgbm(rounds: int) -> LGBMClassifier:
        return LGBMClassifier(n_estimators=rounds, n_jobs=1, verbose=-1)

    catboost = CatBoostClassifier(500, thread_count=1, verbose=False, allow_writing_files=False)
    with threadpool_limits(1):
        rows = [
            compare("LightGBM, 500 trees", lightgbm(500)),
            compare("The same, with categories and NaN", lightgbm(500), messy=True, categorical_feature=CATEGORICAL),
            compare("LightGBM, 10 classes, 500 trees", lightgbm(50), classes=10),
            compare(
                "HistGradientBoosting, 200 trees", HistGradientBoostingClassifier(max_iter=200, early_stopping=False)
            ),
            compare("CatBoost, 500 trees", catboost),
            compare("Random forest, 100 full trees", RandomForestClassifier(random_state=0)),
            compare("Network, 2 layers of 128", MLPClassifier((128, 128), tol=1, n_iter_no_change=1)),
            compare("Logistic regression", LogisticRegression()),
        ]
    print_table(("", "1 row, library, µs", "Ours, µs", "1,000 rows, library, ms", "Ours, ms", "Ratio"), rows)


if __name__ == "__main__":
    main()
