import json
import sys
from pathlib import Path

from generated import AuthenticatedClient, models
from generated.api.datasets import upload_dataset
from generated.api.jobs import get_job
from generated.api.predictions import predict
from generated.api.training import train
from generated.types import File

client = AuthenticatedClient(sys.argv[1], sys.argv[2], httpx_args={"trust_env": False})
with Path("table.csv").open("rb") as table:
    dataset = upload_dataset.sync(client=client, body=File(table))
request = models.TrainRequest(dataset=dataset.id, target="y", model="generated", algorithm="logistic_regression")
job = train.sync(client=client, body=request)
print("submitted", flush=True)
result = get_job.sync(job.id, client=client, wait=60).result
body = models.PredictRequest.from_dict({"model": result.model, "rows": [{"x": 2}, {"x": 55}]})
print(json.dumps(predict.sync(client=client, body=body).predictions))
