"""Finds each layer's attention, however the converter has spelt it, and writes it more simply."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from targets.tflite.bert.shortening.folding import Addresses, Origins
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import ABSENT, Graph, Operator

_ARITHMETIC = ("ADD", "DIV", "MUL", "SUB")


@dataclass(frozen=True)
class Attention:
    """The four tensors have a row per token, and the heads' columns side by side."""

    queries: int
    keys: int
    values: int
    context: int
    heads: int
    tokens: int
    weighing: Sequence[Operator]
    """From the scores to the weights: scaling, masking and softmax. Each feeds the next."""
    is_unrolled: bool
    """Whether its products are FULLY_CONNECTED, one for each head."""


class _Product(NamedTuple):
    """One head's `left @ right.T`."""

    left: Addresses
    right: Addresses
    result: Addresses


class _NotAttention(Exception):
    pass


def find_attention(graph: Graph) -> Iterator[Attention]:
    """The graph must be folded."""
    origins = Origins(graph)
    for operator in graph.operators:
        if graph.kind(operator) == "SOFTMAX":
            with suppress(_NotAttention):
                yield _around(graph, origins, operator)


def _around(graph: Graph, origins: Origins, softmax: Operator) -> Attention:
    shape = graph.shape(softmax.outputs[0])
    if len(shape) < 3 or shape[-2] != shape[-1] or prod(shape[:-2]) < 2:
        raise _NotAttention
    by_head = heads, tokens, _ = prod(shape[:-2]), *shape[-2:]

    scores, weighing = softmax.inputs[0], [softmax]
    while (step := origins.producers.get(scores)) and graph.kind(step) in _ARITHMETIC:
        scores = _operand_by_head(graph, step)
        weighing.insert(0, step)
    matches = _matches(graph, origins, origins.of(scores).reshape(by_head))

    mixers = [each for each in origins.downstream(softmax.outputs[0]) if not origins.is_move(each)]
    mixes = [product for each in mixers for product in _products(graph, origins, each)]
    weights = origins.of(softmax.outputs[0]).reshape(by_head)
    if len(mixes) != heads or not all(map(np.array_equal, (each.left for each in mixes), weights)):
        raise _NotAttention
    return Attention(
        queries=_source(origins, [each.left for each in matches]),
        keys=_source(origins, [each.right for each in matches]),
        values=_source(origins, [each.right.T for each in mixes]),
        context=_destination(origins, mixers[0], [each.result for each in mixes]),
        heads=heads,
        tokens=tokens,
        weighing=weighing,
        is_unrolled=len(mixers) > 1,
    )


def _operand_by_head(graph: Graph, step: Operator) -> int:
    """Of arithmetic between the scores and something that all heads share, the scores."""
    by_head = [each for each in step.inputs if prod(graph.shape(each)[:-2]) > 1]
    if len(by_head) != 1:
        raise _NotAttention
    return int(by_head[0])


def _matches(graph: Graph, origins: Origins, scores: Addresses) -> list[_Product]:
    """Each head's queries times its keys. Converters also multiply them the other way round."""
    makers = dict.fromkeys(origins.maker(each) for each in scores)
    products = [product for each in makers for product in _products(graph, origins, each)]
    results = [each.result for each in products]
    if np.array_equal(results, scores):
        return products
    if np.array_equal(results, scores.swapaxes(1, 2)):
        return [_Product(right, left, result.T) for left, right, result in products]
    raise _NotAttention


def _products(graph: Graph, origins: Origins, operator: Operator | None) -> list[_Product]:
    if operator is None or graph.kind(operator) not in ("BATCH_MATMUL", "FULLY_CONNECTED"):
        raise _NotAttention
    tensors, settings = [*operator.inputs[:2], operator.outputs[0]], operator.builtinOptions
    is_plain = operator.inputs[2:] in ([], [ABSENT]) and not getattr(
        settings, "fusedActivationFunction", 0
    )
    if not is_plain or any(graph.dtype_name(each) != "float32" for each in tensors):
        raise _NotAttention
    left, right, result = (
        origins.of(each).reshape(-1, *(1, *graph.shape(each))[-2:]) for each in tensors
    )
    if graph.kind(operator) == "BATCH_MATMUL":
        left = left.swapaxes(1, 2) if getattr(settings, "adjX", False) else left
        right = right if getattr(settings, "adjY", False) else right.swapaxes(1, 2)
    return list(map(_Product, left, right, result))


