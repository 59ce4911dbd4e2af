"""`auto` beside AutoGluon and FLAML on the same outer split: python -m benchmarks.auto TABLES_FOLDER"""

import argparse
import statistics
import time
import timeit
from pathlib import Path

from app.inference.bundle import Bundle
from benchmarks.auto.contest import Contest, contests
from benchmarks.auto.peers import PEERS, peer_result
from benchmarks.service import Service, running_service

TIMED_ROWS = 200


def ours(service: Service, contest: Contest, budget_seconds: float) -> dict[str, float]:
    dataset = service.upload(contest.train.to_csv(index=False).encode())
    task = "regression" if contest.task == "regression" else "classification"
    recipe = {"task": task, "split": {"test_size": 0}, "time_budget_seconds": budget_seconds}
    started = time.perf_counter()
    job = service.train(dataset, contest.target, contest.name, **recipe)
    seconds = time.perf_counter() - started
    version = job["result"]["version"]
    rows = contest.outer.drop(columns=contest.target)
    reply = service.call(
        "POST",
        "/predict",
        params={"model": contest.name, "version": version},
        headers={"Content-Type": "text/csv"},
        content=rows.to_csv(index=False),
    )
    error = contest.error(reply.get("probabilities") or reply["predictions"], reply.get("classes"))
    bundle = Bundle.from_bytes(service.get(f"/models/{contest.name}/versions/{version}/export").content)
    return {"error": error, "seconds": seconds, "row_ms": _row_ms(bundle, rows.head(TIMED_ROWS))}


def _row_ms(bundle: Bundle, rows) -> float:
    """In process, like the peers', and from raw cells. Each call gets another row."""
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    waiting = iter(records)
    predict = lambda: bundle.predictor.predict(bundle.signature.read_rows([next(waiting)]))  # noqa: E731
    return 1000 * statistics.median(timeit.repeat(predict, number=1, repeat=len(records)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", default=[], help="names of tables")
    parser.add_argument("--budget", type=float, default=30, help="our seconds; the peers have 60")
    options = parser.parse_args()
    tables = list(contests(options.folder, options.only))
    peers = {contest.name: {peer: peer_result(peer, contest) for peer in PEERS} for contest in tables}
    ratios: dict[str, list[float]] = {name: [] for name in ("fitserve", *PEERS)}
    print(f"| Table | Rows | Error | {' | '.join(ratios)} | Seconds | One row, ms |\n{'|---' * (len(ratios) + 5)}|")
    with running_service() as service:
        service.train(service.upload(b"x,y\n1,2\n2,4\n3,6\n4,8\n5,9\n"), "y", "started", algorithm="baseline")
        for contest in tables:
            own = ours(service, contest, options.budget)
            best = min(result["error"] for result in peers[contest.name].values())
            for name, result in {"fitserve": own, **peers[contest.name]}.items():
                ratios[name].append(result["error"] / best)
            shares = " | ".join(f"{each[-1]:.3f}" for each in ratios.values())
            figures = f"{own['error']:.5g} | {shares} | {own['seconds']:.1f} | {own['row_ms']:.2f}"
            print(f"| {contest.name} | {len(contest.train):,} | {figures} |", flush=True)
    means = " | ".join(f"{statistics.geometric_mean(each):.3f}" for each in ratios.values())
    print(f"| Geometric mean | | | {means} | | |")


if __name__ == "__main__":
    main()
