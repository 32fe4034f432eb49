"""A source and the changes asked of it so far. `guide.tflite` documents each step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from targets.errors import InvalidInput
from targets.tflite.writer.assembly import Assembly
from targets.tflite.writer.cut import Cut, make_cut, whole, without
from targets.tflite.writer.references import called_subgraphs
from targets.tflite.writer.source import SourceModel, check_range, operator_kind


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """A tensor of the model as it was read."""

    index: int
    name: str
    dtype: str
    shape: tuple[int, ...]
    """With -1 where it can be resized."""
    is_constant: bool


@dataclass(frozen=True, kw_only=True)
class OperatorInfo:
    """An operator of the model as it was read."""

    subgraph: int
    index: int
    kind: str
    """Its name in the schema, such as `RESHAPE`, or a custom operator's own."""
    inputs: tuple[int, ...]
    """With -1 for an optional input that is left out."""
    outputs: tuple[int, ...]
    custom_options: bytes | None
    """None for a built-in operator."""


class Draft:
    """A method that raises InvalidInput has changed nothing."""

    def __init__(self, source: SourceModel) -> None:
        self._source = source
        self._cuts = [whole(graph) for graph in source.graphs]
        self._unused: list[set[int]] = [set() for _ in self._cuts]
        self._custom_writers: dict[str, Callable[[OperatorInfo], bytes]] = {}

    def tensors(self, subgraph: int) -> list[TensorInfo]:
        graph = self._source.graph(subgraph)
        return [
            TensorInfo(
                index=index,
                name=graph.name(index),
                dtype=graph.dtype_name(index),
                shape=graph.signature(index),
                is_constant=graph.is_constant(index),
            )
            for index in range(len(graph.tensors))
        ]

    def operators(self, subgraph: int) -> list[OperatorInfo]:
        count = len(self._source.graph(subgraph).operators)
        return [self._operator(subgraph, index) for index in range(count)]

    def cut(
        self,
        subgraph: int,
        inputs: Iterable[int | str] | None,
        outputs: Iterable[int | str] | None,
        plan: Iterable[int] | None,
    ) -> None:
        graph = self._source.graph(subgraph)
        cut = make_cut(
            graph,
            None if inputs is None else self._find(subgraph, inputs),
            graph.subgraph.outputs if outputs is None else self._find(subgraph, outputs),
            None if plan is None else list(plan),
        )
        self._cuts[subgraph] = without(graph, cut, self._unused[subgraph])

    def mark_unused(self, subgraph: int, tensors: Iterable[int | str]) -> None:
        graph, unused = self._source.graph(subgraph), set(self._find(subgraph, tensors))
        self._cuts[subgraph] = without(graph, self._cuts[subgraph], unused)
        self._unused[subgraph] |= unused

    def set_custom_writer(self, name: str, writer: Callable[[OperatorInfo], bytes]) -> None:
        operators = [each for index in range(len(self._cuts)) for each in self.operators(index)]
        custom = sorted({each.kind for each in operators if each.custom_options is not None})
        if name not in custom:
            known = ", ".join(custom) or "none"
            raise InvalidInput(f"No custom operator is named {name!r}. The model has {known}.")
        if name in self._custom_writers:
            raise InvalidInput(f"The custom operator {name!r} has a writer already.")
        self._custom_writers[name] = writer

    def subgraphs_for(self, subgraph: int) -> list[int]:
        check_range("subgraph", subgraph, len(self._cuts))
        return [subgraph, *sorted(self._reachable({subgraph}) - {subgraph})]

    def to_bytes(self, subgraphs: Iterable[int] | None, *, shape_signatures: bool) -> bytes:
        chosen = self._still_needed() if subgraphs is None else list(subgraphs)
        for subgraph in chosen:
            check_range("subgraph", subgraph, len(self._cuts))
        if not chosen or len(set(chosen)) < len(chosen):
            raise InvalidInput(f"List at least one subgraph, and each only once, not {chosen}.")
        cuts = {subgraph: self._cuts[subgraph] for subgraph in chosen}
        return Assembly(self._source, cuts, self._custom_options, shape_signatures).to_bytes()

    def _find(self, subgraph: int, tensors: Iterable[int | str]) -> list[int]:
        wanted = [tensors] if isinstance(tensors, str) else tensors
        return [self._source.find_tensor(subgraph, each) for each in wanted]

    def _operator(self, subgraph: int, index: int) -> OperatorInfo:
        graph = self._source.graph(subgraph)
        operator = graph.operators[index]
        options = b"" if operator.customOptions is None else operator.customOptions.tobytes()
        return OperatorInfo(
            subgraph=subgraph,
            index=index,
            kind=operator_kind(graph, operator),
            inputs=tuple(operator.inputs),
            outputs=tuple(operator.outputs),
            custom_options=options if graph.kind(operator) == "CUSTOM" else None,
        )

    def _custom_options(self, subgraph: int, index: int) -> bytes | None:
        operator = self._operator(subgraph, index)
        if operator.custom_options is None or operator.kind not in self._custom_writers:
            return None
        options: object = self._custom_writers[operator.kind](operator)
        if not isinstance(options, bytes | bytearray):
            raise TypeError(f"The writer for {operator.kind} must return bytes.")
        return bytes(options)

    def _still_needed(self) -> list[int]:
        """Every subgraph, except those that only operators now cut away called."""
        everything = set(range(len(self._cuts)))
        originals = [whole(graph) for graph in self._source.graphs]
        called = {each for index in everything for each in self._callees(index, originals[index])}
        entries = {0, *filter(self._source.signatures, everything)} | (everything - called)
        return sorted(self._reachable(entries))

    def _reachable(self, entries: set[int]) -> set[int]:
        reached, pending = set(), set(entries)
        while pending:
            reached.add(subgraph := pending.pop())
            pending |= self._callees(subgraph, self._cuts[subgraph]) - reached
        return reached

    def _callees(self, subgraph: int, cut: Cut) -> set[int]:
        """Those that exist. Assembly reports any other."""
        operators = self._source.graph(subgraph).operators
        called = {each for step in cut.plan for each in called_subgraphs(operators[step])}
        return called.intersection(range(len(self._cuts)))