def _source(origins: Origins, by_head: Sequence[Addresses]) -> int:
    """The tensor whose columns the heads share out."""
    joined = np.hstack(by_head)
    maker = origins.maker(joined)
    if maker is None or not origins.holds(maker.outputs[0], joined):
        raise _NotAttention
    return int(maker.outputs[0])


def _destination(origins: Origins, mixer: Operator, by_head: Sequence[Addresses]) -> int:
    """The last tensor that holds the heads' results side by side."""
    joined = np.hstack(by_head)
    for operator in reversed(list(origins.downstream(mixer.outputs[0]))):
        if origins.holds(operator.outputs[0], joined):
            return int(operator.outputs[0])
    raise _NotAttention


def separate_heads(graph: Graph, *, exact_share: float) -> bool:
    """Edit a folded graph in place. Returns whether it has any attention.

    Head by head, attention needs next to none of its reshaping and transposing.
    XNNPACK leaves unrolled products to a slower kernel, which rounds twice where its own rounds
    once. They stay there in the first `exact_share` of the layers.
    """
    found = {each.context: each for each in find_attention(graph)}
    exact = list(found)[: ceil(exact_share * len(found))]
    operators, graph.subgraph.operators = graph.operators, []
    for operator in operators:
        if len(operator.outputs) == 1 and (attention := found.get(operator.outputs[0])):
            is_unrolled = attention.is_unrolled and attention.context in exact
            _write_by_head(graph, attention, is_unrolled=is_unrolled)
        else:
            graph.subgraph.operators.append(operator)
    graph.prune()
    return bool(found)


def _write_by_head(graph: Graph, attention: Attention, *, is_unrolled: bool) -> None:
    build, heads = GraphBuilder(graph), attention.heads
    queries, keys, values = (
        _as_matrix(build, each, attention.tokens)
        for each in (attention.queries, attention.keys, attention.values)
    )
    weighing = [step for step in attention.weighing if not _adds_nothing(graph, step)]
    shared = {}  # What the steps use besides the scores, such as the mask.
    for tensor in (tensor for step in weighing for tensor in step.inputs):
        shape = graph.shape(tensor)
        if prod(shape[:-2]) == 1:
            shared[tensor] = _as_matrix(build, tensor, shape[-2]) if shape[:-2] else tensor

    by_head = [build.split(queries, heads, axis=1), build.split(keys, heads, axis=1)]
    if is_unrolled:
        by_head.append(build.split(build.transpose(values, 1, 0), heads, axis=0))
    else:
        by_head.append(build.split(values, heads, axis=1))
    match = build.fully_connected if is_unrolled else partial(build.matmul, transpose_y=True)
    mix = build.fully_connected if is_unrolled else build.matmul

    mixed = []
    for query, key, value in zip(*by_head, strict=True):
        scores = match(query, key)
        for step in weighing:
            operands = [shared.get(each, scores) for each in step.inputs]
            scores = build.op(graph.kind(step), operands, graph.shape(scores), step.builtinOptions)
        mixed.append(mix(scores, value))
    joined, sizes = build.concatenate(mixed, axis=1), build.ints(graph.shape(attention.context))
    graph.add_operator("RESHAPE", [joined, sizes], [attention.context])


def _adds_nothing(graph: Graph, step: Operator) -> bool:
    """As the mask does, where there is no padding."""
    return graph.kind(step) == "ADD" and any(
        graph.is_constant(each) and not graph.constant(each).any() for each in step.inputs
    )


def _as_matrix(build: GraphBuilder, tensor: int, rows: int) -> int:
    shape = rows, prod(build.graph.shape(tensor)) // rows
    return tensor if build.graph.shape(tensor) == shape else build.reshape(tensor, *shape)
