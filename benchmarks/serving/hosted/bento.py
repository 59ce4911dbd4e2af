import os

import bentoml
import joblib
import pandas as pd

BATCHING = {"batchable": True, "max_batch_size": 1000, "max_latency_ms": 60_000} if os.environ["BATCHING"] else {}


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Model:
    def __init__(self) -> None:
        self.pipeline = joblib.load("model.joblib")

    @bentoml.api(**BATCHING)
    def predict(self, rows: list[dict]) -> list[str]:
        return self.pipeline.predict(pd.DataFrame(rows)).tolist()
