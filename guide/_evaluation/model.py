"""A model to measure, and its best labels for an example.

It shares its copy, and what is prepared from it, with `guide.load`. It stays in a worker, so that
an input that hangs or crashes the runtime can be reported.
"""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guide._errors import Cancelled, EmptyOrInvalidInput, GuideError, Unknown, UnsupportedTask
from guide._evaluation.metrics import Prediction
from guide._evaluation.subjects import Subject, locate
from guide._lifecycle.versions import Origin, version_of
from guide._local.opening import failures_of
from guide._local.shared_store import take
from guide._paths import Paths
from guide._results import RunResult
from guide._settings.model import Settings, TargetSettings
from guide._settings.toml_file import read_card
from guide._tables import UnreadableFile
from guide._tables.table import label_key
from guide._tasks import tasks_for
from guide._tasks.classify import Classify
from guide._tasks.classify_image import ClassifyImage, as_base64
from guide._tasks.run import Run
from guide._tasks.task import NO_TARGET, Result, Task
from guide._tasks.work import TextLimits
from guide._tensor_files import Unreadable, for_run, read_arrays
from guide._worker import wire
from guide._worker.opening import ExecutorInfo, RunOptions, open_model
from guide._worker.process import WorkerDied, WorkerProcess, WorkerTimedOut
from guide._worker.reader import Reader
from targets import ranking


@dataclass(frozen=True, kw_only=True)
class MeasuredModel:
    name: str
    version: str
    digest: str
    folder: Path
    info: ExecutorInfo
    settings: TargetSettings
    limits: TextLimits
    worker: WorkerProcess
    loop: asyncio.Runner

    @property
    def timeout_ms(self) -> int:
        return self.settings.timeout_ms(self.info.most_tokens)

    def require(self, task: type[Task[Any]], inputs: str, hint: str = "") -> None:
        if task.needs not in self.info.tasks:
            answers = " and ".join(tasks_for([name])[0].__name__ for name in self.info.tasks)
            raise UnsupportedTask(
                f"{self.name} answers {answers}, but {inputs} need a model that answers "
                f"{task.__name__}.{hint}"
            )

    def ask(self, task: Task[Result], inputs: int = 1) -> tuple[Result, float]:
        """The result, and the seconds that it took. Each of its `inputs` has the timeout."""
        work = task.split(self.limits)
        if work.refusal:
            raise work.refusal
        request = wire.encode_request(
            work.in_steps_by or task.answered_by, work.items, work.options
        )
        try:
            answers, seconds = self.loop.run(self._timed(request, inputs))
        except WorkerDied as death:
            raise Unknown(f"{self.name} crashed its runtime on an input ({death}).") from None
        except WorkerTimedOut:
            raise Cancelled(
                f"{self.name} took over {self.timeout_ms} ms on one input. "
                "If it needs longer, raise execution_timeout_ms."
            ) from None
        return task.read(json.loads(task.reply(answers, work, self.version, self.digest))), seconds

    async def _timed(self, request: bytes, inputs: int) -> tuple[list[bytes], float]:
        each, start = self.timeout_ms / 1000 or None, time.perf_counter()
        answers = await self.worker.ask(request, each and each * inputs)
        return answers, time.perf_counter() - start


@contextmanager
def loaded(
    subject: Subject, paths: Paths, settings: Settings, notify: Callable[[str], None]
) -> Iterator[MeasuredModel]:
    own_settings = subject.settings_under(settings)
    delivery, version_name = locate(subject, paths, settings, notify)
    with asyncio.Runner() as loop:
        with failures_of(subject.spelling):
            # Even the daemon's snapshot is copied, since it may be evicted meanwhile.
            snapshot, contents = take(
                delivery, settings.limits.delivery, read=Reader(own_settings).take_in
            )
            opening = open_model(
                snapshot.folder,
                snapshot.prepared_folder,
                RunOptions.from_settings(own_settings),
                trial=False,  # A model that fails its own checks may be the one to look into.
                timeout=settings.daemon.load_timeout_seconds,
            )
            with snapshot.locked():
                worker, info = loop.run(opening)
        try:
            yield MeasuredModel(
                name=subject.spelling,
                version=version_name or version_of(delivery, contents, Origin.USER, None).name,
                digest=snapshot.digest,
                folder=snapshot.folder,
                info=info,
                settings=own_settings,
                limits=settings.limits.texts,
                worker=worker,
                loop=loop,
            )
        finally:
            loop.run(worker.stop_and_wait())


@dataclass(frozen=True)
class OwnLabels:
    """For a model that was not trained on them, as Classify takes them."""

    labels: list[str]
    template: str | None
    multi_label: bool


