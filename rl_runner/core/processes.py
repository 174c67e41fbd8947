"""Child processes that start from any caller, and end with it."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import SimpleNamespace
from typing import Any

import psutil


def start(function: Callable[..., None], *arguments: Any, fork: bool) -> BaseProcess:
    """A fork shares the imports' time and memory. Without one, loky starts Python afresh and sends the arguments.

    Unlike multiprocessing's spawn, loky does not run the caller's script again, and can send a notebook's classes.
    """
    context: Any = multiprocessing.get_context("fork") if fork else _loky()
    process = context.Process(target=_run, args=(os.getpid(), function, arguments))
    caller = multiprocessing.current_process()
    was_daemon, caller.daemon = caller.daemon, False  # a pool's worker may have children, as ours leave no orphans
    was_collecting = gc.isenabled()
    gc.disable()  # until a fork has set our garbage aside
    try:
        _in_new_thread(process.start) if fork else process.start()
    finally:
        caller.daemon = was_daemon
        if was_collecting:
            gc.enable()
    return process


def kill(process: BaseProcess) -> None:
    """loky's processes lack the method."""
    with suppress(psutil.NoSuchProcess):
        if process.is_alive():
            psutil.Process(process.pid).kill()


def how_it_ended(code: int | None) -> str:
    if not code or code > 0:
        return f"with exit code {code}"
    name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
    return f"by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")


def forward_logs(connection: Connection) -> None:
    """In a child: the project's messages go to the parent, as LogRecords."""
    logger = logging.getLogger("rl_runner")
    logger.handlers, logger.propagate = [QueueHandler(SimpleNamespace(put_nowait=connection.send))], False


def _in_new_thread(fork: Callable[[], None]) -> None:
    """OpenMP ties its pool to the thread that used it, and hangs in a fork of that thread. A new thread has none."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about forking among threads
        outcome: Future = Future()
        thread = threading.Thread(target=_into, args=(outcome, fork))
        thread.start()
        thread.join()
    outcome.result()


def _into(outcome: Future, function: Callable[[], object]) -> None:
    try:
        outcome.set_result(function())
    except Exception as error:
        outcome.set_exception(error)


def _loky() -> Any:
    from loky.backend import get_context

    return get_context("loky")


def _run(parent: int, function: Callable[..., None], arguments: tuple) -> None:
    # The parent's garbage may own threads that a fork lacks, as an Atari env does. Freeing it here would crash.
    gc.freeze()
    gc.enable()

    def follow_parent() -> None:  # as an orphan, it would go on holding its runs' locks
        while os.getppid() == parent if os.name == "posix" else psutil.pid_exists(parent):
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    function(*arguments)
