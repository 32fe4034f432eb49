"""Builds a new model from cuts of a source's subgraphs, renumbering all that they refer to."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers.builder import BuilderSizeError

from targets.errors import InvalidInput, InvalidModel
from targets.flatbuffer import DamagedFlatbuffer
from targets.tflite.edit.graph import (
    ABSENT,
    Graph,
    Operator,
    SchemaTensor,
    as_text,
    builtin_of,
    least_version,
)
from targets.tflite.edit.metadata_writer import Ends, rearranged
from targets.tflite.edit.packing import append_files
from targets.tflite.format.metadata import METADATA_NAME
from targets.tflite.writer.cut import Cut, whole
from targets.tflite.writer.references import (
    called_subgraphs,
    intermediates,
    renumber_calls,
    renumbered_quantisation,
)
from targets.tflite.writer.source import SourceModel, operator_label

CustomOptions: TypeAlias = Callable[[int, int], bytes | None]
"""From a subgraph and one of its operators to new options, or None to keep the old."""

_TOO_LARGE = "The result is over 2 GiB, a flatbuffer's limit. Cut more."
_LISTS_OF_INDICES = ("model_control_dependencies", "OfflineMemoryAllocation")
"""Optional metadata that counts tensors or operators, and so is wrong once they move."""


class Assembly:
    """`cuts` holds the subgraphs to write, by their old numbers, in their new order.

    Every object that changes is copied first, so the source can be written many times.
    """

    def __init__(
        self,
        source: SourceModel,
        cuts: Mapping[int, Cut],
        custom_options: CustomOptions,
        shape_signatures: bool,
    ) -> None:
        self._source, self._cuts = source, cuts
        self._custom_options, self._shape_signatures = custom_options, shape_signatures
        self._subgraph_numbers = {old: new for new, old in enumerate(cuts)}
        self._tensor_numbers = {
            subgraph: {ABSENT: ABSENT} | {old: new for new, old in enumerate(sorted(cut.tensors))}
            for subgraph, cut in cuts.items()
        }
        self._buffers = [schema.BufferT()]
        self._buffer_numbers = {0: 0}
        self._codes: dict[object, Any] = {}

    def to_bytes(self) -> bytes:
        for subgraph in self._cuts:
            _check_operators(self._source, self._cuts, subgraph)
        try:
            flatbuffer = Graph(self._model()).serialise()
        except BuilderSizeError:
            raise InvalidInput(_TOO_LARGE) from None
        except DamagedFlatbuffer:
            raise InvalidModel("its metadata is damaged. Copy the file again.") from None
        return append_files(flatbuffer, self._source.packed_files)

    def _model(self) -> Any:
        old = self._source.model
        model = copy.copy(old)
        model.subgraphs = [self._subgraph(subgraph) for subgraph in self._cuts]
        model.signatureDefs = [
            self._signature(each)
            for each in old.signatureDefs or ()
            if each.subgraphIndex in self._cuts
        ]
        model.metadata = self._metadata()
        if old.metadataBuffer is not None:
            # The deprecated list repeats the entries' buffers, and must not revive dropped ones.
            named = {entry.buffer for entry in old.metadata} - self._buffer_numbers.keys()
            model.metadataBuffer = [self._buffer(i) for i in old.metadataBuffer if i not in named]
        model.buffers, model.operatorCodes = self._buffers, list(self._codes.values())
        return model

    def _subgraph(self, index: int) -> Any:
        graph, cut = self._source.graph(index), self._cuts[index]
        numbers = self._tensor_numbers[index]
        new_inputs = set(cut.inputs).difference(graph.subgraph.inputs)
        subgraph = copy.copy(graph.subgraph)
        subgraph.inputs = [numbers[tensor] for tensor in cut.inputs]
        subgraph.outputs = [numbers[tensor] for tensor in cut.outputs]
        subgraph.tensors = [
            self._tensor(graph.tensors[tensor], numbers, is_new_input=tensor in new_inputs)
            for tensor in sorted(cut.tensors)
        ]
        subgraph.operators = [self._operator(index, step) for step in cut.plan]
        _spare_inputs(subgraph, {numbers[tensor] for tensor in new_inputs})
        return subgraph

    def _tensor(
        self, old: SchemaTensor, numbers: Mapping[int, int], *, is_new_input: bool
    ) -> SchemaTensor:
        tensor = copy.copy(old)
        tensor.buffer = 0 if is_new_input or old.isVariable else self._buffer(old.buffer)
        if is_new_input:
            tensor.externalBuffer = 0
        if not self._shape_signatures:
            tensor.shapeSignature = None
        tensor.quantization = renumbered_quantisation(old, numbers)
        _repeat_zero_point(tensor.quantization)
        return tensor

    def _operator(self, subgraph: int, step: int) -> Operator:
        old, numbers = self._source.graph(subgraph).operators[step], self._tensor_numbers[subgraph]
        operator = copy.copy(old)
        operator.opcodeIndex = self._code(old.opcodeIndex)
        operator.inputs = [numbers[tensor] for tensor in old.inputs]
        operator.outputs = [numbers[tensor] for tensor in old.outputs]
        operator.intermediates = [numbers[tensor] for tensor in intermediates(old)] or None
        renumber_calls(operator, self._subgraph_numbers)
        if (options := self._custom_options(subgraph, step)) is not None:
            operator.customOptions = np.frombuffer(options, np.uint8)
        return operator

    def _buffer(self, index: int) -> int:
        buffer = self._source.model.buffers[index]
        if buffer.data is None:
            return 0
        if index not in self._buffer_numbers:
            self._buffer_numbers[index] = len(self._buffers)
            self._buffers.append(buffer)
        return self._buffer_numbers[index]

    def _code(self, index: int) -> int:
        """One entry per kind. A built-in kernel's later versions cover its earlier ones."""
        old = self._source.model.operatorCodes[index]
        builtin = builtin_of(old)
        is_custom = builtin == schema.BuiltinOperator.CUSTOM
        key = (old.customCode, old.version) if is_custom else builtin
        if key not in self._codes:
            self._codes[key] = copy.copy(old)
        code = self._codes[key]
        code.version = max(code.version, old.version, least_version(builtin))
        return list(self._codes).index(key)

    def _signature(self, old: Any) -> Any:
        subgraph = old.subgraphIndex
        graph, cut = self._source.graph(subgraph), self._cuts[subgraph]

        def entries(named: list[Any], before: list[int], after: Sequence[int]) -> list[Any]:
            kept = cut.tensors - set(before).difference(after)
            names = {each.name: each.tensorIndex for each in named if each.tensorIndex in kept}
            for tensor in after:
                if tensor not in before:
                    name = graph.tensors[tensor].name or b"tensor"
                    names[b"%s_%d" % (name, tensor) if name in names else name] = tensor
            numbers = self._tensor_numbers[subgraph]
            return [schema.TensorMapT(name, numbers[tensor]) for name, tensor in names.items()]

        signature = copy.copy(old)
        signature.subgraphIndex = self._subgraph_numbers[subgraph]
        signature.inputs = entries(old.inputs or [], graph.subgraph.inputs, cut.inputs)
        signature.outputs = entries(old.outputs or [], graph.subgraph.outputs, cut.outputs)
        return signature

    def _metadata(self) -> list[Any]:
        originals = list(enumerate(map(whole, self._source.graphs)))
        has_moved = list(self._cuts.items()) != originals
        entries = []
        for old in self._source.model.metadata:
            name = as_text(old.name)
            if has_moved and name == METADATA_NAME:
                entries.append(schema.MetadataT(old.name, self._rearranged(old.buffer)))
            elif not (has_moved and name in _LISTS_OF_INDICES):
                entries.append(schema.MetadataT(old.name, self._buffer(old.buffer)))
        return entries

    def _rearranged(self, buffer: int) -> int:
        """Tensors are described by position, so the descriptions must move with them."""
        subgraphs = {}
        for index, cut in self._cuts.items():
            graph = self._source.graph(index)
            subgraphs[index] = (
                _ends(graph, graph.subgraph.inputs, cut.inputs),
                _ends(graph, graph.subgraph.outputs, cut.outputs),
            )
        moved = copy.copy(self._source.model.buffers[buffer])
        moved.data = np.frombuffer(rearranged(moved.data.tobytes(), subgraphs), np.uint8)
        self._buffers.append(moved)
        return len(self._buffers) - 1


