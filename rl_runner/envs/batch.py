"""The one way in which training, evaluation and collecting step envs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from gymnasium.utils.env_checker import data_equivalence

from rl_runner.core import machine
from rl_runner.envs.source import EnvSource
from rl_runner.envs.stepping import Outcome, Stepper
from rl_runner.envs.worker import EnvEnded, EnvProcess, EnvProcessLost, exited, portable

T = TypeVar("T")
OnCall = Callable[[int], object]  # told the slot before its env runs or is waited for, and -1 afterwards
Meanwhile = Callable[[], object] | None  # the caller's own work, for while it would wait

SLOW_STEP_SECONDS = 200e-6  # several times what a trip to a worker and back costs
MAX_WAITING_WORKERS = 64


class EnvBatch(ABC):
    """Envs in numbered slots, each made at its first use.

    A call names the slots that it is for, and gives each one's result, or the exception that its env raised.
    So a broken env fails only the job that it belongs to, and there are no dummy steps at resets.
    """

    def reset(self, seeds: Mapping[int, int | None]) -> dict[int, Any]:
        return self._call("reset", seeds)

    @abstractmethod
    def step(self, actions: Mapping[int, Any], meanwhile: Meanwhile = None) -> dict[int, Outcome | Exception]: ...

    def returns(self, slots: Iterable[int]) -> dict[int, Any]:
        """Of the episodes so far, as `Ending.episode_return` counts them."""
        return self._call("episode_return", dict.fromkeys(slots))

    def get_state(self, slots: Iterable[int]) -> dict[int, Any]:
        return self._call("get_state", dict.fromkeys(slots))

    def set_state(self, states: Mapping[int, dict[str, Any]]) -> dict[int, Any]:
        return self._call("set_state", states)

    @abstractmethod
    def close(self, slots: Iterable[int] | None = None) -> None:
        """Those slots, or all. One that is used again gets a new env."""

    @abstractmethod
    def _call(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Any]:
        """A method of each slot's Stepper, with that slot's argument."""


class LocalEnvs(EnvBatch):
    """Stepped in turn, in this process."""

    def __init__(self, source: EnvSource, on_call: OnCall, stepper: type[Stepper]):
        self.source, self._on_call, self._stepper = source, on_call, stepper
        self._steppers: dict[int, Stepper] = {}

    def step(self, actions: Mapping[int, Any], meanwhile: Meanwhile = None) -> dict[int, Outcome | Exception]:
        if meanwhile:
            meanwhile()
        return self._call("step", actions)

    def _call(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Any]:
        results, source, steppers, call = {}, self.source, self._steppers, getattr(self._stepper, method)
        for slot, argument in arguments.items():
            self._on_call(slot)
            try:
                if slot not in steppers:
                    steppers[slot] = self._stepper(source.make_isolated(), source.observations, source.actions)
                results[slot] = call(steppers[slot], argument)
            except Exception as error:
                results[slot] = error
            except SystemExit as error:
                results[slot] = exited(source.settings.id, error)
        self._on_call(-1)
        return results

    def close(self, slots: Iterable[int] | None = None) -> None:
        for slot in list(self._steppers) if slots is None else slots:
            if stepper := self._steppers.pop(slot, None):
                stepper.close()


class WorkerEnvs(EnvBatch):
    """Stepped side by side, in `count` processes.

    When an env takes its process down, the others that it held are made again and replay their episodes.
    """

    def __init__(self, source: EnvSource, on_call: OnCall, stepper: type[Stepper], count: int):
        self.source, self._on_call, self._count = source, on_call, count
        self._server = _Server(LocalEnvs(source, bool, stepper))
        self._workers: dict[int, EnvProcess] = {}
        self._journals: dict[int, list[tuple[str, Any]]] = {}  # for each open slot, the calls that led to where it is
        self._latest: dict[int, Any] = {}  # and what the last of them gave
        self._lost: set[int] = set()

    def step(self, actions: Mapping[int, Any], meanwhile: Meanwhile = None) -> dict[int, Outcome | Exception]:
        early = {} if self._lost else actions  # an env that must be replayed first needs the processes to itself
        self._send("step", early)
        if meanwhile:
            meanwhile()
        return self._call("step", actions, self._receive("step", early))

    def _call(self, method: str, arguments: Mapping[int, Any], known: dict[int, Any] | None = None) -> dict[int, Any]:
        results = known or {}
        while waiting := {slot: argument for slot, argument in arguments.items() if slot not in results}:
            if lost := self._lost & waiting.keys():
                slot = min(lost)
                starts_afresh = method == "set_state" or (method == "reset" and waiting[slot] is not None)
                self._lost.remove(slot)
                if not starts_afresh and (error := self._restore(slot)):
                    results[slot] = error
            else:
                results |= self._exchange(method, waiting)
        self._on_call(-1)
        return {slot: results[slot] for slot in arguments}

    def _exchange(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Any]:
        self._send(method, arguments)
        return self._receive(method, arguments)

    def _send(self, method: str, arguments: Mapping[int, Any]) -> None:
        shares: dict[int, dict[int, Any]] = {}
        for slot, argument in arguments.items():
            shares.setdefault(slot % self._count, {})[slot] = argument
        for number, share in shares.items():
            if number not in self._workers:
                self._workers[number] = EnvProcess(self._server, self.source.settings)
            self._workers[number].send(method, share)

    def _receive(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Any]:
        """Slots that wait behind an env that ends its process get no result."""
        results = {}
        for slot, argument in arguments.items():
            if worker := self._workers.get(slot % self._count):
                self._on_call(slot)
                try:
                    results[slot], origin = worker.receive()
                    self._record(slot, ("rewind", origin) if origin else (method, argument), results[slot])
                except EnvProcessLost as error:
                    results[slot] = error
                    del self._workers[slot % self._count]
                    self._journals.pop(slot, None)
                    self._lost.update(self._housemates(slot))
        return results

    def _record(self, slot: int, call: tuple[str, Any], result: Any) -> None:
        if call[0] in ("reset", "rewind", "set_state"):
            self._journals[slot], self._latest[slot] = [call], result
        elif call[0] == "step":
            self._journals.setdefault(slot, []).append(call)
            self._latest[slot] = result

    def _restore(self, slot: int) -> Exception | None:
        expected, result = self._latest[slot], None
        for method, argument in self._journals.pop(slot):
            if isinstance(result := self._exchange(method, {slot: argument})[slot], Exception):
                return result
        if data_equivalence(result, expected, exact=True):
            return None
        return EnvEnded(
            f"Another instance of {self.source.settings.id} ended the process that this one was in, and its episode "
            "can't be replayed. With env.workers as high as the number of envs, each has a process of its own."
        )

    def _housemates(self, slot: int) -> list[int]:
        return [other for other in self._journals if other % self._count == slot % self._count]

    def close(self, slots: Iterable[int] | None = None) -> None:
        closing = list(self._journals if slots is None else slots)
        for slot in closing:
            self._journals.pop(slot, None)
            self._lost.discard(slot)
        for number in self._workers.keys() - {slot % self._count for slot in self._journals}:
            self._workers.pop(number).stop()
        self._call("close", {slot: None for slot in closing if slot % self._count in self._workers})


class _Server:
    """A worker's side of `WorkerEnvs`."""

    def __init__(self, envs: LocalEnvs):
        self._envs, self.close = envs, envs.close

    def __call__(self, method: str, slot: int, argument: Any) -> tuple[Any, dict[str, Any] | None]:
        """The result, and after a reset how to repeat it."""
        result = self.close([slot]) if method == "close" else self._envs._call(method, {slot: argument})[slot]
        if isinstance(result, Exception):
            return portable(result), None
        return result, self._envs._call("origin", {slot: None})[slot] if method == "reset" else None


def open_envs(source: EnvSource, slots: int, on_call: OnCall = bool, stepper: type[Stepper] = Stepper) -> EnvBatch:
    """Room for the slots from 0 up to `slots`."""
    count = worker_count(source, slots)
    return WorkerEnvs(source, on_call, stepper, count) if count else LocalEnvs(source, on_call, stepper)


def worker_count(source: EnvSource, slots: int) -> int:
    if source.needs_new_process:
        return slots
    if source.settings.workers != "auto":
        return min(slots, source.settings.workers)
    count = min(slots, MAX_WAITING_WORKERS if source.waits else machine.cores())
    return count if count > 1 and source.step_seconds > SLOW_STEP_SECONDS else 0


def or_raise(results: Mapping[int, T | Exception]) -> dict[int, T]:
    """For a caller whose envs all serve one job."""
    for result in results.values():
        if isinstance(result, Exception):
            raise result
    return dict(results)  # type: ignore[arg-type]
