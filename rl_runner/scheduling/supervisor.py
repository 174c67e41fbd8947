"""Start a worker for each group as places come free, and see each job to an end, whatever happens to its worker."""

import logging
import multiprocessing
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import torch

from rl_runner.core import interrupts, processes
from rl_runner.core.heartbeat import Heartbeat
from rl_runner.engine import hardware, torch_internals
from rl_runner.runs.checkpoints import Checkpointer
from rl_runner.runs.folder import LockedError
from rl_runner.scheduling.context import Context
from rl_runner.scheduling.grouping import workers
from rl_runner.scheduling.regrouping import regroup
from rl_runner.scheduling.watching import Watchers
from rl_runner.scheduling.worker import Assignment, work
from rl_runner.training.events import Advanced, CaptureFailed, Hook
from rl_runner.training.job import Group, Job

log = logging.getLogger(__name__)
POLL_SECONDS = 0.2
STALL_NOTICE_SECONDS = 30.0
Place = tuple[str, int]  # a device type, and a card's index or a CPU worker's


@dataclass
class Running:
    assignment: Assignment
    places: set[Place]
    process: BaseProcess
    heartbeat: Heartbeat
    env_call: tuple[int, int] | None = None  # as last seen,
    stalled: float = 0.0  # and for how many seconds
    cause: str | None = None  # of the supervisor's kill
    lost_capture: bool = False


def train_groups(groups: list[Group], context: Context, watchers: Watchers) -> None:
    """Raises Interrupted after a signal, once all that can be saved is."""
    with tempfile.TemporaryDirectory(prefix="rl-runner-", ignore_cleanup_errors=True) as scratch:
        supervisor = Supervisor(groups, context, watchers, Path(scratch))
        with interrupts.handled_by(supervisor.signals.add), watchers.watching():
            try:
                supervisor.run()
            finally:
                for running in supervisor.running.values():
                    processes.kill(running.process)
    if supervisor.signals:
        supervisor.signals.pass_on()
        raise interrupts.Interrupted
    watchers.raise_errors()


