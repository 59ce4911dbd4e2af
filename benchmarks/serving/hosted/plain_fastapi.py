"""The server that most teams write first."""

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipeline = joblib.load("model.joblib")


class Request(BaseModel):
    rows: list[dict]


@app.post("/predict")
async def predict(request: Request) -> dict[str, list]:
    return {"predictions": pipeline.predict(pd.DataFrame(request.rows)).tolist()}
