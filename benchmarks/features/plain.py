"""Each job as a notebook would do it, with the libraries loaded and the model in memory."""

import io
import subprocess
import sys
from pathlib import Path

import joblib
import matplotlib.figure
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

TREES = {"n_estimators": 100, "num_leaves": 15, "learning_rate": 0.1}
SCRIPT = """
import sys, joblib, pandas
pandas.DataFrame(joblib.load(sys.argv[1]).predict_proba(pandas.read_csv(sys.argv[2]))).to_csv(sys.stdout)
"""


class Plain:
    def __init__(self, file: Path) -> None:
        self.file, self.saved = file, file.with_suffix(".joblib")
        self.table = pd.read_csv(file)
        self.fitted, self.test = train_test_split(self.table, test_size=0.2, random_state=0)
        self.inputs = [name for name in self.table if name != "y"]
        levels = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        steps = [("passthrough", make_column_selector("^x")), (levels, make_column_selector("^kind"))]
        steps += [(TfidfVectorizer(max_features=2000), "note")] * ("note" in self.table)
        self.model = make_pipeline(make_column_transformer(*steps), LGBMClassifier(**TREES, verbose=-1))

    def upload(self) -> None:
        pd.read_csv(self.file).to_parquet(self.file.with_suffix(".parquet"))

    def rows(self) -> None:
        pd.read_parquet(self.file.with_suffix(".parquet")).head(100).to_json(orient="records")

    def profile(self) -> None:
        table = pd.read_parquet(self.file.with_suffix(".parquet"))
        table.describe(include="all"), table.corr(numeric_only=True)

    def train(self) -> None:
        inputs, y = self.fitted[self.inputs], self.fitted.y
        one_core = clone(self.model).set_params(lgbmclassifier__n_jobs=1)  # Or the folds' threads would fight.
        cross_val_predict(one_core, inputs, y, cv=5, n_jobs=-1, method="predict_proba")
        joblib.dump(self.model.fit(inputs, y), self.saved)
        self._scores(self.test)

    def predict(self, rows: list[dict]) -> None:
        self.model.predict_proba(pd.DataFrame(rows).infer_objects()).tolist()

    def predict_file(self) -> None:
        pd.DataFrame(self.model.predict_proba(pd.read_csv(self.file))).to_csv(io.StringIO())

    def script(self) -> None:
        subprocess.run([sys.executable, "-c", SCRIPT, self.saved, self.file], check=True, capture_output=True)

    def evaluate(self) -> None:
        self._scores(self.table)

    def report(self) -> None:
        self._scores(self.test)

    def plot(self) -> None:
        axes = matplotlib.figure.Figure().subplots()
        metrics.ConfusionMatrixDisplay.from_estimator(self.model, self.test[self.inputs], self.test.y, ax=axes)
        axes.figure.savefig(io.BytesIO(), format="svg")

    def explain(self, rows: list[dict]) -> None:
        self.model[-1].predict(self.model[0].transform(pd.DataFrame(rows)), pred_contrib=True)

    def importance(self) -> None:
        rows = self.test.head(2000)
        permutation_importance(self.model, rows[self.inputs], rows.y, scoring="accuracy", n_repeats=3)

    def effect(self) -> None:
        partial_dependence(self.model, self.test[self.inputs].head(200), ["x0"], grid_resolution=20)

    def _scores(self, table: pd.DataFrame) -> None:
        chances = self.model.predict_proba(table[self.inputs])
        labels = self.model.classes_[chances.argmax(axis=1)]
        metrics.classification_report(table.y, labels, zero_division=0), metrics.confusion_matrix(table.y, labels)
        metrics.log_loss(table.y, chances, labels=self.model.classes_)
        for at, label in enumerate(self.model.classes_):
            metrics.roc_curve(table.y == label, chances[:, at])
