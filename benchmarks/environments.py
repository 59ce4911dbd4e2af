"""Each peer lives in a virtual environment of its own, so that its pins cannot touch ours."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fitserve-benchmarks"


def environment(name: str, *installs: Sequence[str], python: str = sys.executable) -> Path:
    """Return the `bin` folder of a named environment, running `pip install` for each list at first use."""
    folder = CACHE / name
    ready = folder / "ready"
    if not ready.exists():
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        for packages in installs:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        ready.touch()
    return folder / "bin"
