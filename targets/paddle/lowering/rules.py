"""What a rule is given, what it may leave unread, and how the rule for an operator is chosen."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from targets.paddle.program import (
    DTYPES,
    KERNEL_ATTRIBUTE,
    Operator,
    Program,
    Unsupported,
    lengths_name,
)
from targets.runtimes.onnx.builder import FLOAT, INT64, OnnxBuilder, Value

Setting = TypeVar("Setting")

# Bounds on attributes that size a tensor, since a few bytes could ask for all the memory. The
# runtime makes constants as it loads, and the daemon runs a model once before it serves.
MOST_VALUES = 1 << 26
"""In a constant, or in one channel of a resized image."""
WIDEST_PADDING = 1 << 12
LARGEST_ENLARGEMENT = 1 << 8
"""Of one side of an image."""

_LONGEST_QUOTE = 60

# At these precisions a kernel computes what the operator means. At others it works on scaled
# integers, and needs a rule of its own.
_PLAIN_PRECISIONS = ("float32", "float16", "float64", "int32", "int64", "bool", "any", "unknown")
# Most aliases name a data type or a kind of memory. Where some change an operator's arithmetic,
# only these are known not to.
_PLAIN_ALIASES = ("def", "image2d", "image", "ImageDefault", "ImageFolder")

# Attributes that a rule may leave unread. Any other could change the result, and is refused.
_IRRELEVANT = {
    KERNEL_ATTRIBUTE,
    # Bookkeeping.
    *("op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "name"),
    # Which library, device or buffer does the work.
    *("use_cudnn", "use_mkldnn", "use_onednn", "use_gpudnn", "use_addto", "use_quantizer"),
    *("exhaustive_search", "workspace_size_MB", "mkldnn_data_type", "onednn_data_type"),
    *("force_fp32_output", "force_cpu", "place_type", "inplace"),
    # Training.
    *("is_test", "seed", "fix_seed", "momentum", "is_sparse", "remote_prefetch", "grad_inplace"),
    # What a quantiser measured. Only an int8 kernel acts on it, and those read what they need.
    *("enable_int8", "bit_length", "with_quant_attr", "skip_quant", "out_threshold"),
    *("input_scale", "weight_scale", "output_scale", "activation_bits", "weight_bits"),
}
_MEASURED_RANGE = re.compile(r"[A-Z]\w*\d_(scale|threshold)")
_NEUTRAL_VALUES: dict[str, tuple[object, ...]] = {
    "data_format": ("NCHW", "AnyLayout"),
    "data_layout": ("NCHW", "AnyLayout"),
    # How a model was trained. Weights that are still integers are refused by their type.
    "quantization_type": ("qat_with_weight", "qat_without_weight"),
    # oneDNN's scales.
    **dict.fromkeys(("Scale_in", "Scale_in_eltwise", "Scale_out", "Scale_x", "Scale_y"), (1,)),
    **dict.fromkeys(("Scale_weights", "scale_out", "scale_x", "scale_y"), (1, [1])),
}


class Binding(NamedTuple):
    """What a variable holds. Optimised programs reuse variables, so each write replaces it all."""

    value: Value
    lod_source: int | None = None
    is_guess: bool = False
    """Whether it comes from a refused operator, and so has a made-up type."""


class Node:
    """One operator as its rule sees it. Whatever the rule does not read is checked afterwards."""

    def __init__(
        self, operator: Operator, program: Program, graph: OnnxBuilder, scope: Mapping[str, Binding]
    ) -> None:
        self.type, self.graph, self.emit = operator.type, graph, graph.emit
        self.problems: list[str] = []
        self._operator, self._program, self._scope = operator, program, scope
        self._unread_slots = {slot for slot, names in operator.inputs.items() if names}
        self._unread_attributes = set(operator.attributes)

    def inputs(self, slot: str) -> list[Value]:
        self._unread_slots.discard(slot)
        return [self._scope[name].value for name in self._operator.inputs.get(slot, [])]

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

    def bias(self) -> NDArray[Any] | None:
        return self.weight("Bias").reshape(-1) if self.optional("Bias") else None

    def sequence_lengths(self, slot: str) -> Value:
        """How an input's rows divide into sequences, none of which is empty."""
        if (offset := self._scope[self._operator.inputs[slot][0]].lod_source) is None:
            raise Unsupported("sequences that do not come from an input")
        return self.graph.input(lengths_name(offset), [-1], INT64)

    def output_count(self) -> int:
        return len(self._operator.outputs.get("Out", []))

    def declared_rank(self) -> int | None:
        """A last resort, since optimised programs reuse variables for other shapes."""
        shape = self._program.declared(self._operator.outputs["Out"][0]).shape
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
            if not _is_harmless(attribute, self._operator.attributes[attribute]):
                self.refuse(attribute)


Rule = Callable[[Node], Value | Mapping[str, Sequence[Value]]]
"""Returns the operator's main output, or several by slot."""
SomeRule = TypeVar("SomeRule", bound=Rule)

_rules: dict[tuple[str, str | None, str | None], Rule] = {}


def lowers(
    *operators: str, alias: str | None = None, precision: str | None = None
) -> Callable[[SomeRule], SomeRule]:
    """Register a rule. With no alias or precision, it is the operators' default."""

    def register(rule: SomeRule) -> SomeRule:
        _rules.update({(operator, alias, precision): rule for operator in operators})
        return rule

    return register


def rule_for(operator: Operator) -> Rule:
    """Chosen by the kernel's operator, alias and precision.

    The kernel's target and layout are only advice: they say where Paddle-Lite would have run it,
    and every place computes the same thing.
    """
    name = operator.type
    aliases = {alias for known, alias, _ in _rules if known == name}
    if not aliases:
        raise Unsupported(f"the operator {name[:100]}")
    keys: list[tuple[str, str | None, str | None]] = [(name, None, None)]
    if kernel := operator.kernel:
        is_plain = kernel.precision in _PLAIN_PRECISIONS and (
            aliases == {None} or kernel.alias in _PLAIN_ALIASES
        )
        exact = [(name, kernel.alias, kernel.precision), (name, kernel.alias, None)]
        keys = [*exact, *keys] if is_plain else [*exact]
    for key in keys:
        if key in _rules:
            return _rules[key]
    raise Unsupported(f"the kernel {str(kernel)[:100]}" if kernel else f"{name} with no kernel")


def _is_harmless(attribute: str, value: object) -> bool:
    if attribute in _IRRELEVANT or _MEASURED_RANGE.fullmatch(attribute):
        return True
    # Paddle adds features as attributes that are off or empty by default.
    return value in _NEUTRAL_VALUES.get(attribute, (False, [])) or value == ""
