"""Walks a program, lowers each operator by its rule, and gathers whatever cannot be lowered."""

from collections.abc import Mapping, Sequence

from targets.errors import InvalidModel
from targets.paddle.lowering.inputs import infer_feeds, restore_weights
from targets.paddle.lowering.operators import elementwise  # The package registers every rule.
from targets.paddle.lowering.rules import Binding, Node, rule_for
from targets.paddle.program import (
    Fetch,
    Operator,
    Program,
    Signature,
    Unsupported,
    feed_name,
    lengths_name,
)
from targets.runtimes.onnx.builder import FLOAT, OnnxBuilder, Value

_OPERATOR_SET = 17
_MAIN_OUTPUTS = ("Out", "Output", "Y", "Hidden", "ViterbiPath")
_MOST_PROBLEMS_LISTED = 100
# What a rule raises when an operator's weights and attributes contradict each other.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, StopIteration)


def lower(program: Program) -> tuple[bytes, Signature]:
    """The ONNX graph. Raises InvalidModel, naming everything that stands in the way."""
    lowering = Lowering(program)
    if problems := lowering.problems:
        listed = "; ".join(problems[:_MOST_PROBLEMS_LISTED])
        raise InvalidModel(
            f"it needs what this predictor lacks: {listed}"
            f"{'; and more' if len(problems) > _MOST_PROBLEMS_LISTED else ''}. "
            "Export it without these, or convert it with paddle2onnx and deliver the ONNX file."
        )
    return lowering.finish()


def _check_common_attributes(node: Node) -> None:
    """For a rule that gave up early. These mean the same to every operator that has them."""
    if node.get("with_act", True):
        for attribute in ("act_type", "activation_type"):
            node.choice(attribute, "", *elementwise.FUSED_ACTIVATIONS)
    for attribute in ("data_format", "data_layout"):
        node.choice(attribute, "", "NCHW", "NCDHW", "AnyLayout")


class Lowering:
    """Goes on past whatever it cannot lower, so that `problems` names it all, once each."""

    def __init__(self, program: Program) -> None:
        self._program = program = restore_weights(program)
        self._graph = graph = OnnxBuilder(_OPERATOR_SET)
        self._feeds, self._output_names = infer_feeds(program), program.names_of("fetch")
        self._scope = {
            name: Binding(graph.constant(array, array.dtype))
            for name, array in program.weights.items()
        }
        self._unproduced: dict[str, str] = {}
        """Side outputs that no rule computes, which matters only if something reads them."""
        self._fetched: dict[int, tuple[Value, int | None]] = {}
        self.problems: list[str] = []

        for offset, feed in enumerate(self._feeds):
            value = graph.input(feed_name(offset), feed.shape, feed.dtype)
            value = graph.cast(value, FLOAT) if value.dtype == "f2" else value
            self._scope[feed.name] = Binding(value, lod_source=offset)
        for operator in program.operators:
            if operator.type != "feed":
                self._visit(operator)
        self.problems = list(dict.fromkeys(self.problems))

    def finish(self) -> tuple[bytes, Signature]:
        values, fetches = [], []
        for offset, name in enumerate(self._output_names):
            value, source = self._fetched[offset]
            is_repeated = name in self._output_names[:offset]
            values.append(value)
            fetches.append(Fetch(f"{name}.{offset}" if is_repeated else name, source))
        feeds = [
            feed._replace(needs_lod=lengths_name(offset) in self._graph.inputs)
            for offset, feed in enumerate(self._feeds)
        ]
        return self._graph.serialise(values), Signature(feeds, fetches)

    def _visit(self, operator: Operator) -> None:
        read = [self._read(name) for names in operator.inputs.values() for name in names]
        source = next((each.lod_source for each in read if each.lod_source is not None), None)
        if operator.type == "fetch":
            value = self._scope[operator.inputs["X"][0]].value
            self._fetched[operator.attributes["col"]] = value, source
            return

        rests_on_guesses = any(each.is_guess for each in read)
        results = self._apply_rule(operator, rests_on_guesses)
        is_guess = rests_on_guesses or results is None
        for slot, names in operator.outputs.items():
            values = list(map(self._guess, names)) if results is None else results.get(slot, [])
            for index, name in enumerate(names):
                if index < len(values):
                    self._scope[name] = Binding(values[index], source, is_guess)
                    if self._program.declares_results and not is_guess:
                        self._check_type(operator, name)
                elif name not in self._program.weights:  # batch_norm "writes" its own statistics.
                    self._scope.pop(name, None)
                    self._unproduced[name] = f"the output {slot} of {operator.type}"

    def _check_type(self, operator: Operator, name: str) -> None:
        """Paddle 3 widens some results, where the older operators kept their operands' type."""
        declared, dtype = self._program.declared(name).dtype, self._scope[name].value.dtype
        if declared is not None and dtype != (FLOAT if declared == "f2" else declared):
            self.problems.append(f"{operator.type} that turns {dtype.name} into {declared.name}")

    def _read(self, name: str) -> Binding:
        if name not in self._scope:
            self.problems.append(self._unproduced.get(name, f"the missing weight {name[:100]!r}"))
            self._scope[name] = Binding(self._guess(name), is_guess=True)
        return self._scope[name]

    def _apply_rule(
        self, operator: Operator, rests_on_guesses: bool
    ) -> Mapping[str, Sequence[Value]] | None:
        try:
            rule = rule_for(operator)
        except Unsupported as problem:
            self.problems.append(str(problem))
            return None
        self._graph.label = operator.type
        node = Node(operator, self._program, self._graph, self._scope)
        try:
            result = rule(node)
        except (Unsupported, *_MALFORMED) as error:
            malformed = f"{operator.type} with weights or attributes that do not fit together"
            if not rests_on_guesses:
                self.problems.append(str(error) if isinstance(error, Unsupported) else malformed)
            _check_common_attributes(node)
            self.problems += node.problems
            return None
        node.refuse_unread()
        self.problems += node.problems
        if not isinstance(result, Value):
            return result
        return {next((slot for slot in _MAIN_OUTPUTS if slot in operator.outputs), ""): [result]}

    def _guess(self, name: str) -> Value:
        """Stands in for what cannot be computed, so that later operators are still checked."""
        shape = self._program.declared(name).shape
        return self._graph.new_value(FLOAT, len(shape) if shape else 4)
