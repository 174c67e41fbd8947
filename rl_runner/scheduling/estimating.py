"""Off-policy estimates in a process of their own, whose threads, precision and allocator are not the caller's."""

import logging
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from rl_runner.core import interrupts, processes
from rl_runner.core.errors import UserError
from rl_runner.core.heartbeat import Heartbeat
from rl_runner.engine import hardware
from rl_runner.scheduling.supervisor import POLL_SECONDS
from rl_runner.training.estimation import Estimated, Estimation, Fitted, estimate

log = logging.getLogger(__name__)


def run_estimations(
    estimations: list[Estimation], device: torch.device, threads: int, on_event: Callable[[Fitted | Estimated], object]
) -> None:
    """Raises Interrupted after a signal, once the fit is saved."""
    signals = interrupts.Received()
    with tempfile.TemporaryDirectory(prefix="rl-runner-", ignore_cleanup_errors=True) as scratch:
        heartbeat, (ours, theirs) = Heartbeat(Path(scratch, "heartbeat")), multiprocessing.Pipe(duplex=False)
        with interrupts.handled_by(signals.add), ours:
            process = processes.start(_work, estimations, device, threads, heartbeat, theirs, fork=hardware.can_fork())
            theirs.close()
            try:
                for event in _events(ours, process.is_alive):
                    if signals:
                        heartbeat.ask_to_stop()
                        if not heartbeat.has_work_to_save or signals.is_insistent:
                            processes.kill(process)
                    match event:
                        case logging.LogRecord():
                            log.handle(event)
                        case UserError():
                            raise event
                        case Fitted() | Estimated():
                            on_event(event)
                process.join()
            finally:
                processes.kill(process)
                process.join()
    signals.pass_on()
    if signals or heartbeat.should_stop():  # a signal may have reached the worker alone
        raise interrupts.Interrupted
    if process.exitcode:
        raise UserError(f"The process that fits the estimates ended {processes.how_it_ended(process.exitcode)}.")


def _events(connection: Connection, is_alive: Callable[[], bool]) -> Iterator[object]:
    """None now and then while nothing arrives. The pipe's end is no sure sign, as a compiler may hold it open."""
    with suppress(EOFError):
        while is_alive() or connection.poll():
            yield connection.recv() if connection.poll(POLL_SECONDS) else None


def _work(
    estimations: list[Estimation], device: torch.device, threads: int, heartbeat: Heartbeat, connection: Connection
) -> None:
    processes.forward_logs(connection)
    with interrupts.handled_by(lambda number: heartbeat.ask_to_stop()):
        try:
            hardware.prepare(device, "tf32", threads)
            for number, estimation in enumerate(estimations):
                if not heartbeat.should_stop():
                    estimate(number, estimation, device, heartbeat, connection.send)
        except UserError as error:
            connection.send(UserError(str(error)))
