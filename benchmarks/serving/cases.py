"""The models that are served. Fitserve trains its own, and the peers get a like one as a scikit-learn pipeline."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks.service import Client

BATCH_ROWS = 1000
Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    target: str
    algorithm: str
    params: dict[str, Any] = field(default_factory=dict)

    def path(self, data: Path) -> Path:
        return data / f"{self.table}.csv.gz"

    def frame(self, data: Path) -> pd.DataFrame:
        return pd.read_csv(self.path(data), keep_default_na=False, na_values=[""])

    def rows(self, data: Path, count: int = BATCH_ROWS) -> list[Row]:
        sample = self.frame(data).drop(columns=self.target).sample(count, replace=True, random_state=0)
        return json.loads(sample.to_json(orient="records"))

    def train(self, client: Client, data: Path) -> None:
        options = {"algorithm": self.algorithm, "params": self.params, "cv": {"method": "none"}}
        client.train(client.upload(self.path(data)), self.target, self.name, **options)

    def pipeline(self, data: Path) -> Pipeline:
        frame = self.frame(data).sample(frac=0.8, random_state=0)
        labels = frame.pop(self.target).astype(object)
        numbers = list(frame.select_dtypes("number"))
        words = [name for name in frame if name not in numbers]
        if self.name == "text":
            steps = [(TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), words[0])]
        elif self.name == "linear":
            steps = [(OneHotEncoder(handle_unknown="ignore", sparse_output=False), words), (StandardScaler(), numbers)]
        else:
            encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
            steps = [(encoder, words), ("passthrough", numbers)]
        estimator = {
            "lightgbm": lambda: LGBMClassifier(**self.params, n_jobs=1, verbose=-1),
            "random_forest": lambda: RandomForestClassifier(**self.params, random_state=0),
            "logistic_regression": lambda: LogisticRegression(max_iter=1000),
        }[self.algorithm]()
        return make_pipeline(make_column_transformer(*steps), estimator).fit(frame, labels)


BOOSTED = Case("boosted", "adult", "income", "lightgbm", {"n_estimators": 200, "num_leaves": 31})
CASES = {
    case.name: case
    for case in (
        BOOSTED,
        Case("linear", "adult", "income", "logistic_regression"),
        Case("forest", "adult", "income", "random_forest", {"n_estimators": 100, "min_samples_leaf": 1}),
        Case("text", "sms_spam", "label", "logistic_regression"),
    )
}
