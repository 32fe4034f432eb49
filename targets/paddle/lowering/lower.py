"""Walks a program, lowers each operator by its rule, and gathers whatever cannot be lowered."""

from collections.abc import Mapping, Sequence

from targets.errors import InvalidModel
from targets.paddle.lowering.inputs import infer_feeds, restore_weights
from targets.paddle.lowering.operators import elementwise  # The package registers every rule.
from targets.paddle.lowering.rules import Node, rule_for
from targets.paddle.program import (
    Fetch,
    Operator,
    Program,
    Signature,
    Unsupported,
    Variable,
    feed_name,
    lengths_name,
)
from targets.runtimes.onnx.builder import FLOAT, INT64, OnnxBuilder, Value

_OPERATOR_SET = 17
_MAIN_OUTPUTS = ("Out", "Output", "Y", "Hidden", "ViterbiPath")
_MOST_PROBLEMS_LISTED = 100
# What a rule raises when an operator's weights and attributes contradict each other.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, StopIteration)


def lower(program: Program) -> tuple[bytes, Signature]:
    """The ONNX graph. Raises InvalidModel, naming everything that stands in the way."""
    lowering = _Lowering(program)
    if problems := list(lowering.problems):
        listed = "; ".join(problems[:_MOST_PROBLEMS_LISTED])
        raise InvalidModel(
            f"it needs what this predictor lacks: {listed}"
            f"{'; and more' if len(problems) > _MOST_PROBLEMS_LISTED else ''}. "
            "Export it without these, or convert it with paddle2onnx and deliver the ONNX file."
        )
    return lowering.finish()


def find_problems(program: Program) -> list[str]:
    return list(_Lowering(program).problems)


def _check_common_attributes(node: Node) -> None:
    """For a rule that gave up early. These mean the same to every operator that has them."""
    if node.get("with_act", True):
        for attribute in ("act_type", "activation_type"):
            node.choice(attribute, "", *elementwise.FUSED_ACTIVATIONS)
    for attribute in ("data_format", "data_layout"):
        node.choice(attribute, "", "NCHW", "NCDHW", "AnyLayout")


class _Lowering:
    """Optimised programs reuse variables, so all that is known of one is replaced at each write."""

    def __init__(self, program: Program) -> None:
        self.problems: dict[str, None] = {}
        self._program = program = restore_weights(program)
        self._graph = graph = OnnxBuilder(_OPERATOR_SET)
        self._feeds, self._output_names = infer_feeds(program), program.output_names
        self._values = {name: graph.constant(array) for name, array in program.weights.items()}
        self._lod_sources: dict[str, int] = {}
        self._lengths: dict[int, Value] = {}
        self._guessed: set[str] = set()
        """Variables that come from a refused operator, and so have made-up types."""
        self._unproduced: dict[str, str] = {}
        """Side outputs that no rule computes, which matters only if something reads them."""
        self._fetched: dict[int, tuple[Value, int | None]] = {}

        for offset, feed in enumerate(self._feeds):
            value = graph.input(feed_name(offset), feed.dtype, feed.shape)
            self._values[feed.name] = graph.cast(value, FLOAT) if value.dtype == "f2" else value
            self._lod_sources[feed.name] = offset
        for operator in program.operators:
            if operator.type != "feed":
                self._visit(operator)

    def finish(self) -> tuple[bytes, Signature]:
        values, fetches = [], []
        for offset, name in enumerate(self._output_names):
            value, source = self._fetched[offset]
            is_repeated = name in self._output_names[:offset]
            values.append(value)
            fetches.append(Fetch(f"{name}.{offset}" if is_repeated else name, source))
        feeds = [f._replace(needs_lod=n in self._lengths) for n, f in enumerate(self._feeds)]
        return self._graph.serialise(values), Signature(feeds, fetches)

    def _visit(self, operator: Operator) -> None:
        read = [name for names in operator.inputs.values() for name in names]
        for name in read:
            if name not in self._values:
                self._note(self._unproduced.get(name, f"the missing weight {name[:100]!r}"))
                self._values[name] = self._guess(name)
                self._guessed.add(name)
        source = next((self._lod_sources[n] for n in read if n in self._lod_sources), None)
        if operator.type == "fetch":
            value = self._values[operator.inputs["X"][0]]
            self._fetched[operator.attributes["col"]] = value, source
            return

        rests_on_guesses = not self._guessed.isdisjoint(read)
        results = self._apply_rule(operator, rests_on_guesses)
        for slot, names in operator.outputs.items():
            values = list(map(self._guess, names)) if results is None else results.get(slot, [])
            for index, name in enumerate(names):
                if index < len(values):
                    self._write(name, values[index], source, rests_on_guesses or results is None)
                elif name not in self._program.weights:  # batch_norm "writes" its own statistics.
                    self._values.pop(name, None)
                    self._unproduced[name] = f"the output {slot} of {operator.type}"

    def _apply_rule(
        self, operator: Operator, rests_on_guesses: bool
    ) -> Mapping[str, Sequence[Value]] | None:
        try:
            rule = rule_for(operator)
        except Unsupported as problem:
            self._note(str(problem))
            return None
        self._graph.label = operator.type
        node = Node(operator, self._graph, self._values, self._program.variables, self._lengths_of)
        try:
            result = rule(node)
        except (Unsupported, *_MALFORMED) as error:
            malformed = f"{operator.type} with weights or attributes that do not fit together"
            if not rests_on_guesses:
                self._note(str(error) if isinstance(error, Unsupported) else malformed)
            _check_common_attributes(node)
            self._note(*node.problems)
            return None
        node.refuse_unread()
        self._note(*node.problems)
        if not isinstance(result, Value):
            return result
        return {next((slot for slot in _MAIN_OUTPUTS if slot in operator.outputs), ""): [result]}

    def _write(self, name: str, value: Value, lod_source: int | None, is_guess: bool) -> None:
        self._values[name] = value
        self._lod_sources.pop(name, None)
        self._guessed.discard(name)
        if lod_source is not None:
            self._lod_sources[name] = lod_source
        if is_guess:
            self._guessed.add(name)

    def _lengths_of(self, name: str) -> Value:
        if (offset := self._lod_sources.get(name)) is None:
            raise Unsupported("sequences that do not come from an input")
        if offset not in self._lengths:
            self._lengths[offset] = self._graph.input(lengths_name(offset), INT64, [-1])
        return self._lengths[offset]

    def _guess(self, name: str) -> Value:
        """Stands in for what cannot be computed, so that later operators are still checked."""
        shape = self._program.variables.get(name, Variable()).shape
        return self._graph.new_value(FLOAT, len(shape) if shape else 4)

    def _note(self, *problems: str) -> None:
        self.problems |= dict.fromkeys(problems)
