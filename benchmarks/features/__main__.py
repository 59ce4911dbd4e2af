"""Each feature, through each interface, beside the plain library calls: python -m benchmarks.features [SHAPE…]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import orjson

from benchmarks.features.plain import TREES, Plain
from benchmarks.features.shapes import SHAPES, Shape
from benchmarks.service import PROGRAMS, Service, running_service
from benchmarks.serving.interfaces import INTERFACES

Job = Callable[[], object]
PAGES = ("", "/versions/1/report", "/try", "/production")


def once(job: Job) -> float:
    """For what is kept after its first request, or takes long."""
    return timeit.timeit(job, number=1)


def usually(job: Job) -> float:
    return sorted(timeit.repeat(job, number=1, repeat=5))[2]


def features(service: Service, name: str, file: Path) -> Iterator[tuple[str, float, float | None]]:
    """Our seconds, and the library's."""
    plain, version, body = Plain(file), f"/models/{name}/versions/1", {"model": name}
    rows = orjson.loads(plain.table[plain.inputs].dropna().head(1000).to_json(orient="records"))

    def get(path: str, **query: object) -> Job:
        return lambda: service.get(path, params=query).raise_for_status()

    def post(path: str, **options: object) -> Job:
        return lambda: service.post(path, **options).raise_for_status()

    def command(*words: object) -> Job:
        variables = os.environ | {"FITSERVE_URL": service.url, "FITSERVE_API_KEY": service.key}
        return partial(subprocess.run, [PROGRAMS / "fitserve", *words], env=variables, check=True, capture_output=True)

    def batch() -> None:
        job = service.call("POST", "/predict/batch", params={"wait": 60}, json=body | {"dataset": dataset})
        get(service.finish(job)["output"])()

    yield "Upload", once(lambda: service.upload(file)), once(plain.upload)
    dataset = service.call("GET", "/datasets")["items"][0]["id"]
    yield "First 100 rows", usually(get(f"/datasets/{dataset}/rows", limit=100)), usually(plain.rows)
    yield "Profile", once(get(f"/datasets/{dataset}/profile")), once(plain.profile)
    yield (
        "Train",
        once(lambda: service.train(dataset, "y", name, algorithm="lightgbm", params=TREES)),
        once(plain.train),
    )
    for size, some in (("1 row", rows[:1]), ("1,000 rows", rows)):
        theirs = usually(partial(plain.predict, some))
        for interface in ("JSON rows", "V2 JSON", "MLflow protocol"):
            call = INTERFACES[interface].call(name, some)
            yield f"{size}, {interface}", usually(post(call.path, content=call.body, headers=call.headers)), theirs
    whole = {
        "content": file.read_bytes(),
        "params": body,
        "headers": dict.fromkeys(("Content-Type", "Accept"), "text/csv"),
    }
    yield "Whole table as CSV", once(post("/predict", **whole)), (theirs := once(plain.predict_file))
    yield "Batch job", once(batch), theirs
    yield "Evaluate", once(post("/evaluate", json=body | {"dataset": dataset})), once(plain.evaluate)
    yield "Report", once(get(f"{version}/report")), once(plain.report)
    yield "Plot", once(get(f"{version}/plots/confusion_matrix.svg")), once(plain.plot)
    explain = post("/explain", json=body | {"rows": rows[:1]})
    yield "Explain a row", usually(explain), usually(partial(plain.explain, rows[:1]))
    yield "Importance", once(get(f"{version}/importance")), once(plain.importance) if len(plain.inputs) < 100 else None
    yield "One effect curve", once(get(f"{version}/effects", column="x0")), once(plain.effect)
    yield "Monitoring", usually(get(f"/models/{name}/monitoring")), None
    pages = [f"/ui/datasets/{dataset}", *(f"/ui/models/{name}{page}" for page in PAGES)]
    yield "Slowest console page", max(once(get(page)) for page in pages), None
    (bundle := file.with_suffix(".zip")).write_bytes(get(f"{version}/export")().content)
    yield "`fitserve predict`", once(command("predict", name, file)), (theirs := once(plain.script))
    yield "`fitserve score`", once(command("score", bundle, file)), theirs


def measure(service: Service, name: str, shape: Shape) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        shape.table().to_csv(file := Path(folder, "table.csv"), index=False)
        timings = features(service, name, file)
        return {what: " / ".join(_ms(taken) for taken in pair if taken) for what, *pair in timings}


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.01 else 0}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    names = parser.parse_args().shapes
    started = time.perf_counter()
    with running_service() as service:
        print(f"Ready after {time.perf_counter() - started:.1f} s")
        service.get(service.call("POST", "/ui/links")["path"])
        measure(service, "warming", Shape(1500))
        print(f"An empty request takes {_ms(usually(lambda: service.get('/healthz')))} ms")
        columns = []
        for name in names:
            columns.append(measure(service, name, SHAPES[name]))
            print(name, "is done", file=sys.stderr)
    print(f"| Milliseconds, ours / plain | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for what in columns[0]:
        print(f"| {what} | {' | '.join(column[what] for column in columns)} |")


if __name__ == "__main__":
    main()
