"""ONNX files, which ONNX Runtime serves through Run."""

from pathlib import Path

from targets.executor import Executor, LoadOptions

# A protobuf has no magic number, but writers put a model's fields in order: the IR version, then
# any of these, and then the graph.
_IR_VERSION, _MODEL_VERSION, _GRAPH = 0x08, 0x28, 0x3A
_TEXT_FIELDS = (0x12, 0x1A, 0x22, 0x32)
_IR_VERSIONS = range(1, 32)


def recognise(path: Path, head: bytes) -> bool:
    if len(head) < 3 or head[0] != _IR_VERSION or head[1] not in _IR_VERSIONS:
        return False
    position = 2
    while position < len(head):
        tag = head[position]
        if tag != _MODEL_VERSION and tag not in _TEXT_FIELDS:
            return tag == _GRAPH
        number, position = _varint(head, position + 1)
        if tag in _TEXT_FIELDS:
            if b"\0" in head[position : position + number]:
                return False
            position += number
    return True  # A long description comes before the graph.


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.onnx.executor import OnnxModelExecutor

    return OnnxModelExecutor(path, options)


def describe(path: Path) -> dict[str, object]:
    from targets.runtimes.onnx.outline import describe_file

    return describe_file(path)


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A protobuf integer, and the position after it."""
    number = 0
    for index, byte in enumerate(data[start:]):
        number |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return number, start + index + 1
    return number, len(data)
