"""One operator as its rule sees it. Whatever the rule does not read is checked afterwards."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from targets.paddle.lowering.harmless import is_harmless
from targets.paddle.program import DTYPES, Operator, Unsupported, Variable
from targets.runtimes.onnx.builder import FLOAT, OnnxBuilder, Value

Setting = TypeVar("Setting")

_LONGEST_QUOTE = 60


class Node:
    def __init__(
        self,
        operator: Operator,
        graph: OnnxBuilder,
        values: Mapping[str, Value],
        variables: Mapping[str, Variable],
        lengths: Callable[[str], Value],
    ) -> None:
        self.type, self.graph, self.emit = operator.type, graph, graph.emit
        self.problems: list[str] = []
        self._operator, self._values, self._variables = operator, values, variables
        self._lengths = lengths
        self._unread_slots = {slot for slot, names in operator.inputs.items() if names}
        self._unread_attributes = set(operator.attributes)

    def inputs(self, slot: str) -> list[Value]:
        self._unread_slots.discard(slot)
        return [self._values[name] for name in self._operator.inputs.get(slot, [])]

    def optional(self, slot: str) -> Value | None:
        return self.input(slot) if self._operator.inputs.get(slot) else None

    def input(self, slot: str = "X") -> Value:
        if len(values := self.inputs(slot)) != 1:
            raise Unsupported(f"{self.type} with {len(values)} inputs as {slot}")
        return values[0]

    def weight(self, slot: str, dtype: np.dtype[Any] = FLOAT) -> NDArray[Any]:
        """An input that must be stored in the file."""
        array = self.input(slot).constant
        if array is None:
            raise Unsupported(f"{self.type} with a computed {slot}")
        if array.dtype != dtype:
            raise Unsupported(f"{self.type} with {slot} in {array.dtype.name}, not {dtype.name}")
        return array

    def sequence_lengths(self, slot: str) -> Value:
        """How an input's rows divide into sequences, none of which is empty."""
        return self._lengths(self._operator.inputs[slot][0])

    def output_count(self, slot: str = "Out") -> int:
        return len(self._operator.outputs.get(slot, []))

    def declared_rank(self, slot: str = "Out") -> int | None:
        """A last resort, since optimised programs reuse variables for other shapes."""
        shape = self._variables.get(self._operator.outputs[slot][0], Variable()).shape
        return None if shape is None else len(shape)

    def has(self, attribute: str) -> bool:
        return attribute in self._operator.attributes

    def get(self, attribute: str, default: Setting) -> Setting:
        """The attribute, which must be of the default's kind."""
        self._unread_attributes.discard(attribute)
        value: Any = self._operator.attributes.get(attribute, default)
        if isinstance(default, float) and isinstance(value, int):
            value = float(value)
        if isinstance(default, bool) and isinstance(value, int):
            value = bool(value)
        if isinstance(value, type(default)):
            return value
        self.refuse(attribute)
        return default

    def integers(self, attribute: str, *default: int) -> list[int]:
        return self.get(attribute, list(default))

    def choice(self, attribute: str, default: Setting, *others: Setting) -> Setting:
        """The attribute, which must have one of these values."""
        if (value := self.get(attribute, default)) in (default, *others):
            return value
        self.refuse(attribute)
        return default

    def dtype(self, attribute: str) -> np.dtype[Any]:
        """Half precision is widened, as it is everywhere."""
        dtype = DTYPES[self.choice(attribute, 5, *DTYPES)]
        return FLOAT if dtype == np.float16 else dtype

    def ignore(self, *attributes: str) -> None:
        """These cannot change this operator's result."""
        self._unread_attributes.difference_update(attributes)

    def refuse(self, attribute: str) -> None:
        """Note an unsupported value. The rule carries on, so that every problem gets named."""
        value = self._operator.attributes.get(attribute)
        quoted = "a variable" if value is None else repr(value)[:_LONGEST_QUOTE]
        self.problems.append(f"{self.type} with {attribute}={quoted}")

    def refuse_unread(self) -> None:
        self.problems += [f"{self.type} with the input {s}" for s in sorted(self._unread_slots)]
        for attribute in sorted(self._unread_attributes):
            if not is_harmless(attribute, self._operator.attributes[attribute]):
                self.refuse(attribute)
