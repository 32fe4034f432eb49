"""A model as it was read, with every index checked, so that later steps can trust them."""

import difflib
import struct
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from targets.errors import InvalidInput, InvalidModel
from targets.flatbuffer import DamagedFlatbuffer
from targets.tflite.edit.graph import ABSENT, Graph, Operator, as_text
from targets.tflite.format.metadata import Metadata, read_metadata
from targets.tflite.format.model_file import all_packed_files, check_size
from targets.tflite.writer.references import intermediates, quantisation_tensors

# The schema's reader checks nothing, so damage shows as whatever the next step raises.
_PARSE_ERRORS = (DamagedFlatbuffer, struct.error, IndexError, OverflowError, TypeError, ValueError)
_MOST_SUGGESTIONS = 4


@dataclass(frozen=True)
class SourceModel:
    """Nothing changes it once it is read."""

    model: Any
    metadata: Metadata
    packed_files: Mapping[str, bytes]

    @classmethod
    def parse(cls, data: bytes) -> "SourceModel":
        """Raises InvalidModel."""
        if data[4:8] != b"TFL3":
            raise InvalidModel("it is not a TFLite file. Check that the right file was given.")
        try:
            check_size(data)
            model = Graph.parse(data).model
            _check_indices(model)
            _inline_custom_options(model, data)
            metadata = read_metadata(data)
        except _PARSE_ERRORS:
            raise InvalidModel(
                f"the file is truncated or damaged: its {len(data):,} bytes do not hold a whole "
                "graph. Copy it again."
            ) from None
        return cls(model, metadata, all_packed_files(data, metadata))

    @property
    def graphs(self) -> list[Graph]:
        return [Graph(self.model, index) for index in range(len(self.model.subgraphs))]

    def graph(self, subgraph: int) -> Graph:
        check_range("subgraph", subgraph, len(self.model.subgraphs))
        return Graph(self.model, subgraph)

    def signatures(self, subgraph: int) -> list[Any]:
        return [each for each in self.model.signatureDefs or () if each.subgraphIndex == subgraph]

    def find_tensor(self, subgraph: int, wanted: int | str) -> int:
        """By index, name, or name in a signature; failing those, "7" and "#7" are indices."""
        graph = self.graph(subgraph)
        if isinstance(wanted, str):
            names = self._tensor_names(subgraph)
            if len(found := names.get(wanted, [])) > 1:
                raise InvalidInput(
                    f"Tensors {', '.join(map(str, found))} are all named {wanted!r}. Give an index."
                )
            if not found and not wanted.removeprefix("#").isdecimal():
                raise InvalidInput(f"No tensor is named {wanted!r}. {_suggestions(wanted, names)}")
            wanted = found[0] if found else int(wanted.removeprefix("#"))
        check_range("tensor", wanted, len(graph.tensors))
        return int(wanted)

    def _tensor_names(self, subgraph: int) -> dict[str, list[int]]:
        graph = self.graph(subgraph)
        names: dict[str, list[int]] = {}
        for tensor in range(len(graph.tensors)):
            names.setdefault(graph.name(tensor), []).append(tensor)
        for signature in self.signatures(subgraph):
            for entry in signature_entries(signature):
                names.setdefault(as_text(entry.name), [entry.tensorIndex])
        names.pop("", None)
        return names


# The first release's pickles of a ModelWriter use these names.
Source = SourceModel
sys.modules["targets.tflite.graph"] = sys.modules[Graph.__module__]
sys.modules["targets.tflite.metadata"] = sys.modules[Metadata.__module__]


def check_range(what: str, index: int, count: int) -> None:
    if index not in range(count):
        known = f"they go from 0 to {count - 1}" if count else "there are none"
        raise InvalidInput(f"There is no {what} {index!r}: {known}.")


def signature_entries(signature: Any) -> list[Any]:
    return [*(signature.inputs or ()), *(signature.outputs or ())]


def operator_kind(graph: Graph, operator: Operator) -> str:
    """The name in the schema, or a custom operator's own."""
    kind = graph.kind(operator)
    custom_code = graph.model.operatorCodes[operator.opcodeIndex].customCode
    return as_text(custom_code) if kind == "CUSTOM" and custom_code else kind


def operator_label(graph: Graph, index: int) -> str:
    return f"operator {index} ({operator_kind(graph, graph.operators[index])})"


def tensor_label(graph: Graph, index: int) -> str:
    return f"tensor {index} ({name})" if (name := graph.name(index)) else f"tensor {index}"


def _suggestions(wanted: str, names: Iterable[str]) -> str:
    near = [name for name in names if wanted and wanted.lower() in name.lower()]
    # The last are nearest the outputs, and so are results, not weights.
    near = near[-_MOST_SUGGESTIONS:] or difflib.get_close_matches(wanted[:200], list(names))
    listing = "`guide model inspect --tensors` lists them all."
    return f"Did you mean {' or '.join(map(repr, near))}? {listing}" if near else listing


def _check_indices(model: Any) -> None:
    def check(indices: Iterable[int], items: list[Any]) -> None:
        if not all(0 <= index < len(items) for index in indices):
            raise DamagedFlatbuffer

    check((entry.buffer for entry in model.metadata), model.buffers)
    check(() if model.metadataBuffer is None else model.metadataBuffer, model.buffers)
    for subgraph in model.subgraphs:
        check((tensor.buffer for tensor in subgraph.tensors), model.buffers)
        check((operator.opcodeIndex for operator in subgraph.operators), model.operatorCodes)
        check(subgraph.inputs + subgraph.outputs, subgraph.tensors)
        for tensor in subgraph.tensors:
            check(quantisation_tensors(tensor), subgraph.tensors)
        for operator in subgraph.operators:
            operands = operator.inputs + operator.outputs + intermediates(operator)
            check(set(operands) - {ABSENT}, subgraph.tensors)
    for signature in model.signatureDefs or ():
        tensors = model.subgraphs[signature.subgraphIndex].tensors
        check((entry.tensorIndex for entry in signature_entries(signature)), tensors)


def _inline_custom_options(model: Any, data: bytes) -> None:
    """Options may lie after the flatbuffer, at an offset that no rewritten file would share."""
    for subgraph in model.subgraphs:
        for operator in subgraph.operators:
            if size := operator.largeCustomOptionsSize:
                offset = operator.largeCustomOptionsOffset
                operator.customOptions = np.frombuffer(data, np.uint8, size, offset)
                operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
