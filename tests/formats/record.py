"""Makes the archive of a new format, once: python -m tests.formats.record

It is a backup of a service that has used every feature, with `calls.json`: requests, and the replies that they got.
"""

import io
import json
import tarfile
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from app.compute.engines import open_engine
from app.db import Database
from app.inference.packing import FORMAT
from app.learning.catalogue import ALGORITHMS
from app.main import create_app
from app.services.backup import back_up
from app.services.migrating import migrate
from app.settings import Settings
from tests.support.api import ADMIN_KEY, Api, ok
from tests.support.customers import FEATURES, customers, unlabelled
from tests.support.media import as_base64, bars, text_model
from tests.support.sentences import sentences

ROWS = [*unlabelled(4), dict.fromkeys(FEATURES), unlabelled(1)[0] | {"plan": "new", "note": "unknown words"}]
TARGETS = {"classification": "tier", "regression": "spend"}
SMALL = {"n_estimators": 5, "iterations": 5, "hidden_layer_sizes": [4], "width": 8, "group": "zone"}
STEPS = [
    {"impute": "constant", "scale": "robust", "encode": "ordinal", "text": "counts", "outliers": "clip"},
    {"scale": "quantile", "encode": "target", "log": ["income"], "select": "univariate", "polynomial_degree": 2},
    {"text": "embedding"},
    *({"reduce": method} for method in ("pca", "kernel_pca", "svd", "lda", "cca", "nystroem")),
]
EUROPEAN = "größe;tag;code\n1.234,5;25.03.2026;007\n;04.03.2026;7\n2,25;01.12.2025;NA\n".encode("cp1252")


class Recorder:
    def __init__(self, api):
        self.api, self.requests = api, []

    def keep(self, path, body=None, headers=None):
        self.requests.append({"method": "POST" if body else "GET", "url": path, "json": body, "headers": headers})

    def calls(self):
        """Made last, when nothing changes any more."""
        return [{"request": request, "reply": ok(self.api.request(**request))} for request in self.requests]

    def train(self, model, dataset, target, rows=ROWS, **recipe):
        version = self.api.train(dataset, target, model, **{"cv": {"folds": 2}} | recipe)["version"]
        self.keep(f"/models/{model}/versions/{version}")
        self.keep("/predict", {"model": model, "version": version, "rows": rows})


def every_algorithm(recorder, dataset):
    for name, entry in ALGORITHMS.items():
        for task in TARGETS.keys() & entry.estimators if not entry.pool else ():
            params = {param: value for param, value in SMALL.items() if param in entry.params_for(task)}
            recipe = {"algorithm": name, "task": task, "params": params, "features": FEATURES[:-1]}  # Words are many.
            recorder.train(f"{name}.{task}", dataset, TARGETS[task], **recipe)
    for target in ("left", "spend"):
        recorder.train(f"auto.{target}", dataset, target, features=FEATURES, time_budget_seconds=2, max_latency_ms=0.2)
    for number, steps in enumerate(STEPS):
        recipe = {"algorithm": "logistic_regression", "features": FEATURES, "preprocessing": steps}
        recorder.train(f"steps.{number}", dataset, "tier", **recipe)
    recorder.train(
        "logged",
        dataset,
        "age",
        algorithm="ridge",
        ignore=["spend"],
        features=FEATURES[1:],
        preprocessing={"log_target": True},
    )
    recorder.train("several", dataset, ["left", "spend"], algorithm="ridge", features=FEATURES)


def other_tables(recorder):
    api, files, rows = recorder.api, bars(24), customers(80)
    partly = api.upload([row | {"left": row["left"] if number < 50 else None} for number, row in enumerate(rows)])
    recorder.train("self_training", partly, "left", algorithm="self_training", features=FEATURES)
    tagged = api.upload(sentences(20))
    for name in ("crf", "hmm"):
        recorder.train(name, tagged, "tag", sentences(2, seed=1), algorithm=name, split={"group": "sentence"})
    with zipfile.ZipFile(images := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    asked = [{"image": as_base64(content)} for content in bars(2, seed=1).values()]
    recorder.train("images", api.upload(images.getvalue()), "label", asked, algorithm="logistic_regression")
    api.upload(EUROPEAN)
    written = [{"rate": f"{n + 2}%", "share": n / 200, "dose": n + 0.5 if n else "<0.3"} for n in range(120)]
    dataset = api.upload([row | {"y": n % 9 + 1.5 * n} for n, row in enumerate(written)])
    recorder.train("written", dataset, "y", written[:2], algorithm="ridge", features=list(written[0]))


def in_production(recorder, dataset):
    api, recipe = recorder.api, {"algorithm": "sgd", "features": FEATURES}
    recorder.train("m", dataset, "left", **recipe, search={"space": {"alpha": [0.01, 0.1]}}, refit=True)
    recorder.train("m", dataset, "left", **recipe, promote=True)
    ok(api.post("/models/m/rollback"))
    ok(api.put("/models/m/monitoring", json={"log": True, "id_column": "id", "retention_days": 3650}))
    ok(api.put("/models/m/traffic", json={"canary": {"version": 2, "share": 0.001}, "shadow": 3}))
    api.predict([row | {"id": f"c{number}"} for number, row in enumerate(ROWS)])
    ok(api.post("/feedback", json={"model": "m", "ids": ["c0", "c1"], "labels": ["yes", "no"]}))
    evaluation = ok(api.post("/evaluate", json={"model": "m", "dataset": dataset, "slices": ["plan"]}))
    batch = api.run("/predict/batch", model="m", dataset=dataset)
    explored = api.run("/explore", dataset=dataset, method="kmeans", k=2)
    assert batch["state"] == explored["state"] == "succeeded"
    first = {"model": "m", "version": 1, "rows": ROWS}
    recorder.keep("/predict", first | {"coverage": 0.8}, api.key("predict", models=["m"]))
    recorder.keep("/explain", first | {"methods": ["similar"]})
    for path in ("", "/history", "/traffic", "/versions/1/predictions?format=json"):
        recorder.keep(f"/models/m{path}")
    tuned = ok(api.get("/jobs", params={"kind": "tune"}))["items"][0]
    for path in (
        f"/evaluations/{evaluation['id']}",
        f"/jobs/{tuned['id']}/trials",
        explored["output"],
        "/jobs",
        "/keys",
    ):
        recorder.keep(path)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text_model(folder / "words")
        settings = Settings(data_dir=folder, admin_key=ADMIN_KEY, embedding_model=str(folder / "words"))
        with closing(Database(settings.database)) as database:
            migrate(database)
        with open_engine(settings) as engine, Api(create_app(settings), lambda: engine) as api:
            recorder, dataset = Recorder(api), api.upload([row | {"spend": abs(row["spend"])} for row in customers(60)])
            every_algorithm(recorder, dataset)
            other_tables(recorder)
            in_production(recorder, dataset)
            for item in ok(api.get("/datasets"))["items"]:
                recorder.keep(f"/datasets/{item['id']}")
                recorder.keep(f"/datasets/{item['id']}/rows?limit=1000")
            calls = recorder.calls()
        back_up(settings, folder / "backup")
        (folder / "backup/calls.json").write_text(json.dumps(calls))
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "x:xz", preset=9) as archive:
            archive.add(
                folder / "backup",
                ".",
                filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False),
            )


if __name__ == "__main__":
    main()
