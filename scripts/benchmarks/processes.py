"""Running commands, with their time and memory."""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import psutil

T = TypeVar("T")

# Settings of the caller's that would bend a timing.
UNSET = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"),  # force older matrix kernels
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    "PYTHONDONTWRITEBYTECODE",  # makes every start compile the sources again
)


class RunFailed(Exception):
    pass


def run(command: Sequence[str], variables: dict[str, str], cores: Sequence[int] | None = None) -> str:
    """The command's output. With `cores`, it is pinned to them."""
    if cores:
        command = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
    environment = {key: value for key, value in os.environ.items() if key not in UNSET} | variables
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        raise RunFailed(str(error)) from error
    if done.returncode:
        output = done.stdout[-1000:] + done.stderr[-2000:]
        raise RunFailed(f"{shlex.join(command)} exited with {done.returncode}:\n{output}")
    return done.stdout


def measure(work: Callable[[], T]) -> tuple[T, float, float]:
    """What `work` returns, its seconds, and the peak memory in MB of the processes that it starts."""
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(_peak_megabytes, finished)
        start = time.perf_counter()
        try:
            result = work()
            seconds = time.perf_counter() - start
        finally:
            finished.set()
    return result, seconds, peak.result()


def _peak_megabytes(finished: threading.Event) -> float:
    """PSS, which counts a page once however many of the processes share it."""
    peak, cost = 0, 0.0
    # Reading PSS walks the page tables, so wait long enough to keep it below 1% of a core.
    while not finished.wait(max(0.5, 100 * cost)):
        start, total = time.thread_time(), 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # It has just exited.
                total += process.memory_full_info().pss
        peak, cost = max(peak, total), time.thread_time() - start
    return peak / 1e6
