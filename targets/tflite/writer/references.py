"""The places, besides inputs and outputs, where the schema names a subgraph or a tensor."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from targets.tflite.edit.graph import ABSENT, Operator, SchemaTensor, indices

_OPTIONS = ("builtinOptions", "builtinOptions2")
_ONE_SUBGRAPH = (
    "subgraph",
    "condSubgraphIndex",
    "bodySubgraphIndex",
    "thenSubgraphIndex",
    "elseSubgraphIndex",
    "initSubgraphIndex",
    "decompositionSubgraphIndex",
    "comparatorSubgraphIndex",
    "updateComputationSubgraphIndex",
)
_SEVERAL_SUBGRAPHS = ("branchSubgraphIndices", "calledComputations")
_QUANTISATION_TENSORS = ("scales", "zeroPoints")


def called_subgraphs(operator: Operator) -> list[int]:
    called: list[int] = []
    for slot in _OPTIONS:
        options = getattr(operator, slot, None)
        called += _fields(options, _ONE_SUBGRAPH).values()
        for several in _fields(options, _SEVERAL_SUBGRAPHS).values():
            called += map(int, several)
    return called


def renumber_calls(operator: Operator, numbers: Mapping[int, int]) -> None:
    """Gives the operator new options, since it may share the old ones."""
    for slot in _OPTIONS:
        options = copy.copy(getattr(operator, slot, None))
        for field, one in _fields(options, _ONE_SUBGRAPH).items():
            setattr(options, field, numbers[one])
        for field, several in _fields(options, _SEVERAL_SUBGRAPHS).items():
            setattr(options, field, [numbers[each] for each in several])
        setattr(operator, slot, options)


def intermediates(operator: Operator) -> list[int]:
    """Tensors that only carry the quantisation of an operator's inner steps."""
    return indices(operator.intermediates)


def quantisation_tensors(tensor: SchemaTensor) -> list[int]:
    """Blockwise quantisation keeps its scales and zero points in other tensors."""
    details = getattr(tensor.quantization, "details", None)
    return [each for each in _fields(details, _QUANTISATION_TENSORS).values() if each != ABSENT]


def renumbered_quantisation(tensor: SchemaTensor, numbers: Mapping[int, int]) -> Any:
    quantisation = copy.copy(tensor.quantization)
    if quantisation is not None:
        quantisation.details = details = copy.copy(quantisation.details)
        for field, index in _fields(details, _QUANTISATION_TENSORS).items():
            setattr(details, field, numbers[index])
    return quantisation


def _fields(table: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(table, name, None)) is not None}
