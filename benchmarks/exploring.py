"""Whether k-means finds the topics of generated text, and each family's job beside its plain scikit-learn call.

python -m benchmarks.exploring [topics] [speed]
"""

import io
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.service import Client, running_service

TOPICS = {
    "cooking": "oven butter flour simmer garlic recipe onion sauce bake dough pepper roast kitchen soup spice taste",
    "football": "goal striker referee league penalty keeper match coach stadium tackle season fans pitch cup team win",
    "space": "orbit rocket planet telescope galaxy comet launch shuttle moon gravity star probe solar crater mars sky",
}
SHARED_WORDS = "the a of and to in was with new good day people time year big long first great week home later again"
SIZES = (3000, 30_000)


def topic_texts(rows: int, seed: int = 0) -> pd.DataFrame:
    """Of a text's 15 to 40 words, 35% are its topic's, 5% each other topic's, and the rest are common to all."""
    rng, names = np.random.default_rng(seed), list(TOPICS)
    vocabularies = [words.split() for words in (*TOPICS.values(), SHARED_WORDS)]

    def text(topic: int) -> str:
        sources = rng.choice(4, rng.integers(15, 41), p=[*(0.05 + 0.3 * np.eye(3)[topic]), 0.55])
        return " ".join(vocabularies[source][rng.integers(len(vocabularies[source]))] for source in sources)

    topics = rng.integers(0, 3, rows)
    return pd.DataFrame({"text": list(map(text, topics)), "topic": np.array(names)[topics]})


def blobs(rows: int) -> pd.DataFrame:
    return pd.DataFrame(make_blobs(rows, 20, centers=5, cluster_std=3, random_state=0)[0].round(3)).add_prefix("x")


def baskets(rows: int) -> pd.DataFrame:
    """Flags for 40 goods, each of which five kinds of shopper buy at rates of their own."""
    rng = np.random.default_rng(0)
    rates = rng.beta(0.5, 3, (5, 40))
    return pd.DataFrame(rng.random((rows, 40)) < rates[rng.integers(0, 5, rows)]).astype(int).add_prefix("good")


def plain_kmeans(matrix: Any) -> None:
    for k in range(2, 11):
        labels = KMeans(k, n_init=4, random_state=0).fit_predict(matrix)
        silhouette_score(matrix, labels, sample_size=3000, random_state=0)


def scaled(table: pd.DataFrame) -> Any:
    return StandardScaler().fit_transform(table)


def tfidf(table: pd.DataFrame) -> Any:
    return TfidfVectorizer(stop_words="english", min_df=2).fit_transform(table["text"])


CASES: list[tuple[str, str, Callable[[int], pd.DataFrame], Callable[[pd.DataFrame], object] | None]] = [
    ("kmeans", "20 numbers", blobs, lambda table: plain_kmeans(scaled(table))),
    ("kmeans", "a text", lambda rows: topic_texts(rows)[["text"]], lambda table: plain_kmeans(tfidf(table))),
    ("pca", "20 numbers", blobs, lambda table: PCA(10).fit_transform(scaled(table))),
    ("outliers", "20 numbers", blobs, lambda table: NearestNeighbors(n_neighbors=20).fit(scaled(table)).kneighbors()),
    ("association_rules", "40 flags", baskets, None),
]


def explore(service: Client, dataset: str, method: str, **options: Any) -> dict[str, Any]:
    body = {"dataset": dataset, "method": method, **options}
    return service.finish(service.call("POST", "/explore", params={"wait": 30}, json=body))["result"]


def topics(service: Client) -> None:
    found = explore(service, service.upload(topic_texts(600).to_csv(index=False).encode()), "kmeans", against="topic")
    print("| k | Error | Silhouette | Adjusted Rand |\n|---|---|---|---|")
    for at in found["by_k"]:
        print(f"| {at['k']} | {at['inertia']:.1f} | {at['silhouette']:.3f} | {at['adjusted_rand']:.3f} |")
    print(f"\nChosen: k = {found['k']}.\n")
    for cluster in found["clusters"]:
        top = cluster["against"][0]
        print(f"- {top['count']} of {cluster['rows']} rows are {top['value']}; {cluster['description']}")


def speed(service: Client) -> None:
    for method in dict.fromkeys(case[0] for case in CASES):  # The first jobs wait for the worker to start.
        explore(service, service.upload(blobs(50).to_csv(index=False).encode()), method)
    print("\n| Method | Columns | Rows | Fitted on | Job | scikit-learn | Ratio |\n|---|---|---|---|---|---|---|")
    for method, columns, make, plain in CASES:
        for rows in SIZES:
            content = make(rows).to_csv(index=False).encode()
            dataset, table = service.upload(content), pd.read_csv(io.BytesIO(content))
            started = time.perf_counter()
            fitted = explore(service, dataset, method)["fitted_rows"]
            own, beside = time.perf_counter() - started, "none | "
            if plain:
                started = time.perf_counter()
                plain(table)
                other = time.perf_counter() - started
                beside = f"{other:.2f} s | {own / other:.1f}x"
            print(f"| `{method}` | {columns} | {rows:,} | {fitted:,} | {own:.2f} s | {beside} |", flush=True)


def main() -> None:
    parts = {"topics": topics, "speed": speed}
    with running_service() as service:
        for name in sys.argv[1:] or parts:
            parts[name](service)


if __name__ == "__main__":
    main()