class Supervisor:
    def __init__(self, groups: list[Group], context: Context, watchers: Watchers, scratch: Path):
        self.watchers, self.scratch = watchers, scratch
        self.in_sweep = context.sweep is not None or sum(len(group.active) for group in groups) > 1
        self.waiting = [(group, True) for group in sorted(groups, key=lambda group: -group.work)]  # to end together
        self.running: dict[Any, Running] = {}  # by its connection
        self.signals = interrupts.Received()
        self.saved = {job.folder: Checkpointer(job.folder.path).steps() for g in groups for job in g.active_jobs}
        self.fork = hardware.can_fork()
        if self.fork:
            torch_internals.import_tracer()
        self.setup_seconds = time.time() - context.started

    def run(self) -> None:
        last_look = time.monotonic()
        self._start_waiting()
        while self.waiting or self.running:
            if self.signals:
                self._stop()
            for connection in wait(list(self.running), POLL_SECONDS) if self.running else ():
                self._receive(connection)
            if (elapsed := time.monotonic() - last_look) >= POLL_SECONDS:
                last_look += elapsed
                for connection, running in list(self.running.items()):
                    self._look_for_stall(running, min(elapsed, 1))  # the time of a suspended machine does not count
                    if not running.process.is_alive() and not connection.poll():  # a child of it may hold the pipe
                        self._finish(connection)

    def _start_waiting(self) -> None:
        waiting, self.waiting = self.waiting, []
        for group, capture in waiting:
            busy = set[Place]().union(*(running.places for running in self.running.values()))
            alone = {("simulator", 0)} if group.lead.is_exclusive else set()
            if not alone & busy and (place := next((p for p in _places(group.lead) if p not in busy), None)):
                self._start(group, capture, place, alone)
            else:
                self.waiting.append((group, capture))

    def _start(self, group: Group, capture: bool, place: Place, also: set[Place]) -> None:
        device = torch.device(*place) if place[0] == "cuda" else torch.device(place[0])
        saved = [self.saved[job.folder] for job in group.active_jobs]
        assignment = Assignment(group, device, time.time() - self.setup_seconds, self.in_sweep, capture, saved)
        heartbeat = Heartbeat(Path(tempfile.mkdtemp(dir=self.scratch), "heartbeat"))
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = processes.start(work, assignment, heartbeat, theirs, fork=self.fork)
        theirs.close()
        self.running[ours] = Running(assignment, {place, *also}, process, heartbeat)

    def _stop(self) -> None:
        while self.waiting:
            for job in self.waiting.pop()[0].active_jobs:
                with suppress(LockedError), job.folder.locked():  # another process may have taken it on
                    self._mark([job], "interrupted")
        for running in self.running.values():
            running.heartbeat.ask_to_stop()
            if self.signals.is_insistent or not running.heartbeat.has_work_to_save:
                processes.kill(running.process)

    def _receive(self, connection: Any) -> None:
        running = self.running[connection]
        jobs = running.assignment.group.jobs
        try:
            event = connection.recv()
        except (EOFError, OSError):
            self._finish(connection)
            return
        match event:
            case Advanced(step, returns):
                for member, latest in returns.items():
                    self.watchers.advance(jobs[member], step, latest)
            case Hook(member, name, arguments):
                self.watchers.call(jobs[member], name, arguments)
            case logging.LogRecord():
                log.handle(event)
            case CaptureFailed(cause):
                log.warning("The step can't be a CUDA graph, so it is launched kernel by kernel: %s", cause)
                running.lost_capture = True

    def _look_for_stall(self, running: Running, elapsed: float) -> None:
        call, before = running.heartbeat.env_call, running.stalled
        running.stalled = before + elapsed if call and call == running.env_call else 0.0
        running.env_call = call
        if not call:
            return
        job = running.assignment.group.jobs[call[0]]
        env = job.settings.env
        if running.stalled > env.timeout:
            running.cause = f"The env {env.id} did not answer within env.timeout={env.timeout:g} seconds."
            processes.kill(running.process)
        elif before <= STALL_NOTICE_SECONDS < running.stalled:
            log.warning(
                "%s: the env %s has not answered for %d s. Its job fails at env.timeout=%g, or press Ctrl-C twice.",
                *(job.folder.path.name, env.id, running.stalled, env.timeout),
            )

    def _finish(self, connection: Any) -> None:
        running = self.running.pop(connection)
        connection.close()
        running.process.join()
        self._settle(running)
        if not self.signals:
            self._start_waiting()

    def _settle(self, running: Running) -> None:
        """The job whose env ended the process fails, and the others go on from their last checkpoint."""
        group, code, call = running.assignment.group, running.process.exitcode, running.heartbeat.env_call
        if self.signals and not running.cause:
            self._mark(group.active_jobs, "interrupted")
        elif call or running.cause or running.lost_capture:
            if culprit := call or (running.cause and running.env_call):
                cause = (
                    running.cause
                    or f"The env {group.lead.settings.env.id} ended its process {processes.how_it_ended(code)}."
                )
                self._mark([group.jobs[culprit[0]]], "failed", cause)
            left = [index for index in group.active if not self.watchers.has_ended(group.jobs[index])]
            self.saved |= {group.jobs[i].folder: Checkpointer(group.jobs[i].folder.path).steps() for i in left}
            capture = running.assignment.capture and not running.lost_capture
            self.waiting[:0] = [(again, capture) for again in regroup(group.jobs, left)]
        else:
            self._mark(group.active_jobs, "failed", f"The training process ended {processes.how_it_ended(code)}.")

    def _mark(self, jobs: list[Job], status: str, error: str | None = None) -> None:
        for job in jobs:
            if self.watchers.has_ended(job):
                continue
            if job.folder.last_known_result().status == "running":
                if error:
                    log.error("%sFailed: %s", f"{job.folder.path.name}: " if self.in_sweep else "", error)
                job.folder.log(f"Failed: {error}" if error else "Interrupted.")
                with suppress(OSError):  # the disk may be full
                    job.folder.mark(status, error)
            self.watchers.call(job, "on_end")


def _places(job: Job) -> list[Place]:
    device = job.settings.device
    if device.type != "cpu" and device.index is not None:
        return [(device.type, device.index)]
    return [(device.type, index) for index in range(workers(job))]
