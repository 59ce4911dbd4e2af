"""The fork server's side: load the libraries once, then fork children that answer calls.

`multiprocessing` has a fork server too, but there is one a process, each child imports the parent's main script
again, and a child that holds the GIL outlives its parent.
"""

import contextlib
import ctypes
import gc
import os
import pickle
import pkgutil
import shutil
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NoReturn

from app.compute.cores import limit_threads

NICENESS = 10
PR_SET_PDEATHSIG = 1


def serve(descriptor: int, folder: str, preload: str | None) -> NoReturn:
    """Answer the owner until it goes, however it goes; then leave no child and no file behind."""
    # A service manager signals every process at once. The owner decides when its work ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        _preload(preload)
        _answer_owner(Connection(descriptor))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def _preload(function: str | None) -> None:
    gc.disable()
    try:
        if function:
            pkgutil.resolve_name(function)()
    except Exception:  # Tasks that need what is missing fail with the cause; the others only start slower.
        traceback.print_exc()
    gc.freeze()  # Or each child's first collection would copy every page.
    gc.enable()


def _answer_owner(owner: Connection) -> NoReturn:
    """None asks for a child. A process id asks for that child's exit code, and until then the id is not reused."""
    while True:
        pid = owner.recv()
        if pid is not None:
            owner.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            continue
        with Connection(recv_handle(owner)) as caller:
            if (pid := os.fork()) == 0:
                owner.close()
                _be_child(caller)
        owner.send(pid)


def _be_child(caller: Connection) -> NoReturn:
    try:
        os.nice(NICENESS)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            with contextlib.suppress(OSError):  # When memory runs out, the kernel takes a child and not the service.
                Path("/proc/self/oom_score_adj").write_text("1000")
        while True:
            task, threads = caller.recv()
            limit_threads(threads)
            caller.send_bytes(outcome_of(task))
            del task
    finally:
        os._exit(1)


def outcome_of(task: bytes) -> bytes:
    """A pickled pair: the result and None, or None and the error."""
    try:
        return pickle.dumps((pickle.loads(task)(), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return failure(error)


def outcome_in(folder: Path, task: bytes) -> bytes:
    """For a cluster's nodes, whose shared values have bare names. Here, so that no child has to import Dask."""
    os.chdir(folder)
    return outcome_of(task)


def failure(error: Exception) -> bytes:
    return pickle.dumps((None, _portable(error)))


def _portable(error: Exception) -> Exception:
    """The error, or a plain one if it would not survive pickling, with its traceback as a note."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("".join(traceback.format_exception(error)))
    return copy
