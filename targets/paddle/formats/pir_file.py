"""The JSON in which Paddle 3 writes a program: its operators, and their attributes and types."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from targets.errors import InvalidModel
from targets.paddle.formats.cursor import damaged
from targets.paddle.program import DTYPES, Variable

_NEWEST_VERSION = 4
_MOST_DIMENSIONS = 9
_DTYPE_NUMBERS = {dtype.name: number for number, dtype in DTYPES.items()}
_DTYPE_NUMBERS["Undefined(ALL_DTYPE)"] = -1
_ELEMENTS = {
    f"0.t_{name}": DTYPES[number]
    for name, number in {
        "bool": 0, "i16": 1, "i32": 2, "i64": 3, "f16": 4, "f32": 5, "f64": 6, "ui8": 20, "i8": 21,
    }.items()
}  # fmt: skip
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}


class _Record(BaseModel):
    model_config = ConfigDict(strict=True)


class _Attribute(_Record):
    name: str = Field(alias="N")
    value: dict[str, Any] = Field(alias="AT")


class Operand(_Record):
    id: int = Field(alias="%")
    """0 for one that is absent."""


class Result(Operand):
    type: dict[str, Any] = Field({}, alias="TT")

    @property
    def declared(self) -> Variable | list[Variable]:
        match self.type:
            case {"#": "0.t_vec", "D": list(members)}:
                return list(map(_variable, members))
        return _variable(self.type)


class Parameter(_Record):
    kind: Literal["p"] = Field(alias="#")
    attributes: tuple[Any, Any, Any, str] = Field(alias="A")
    result: Result = Field(alias="O")
    flags: list[Any] = Field([], alias="OA")

    @property
    def name(self) -> str:
        return self.attributes[3]

    @property
    def is_stored(self) -> bool:
        """Scratch space, such as an LSTM's dropout state, is not in the file of weights."""
        return self.flags[:1] != [0]


class Operation(_Record):
    kind: Annotated[str, Field(alias="#", pattern=r"\.")]
    """Its dialect's number, and its name."""
    operands: list[Operand] = Field([], alias="I")
    results: list[Result] = Field([], alias="O")
    stated: list[_Attribute] = Field([], alias="A")

    @property
    def attributes(self) -> dict[str, Any]:
        """As the older forms hold them, with None for a value of an unknown kind."""
        return {attribute.name: _value(attribute.value) for attribute in self.stated}


class _Block(_Record):
    ops: list[Parameter | Operation]


class _Region(_Record):
    blocks: tuple[_Block]


class _Program(_Record):
    regions: tuple[_Region]


class _Header(_Record):
    magic: Literal["pir"]
    version: int


class _File(_Record):
    base_code: _Header
    program: _Program


def read_steps(path: Path) -> list[Parameter | Operation]:
    """Those of the main block, in the order in which they run."""
    try:
        file = _File.model_validate_json(path.read_bytes())
    except ValidationError:
        raise damaged() from None
    if (version := file.base_code.version) > _NEWEST_VERSION:
        raise InvalidModel(
            f"its JSON is of version {version}, and the newest known is {_NEWEST_VERSION}. "
            "Export it with Paddle 3.3 or earlier."
        )
    return file.program.regions[0].blocks[0].ops


def _variable(stated: object) -> Variable:
    match stated:
        case {"#": "0.t_dtensor", "D": [{"#": str(element)}, list(sizes), *_]}:
            if len(sizes) > _MOST_DIMENSIONS or not all(map(_is_integer, sizes)):
                raise damaged()
            return Variable(_ELEMENTS.get(element), tuple(sizes))
    return Variable()


def _value(stated: object) -> Any:
    match stated:
        case {"#": "0.a_array", "D": list(items)}:
            values = list(map(_scalar, items))
            return values if len(set(map(type, values))) < 2 and None not in values else None
        case {"#": "1.a_intarray", "D": list(items)} if all(map(_is_integer, items)):
            return items
    return _scalar(stated)


def _scalar(stated: object) -> bool | int | float | str | None:
    match stated:
        case {"#": "0.a_bool", "D": bool(flag)}:
            return flag
        case {"#": "0.a_i32" | "0.a_i64", "D": int(integer)} if _is_integer(integer):
            return integer
        case {"#": "0.a_f32" | "0.a_f64", "VD": str(name)}:
            return _NOT_FINITE.get(name)
        case {"#": "0.a_f32" | "0.a_f64", "D": real} if type(real) is float or _is_integer(real):
            return float(real)
        case {"#": "0.a_str", "D": str(text)}:
            return text
        case {"#": "1.a_dtype", "D": str(name)}:
            return _DTYPE_NUMBERS.get(name, name)
    return None


def _is_integer(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
