"""The inside of an `.nb` file of meta version 0, where every field is written, in order."""

from typing import Any

from numpy.typing import NDArray

from targets.paddle.formats.cursor import Cursor, damaged, tensor
from targets.paddle.program import Operator, Variable

# This format's numbers for uint8 and int8, and everyone else's.
_RENUMBERED_DTYPES = {8: 20, 9: 21}


def read_block(data: bytes) -> tuple[list[Operator], dict[str, Variable]]:
    blocks = Cursor(data).items(_block)
    if not blocks:
        raise damaged()
    return blocks[0], {}


def read_weights(cursor: Cursor) -> dict[str, NDArray[Any]]:
    return dict(cursor.items(_weight))


def _block(cursor: Cursor) -> list[Operator]:
    cursor.take(8)  # Its index and its parent's.
    cursor.items(_skip_variable)
    operators = cursor.items(_operator)
    cursor.take(4)  # The forward block's index.
    return operators


def _skip_variable(cursor: Cursor) -> None:
    """It has room for a type and a shape, but the optimiser did not fill them in."""
    cursor.blob()
    cursor.take(4)
    _tensor_type(cursor)
    _skip_tensor_info(cursor)
    _skip_tensor_info(cursor)
    cursor.items(_skip_tensor_info)
    cursor.numbers("i")
    cursor.take(1)


def _skip_tensor_info(cursor: Cursor) -> None:
    _tensor_type(cursor)
    cursor.take(4)


def _tensor_type(cursor: Cursor) -> tuple[int, list[int]]:
    dtype = cursor.number("i")
    return _RENUMBERED_DTYPES.get(dtype, dtype), cursor.numbers("q")


def _operator(cursor: Cursor) -> Operator:
    kind = cursor.text()
    inputs, outputs = dict(cursor.items(_slot)), dict(cursor.items(_slot))
    attributes = dict(cursor.items(_attribute))
    cursor.take(1)  # Whether it is a training target.
    return Operator(kind, inputs, outputs, attributes)


def _slot(cursor: Cursor) -> tuple[str, list[str]]:
    return cursor.text(), cursor.items(Cursor.text)


def _attribute(cursor: Cursor) -> tuple[str, Any]:
    name, kind = cursor.text(), cursor.number("i")
    by_kind = (
        *(cursor.number("i"), cursor.number("f"), cursor.text()),
        *(cursor.numbers("i"), cursor.numbers("f"), cursor.items(Cursor.text)),
        *(cursor.number("?"), cursor.numbers("?")),
        *(cursor.number("i"), cursor.number("q"), cursor.numbers("i"), cursor.numbers("q")),
    )
    return name, by_kind[kind] if 0 <= kind < len(by_kind) else None


def _weight(cursor: Cursor) -> tuple[str, NDArray[Any]]:
    name = cursor.text()
    cursor.take(12)  # A version, and the depth of the sequence offsets that follow.
    cursor.items(lambda level: level.numbers("Q"))
    cursor.take(4)  # Another version.
    dtype, shape = _tensor_type(cursor)
    return name, tensor(name, dtype, shape, cursor.blob())
