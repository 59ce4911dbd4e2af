"""Accuracy on scikit-learn's digits, sent as a zip of images; and upload and predict beside the plain libraries.

python -m benchmarks.images accuracy|speed
"""

import base64
import io
import statistics
import sys
import time
import zipfile
from collections.abc import Callable, Collection

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from benchmarks.service import Client, running_service

ALGORITHMS = ("auto", "svm", "knn", "logistic_regression")
AUTO_SECONDS = 15
SEEDS = range(3)


def encoded(pixels: np.ndarray, format: str = "PNG") -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def digit_files(unlabelled: Collection[int] = ()) -> dict[str, bytes]:
    """By path, in the order of `load_digits`, whose row numbers `unlabelled` has."""
    digits, hidden = load_digits(), set(unlabelled)
    return {
        f"{'unlabelled' if row in hidden else label}/{row:04}.png": encoded((image * 255 / 16).astype(np.uint8))
        for row, (image, label) in enumerate(zip(digits.images, digits.target, strict=True))
    }


def digits_zip(unlabelled: Collection[int] = ()) -> bytes:
    return zipped(digit_files(unlabelled))


def photo_files(count: int, side: int) -> dict[str, bytes]:
    """Smooth random pictures in colour, as JPEG."""
    rng = np.random.default_rng(0)
    small = (Image.fromarray(rng.integers(0, 200, (8, 8, 3), np.uint8) + 10 * (row % 4)) for row in range(count))
    large = (np.asarray(image.resize((side, side))) for image in small)
    return {f"kind{row % 4}/{row}.jpg": encoded(pixels, "JPEG") for row, pixels in enumerate(large)}


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def compare(doing: str, ours: Callable[[], object], plain: Callable[[], object], repeats: int) -> None:
    own, other = median_seconds(ours, repeats), median_seconds(plain, repeats)
    print(f"| {doing} | {1000 * own:,.2f} ms | {1000 * other:,.2f} ms | {own / other:.1f}x |", flush=True)


def accuracy(service: Client) -> None:
    dataset = service.upload(digits_zip())
    print("| Algorithm | Test accuracy, mean | By seed | Cross-validated |\n|---|---|---|---|")
    for algorithm in ALGORITHMS:
        metrics = []
        for seed in SEEDS:
            budget = AUTO_SECONDS if algorithm == "auto" else None
            service.train(dataset, "label", algorithm, algorithm=algorithm, seed=seed, time_budget_seconds=budget)
            metrics.append(service.call("GET", f"/models/{algorithm}/versions/latest")["metrics"])
        tests, folds = ([each[part]["accuracy"] for each in metrics] for part in ("test", "cv"))
        each = ", ".join(f"{test:.1%}" for test in tests)
        print(f"| `{algorithm}` | {np.mean(tests):.1%} | {each} | {np.mean(folds):.1%} |", flush=True)


def speed_on(service: Client, name: str, files: dict[str, bytes]) -> None:
    content = zipped(files)
    dataset = service.call("POST", "/datasets", content=content)
    height, width, _ = dataset["columns"][0]["shape"]

    def pixels(file: bytes) -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(file)).resize((width, height), Image.Resampling.BOX)).ravel() / 255

    def unpacked() -> list[np.ndarray]:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [pixels(archive.read(member)) for member in archive.infolist()]

    compare(f"Upload {len(files):,} {name}", lambda: service.upload(content), unpacked, 3)
    service.train(dataset["id"], "label", "timed", algorithm="logistic_regression", cv={"method": "none"}, promote=True)
    model = LogisticRegression(tol=0.01).fit(unpacked(), [path.split("/")[0] for path in files])
    texts = [base64.b64encode(file).decode() for file in files.values()]
    for count, repeats in ((1, 300), (1000, 5)):
        rows = [{"image": text} for text in texts[:count]]
        compare(
            f"Predict {count:,} {name}",
            lambda rows=rows: service.predict("timed", rows),
            lambda rows=rows: model.predict_proba([pixels(base64.b64decode(one["image"])) for one in rows]),
            repeats,
        )


def speed(service: Client) -> None:
    print("| Call | Fitserve | Libraries | Ratio |\n|---|---|---|---|")
    speed_on(service, "PNG, 8 x 8", digit_files())
    speed_on(service, "JPEG, 256 x 256", photo_files(1000, 256))
    print(f"\n`GET /healthz` takes {1000 * median_seconds(lambda: service.get('/healthz'), 300):.2f} ms.")


def main() -> None:
    with running_service() as service:
        {"accuracy": accuracy, "speed": speed}[sys.argv[1]](service)


if __name__ == "__main__":
    main()
