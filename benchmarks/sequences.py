"""Tagging WNUT 2017 through the API, beside CRFsuite used directly and beside each word's commonest tag.

python -m benchmarks.sequences ../shared/data/tables
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Self

import orjson
import pandas as pd
import pycrfsuite

from app.inference.sequences.templates import shape
from benchmarks.service import Client, running_service

Sentences = Sequence[Sequence[str]]
PARAMS = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}
RECIPE = {"split": {"group": "sentence_id", "test_size": 0}, "cv": {"method": "none"}}


def features(words: Sequence[str]) -> list[list[str]]:
    """Those of `crf`, written as a user of the library would."""
    items = []
    for at, word in enumerate(words):
        edges = ["before" if at else "first", "bias", "after" if at + 1 < len(words) else "last"]
        own = [f"word={word}", f"lower={word.lower()}", f"shape={shape(word)}", f"p2={word[:2]}", f"p3={word[:3]}"]
        own += [f"s1={word[-1:]}", f"s2={word[-2:]}", f"s3={word[-3:]}"]
        for offset in (-1, 1):
            other = words[at + offset] if 0 <= at + offset < len(words) else None
            own += [f"{offset}lower={other and other.lower()}", f"{offset}shape={other and shape(other)}"]
        items.append(edges + own)
    return items


@dataclass(frozen=True)
class Library:
    """The tagger reads from `model`, so that is kept."""

    model: bytes
    tagger: Any

    @classmethod
    def fit(cls, sentences: Sentences, tags: Sentences) -> Self:
        trainer, tagger = pycrfsuite.Trainer("lbfgs", PARAMS, verbose=False), pycrfsuite.Tagger()
        for words, own in zip(sentences, tags, strict=True):
            trainer.append(features(words), own)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            tagger.open_inmemory(model := Path(folder, "model").read_bytes())
        return cls(model, tagger)

    def tag(self, sentences: Sentences) -> list[list[str]]:
        return [self.tagger.tag(features(words)) for words in sentences]


def spans(sentences: Sentences) -> set[tuple[int, int, int, str]]:
    """Of BIO tags. An `I-` that continues nothing starts a span, as in the CoNLL scorer."""
    found = set()
    for number, tags in enumerate(sentences):
        start, kind = 0, ""
        for at, tag in enumerate([*tags, "O"]):
            if tag != f"I-{kind}":
                found |= {(number, start, at, kind)} if kind else set()
                start, kind = at, tag[2:]
    return found


def span_f1(actual: Sentences, predicted: Sentences) -> float | None:
    wanted, given = spans(actual), spans(predicted)
    return 2 * len(wanted & given) / (len(wanted) + len(given)) if wanted or given else None


def commonest_tags(train: pd.DataFrame, sentences: Sentences) -> list[list[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for word, tag in zip(train["token"], train["tag"], strict=True):
        counts[word][tag] += 1
    return [[counts[word].most_common(1)[0][0] if word in counts else "O" for word in words] for words in sentences]


def lists(table: pd.DataFrame, name: str) -> list[list[str]]:
    return list(table.groupby("sentence_id", sort=False)[name].agg(list))


def timed[T](call: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return result, median(seconds)


def show(name: str, f1: float | None, train: float, one: float, many: float) -> None:
    print(f"| {name} | {f1:.4f} | {train:.2f} s | {1000 * one:.2f} ms | {1000 * many:.0f} ms |", flush=True)


def through_the_api(service: Client, dataset: str, test: pd.DataFrame, algorithm: str) -> list[str]:
    """Shows its scores and times, and gives its tags."""
    _, seconds = timed(partial(service.train, dataset, "tag", algorithm, algorithm=algorithm, **RECIPE))
    scores = service.call("POST", "/evaluate", json={"model": algorithm, "columns": test.to_dict("list")})["metrics"]
    one, many = (
        partial(service.post, "/predict", content=orjson.dumps({"model": algorithm, "columns": rows.to_dict("list")}))
        for rows in (test[test["sentence_id"] == test["sentence_id"].iloc[0]].iloc[:, :2], test.iloc[:, :2])
    )
    reply, batch_seconds = timed(many, 7)
    show(f"`{algorithm}` through the API", scores["span_f1"], seconds, timed(one, 200)[1], batch_seconds)
    tags: list[str] = reply.json()["predictions"]
    return tags


def main(folder: Path) -> None:
    table = pd.read_csv(folder / "wnut17_ner.csv.gz", keep_default_na=False)
    train, test = table[table["sentence_id"] % 5 != 0], table[table["sentence_id"] % 5 == 0]
    sentences, actual = lists(test, "token"), lists(test, "tag")
    print(f"{len(train):,} tokens to train on, {len(test):,} to test on; the lone sentence has {len(sentences[0])}.")
    print("| Tagger | Span F1 | Training | One sentence | All test sentences |")
    with running_service() as service:
        dataset = service.upload(train.to_csv(index=False).encode())
        service.train(dataset, "tag", "warm", algorithm="hmm", **RECIPE)
        ours = through_the_api(service, dataset, test, "crf")
        through_the_api(service, dataset, test, "hmm")
    library, seconds = timed(partial(Library.fit, lists(train, "token"), lists(train, "tag")))
    tags, batch_seconds = timed(partial(library.tag, sentences), 7)
    one = timed(partial(library.tag, sentences[:1]), 200)[1]
    show("CRFsuite, in process", span_f1(actual, tags), seconds, one, batch_seconds)
    print(f"| Each word's commonest tag | {span_f1(actual, commonest_tags(train, sentences)):.4f} | | | |")
    theirs = [tag for own in tags for tag in own]
    print(f"Tokens on which `crf` and CRFsuite differ: {sum(a != b for a, b in zip(ours, theirs, strict=True))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
