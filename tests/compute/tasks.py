"""Things for child processes to do."""

import itertools
import os
import time

import numpy as np
import psutil

from benchmarks.service import until


def hold_the_gil(pid_file):
    pid_file.with_suffix(".new").write_text(str(os.getpid()))
    pid_file.with_suffix(".new").rename(pid_file)
    sum(itertools.repeat(1, 10**11))


def wait_for_file(path):
    until(path.exists)
    return os.getpid()


def take_memory(megabytes):
    held = np.ones(megabytes * 2**20, dtype=np.uint8)
    time.sleep(20)
    return held.size


def describe_shared(handle):
    value = handle()
    return value["numbers"].sum(), value["numbers"].flags.writeable, list(value["words"])


def blas_threads():
    from threadpoolctl import threadpool_info

    return {pool["num_threads"] for pool in threadpool_info()}


def refuse():
    from app.errors import Invalid

    raise Invalid("too_few_rows", "Two rows are too few.")


class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def raise_what_cannot_be_unpickled():
    raise Awkward("this", "that")


def started(pid_file):
    until(pid_file.exists)
    return psutil.Process(int(pid_file.read_text()))


def hang_the_first_time(pid_file, shared):
    if not pid_file.exists():
        hold_the_gil(pid_file)
    return shared()
