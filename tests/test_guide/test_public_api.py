"""What is public can never change. `public_api.txt` may gain lines and optional parameters only."""

import dataclasses
import inspect
import pkgutil
from pathlib import Path

import guide
import guide.paddle
import guide.tflite

PINNED = Path(__file__).with_name("public_api.txt")
MADE_ONLY_BY_US = (guide.Model, guide.paddle.Tensor)


def call_of(name, function):
    """Annotations are left out: their spelling may change, and differs between Pythons."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return f"{'async ' * is_async}{name}{inspect.Signature(bare)}"


def lines_of_class(name, kind):
    bases = "".join(f" < {base.__name__}" for base in kind.__bases__ if base is not object)
    yield f"class {name if kind in MADE_ONLY_BY_US else call_of(name, kind)}{bases}"
    if dataclasses.is_dataclass(kind):
        return  # Its fields are its parameters.
    for member, value in sorted(vars(kind).items()):
        if isinstance(value, property) and not member.startswith("_"):
            yield f"    {member}"
        elif not member.startswith("_") or member.endswith(("enter__", "exit__")):
            yield f"    {call_of(member, value)}"


def lines_of(module):
    for short_name in sorted(module.__all__):
        name, value = f"{module.__name__}.{short_name}", getattr(module, short_name)
        if inspect.isclass(value):
            yield from lines_of_class(name, value)
        else:
            yield call_of(name, value) if callable(value) else name


def test_the_public_names_and_signatures_are_as_pinned():
    found = [line for module in (guide, guide.paddle, guide.tflite) for line in lines_of(module)]
    assert found == PINNED.read_text().splitlines()


def test_no_other_module_is_public():
    names = [module.name for module in pkgutil.iter_modules(guide.__path__)]
    assert [name for name in names if not name.startswith("_")] == ["paddle", "tflite"]
