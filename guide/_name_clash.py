"""Lets a program have a `targets` or a `model_cache` of its own.

Our two private packages have those plain names. While nothing else answers to them, every import
is an ordinary one. When something does, ours is loaded as `guide._targets` or `guide._model_cache`,
and our own modules get an `__import__` that sends them there. The program's `sys.path`, its
modules and its builtins are never touched, so no order of imports or of threads can go wrong.
"""

import builtins
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType

_ROOT = os.path.dirname(os.path.dirname(__file__))
_ALIASES = {"targets": "guide._targets", "model_cache": "guide._model_cache"}
_PACKAGES = {alias: package for package, alias in _ALIASES.items()}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _PACKAGES:
            spec = spec_from_file_location(name, _origin(_PACKAGES[name]))
        elif name.startswith("guide.") and any(map(_is_taken, _ALIASES)):
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Functions keep their module's builtins, so this also covers the imports inside them.
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
        super().exec_module(module)


def _import(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    package, dot, rest = name.partition(".")
    if level or package not in _ALIASES or not _is_taken(package):
        return builtins.__import__(name, globals, locals, fromlist or (), level)
    alias = _ALIASES[package]
    module = builtins.__import__(alias + dot + rest, globals, locals, fromlist or ())
    return module if fromlist else sys.modules[alias]


def _is_taken(package: str) -> bool:
    """Whether `import package` would give something other than ours."""
    if _ALIASES[package] in sys.modules:
        return True  # Changing back would make two of every class.
    try:
        spec = find_spec(package)
    except ValueError:  # A module that was made by hand.
        return True
    origin, ours = spec and spec.origin, _origin(package)
    return origin != ours and os.path.realpath(origin or "") != os.path.realpath(ours)


def _origin(package: str) -> str:
    return os.path.join(_ROOT, package, "__init__.py")
