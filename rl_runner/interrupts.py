"""Ctrl-C and SIGTERM ask training to stop between two steps, where it can save."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)
EXIT_STATUS = 130
received: list[int] = []


class Interrupted(SystemExit):
    """Not an Exception, so that no handler of an env's errors takes it for one, and a cluster task ends quietly."""


def check() -> None:
    if received:
        raise Interrupted(EXIT_STATUS)


@contextmanager
def deferred() -> Iterator[None]:
    """Note the signals in `received`. A second Ctrl-C stops at once."""

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    on_main_thread = threading.current_thread() is threading.main_thread()  # only it may set handlers
    previous = {number: signal.signal(number, note) for number in SIGNALS if on_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def die_with_parent() -> None:
    """For a child process: as an orphan it would go on holding its runs' locks."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
