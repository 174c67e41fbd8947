"""A process that holds some slots' envs, and answers for each in turn."""

import pickle
import secrets
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any

import cloudpickle
import psutil

from rl_runner.core import interrupts, processes
from rl_runner.core.errors import UserError
from rl_runner.core.settings import EnvSettings
from rl_runner.envs import generators

MAX_FORKED_BYTES = 2**30
STARTING_SECONDS, CLOSING_SECONDS = 120.0, 10.0


class EnvEnded(UserError):
    """An env called exit, or its process died or stalled."""


class EnvProcessLost(EnvEnded):
    """And with it the other envs that it held."""


class EnvProcess:
    """`server(method, slot, argument)` runs in the process and gives each answer, and `server.close()` at the end."""

    def __init__(self, server: Any, settings: EnvSettings):
        self._name, self._timeout = settings.id, settings.timeout
        self._connection, theirs = Pipe()
        self._process = processes.start(_serve, theirs, server, fork=_should_fork())
        theirs.close()
        self._has_started = False
        # Also run at exit, where multiprocessing would otherwise wait for the process for ever.
        self.stop = Finalize(self, _stop, (self._connection, self._process), exitpriority=0)

    def send(self, method: str, arguments: Mapping[int, Any]) -> None:
        with suppress(OSError):  # `receive` tells why
            self._connection.send_bytes(pickle.dumps((method, arguments)))

    def receive(self) -> Any:
        """The answer for the next slot that was sent."""
        if not self._has_started:  # importing is not the env's time
            self._has_started = self._read(max(STARTING_SECONDS, self._timeout))
        return self._read(self._timeout)

    def _read(self, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        with suppress(EOFError, OSError):
            # A simulator that the env started can keep the pipe open after a crash.
            while not self._connection.poll(min(1.0, timeout)):
                if not self._process.is_alive():
                    raise EOFError
                if time.monotonic() > deadline:
                    self._kill()
                    raise EnvProcessLost(f"The env {self._name} gave no answer in {timeout:g} s (env.timeout).")
            return pickle.loads(self._connection.recv_bytes())
        self._process.join(1)
        self._kill()
        raise EnvProcessLost(
            f"The env {self._name} ended its process {processes.how_it_ended(self._process.exitcode)}."
        )

    def _kill(self) -> None:
        _kill(self._process)
        self.stop()


def exited(name: str | None, exit: SystemExit) -> EnvEnded:
    return EnvEnded(f"The env {name} called exit({exit.code!r}).")


def portable(error: Exception) -> Exception:
    """An exception that can cross to another process, with its traceback as a note."""
    if isinstance(error, UserError):
        return error
    note = "In the env's process:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


def _serve(connection: Connection, server: Any) -> None:
    generators.seed_all(secrets.randbits(32))  # or else every fork would draw the same numbers
    # A signal to the whole process group is for the trainer, which needs its envs in order to save.
    with interrupts.handled_by(lambda _: None), suppress(EOFError, OSError):
        connection.send_bytes(_packed(True))
        while request := pickle.loads(connection.recv_bytes()):
            method, arguments = request
            for slot, argument in arguments.items():
                connection.send_bytes(_packed(server(method, slot, argument)))
    server.close()


def _packed(answer: Any) -> bytes:
    try:
        return pickle.dumps(answer, protocol=5)
    except (pickle.PicklingError, AttributeError):  # of a class that has no name to be found by
        return cloudpickle.dumps(answer)


def _should_fork() -> bool:
    """A fork starts in milliseconds. But it keeps the old copy of each page that the trainer goes on to change,
    which could double a large replay, and CUDA and JAX do not survive it."""
    torch = sys.modules.get("torch")
    is_safe = sys.platform == "linux" and "jax" not in sys.modules and not (torch and torch.cuda.is_initialized())
    return is_safe and psutil.Process().memory_info().rss < MAX_FORKED_BYTES


def _stop(connection: Connection, process: Any) -> None:
    with connection, suppress(OSError):
        connection.send_bytes(pickle.dumps(None))
    process.join(CLOSING_SECONDS)
    _kill(process)


def _kill(process: Any) -> None:
    processes.kill(process)
    process.join()
