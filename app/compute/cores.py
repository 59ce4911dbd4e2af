"""How many cores this process may use, and how its libraries are held to a number of threads."""

import math
import os
from pathlib import Path

# LightGBM and scikit-learn count cores through joblib, which reads the last of these.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
# Or glibc gives each large array's memory back to the kernel, and the next array pays a fault for every page.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The least of the machine's cores, this process's affinity and the container's CPU quota."""
    cores = os.process_cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / files[0]).exists():
            quota, period = (word for name in files for word in (cgroup / name).read_text().split())
            if quota.isdigit():
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def thread_environment(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def limit_threads(threads: int) -> None:
    """Resize this process's thread pools. Finding them takes milliseconds, so it is done only on a change."""
    if os.environ.get(THREAD_VARIABLES[0]) != str(threads):
        from threadpoolctl import threadpool_limits

        os.environ.update(thread_environment(threads))
        threadpool_limits(threads)
