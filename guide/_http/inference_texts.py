"""Calls on texts in the Open Inference Protocol: strings in, and tensors out."""

from collections.abc import Collection, Sequence
from dataclasses import MISSING, fields
from typing import Any

from guide._errors import EmptyOrInvalidInput
from guide._http.inference_tensors import BYTES, InferenceTensor
from guide._tasks import tasks_for
from guide._tasks.task import Reply, Task

_DATATYPES = {str: BYTES, float: "FP32", int: "INT64"}


class TextCall:
    """A task whose required parameters are its inputs."""

    def __init__(self, task: type[Task[Any]]) -> None:
        self.task = task
        self._optional = {field.name for field in fields(task) if field.default is not MISSING}
        required = (f for f in fields(task) if f.name not in {"target", *self._optional})
        # A list's input is named after one of its items.
        self._inputs = {f.name if f.type is str else f.name.removesuffix("s"): f for f in required}

    @property
    def input_names(self) -> list[str]:
        return list(self._inputs)

    def metadata(self) -> dict[str, Any]:
        inputs = [(name, BYTES, [1 if f.type is str else -1]) for name, f in self._inputs.items()]
        outputs = [(name, _DATATYPES[kind], [-1] * rank) for name, kind, rank in self.task.outputs]
        return {
            side: [dict(zip(("name", "datatype", "shape"), spec, strict=True)) for spec in specs]
            for side, specs in (("inputs", inputs), ("outputs", outputs))
        }

    def parameters(self, tensors: Sequence[InferenceTensor], **optional: object) -> dict[str, Any]:
        """Of the `optional` ones, those that the task has."""
        given = {name: value for name, value in optional.items() if name in self._optional}
        for tensor in tensors:
            field = self._inputs[tensor.name if len(tensors) > 1 else self.input_names[0]]
            texts = tensor.values()
            if field.type is str and len(texts) != 1:
                raise EmptyOrInvalidInput(f"The input {field.name} must hold exactly one string.")
            given[field.name] = texts[0] if field.type is str else texts
        return given

    def tensors_in(self, reply: Reply) -> list[InferenceTensor]:
        outputs = zip(self.task.outputs, self.task.as_arrays(reply), strict=True)
        return [
            InferenceTensor.of_values(name, _DATATYPES[kind], _shape_of(array, rank), array)
            for (name, kind, rank), array in outputs
        ]


def text_calls(capabilities: Collection[str]) -> list[TextCall]:
    """Those that a model answers, with the fewest inputs first."""
    calls = [TextCall(task) for task in tasks_for(capabilities) if task.outputs]
    return sorted(calls, key=lambda call: len(call.input_names))


def call_for(capabilities: Collection[str], tensors: Sequence[InferenceTensor]) -> TextCall | None:
    """The inputs say which is meant, or None for Run. A lone one may have a name of its own."""
    calls = text_calls(capabilities)
    if not calls or ("run" in capabilities and tensors[0].datatype != BYTES):
        return None
    names = sorted(tensor.name for tensor in tensors)
    if len(names) == 1 and not any(names[0] in call.input_names for call in calls):
        names = calls[0].input_names[:1]
    for call in calls:
        if names == sorted(call.input_names) and all(each.datatype == BYTES for each in tensors):
            return call
    choices = ", or ".join(" and ".join(call.input_names) for call in calls)
    raise EmptyOrInvalidInput(f"The model takes {choices}, as BYTES.")


def cut_in(reply: Reply) -> list[int]:
    """The positions of the texts that were cut."""
    outcomes = enumerate(reply.get("outcomes", ()))
    return reply.get("truncated") or [place for place, each in outcomes if each.get("truncated")]


def _shape_of(array: list[Any], rank: int) -> list[int]:
    inner = _shape_of(array[0] if array else [], rank - 1) if rank > 1 else []
    return [len(array), *inner]
