"""What a new model owes to the callers of the one before it."""

from guide._errors import ModelFileNotAvailable
from guide._lifecycle.versions import Version
from guide._tasks import in_words
from guide._tasks.classify_image import ClassifyImage
from guide._worker.opening import ExecutorInfo

_TENSORS_ONLY = ("run",)


def lost_calls(before: ExecutorInfo, after: ExecutorInfo) -> str:
    """What callers could no longer do, in words. Empty if there is nothing."""
    # A text model's raw tensors are its own graph's, which no successor would keep anyway.
    relied_on = [task for task in before.tasks if task not in _TENSORS_ONLY] or before.tasks
    return " or ".join(in_words(task) for task in relied_on if task not in after.tasks)


def require_same_calls(
    target: str, version: Version, before: ExecutorInfo, after: ExecutorInfo
) -> None:
    """A model of another kind is valid in itself, but would fail every caller."""
    if not (lost := lost_calls(before, after)):
        return
    hint = "Check that it is the right model."
    if after.tasks == _TENSORS_ONLY and ClassifyImage.needs in before.tasks:
        hint = "`guide model check` says what it lacks. A bare graph needs [image] in guide.toml."
    elif after.tasks == _TENSORS_ONLY:
        hint = "It has no tokenizer or text metadata: see `guide model pack`."
    raise ModelFileNotAvailable(
        f"it is held back, since it cannot {lost} as the model before it does. {hint} "
        f"To serve it anyway, run `guide add {target} PATH` or `guide pin {target} {version.name}`."
    )
