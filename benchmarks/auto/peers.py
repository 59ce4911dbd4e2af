"""The peers' results, measured once and kept in `peers.json` with their versions."""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.auto.contest import Contest
from benchmarks.environments import environment

BUDGET_SECONDS = 60
KEPT = Path(__file__).with_name("peers.json")
AUTOGLUON = ("autogluon", ["torch==2.13.0"], ["autogluon.tabular[lightgbm,catboost,xgboost,fastai]"])
PEERS = {"autogluon_best": AUTOGLUON, "autogluon_medium": AUTOGLUON, "flaml": ("flaml", ["flaml[automl]"])}


def peer_result(peer: str, contest: Contest) -> dict[str, float | str]:
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    if peer not in kept.setdefault(contest.name, {}):
        kept[contest.name][peer] = _measure(peer, contest)
        KEPT.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")
    return kept[contest.name][peer]


def _measure(peer: str, contest: Contest) -> dict[str, float | str]:
    python = environment(*PEERS[peer]) / "python"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        contest.train.to_csv(folder / "train.csv", index=False)
        contest.outer.drop(columns=contest.target).to_csv(folder / "outer.csv", index=False)
        script = Path(__file__).with_name("peer_process.py")
        command = [python, "-P", script, peer, folder, contest.target, contest.task, str(BUDGET_SECONDS)]
        subprocess.run(command, check=True, cwd=folder)
        result = json.loads((folder / "result.json").read_text())
    return {
        "error": contest.error(result["predicted"], result["classes"]),
        "seconds": round(result["seconds"], 1),
        "row_ms": round(result["row_ms"], 1),
        "version": result["version"],
    }
