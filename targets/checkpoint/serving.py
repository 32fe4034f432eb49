"""Emits a checkpoint's graph once, proves int8 if it is asked for, and starts the graph."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from targets.checkpoint import probes
from targets.checkpoint.emitter import Emitter
from targets.checkpoint.executors import Running
from targets.checkpoint.packed_encoder import PackedEncoder
from targets.checkpoint.source import Checkpoint
from targets.checkpoint.weights import Floats
from targets.executor import LoadOptions
from targets.prepared import prepare_once
from targets.runtimes.litert import RUNTIME_VERSION, Kernels
from targets.runtimes.litert.select_kernels import select_kernels
from targets.runtimes.litert.session import LiteRtSession, recording

_FLOAT_GRAPH, _INT8_GRAPH, _VERDICT = "encoder.tflite", "encoder.onnx", "verdict.json"
# Longer runs read the weights less often, but attention costs the square of a run's length.
_TOKENS_PER_RUN = 192


def start_encoder(checkpoint: Checkpoint, options: LoadOptions) -> Running:
    if options.precision != "int8":
        return _start_float(checkpoint, options)
    exact = replace(options, precision="exact")
    if options.prepared_folder is None:
        graph, note = None, "Precision int8 is not tried in this load, so exact serves."
    else:
        graph, note = _prepare_int8(checkpoint, options.prepared_folder, exact)
    running = _start_int8(checkpoint, graph, options) if graph else _start_float(checkpoint, exact)
    return replace(running, notes=[note, *running.notes])


def _start_float(checkpoint: Checkpoint, options: LoadOptions) -> Running:
    is_new = False

    def build(folder: Path) -> None:
        nonlocal is_new
        is_new = True
        with (folder / _FLOAT_GRAPH).open("wb") as file:
            _emit_float(checkpoint, file)

    if root := options.prepared_folder:
        folder = prepare_once(root, "encoder", {"litert": RUNTIME_VERSION}, build)
        if is_new:
            _remember_plain_answers(checkpoint, folder / _FLOAT_GRAPH, root)
        return _start_tflite(checkpoint, folder / _FLOAT_GRAPH, options)
    in_memory = io.BytesIO()
    _emit_float(checkpoint, in_memory)
    return _start_tflite(checkpoint, in_memory.getvalue(), options)


def _remember_plain_answers(checkpoint: Checkpoint, graph: Path, root: Path) -> None:
    """Built-in kernels hold the weights once. Left to itself, the guard holds them three times."""
    from targets.runtimes.litert import guard

    with recording() as runs:
        _start_tflite(checkpoint, graph, LoadOptions(delegate="none", num_threads=1))
    guard.remember(runs, root)


def _emit_float(checkpoint: Checkpoint, file: BinaryIO) -> None:
    # The builders are slow to import, and a prepared load needs neither.
    from targets.checkpoint.tflite_builder import StreamingBuilder

    build = StreamingBuilder(file)
    build.finish(Emitter(build, checkpoint).packed_encoder())


def _start_tflite(checkpoint: Checkpoint, graph: Path | bytes, options: LoadOptions) -> Running:
    def try_out(kernels: Kernels) -> PackedEncoder:
        session = LiteRtSession(graph, kernels)

        def run(inputs: Sequence[Floats]) -> Floats:
            session.run(inputs)
            return session.read(session.outputs[0])

        encoder = PackedEncoder(checkpoint, run, _TOKENS_PER_RUN)
        encoder([checkpoint.tokenizer.encode(text) for text in ("yes", "not yet")])
        return encoder

    size = graph.stat().st_size if isinstance(graph, Path) else len(graph)
    encoder, kernels, notes = select_kernels(
        try_out, size, options, lambda encoder: probes.answers(checkpoint, encoder)
    )
    return Running(encoder, kernels.num_threads, kernels.delegate, notes)


def _prepare_int8(
    checkpoint: Checkpoint, root: Path, options: LoadOptions
) -> tuple[Path | None, str]:
    """The graph, if it agrees with the exact one on this machine, and a note for status."""

    def build(folder: Path) -> None:
        from targets.checkpoint.int8_builder import Int8Builder

        # XNNPACK would hold a second, packed copy of the weights.
        plain = replace(options, prepared_folder=None, delegate="none")
        exact = probes.answers(checkpoint, _start_float(checkpoint, plain).network)
        graph = folder / _INT8_GRAPH
        with graph.open("wb") as file:
            builder = Int8Builder(file)
            builder.finish(Emitter(builder, checkpoint).packed_encoder())
        reduced = probes.answers(checkpoint, _start_int8(checkpoint, graph, options).network)
        agrees, finding = probes.judge(checkpoint, exact, reduced)
        if not agrees:
            graph.unlink()
        (folder / _VERDICT).write_text(json.dumps(finding))

    folder = prepare_once(root, "int8", {"onnxruntime": version("onnxruntime")}, build)
    finding = json.loads((folder / _VERDICT).read_text())
    if (folder / _INT8_GRAPH).exists():
        return folder / _INT8_GRAPH, f"Precision int8 serves: {finding}."
    return None, f"Precision int8 does not serve, so exact does: {finding}."


def _start_int8(checkpoint: Checkpoint, graph: Path, options: LoadOptions) -> Running:
    from targets.runtimes.onnx.session import OnnxSession

    session = OnnxSession(graph, options)
    names = [spec.name for spec in session.inputs]

    def run(inputs: Sequence[Floats]) -> Floats:
        output: Floats = session.run(dict(zip(names, inputs, strict=True)))[0]
        return output

    # Each text runs alone. Beside others its sums differ in the last bit, and rounding grows that.
    return Running(PackedEncoder(checkpoint, run, 0), session.num_threads, "none", [])