def _check_operators(source: SourceModel, cuts: Mapping[int, Cut], subgraph: int) -> None:
    graph = source.graph(subgraph)
    for step in cuts[subgraph].plan:
        operator = graph.operators[step]
        label = f"{operator_label(graph, step)} of subgraph {subgraph}"
        if graph.kind(operator) == "UNKNOWN":
            raise InvalidModel(
                f"{label} is newer than this LiteRT, and would lose its options. "
                "Upgrade ai-edge-litert."
            )
        for called in called_subgraphs(operator):
            if called not in range(len(source.model.subgraphs)):
                raise InvalidModel(
                    f"{label} calls subgraph {called}, which the file lacks. Convert it again."
                )
            if called not in cuts:
                raise InvalidInput(
                    f"Subgraph {called} is left out, but {label} calls it. "
                    "List that subgraph too, or cut the operator away."
                )
            callee = source.graph(called)
            if _interface(callee, cuts[called]) != _interface(callee, whole(callee)):
                raise InvalidInput(
                    f"The cut changes what subgraph {called} takes or gives, but {label} calls it. "
                    "Keep the number and types of its inputs and outputs, or write it alone."
                )


def _interface(graph: Graph, cut: Cut) -> list[list[str]]:
    return [list(map(graph.dtype_name, tensors)) for tensors in (cut.inputs, cut.outputs)]


def _ends(graph: Graph, before: list[int], after: Sequence[int]) -> Ends:
    return [(before.index(each) if each in before else None, graph.name(each)) for each in after]


def _spare_inputs(subgraph: Any, inputs: set[int]) -> None:
    """An operator that is kept for one of its outputs must not overwrite an input with another."""
    for operator in subgraph.operators:
        for position, tensor in enumerate(operator.outputs):
            if tensor in inputs:
                spare = copy.copy(subgraph.tensors[tensor])
                spare.name = f"{as_text(spare.name)}_unused"
                operator.outputs[position] = len(subgraph.tensors)
                subgraph.tensors.append(spare)


def _repeat_zero_point(quantisation: Any) -> None:
    """Older runtimes want as many zero points as scales."""
    if quantisation is None or quantisation.scale is None or quantisation.zeroPoint is None:
        return
    if len(quantisation.zeroPoint) == 1 < len(quantisation.scale):
        quantisation.zeroPoint = np.repeat(quantisation.zeroPoint, len(quantisation.scale))