class Predictor(ABC):
    own_labels: OwnLabels | None = None

    def __init__(self, model: MeasuredModel) -> None:
        self.model = model

    def predict(self, content: str | Path, top_k: int) -> Prediction:
        """With a `top_k` of 0, all of the model's labels."""
        model, task = self.model, self._task_for(content, top_k)
        try:
            result, seconds = model.ask(task, len(self.own_labels.labels) if self.own_labels else 1)
        except GuideError as error:
            if not model.worker.is_alive:  # It crashed, hung or ran out of memory.
                raise
            return Prediction(failure=error.message)
        return self._read(result, top_k, seconds)

    def other_names(self, labels: Collection[str]) -> dict[str, str]:
        """What else the data may call some of the model's labels."""
        return {}

    @abstractmethod
    def _task_for(self, content: str | Path, top_k: int) -> Task[Any]: ...

    def _read(self, result: Any, top_k: int, seconds: float) -> Prediction:
        labels = [category.label for category in result.categories]
        scores = [category.score for category in result.categories]
        return Prediction(labels, seconds, scores=scores)


class TextPredictor(Predictor):
    def __init__(self, model: MeasuredModel, own_labels: OwnLabels | None = None) -> None:
        super().__init__(model)
        self.own_labels = own_labels
        if not self._task_for("", 0).can_do_with(model.info.tasks):
            hint = " To try it with the data's labels, add --zero-shot."
            model.require(Classify, "texts", hint * ("embed" in model.info.tasks))

    def _task_for(self, content: str | Path, top_k: int) -> Classify:
        options = vars(self.own_labels) if self.own_labels else {}
        return Classify(NO_TARGET, str(content), top_k, **options)


class ImagePredictor(Predictor):
    def __init__(self, model: MeasuredModel) -> None:
        hint = " `guide model check` says what it lacks." * (Run.needs in model.info.tasks)
        model.require(ClassifyImage, "images", hint)
        super().__init__(model)

    def other_names(self, labels: Collection[str]) -> dict[str, str]:
        """ImageNet's labels are lists of names, such as `tabby, tabby cat`."""
        pairs = [(name, label) for label in labels for name in label.split(", ")]
        counts = Counter(label_key(name) for name, _ in pairs)
        return {name: label for name, label in pairs if counts[label_key(name)] == 1}

    def _task_for(self, content: str | Path, top_k: int) -> ClassifyImage:
        return ClassifyImage(NO_TARGET, as_base64(Path(content)), top_k)


class TensorPredictor(Predictor):
    """Takes one output for the scores of the classes."""

    def __init__(
        self, model: MeasuredModel, classes: Sequence[str] | None, output: str | None
    ) -> None:
        model.require(Run, "tensors")
        super().__init__(model)
        self._classes = classes or read_card(model.folder).labels
        described = Reader(model.settings).describe(model.folder)
        self._model_labels = described.get("labels") or ()  # Run does not give them.
        self._output = output

    def _task_for(self, content: str | Path, top_k: int) -> Run:
        try:
            return Run(NO_TARGET, for_run(read_arrays(Path(content).read_bytes())))
        except Unreadable as error:
            raise UnreadableFile(f"{content} {error}") from None

    def _read(self, result: RunResult, top_k: int, seconds: float) -> Prediction:
        scores = self._scores(result.outputs)
        if np.isnan(scores).any():
            return Prediction(failure="The model gave a score that is not a number.")
        best = ranking.top_k(scores, top_k).tolist()
        # The model's own labels may be those of another output.
        names = self._classes or (
            self._model_labels if len(self._model_labels) == len(scores) else ()
        )
        labels = [names[i] if names else str(i) for i in best]
        return Prediction(labels, seconds, scores=scores[best].tolist())

    def _scores(self, outputs: dict[str, NDArray[Any]]) -> NDArray[np.float64]:
        name = self.model.name
        if self._output not in outputs and (self._output or len(outputs) != 1):
            raise EmptyOrInvalidInput(
                f"Say with --scores which output of {name} holds the scores: {', '.join(outputs)}."
            )
        array = outputs[self._output or next(iter(outputs))]
        if array.squeeze().ndim != 1:
            raise UnsupportedTask(
                f"{name} gives an output of shape {list(array.shape)}, not one score for each "
                "class. Each file must hold one example, and the model must be a classifier."
            )
        if self._classes and len(self._classes) != array.size:
            raise EmptyOrInvalidInput(
                f"{name} scores {array.size:,} classes, but {len(self._classes):,} are named. "
                "Name each, in order, with --classes."
            )
        return array.ravel().astype(np.float64)  # Unsigned scores cannot be negated.
