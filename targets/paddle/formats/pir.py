"""Paddle 3's programs (PIR), restated in the older operators so that one set of rules serves."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.errors import IncompleteModel
from targets.paddle.formats.cursor import damaged
from targets.paddle.formats.pir_file import Operation, Parameter, Result, read_steps
from targets.paddle.formats.pir_operators import OPERATORS, Older, Setting
from targets.paddle.formats.protobuf import combined_file, read_weights
from targets.paddle.program import DTYPES, Operator, Program, Variable

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf"}
_BOOKKEEPING = ("struct_name", "place")
_LONGEST_LIST = 1024
"""Of tensors or of settings. Many operators may share one, so a small file could ask for much."""


def read(path: Path) -> Program:
    steps = read_steps(path)
    parameters = [step for step in steps if isinstance(step, Parameter)]
    translation = _Translation()
    declared = {each.name: translation.define_tensor(each.result) for each in parameters}
    names = {_name(each.result.id): each.name for each in parameters if each.is_stored}
    stored = _weights(path, {name: declared[name] for name in sorted(names.values())})
    operations = [step for step in steps if isinstance(step, Operation)]
    for operation in operations:
        translation.add(operation)
    return Program(
        "JSON",
        translation.operators,
        translation.variables,
        {variable: stored[name] for variable, name in names.items()},
        stated_types=[operation.kind.partition(".")[2] for operation in operations],
        declares_results=True,
    )


def _weights(path: Path, declared: dict[str, Variable]) -> dict[str, NDArray[Any]]:
    if not declared:
        return {}
    if not (file := combined_file(path)):
        raise IncompleteModel(
            f"waiting for the weights of {path.name} ({path.stem}.pdiparams). "
            "Put them in one folder with it."
        )
    return read_weights(file, declared)


def _name(id_: int) -> str:
    return f"%{id_}"


class _Translation:
    def __init__(self) -> None:
        self.operators: list[Operator] = []
        self.variables: dict[str, Variable] = {}
        self._values: dict[int, str | list[str]] = {}
        """By id, the variable that holds a tensor, or those that hold a list of tensors."""
        self._constants: dict[str, list[Any]] = {}
        self._feeds = 0

    def add(self, operation: Operation) -> None:
        operands = [self._operand(each.id) for each in operation.operands]
        attributes = {k: v for k, v in operation.attributes.items() if k not in _BOOKKEEPING}
        dialect, _, name = operation.kind.partition(".")
        match operation.kind, operands, operation.results:
            case "1.data" | "1.feed", [], [result]:
                self._feed(result, attributes)
            case "1.fetch", [str(source)], _:
                self._fetch(source, attributes)
            case "0.combine", _, [result]:
                members = [each for each in operands if isinstance(each, str)]
                if len(members) != len(operands):
                    raise damaged()
                self._bind(result, members)
            case "0.split", [list(members)], results if len(members) == len(results):
                for result, member in zip(results, members, strict=True):
                    self._bind(result, member)
            case _ if dialect == "1" and name in OPERATORS:
                self._restate(operation, OPERATORS[name], operands, attributes)
            case _:
                # Under its full name, since an older operator may have meant something else.
                unknown = Older(f"{_DIALECTS.get(dialect, dialect)}.{name}", ())
                self._restate(operation, unknown, operands, attributes)

    def define_tensor(self, result: Result, name: str | None = None) -> Variable:
        name, declared = name or _name(result.id), result.declared
        if name in self.variables or not isinstance(declared, Variable):
            raise damaged()
        self._bind(result, name)
        self.variables[name] = declared
        return declared

    def _define(self, result: Result) -> list[str]:
        if not result.id:
            return []
        if isinstance(declared := result.declared, Variable):
            self.define_tensor(result)
            return [_name(result.id)]
        names = [f"{_name(result.id)}.{index}" for index in range(len(declared))]
        self._bind(result, names)
        self.variables.update(zip(names, declared, strict=True))
        return names

    def _bind(self, result: Result, value: str | list[str]) -> None:
        if result.id in self._values or (isinstance(value, list) and len(value) > _LONGEST_LIST):
            raise damaged()
        self._values[result.id] = value

    def _operand(self, id_: int) -> str | list[str] | None:
        if id_ and id_ not in self._values:
            raise damaged()
        return self._values[id_] if id_ else None

    def _feed(self, result: Result, attributes: dict[str, Any]) -> None:
        if not isinstance(name := attributes.get("name"), str) or name[:1] in ("", "%"):
            raise damaged()
        self.define_tensor(result, name)
        place = {"col": attributes.get("col", self._feeds)}
        self.operators.append(Operator("feed", {}, {"Out": [name]}, place))
        self._feeds += 1

    def _fetch(self, source: str, attributes: dict[str, Any]) -> None:
        name = attributes.get("name")
        if isinstance(name, str) and name[:1] not in ("", "%") and name not in self.variables:
            self.variables[name] = self.variables[source]
            self.operators.append(Operator("assign", {"X": [source]}, {"Out": [name]}, {}))
            source = name
        self.operators.append(
            Operator("fetch", {"X": [source]}, {}, {"col": attributes.get("col")})
        )

    def _restate(
        self,
        operation: Operation,
        older: Older,
        operands: list[str | list[str] | None],
        stated: dict[str, Any],
    ) -> None:
        attributes = {older.renamed.get(name, name): value for name, value in stated.items()}
        inputs: dict[str, list[str]] = {}
        for index in range(max(len(operands), len(older.operands))):
            role = older.operands[index] if index < len(older.operands) else f"number {index}"
            operand = operands[index] if index < len(operands) else None
            names = [operand] if isinstance(operand, str) else operand or []
            if not isinstance(role, Setting):
                inputs |= {role: names} if role and names else {}
            elif operand is None:  # Early versions still have some as attributes.
                if role.attribute not in attributes:
                    raise damaged()
            elif (value := self._constant(names, role)) is not None:
                attributes[role.attribute] = value
            else:
                slot = role.tensor_slot if isinstance(operand, str) else role.list_slot
                inputs[slot or role.attribute] = names

        slots = dict(enumerate(older.results))
        outputs = {
            slots.get(index, f"number {index}"): self._define(result)
            for index, result in enumerate(operation.results)
        }
        match operation.kind, outputs.get("Out"):
            case "1.full", [result]:
                self._note_filled(result, attributes)
            case "1.full_int_array", [result] if isinstance(values := stated.get("value"), list):
                attributes["shape"] = [len(values)]
                self._constants[result] = values
            case "1.assign_value_", [result] if operands and operands[0]:  # It writes in place.
                self._values[operation.operands[0].id] = result
        if older.type in ("batch_norm", "dropout") and not (
            attributes.get("is_test") or attributes.get("use_global_stats")
        ):
            attributes["training"] = True  # No rule follows it, so it is refused.
        self.operators.append(Operator(older.type, inputs, outputs, attributes))

    def _note_filled(self, name: str, attributes: dict[str, Any]) -> None:
        match attributes:
            case {"shape": [] | [1], "value": float(value) | int(value), "dtype": int(number)}:
                if number in DTYPES and (DTYPES[number].kind == "f" or abs(value) < 2**63):
                    with np.errstate(all="ignore"):
                        self._constants[name] = [np.array(value).astype(DTYPES[number]).item()]

    def _constant(self, names: list[str], setting: Setting) -> Any:
        """None if it is computed, or is not of the setting's size."""
        parts = [self._constants.get(name) for name in names]
        if None in parts or sum(len(part or ()) for part in parts) > _LONGEST_LIST:
            return None
        values = [value for part in parts for value in part or ()]
        if setting.is_list:
            return values if all(type(value) is int for value in values) else None
        return values[0] if len(values) == 1 else None
