"""Chooses the rule that lowers an operator, by its kernel's operator, alias and precision.

The kernel's target and layout are only advice: they say where Paddle-Lite would have run it, and
every place computes the same thing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from targets.paddle.lowering.node import Node
from targets.paddle.program import Operator, Unsupported
from targets.runtimes.onnx.builder import Value

Rule = Callable[[Node], Value | Mapping[str, Sequence[Value]]]
"""Returns the operator's main output, or several by slot."""
SomeRule = TypeVar("SomeRule", bound=Rule)

# At these precisions a kernel computes what the operator means. At others it works on scaled
# integers, and needs a rule of its own.
_PLAIN_PRECISIONS = ("float32", "float16", "float64", "int32", "int64", "bool", "any", "unknown")
# Most aliases name a data type or a kind of memory. Where some change an operator's arithmetic,
# only these are known not to.
_PLAIN_ALIASES = ("def", "image2d", "image", "ImageDefault", "ImageFolder")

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
