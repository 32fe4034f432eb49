"""Protobuf's wire format, read in place.

The protobuf library copies every field that it parses, and Android's language model keeps its
weights in such fields. Here a field is a view of the mapped file.
"""

from collections import defaultdict

from targets.errors import InvalidModel

_VARINT, _FIXED64, _BYTES, _GROUP_START, _GROUP_END, _FIXED32 = range(6)
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}
_DEEPEST_GROUP = 32


def damaged(reason: str) -> InvalidModel:
    return InvalidModel(f"{reason}. The file is cut short or damaged: copy it again.")


class Message:
    """A message's fields, by number. As in protobuf, the last value of a singular field counts."""

    def __init__(self, data: memoryview | bytes = b"") -> None:
        self._integers: dict[int, list[int]] = defaultdict(list)
        self._views: dict[int, list[memoryview]] = defaultdict(list)
        self._groups: dict[int, list[Message]] = defaultdict(list)
        self._read(memoryview(data), 0, open_groups=())

    def integers(self, number: int) -> list[int]:
        values = list(self._integers[number])
        for packed in self._views[number]:
            position = 0
            while position < len(packed):
                value, position = _read_varint(packed, position)
                values.append(value)
        return [value - (value >> 63 << 64) for value in values]

    def integer(self, number: int, default: int = 0) -> int:
        return [default, *self.integers(number)][-1]

    def has(self, number: int) -> bool:
        return bool(self._views[number])

    def views(self, number: int) -> list[memoryview]:
        return self._views[number]

    def view(self, number: int) -> memoryview:
        return self._views[number][-1] if self.has(number) else memoryview(b"")

    def text(self, number: int) -> str:
        return str(self.view(number), errors="replace")

    def messages(self, number: int) -> list["Message"]:
        return [*map(Message, self._views[number]), *self._groups[number]]

    def message(self, number: int) -> "Message":
        return Message(self.view(number))

    def _read(self, data: memoryview, position: int, open_groups: tuple[int, ...]) -> int:
        """Take in fields up to the end of the data or of the open group, and say where that is."""
        while position < len(data):
            tag, position = _read_varint(data, position)
            number, kind = divmod(tag, 8)
            if number == 0:
                raise damaged("a message has a field numbered 0")
            if kind == _VARINT:
                value, position = _read_varint(data, position)
                self._integers[number].append(value)
            elif kind == _BYTES:
                size, position = _read_varint(data, position)
                self._views[number].append(data[position : position + size])
                position += size
            elif kind in _FIXED_SIZES:
                position += _FIXED_SIZES[kind]
            elif kind == _GROUP_START and len(open_groups) < _DEEPEST_GROUP:
                group = Message()
                position = group._read(data, position, (*open_groups, number))
                self._groups[number].append(group)
            elif kind == _GROUP_END and open_groups[-1:] == (number,):
                return position
            else:
                raise damaged(f"field {number} of a message has the misplaced wire type {kind}")
        if position > len(data) or open_groups:
            raise damaged("a field runs past the end of its message")
        return position


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value & (1 << 64) - 1, position + index + 1
    raise damaged("a number in a message has no end")


def field(number: int, value: int | str | bytes) -> bytes:
    """One encoded field. A nested message goes in as its bytes."""
    if isinstance(value, int):
        return _varint(number * 8 + _VARINT) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number * 8 + _BYTES) + _varint(len(content)) + content


def group(number: int, fields: bytes) -> bytes:
    return _varint(number * 8 + _GROUP_START) + fields + _varint(number * 8 + _GROUP_END)


def _varint(value: int) -> bytes:
    rest, low_bits = divmod(value % (1 << 64), 0x80)
    return bytes([low_bits | 0x80]) + _varint(rest) if rest else bytes([low_bits])
