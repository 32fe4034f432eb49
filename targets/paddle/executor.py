"""Serves a Paddle program through Run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidInput
from targets.executor import LoadOptions
from targets.onnx.executor import OnnxModelExecutor
from targets.paddle.program import Feed, Signature, feed_name, lengths_name
from targets.prepared import prepare_once
from targets.tensors import InputSpec, Tensor

_GRAPH, _SIGNATURE = "graph.onnx", "signature.json"
_LIKELY_SIZE = 32  # Image networks commonly halve their input five times.


class PaddleModelExecutor(OnnxModelExecutor):
    """Runs the lowered graph, with the program's own names and sequences."""

    name = "PaddleModelExecutor"
    _subject = "A Paddle program"

    def __init__(self, path: Path, options: LoadOptions) -> None:
        graph, self.signature = _lowered(path, options.prepared_folder)
        super().__init__(graph, options)
        self._specs = [feed.spec for feed in self.signature.feeds]
        self._probe_specs = list(map(_likely_spec, self.signature.feeds))

    def _run_matched(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        arrays = {}
        for offset, (feed, tensor) in enumerate(zip(self.signature.feeds, inputs, strict=True)):
            if not tensor.array.size:
                raise InvalidInput(f"The input {feed.name} is empty. Send at least one value.")
            arrays[feed_name(offset)] = tensor.array
            if feed.needs_lod:
                arrays[lengths_name(offset)] = _sequence_lengths(feed, tensor)
        try:
            outputs = self._session.run(arrays, self._outputs)
        except InvalidInput as error:
            raise InvalidInput(f"{error}{self._declared_shapes()}") from None
        return [
            Tensor(array, fetch.name, _shared_lod(array, inputs, fetch.lod_source))
            for fetch, array in zip(self.signature.fetches, outputs, strict=True)
        ]

    def _declared_shapes(self) -> str:
        return "".join(
            f" The model declares {feed.name} as {feed.declared_shape}."
            for feed in self.signature.feeds
            if feed.declared_shape
        )


def _lowered(path: Path, prepared_folder: Path | None) -> tuple[bytes, Signature]:
    if prepared_folder is None:
        return _lower(path)

    def build(folder: Path) -> None:
        graph, signature = _lower(path)
        (folder / _GRAPH).write_bytes(graph)
        (folder / _SIGNATURE).write_text(signature.to_json())

    folder = prepare_once(prepared_folder, "paddle", {}, build)
    return (folder / _GRAPH).read_bytes(), Signature.from_json((folder / _SIGNATURE).read_text())


def _lower(path: Path) -> tuple[bytes, Signature]:
    # A cached load needs neither the readers nor the rules.
    from targets.paddle.formats.reading import read_program
    from targets.paddle.lowering.lower import lower

    return lower(read_program(path))


def _likely_spec(feed: Feed) -> InputSpec:
    shape = feed.declared_shape or feed.shape
    sizes = (_LIKELY_SIZE if axis and size < 0 else size for axis, size in enumerate(shape))
    return replace(feed.spec, shape=tuple(sizes))


def _sequence_lengths(feed: Feed, tensor: Tensor) -> NDArray[np.int64]:
    """Of the innermost level, less the empty sequences, which have no rows to compute."""
    rows = len(tensor.array)
    offsets = tensor.lod[-1] if tensor.lod else []
    lengths = [end - start for start, end in pairwise(offsets)]
    if not lengths or offsets[0] != 0 or offsets[-1] != rows or min(lengths) < 0:
        raise InvalidInput(
            f"The input {feed.name} holds sequences, so it needs a lod: offsets that rise from 0 "
            f"to its number of rows. For a single sequence, that is [[0, {rows}]]."
        )
    return np.array([length for length in lengths if length], np.int64)


def _shared_lod(
    output: NDArray[np.generic], inputs: Sequence[Tensor], source: int | None
) -> Sequence[Sequence[int]] | None:
    if source is None or output.shape[:1] != inputs[source].array.shape[:1]:
        return None
    return inputs[source].lod
