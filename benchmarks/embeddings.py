"""Embeddings beside TF-IDF on SMS spam with 100 labelled rows; and predicting beside plain ONNX Runtime.

python -m benchmarks.embeddings accuracy|speed FOLDER_OF_TABLES
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.model_selection import train_test_split
from tokenizers import Tokenizer, Truncation

from app.services.pretrained import load_encoder
from app.settings import Settings
from benchmarks.images import compare
from benchmarks.service import Client, running_service

LABELLED, TESTED, SEEDS = 100, 1000, range(5)
METRICS = ("accuracy", "f1", "pr_auc", "roc_auc", "log_loss")
TUNED = {"search": {"space": {"C": [1, 10, 100, 1000, 10_000]}}}
CHARACTERS = {"method": "tfidf", "unit": "character", "ngrams": [2, 4]}
RECIPES: dict[str, dict[str, object]] = {
    "tfidf": {"preprocessing": {"text": "tfidf"}},
    "tfidf-tuned": {"preprocessing": {"text": "tfidf"}, **TUNED},
    "characters-tuned": {"preprocessing": {"text": CHARACTERS}, **TUNED},
    "embedding": {"preprocessing": {"text": "embedding"}},
}


def split(service: Client, table: pd.DataFrame, seed: int, tested: int) -> str:
    parts = train_test_split(table, train_size=LABELLED, test_size=tested, stratify=table["label"], random_state=seed)
    marked = pd.concat(rows.assign(part=part) for rows, part in zip(parts, ("train", "test"), strict=True))
    return service.upload(marked.to_csv(index=False).encode())


def train(service: Client, dataset: str, name: str) -> dict[str, float]:
    service.train(dataset, "label", name, algorithm="logistic_regression", split={"column": "part"}, **RECIPES[name])
    return service.call("GET", f"/models/{name}/versions/latest")["metrics"]["test"]


def accuracy(service: Client, table: pd.DataFrame) -> None:
    datasets = [split(service, table, seed, TESTED) for seed in SEEDS]
    print(f"| Recipe | {' | '.join(METRICS)} |\n{'|---' * (1 + len(METRICS))}|")
    for recipe in RECIPES:
        scores = pd.DataFrame(train(service, dataset, recipe) for dataset in datasets)
        cells = (f"{scores[name].mean():.3f} ± {scores[name].std():.3f}" for name in METRICS)
        print(f"| {recipe} | {' | '.join(cells)} |", flush=True)


def speed(service: Client, table: pd.DataFrame) -> None:
    train(service, split(service, table, 0, 20), "embedding")
    encoder, options = load_encoder(Settings.model_fields["embedding_model"].default), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(encoder.weights, options, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_str(encoder.tokenizer.decode()).compile()

    def plain(texts: Sequence[str]) -> None:
        """As sentence-transformers does it: sorted by length, in padded batches of 32."""
        tokens = sorted(
            (tokenizer.encode(text, padding=None, truncation=Truncation(256)).ids for text in texts), key=len
        )
        for start in range(0, len(tokens), 32):
            batch = tokens[start : start + 32]
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            session.run(None, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids})

    print("| Call | Fitserve | Libraries | Ratio |\n|---|---|---|---|")
    for count, repeats in ((1, 100), (500, 3)):
        texts = table["text"][:count].tolist()
        ours = partial(service.predict, "embedding", [{"text": text} for text in texts])
        compare(f"Predict {count} SMS", ours, partial(plain, texts), repeats)


def main() -> None:
    table = pd.read_csv(Path(sys.argv[2]) / "sms_spam.csv.gz").drop_duplicates("text")
    with running_service() as service:
        {"accuracy": accuracy, "speed": speed}[sys.argv[1]](service, table)


if __name__ == "__main__":
    main()
