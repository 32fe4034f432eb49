"""Emits a checkpoint's float graph once, and starts it on the best kernels that run it rightly."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from targets.checkpoint.architectures.base import Builder, Value
from targets.executor import LoadOptions
from targets.prepared import prepare_once
from targets.runtimes.litert import RUNTIME_VERSION, Kernels
from targets.runtimes.litert.select_kernels import select_kernels
from targets.runtimes.litert.session import recording

T = TypeVar("T")
Emit = Callable[[Builder], Value]

_GRAPH = "encoder.tflite"


def start_graph(
    emit: Emit,
    try_out: Callable[[Path | bytes, Kernels], T],
    options: LoadOptions,
    probe: Callable[[T], object] | None = None,
) -> tuple[T, Kernels, list[str]]:
    """As `select_kernels`, but `try_out` is given the graph too."""

    def start(graph: Path | bytes, options: LoadOptions) -> tuple[T, Kernels, list[str]]:
        size = graph.stat().st_size if isinstance(graph, Path) else len(graph)
        return select_kernels(partial(try_out, graph), size, options, probe)

    if (root := options.prepared_folder) is None:
        in_memory = io.BytesIO()
        _write(emit, in_memory)
        return start(in_memory.getvalue(), options)
    is_new = False

    def build(folder: Path) -> None:
        nonlocal is_new
        is_new = True
        with (folder / _GRAPH).open("wb") as file:
            _write(emit, file)

    graph = prepare_once(root, "encoder", {"litert": RUNTIME_VERSION}, build) / _GRAPH
    if is_new:
        from targets.runtimes.litert import guard

        # Built-in kernels hold the weights once. Left to itself, the guard holds them three times.
        with recording() as runs:
            start(graph, LoadOptions(delegate="none", num_threads=1))
        guard.remember(runs, root)
        del runs
    return start(graph, options)


def _write(emit: Emit, file: BinaryIO) -> None:
    # The builders are slow to import, and a prepared load needs neither.
    from targets.checkpoint.float_builder import StreamingBuilder

    build = StreamingBuilder(file)
    build.write(emit(build))
