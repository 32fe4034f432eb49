"""Emits a checkpoint's graph once, proves int8 if it is asked for, and starts the graph."""

import json
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from targets import agreement
from targets.checkpoint.architectures.base import Inputs
from targets.checkpoint.encoder import Checkpoint, PackedEncoder
from targets.checkpoint.float_graph import start_graph
from targets.checkpoint.heads import Head, TransformerExecutor
from targets.checkpoint.weights import Floats
from targets.executor import Executor, LoadOptions
from targets.prepared import prepare_once
from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession

_Started = tuple[PackedEncoder, Kernels, list[str]]

_INT8_GRAPH, _VERDICT = "encoder.onnx", "verdict.json"
# Longer runs read the weights less often, but attention costs the square of a run's length.
_TOKENS_PER_RUN = 192
# Real sentences: on random tokens a trained model is undecided, and any rounding tips it.
_PROBES = (
    "Thanks!",
    "The train leaves from platform four at half past nine.",
    "What a wonderful evening: the food, the music and the company were all perfect.",
    "The battery died after two days, and nobody answered my emails.",
    "How long does it take to boil an egg?",
    "A soft egg needs about six minutes in boiling water, and a hard one ten.",
    "Shares fell by 3.2% on Tuesday after the company cut its forecast for the year.",
    "Click here now to claim your FREE prize!!!",
    "I can't log in, and the link to reset my password never arrives.",
    "She scored twice in the second half, and her team won the cup.",
    "Plants use sunlight to turn water and carbon dioxide into sugar.",
    "A dull, clumsy film that wastes a fine cast.",
    "Could we move tomorrow's meeting to Thursday afternoon?",
    "The new release fixes a crash when opening large files.",
    "I love this little camera, and I take it everywhere.",
    "Heavy rain is expected in the north, with floods likely near the coast.",
    "Take one tablet twice a day, with food.",
    "The court will hear the appeal in March.",
    "Ce café est très agréable, et le service est rapide.",
    "Die Lieferung kam zu spät, und das Paket war beschädigt.",
    "¿Dónde está la estación más cercana?",
    "今天天气很好，我们去公园吧。",
    "best day ever 🎉🎉",
    "We booked the hotel for its view of the harbour, but our room faced a wall. The heating was "
    "broken, the lift was out of order, and breakfast had run out by eight. When we asked to move, "
    "the manager told us that the hotel was full, although we hardly saw another guest all week.",
)


def start_encoder(checkpoint: Checkpoint, options: LoadOptions) -> Executor:
    notes = []
    if options.precision == "int8":
        options = replace(options, precision="exact")
        graph, note = _prepare_int8(checkpoint, options)
        notes.append(note)
        if graph:
            encoder, num_threads = _start_int8(checkpoint, graph, options)
            return TransformerExecutor(checkpoint.head, encoder, num_threads, "none", notes)
    encoder, kernels, more = _start_float(checkpoint, options)
    threads, delegate = kernels.num_threads, kernels.delegate
    return TransformerExecutor(checkpoint.head, encoder, threads, delegate, notes + more)


def _start_float(checkpoint: Checkpoint, options: LoadOptions) -> _Started:
    def try_out(graph: Path | bytes, kernels: Kernels) -> PackedEncoder:
        session = LiteRtSession(graph, kernels)

        def run(inputs: Inputs) -> Floats:
            session.run([inputs[spec.name] for spec in session.inputs])
            return session.read(session.outputs[0])

        encoder = PackedEncoder(checkpoint, run, _TOKENS_PER_RUN)
        encoder([checkpoint.setup.tokenizer.encode(text) for text in ("yes", "not yet")])
        return encoder

    probe = partial(checkpoint.head.probe, texts=_PROBES)
    return start_graph(checkpoint.emit, try_out, options, probe)


def _prepare_int8(checkpoint: Checkpoint, options: LoadOptions) -> tuple[Path | None, str]:
    """The graph, if it agrees with the exact one on this machine, and a note for status."""
    if (root := options.prepared_folder) is None:
        return None, "Precision int8 is not tried in this load, so exact serves."

    def build(folder: Path) -> None:
        from targets.checkpoint.int8_builder import Int8Builder

        # XNNPACK would hold a second, packed copy of the weights.
        plain = replace(options, prepared_folder=None, delegate="none")
        exact = checkpoint.head.probe(_start_float(checkpoint, plain)[0], _PROBES)
        graph, builder = folder / _INT8_GRAPH, Int8Builder()
        graph.write_bytes(builder.serialise([checkpoint.emit(builder)]))
        reduced = checkpoint.head.probe(_start_int8(checkpoint, graph, options)[0], _PROBES)
        agrees, finding = _judge(checkpoint.head, exact, reduced)
        if not agrees:
            graph.unlink()
        (folder / _VERDICT).write_text(json.dumps(finding))

    folder = prepare_once(root, "int8", {"onnxruntime": version("onnxruntime")}, build)
    finding = json.loads((folder / _VERDICT).read_text())
    if (folder / _INT8_GRAPH).exists():
        return folder / _INT8_GRAPH, f"Precision int8 serves: {finding}."
    return None, f"Precision int8 does not serve, so exact does: {finding}."


def _judge(head: Head, exact: Floats, reduced: Floats) -> tuple[bool, str]:
    """Whether a reduced precision may serve, and the finding, with its tolerance."""
    limit = agreement.REDUCED
    expected, actual, wording = head.comparable(exact, reduced)
    error = np.abs(expected - actual).max(axis=1).mean()
    finding = wording.format(error=f"{error:.2g} on average", tolerance=f"tolerance: {limit.mean}")
    violation = limit.violation(list(expected), list(actual))
    if violation and error <= limit.mean:
        finding += f", but {violation}"
    return violation is None, f"on {len(_PROBES)} probes, {finding}"


def _start_int8(
    checkpoint: Checkpoint, graph: Path, options: LoadOptions
) -> tuple[PackedEncoder, int]:
    from targets.runtimes.onnx.session import OnnxSession

    session = OnnxSession(graph, options)

    def run(inputs: Inputs) -> Floats:
        output: Floats = session.run({spec.name: inputs[spec.name] for spec in session.inputs})[0]
        return output

    # Each text runs alone. Beside others its sums differ in the last bit, and rounding grows that.
    return PackedEncoder(checkpoint, run, 0), session.num_threads
