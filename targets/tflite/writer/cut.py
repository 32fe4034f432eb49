"""Decides which operators and tensors of a subgraph are written, and checks that they can run."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from targets.errors import InvalidInput
from targets.tflite.edit.graph import ABSENT, Graph, Operator
from targets.tflite.writer.references import called_subgraphs, intermediates, quantisation_tensors
from targets.tflite.writer.source import check_range, operator_label, tensor_label

_READ_RESOURCES = {"READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE"}
_WRITE_RESOURCES = {"ASSIGN_VARIABLE", "HASHTABLE_IMPORT"}


@dataclass(frozen=True)
class Cut:
    """All by their indices in the source."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    plan: tuple[int, ...]
    """The operators, in the order in which they run."""
    tensors: frozenset[int]


def whole(graph: Graph) -> Cut:
    return Cut(
        inputs=tuple(graph.subgraph.inputs),
        outputs=tuple(graph.subgraph.outputs),
        plan=tuple(range(len(graph.operators))),
        tensors=frozenset(range(len(graph.tensors))),
    )


def make_cut(
    graph: Graph, inputs: Sequence[int] | None, outputs: Sequence[int], plan: Sequence[int] | None
) -> Cut:
    """Without a plan or inputs, it takes those that the outputs need. Raises InvalidInput."""
    if not outputs:
        raise InvalidInput("A cut needs at least one output.")
    for what, tensors in (("inputs", inputs or ()), ("outputs", outputs)):
        if (twice := _repeated(tensors)) is not None:
            raise InvalidInput(f"The {what} name {tensor_label(graph, twice)} twice.")
    if plan is None:
        plan = _plan_for(graph, set(inputs or ()), outputs)
    for operator in plan:
        check_range("operator", operator, len(graph.operators))
    if (twice := _repeated(plan)) is not None:
        raise InvalidInput(f"The plan names {operator_label(graph, twice)} twice.")
    if inputs is None:
        read = {*outputs, *(each for step in plan for each in graph.operators[step].inputs)}
        inputs = [tensor for tensor in graph.subgraph.inputs if tensor in read]

    cut = Cut(tuple(inputs), tuple(outputs), tuple(plan), frozenset())
    _check_runs(graph, cut)
    return replace(cut, tensors=frozenset(tensor for tensor, _ in _uses(graph, cut)))


def without(graph: Graph, cut: Cut, unused: Collection[int]) -> Cut:
    """Raises InvalidInput if something needs one of the tensors."""
    left = cut.tensors.difference(unused)
    uses = [*_uses(graph, cut), *_quantisation_uses(graph, left)]
    for tensor, user in uses:
        if tensor in unused:
            raise InvalidInput(
                f"Cannot leave out {tensor_label(graph, tensor)}: it belongs to {user}. "
                "Cut that away first, or keep the tensor."
            )
    return replace(cut, tensors=left)


def _uses(graph: Graph, cut: Cut) -> list[tuple[int, str]]:
    """Each tensor that must be written, with what needs it."""
    uses = []
    for step in cut.plan:
        operator, label = graph.operators[step], operator_label(graph, step)
        operands = operator.inputs + operator.outputs + intermediates(operator)
        uses += [(tensor, label) for tensor in operands if tensor != ABSENT]
    uses += [(tensor, "the inputs") for tensor in cut.inputs]
    uses += [(tensor, "the outputs") for tensor in cut.outputs]
    return uses + _quantisation_uses(graph, {tensor for tensor, _ in uses})


def _quantisation_uses(graph: Graph, tensors: Collection[int]) -> list[tuple[int, str]]:
    return [
        (each, f"the quantisation of {tensor_label(graph, tensor)}")
        for tensor in sorted(tensors)
        for each in quantisation_tensors(graph.tensors[tensor])
    ]


def _plan_for(graph: Graph, inputs: set[int], outputs: Sequence[int]) -> list[int]:
    """The operators that the outputs depend on, in this call or through state in later ones."""
    suppliers: dict[int, list[int]] = {}
    for step, operator in enumerate(graph.operators):
        variables = [each for each in _read(operator) if graph.tensors[each].isVariable]
        for tensor in operator.outputs + variables:  # An LSTM updates its inputs in place.
            suppliers.setdefault(tensor, []).append(step)
    # A handle can pass through loops and calls, so any writer may affect any reader.
    writers = [
        step
        for step, operator in enumerate(graph.operators)
        if _reaches(graph, operator, _WRITE_RESOURCES, seen=set())
    ]

    def supplying(tensors: Sequence[int]) -> list[int]:
        return [step for each in tensors if each not in inputs for step in suppliers.get(each, ())]

    plan: set[int] = set()
    pending = supplying(outputs)
    while pending:
        if (step := pending.pop()) not in plan:
            plan.add(step)
            pending += supplying(_read(graph.operators[step]))
            if _reaches(graph, graph.operators[step], _READ_RESOURCES, seen=set()):
                pending += writers
    return sorted(plan)


def _reaches(graph: Graph, operator: Operator, kinds: set[str], seen: set[int]) -> bool:
    """Whether it or a callee runs one of these kinds, or a custom operator that could do so."""
    kind = graph.kind(operator)
    if kind in kinds or (kind == "CUSTOM" and "resource" in map(graph.dtype_name, _read(operator))):
        return True
    called = set(called_subgraphs(operator)).intersection(range(len(graph.model.subgraphs))) - seen
    seen |= called
    callees = [Graph(graph.model, index) for index in called]
    return any(_reaches(each, inner, kinds, seen) for each in callees for inner in each.operators)


def _check_runs(graph: Graph, cut: Cut) -> None:
    for tensor in set(cut.inputs).difference(graph.subgraph.inputs):
        if graph.tensors[tensor].sparsity:
            raise InvalidInput(
                f"Sparse {tensor_label(graph, tensor)} cannot be an input. Cut after its operator."
            )
    known = _given(graph).union(cut.inputs)
    for step in cut.plan:
        for tensor in _read(graph.operators[step]):
            if tensor not in known:
                raise InvalidInput(
                    f"The cut's {operator_label(graph, step)} reads {tensor_label(graph, tensor)}, "
                    f"which is not an input or a constant, and is not computed before it. "
                    f"{_way_out(graph, tensor)}"
                )
        known.update(graph.operators[step].outputs)
    for tensor in cut.outputs:
        if tensor not in known:
            raise InvalidInput(
                f"The cut never computes its output, {tensor_label(graph, tensor)}. "
                f"{_way_out(graph, tensor)}"
            )


def _given(graph: Graph) -> set[int]:
    """The tensors that have a value before any operator runs.

    Data does not tell them all: a constant may have no elements, or lie in another file.
    """
    supplied = {*graph.subgraph.inputs, *(t for each in graph.operators for t in each.outputs)}
    return {
        index
        for index, tensor in enumerate(graph.tensors)
        if index not in supplied or tensor.isVariable or graph.is_constant(index)
    }


def _way_out(graph: Graph, tensor: int) -> str:
    for step, operator in enumerate(graph.operators):
        if tensor in operator.outputs:
            return f"Add it to the inputs, or plan {operator_label(graph, step)} first."
    return "Add it to the inputs."


def _read(operator: Operator) -> list[int]:
    return [tensor for tensor in operator.inputs if tensor != ABSENT]


def _repeated(items: Sequence[int]) -> int | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)
