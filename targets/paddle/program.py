"""A Paddle program, whichever kind of file it came from, and what it takes and gives."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.tensors import InputSpec

KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"
CONVOLUTIONS = ("conv2d", "depthwise_conv2d")

DTYPES: Mapping[int, np.dtype[Any]] = {
    number: np.dtype(code)
    for number, code in {
        0: "?", 1: "<i2", 2: "<i4", 3: "<i8", 4: "<f2", 5: "<f4", 6: "<f8", 20: "u1", 21: "i1",
    }.items()
}  # fmt: skip

_TARGETS = (
    *("unknown", "host", "x86", "cuda", "arm", "opencl", "any", "fpga", "npu", "xpu", "bm", "mlu"),
    *("rknpu", "apu", "ascend", "imagination", "intel_fpga", "metal", "nnadapter"),
)
_PRECISIONS = (
    *("unknown", "float32", "int8", "int32", "any", "float16"),
    *("bool", "int64", "int16", "uint8", "float64"),
)
_LAYOUTS = (
    *("unknown", "NCHW", "any", "NHWC", "image", "image_folder", "image_nw"),
    *("texture_array", "texture"),
)


class Unsupported(Exception):
    """Something in a program that we cannot compute faithfully. The message names it."""


class Kernel(NamedTuple):
    """The implementation that Paddle-Lite's optimiser chose for an operator."""

    operator: str
    alias: str
    target: str
    precision: str
    layout: str

    def __str__(self) -> str:
        return "/".join(self)


class Operator(NamedTuple):
    type: str
    inputs: Mapping[str, list[str]]
    """Variables' names by slot."""
    outputs: Mapping[str, list[str]]
    attributes: Mapping[str, Any]
    """With None for a value that is of an unknown type, or that a variable holds."""

    @property
    def kernel(self) -> Kernel | None:
        """None in a program that has not been optimised."""
        if not (attribute := self.attributes.get(KERNEL_ATTRIBUTE)):
            return None
        parts = str(attribute).split("/")
        if len(parts) != 5 or not all(n.isdecimal() and len(n) < 9 for n in parts[2:]):
            raise Unsupported(f"the kernel attribute {str(attribute)[:100]!r}")
        place = (
            names[int(number)] if int(number) < len(names) else number
            for number, names in zip(parts[2:], (_TARGETS, _PRECISIONS, _LAYOUTS), strict=True)
        )
        return Kernel(*parts[:2], *place)


class Variable(NamedTuple):
    """A declaration. Only those of inputs and weights can be trusted, and the oldest have none."""

    dtype: np.dtype[Any] | None = None
    shape: tuple[int, ...] | None = None


class Program(NamedTuple):
    """The main block. Others serve only control flow, whose operators are refused."""

    format: str
    operators: list[Operator]
    variables: Mapping[str, Variable]
    weights: Mapping[str, NDArray[Any]]
    stated_types: Sequence[str] = ()
    """The file's own operators, if these were translated from others."""
    declares_results: bool = False
    """Whether every variable's declared type can be trusted."""

    def declared(self, name: str) -> Variable:
        return self.variables.get(name, Variable())

    def names_of(self, kind: Literal["feed", "fetch"]) -> list[str]:
        """The inputs or the outputs, by offset."""
        ends = [operator for operator in self.operators if operator.type == kind]
        names = {
            end.attributes["col"]: variables[0]
            for end in ends
            if isinstance(end.attributes.get("col"), int)
            and (variables := end.outputs.get("Out") if kind == "feed" else end.inputs.get("X"))
        }
        if not ends or set(names) != set(range(len(ends))):
            raise InvalidModel(
                f"its {kind} operators are missing or misnumbered. "
                "Export it for inference, with paddle.jit.save or save_inference_model."
            )
        return [names[offset] for offset in range(len(ends))]


class Feed(NamedTuple):
    name: str
    dtype: str
    shape: list[int]
    """With -1 wherever the network itself decides which sizes will do."""
    declared_shape: list[int] | None
    """The file's own, which is only a hint."""
    needs_lod: bool = False

    @property
    def spec(self) -> InputSpec:
        return InputSpec(self.name, np.dtype(self.dtype), tuple(self.shape))


class Fetch(NamedTuple):
    name: str
    lod_source: int | None
    """The offset of the input whose sequences its rows follow."""


class Signature(NamedTuple):
    """What a lowered program takes and gives. It is cached beside the graph."""

    feeds: list[Feed]
    fetches: list[Fetch]

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Signature":
        feeds, fetches = json.loads(text)
        return cls([Feed(*feed) for feed in feeds], [Fetch(*fetch) for fetch in fetches])


def feed_name(offset: int) -> str:
    """The graph's name for an input."""
    return f"feed_{offset}"


def lengths_name(offset: int) -> str:
    """The graph's name for the lengths of an input's sequences."""
    return f"lengths_{offset}"
