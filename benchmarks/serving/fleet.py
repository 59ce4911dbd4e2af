"""A thousand models on one port, and more API processes: python -m benchmarks.serving.fleet TABLES"""

import argparse
import itertools
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import select

from app.models import Alias, Version
from app.services import registry, versions
from app.services.context import Context
from app.settings import Settings
from benchmarks.service import running_service
from benchmarks.serving import load
from benchmarks.serving.cases import BOOSTED
from benchmarks.serving.interfaces import INTERFACES

MODELS = [f"copy-{number}" for number in range(1000)]
COPIED = ("job", "bundle_bytes", "datasets", "recipe", "card")


def copy_the_version(data_dir: Path) -> None:
    """Straight into the store, since training each would take far longer than serving them."""
    with closing(Context(Settings(data_dir=data_dir))) as context, registry.changing(context) as session:
        first = session.scalars(select(Version)).one()
        for model in MODELS:
            copy = Version(id=Version.new_id(), model=model, **{name: getattr(first, name) for name in COPIED})
            (data_dir / copy.folder).mkdir()
            (data_dir / copy.bundle_key).hardlink_to(data_dir / first.bundle_key)
            versions.add(session, copy)
            session.add(Alias(model=model, name="production", version_id=copy.id))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    calls = [INTERFACES["JSON rows"].call(model, [row]) for model, row in zip(MODELS, BOOSTED.rows(data), strict=True)]
    fleet, scaling = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running_service(folder=folder) as service:
            BOOSTED.train(service, data)
        copy_the_version(service.data_dir)
        for cache_mb in (2048, 256):
            with running_service("--no-worker", cores=[load.SERVER_CORE], folder=folder, model_cache_mb=cache_mb) as s:
                load.wait_for_rest(s.program.process)
                sent = itertools.count(1)
                first = load.latencies_ms(s.url, s.key, calls, lambda sent=sent: next(sent) < len(calls))
                speed = load.wrk(s.url, s.key, calls, 32, 2).per_second
                fleet.append((cache_mb, float(np.median(first)), speed, load.memory_mb(s.program.process)))
        for processes in (1, 2):
            with running_service("--no-worker", f"--api-processes={processes}", folder=folder) as s:
                load.wait_for_rest(s.program.process)
                load.wrk(s.url, s.key, calls[:1], 32, 1)
                scaling.append((processes, load.wrk(s.url, s.key, calls[:1], 32, 2).per_second))
    load.print_table(("Cache, MB", "First request, ms", "Requests/s, all models in turn", "Memory, MB"), fleet)
    load.print_table(("API processes", "Requests/s"), scaling)


if __name__ == "__main__":
    main()
