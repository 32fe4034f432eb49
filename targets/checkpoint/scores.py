"""What a checkpoint's settings say of its scores: their labels, and their activation."""

from targets.activations import ACTIVATIONS
from targets.checkpoint.files import Settings
from targets.errors import InvalidModel
from targets.executor import counted

_SINGLE_LABEL = "single_label_classification"
_BY_PROBLEM = {"regression": "identity", "multi_label_classification": "sigmoid"}


def own_labels(config: Settings, classes: int) -> tuple[str, ...]:
    names = config.mapping("id2label")
    if not names:
        return tuple(f"LABEL_{index}" for index in range(classes))
    try:
        labels = [str(names[str(index)]) for index in range(len(names))]
    except KeyError:
        raise InvalidModel("config.json's id2label must count up from 0. Correct it.") from None
    return counted(labels, classes, "config.json")


def score_activation(config: Settings, classes: int) -> str:
    problem = config.choice("problem_type", "", _SINGLE_LABEL, *_BY_PROBLEM)
    return _BY_PROBLEM.get(problem) or ("sigmoid" if classes == 1 else "softmax")


def read_activation(settings: Settings, key: str) -> str | None:
    """Given as a class of torch. Any other class is the model's own code."""
    if not (path := settings.text(key)):
        return None
    name = path.rpartition(".")[2].lower()
    if not path.startswith("torch.") or name not in ACTIVATIONS:
        raise settings.unsupported(key)
    return name
