import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.run import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
parser.add_argument("database", choices=["sqlite", "postgres"], help="postgres also runs the fits on Dask")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--gap", type=float, default=3, help="mean seconds between faults")
parser.add_argument("--minutes", type=float, default=30, help="no new round of faults starts after this long")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="fault-run-"))
print(f"Data and logs are kept in {folder}", flush=True)
report = run(folder, options.database == "postgres", options.faults, options.seed, options.gap, options.minutes)
print(f"{report.faults.total()} faults: {dict(report.faults)}")
print(f"{report.datasets} datasets, {report.predictions:,} predictions, jobs {dict(report.jobs)}")
print(*report.problems or ["No problem found."], sep="\n")
sys.exit(bool(report.problems))
