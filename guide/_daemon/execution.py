"""Runs one call on one model: its deadline, its turns on the worker, and its trace."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from guide import _trace
from guide._errors import (
    Cancelled,
    GuideError,
    LimitExceeded,
    Overloaded,
    Unknown,
    UnsupportedTask,
    error_named,
)
from guide._lifecycle.manager import Manager
from guide._lifecycle.served_model import LoadFailed, ServedModel
from guide._lifecycle.target import Target
from guide._lifecycle.versions import Version
from guide._worker import wire
from guide._worker.batch_queue import TakeAlone, Turn
from guide._worker.process import WorkerDied, WorkerTimedOut

_BUILT_ON = {"topics": "classify"}
# Tensors gain nothing from company, and their cost cannot be told from their size.
_NEVER_SHARED = "run"
_ATTEMPTS = 3
_RETRY_SECONDS = 0.2
_ENVELOPE_BYTES = 256


@dataclass(slots=True)
class Job:
    task: str
    items: Sequence[object]
    sizes: Sequence[int]
    """Each item's length in bytes."""
    options: dict[str, Any] = field(default_factory=dict)
    shared_size: int = 0
    """The length of any input that is among the options."""
    refusal: GuideError | None = None
    """Why the whole input is unfit. It is raised, and traced, once the target is known good."""


class Executions:
    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self.answer_bytes = 0
        """What all unfinished calls have gathered so far."""

    async def run(
        self, spelling: str, job: Job, timeout_ms: int | None
    ) -> tuple[Version, list[bytes]]:
        """The version that answered, and one encoded answer per item."""
        if timeout_ms is None:
            return await self._run(spelling, job)
        try:
            async with asyncio.timeout(timeout_ms / 1000):
                return await self._run(spelling, job)
        except TimeoutError:
            raise Cancelled(
                f"No answer came within {timeout_ms} ms. Allow more time, or send less at once."
            ) from None

    async def _run(self, spelling: str, job: Job) -> tuple[Version, list[bytes]]:
        arrived = _trace.now()
        for attempt in range(_ATTEMPTS):
            if attempt:
                await asyncio.sleep(attempt * _RETRY_SECONDS)
            target, runner = await self.manager.hold(spelling)
            try:
                version = runner.version
                return version, await _Execution(self, target, runner, job, arrived).complete()
            except LoadFailed as failure:
                cause = str(failure)
            finally:
                runner.release()
        raise Unknown(f"{target.name}'s model cannot be loaded just now ({cause}). Try again.")


class _Execution:
    def __init__(
        self, executions: Executions, target: Target, runner: ServedModel, job: Job, arrived: int
    ) -> None:
        self._executions = executions
        self._context = executions.manager.context
        self._target = target
        self._runner = runner
        self._version = runner.version.name
        self._job = job
        self._arrived = arrived
        self._began: int | None = None
        self._pid = runner.worker.pid if runner.worker else os.getpid()
        self._answers: list[bytes] = []
        self._answer_bytes = 0
        self._may_share = job.task != _NEVER_SHARED
        self._one_at_a_time = False
        self._interruptions = 0

    async def complete(self) -> list[bytes]:
        self._check_admission()
        status = "Success"
        try:
            if self._job.refusal:
                self._began = _trace.now()
                raise self._job.refusal
            while len(self._answers) < len(self._job.items):
                await self._take_turn()
            return self._answers
        except GuideError as error:
            status = type(error).__name__
            raise
        except BaseException as error:
            status = "Cancelled" if isinstance(error, asyncio.CancelledError) else "Unknown"
            raise
        finally:
            self._executions.answer_bytes -= self._answer_bytes
            # After the reply has left, so that the caller need not wait for it.
            asyncio.get_running_loop().call_soon(self._record, status, _trace.now())

    def _check_admission(self) -> None:
        name, tasks = self._target.name, self._runner.profile.tasks
        needed = _BUILT_ON.get(self._job.task, self._job.task)
        if needed not in tasks:
            right = " or ".join(task.capitalize() for task in tasks)
            raise UnsupportedTask(f"{name}'s model cannot {needed}. Call {right} instead.")
        if self._runner.callers > (most := self._context.settings.limits.max_waiting_calls):
            raise Overloaded(
                f"{most} calls are already waiting for {name}. "
                "Try again later, or send the texts as one batch."
            )

    async def _take_turn(self) -> None:
        turns, job = self._runner.turns, self._job
        timeout = self._target.settings.execution_timeout_ms / 1000 or None
        start = len(self._answers)
        count = 1 if self._one_at_a_time else turns.how_many_fit(job.sizes, start, timeout)
        items, sizes = job.items[start : start + count], job.sizes[start : start + count]
        answers = asyncio.get_running_loop().create_future()
        turn = Turn(job.task, items, sizes, job.options, timeout, self._may_share, answers)
        turns.join(turn)
        try:
            self._gather(await answers)
        except (wire.Failure, WorkerDied, WorkerTimedOut, TakeAlone) as error:
            self._recover_from(error, items=count)
        finally:
            self._began, self._pid = self._began or turn.began, turn.worker_pid or self._pid

    def _recover_from(self, error: Exception, *, items: int) -> None:
        """Returns if the turn is worth taking again."""
        name = self._target.name
        if isinstance(error, wire.Failure):
            raise error_named(error.name, error.message) from None
        self._may_share = False
        if isinstance(error, TakeAlone):
            return
        if isinstance(error, WorkerDied):
            self._interruptions += 1
            if error.is_crash or self._interruptions >= _ATTEMPTS:
                raise Unknown(
                    f"{name}'s worker ended during this call ({error}). "
                    "The next call gets a new one."
                ) from None
        elif items > 1:
            self._one_at_a_time = True  # The timeout bounds one input, not several together.
        else:
            raise Cancelled(
                f"{name}'s model took over {self._target.settings.execution_timeout_ms} ms on one "
                "input, and was stopped. If it needs longer, raise execution_timeout_ms."
            ) from None

    def _gather(self, answers: list[bytes]) -> None:
        size = sum(map(len, answers)) + len(answers)
        self._answers += answers
        self._answer_bytes += size
        self._executions.answer_bytes += size
        limits = self._context.settings.limits
        if self._answer_bytes + _ENVELOPE_BYTES > limits.max_message_bytes:
            raise LimitExceeded(
                f"The answer would be longer than {limits.max_message_bytes:,} bytes. "
                "Ask for less at a time, or raise limits.max_message_bytes."
            )
        is_unfinished = len(self._answers) < len(self._job.items)
        if is_unfinished and self._executions.answer_bytes > limits.max_buffered_bytes:
            raise Overloaded("Unfinished answers fill the daemon's buffers. Try a smaller batch.")

    def _record(self, status: str, ended: int) -> None:
        trace, name = self._context.trace, self._target.name
        trace.record(_trace.Span("Queue", self._arrived, self._began or ended, name))
        if self._began:
            trace.record(
                _trace.Span(
                    self._runner.profile.executor,
                    self._began,
                    ended,
                    target=name,
                    version=self._version,
                    status=status,
                    input_length=sum(self._job.sizes) + self._job.shared_size,
                    worker_pid=self._pid,
                )
            )
