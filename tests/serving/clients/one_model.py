import json
import sys

from generated import AuthenticatedClient
from generated.api.default import predict
from generated.models import PredictRequest, Row

url, key, row = sys.argv[1:]
client = AuthenticatedClient(url, key, httpx_args={"trust_env": False})
reply = predict.sync(client=client, body=PredictRequest(rows=[Row(**json.loads(row))]))
print(json.dumps(reply.to_dict()))
