"""Writes small Paddle programs, of kinds that only Paddle-Lite's optimiser or a fault produces."""

import struct

import numpy as np

from targets.paddle.program import DTYPES, KERNEL_ATTRIBUTE
from targets.paddle.protos import program_pb2 as messages

DTYPE_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
FIELDS = {int: (0, "integer"), float: (1, "real"), str: (2, "text"), bool: (6, "flag")}
LIST_FIELDS = {int: (3, "integers"), float: (4, "reals")}
TENSOR_KIND = 7


def operator(kind, inputs, outputs, kernel=None, **attributes):
    """Slots hold a variable's name. `kernel` is what follows the operator in the attribute."""
    message = messages.Operator(type=kind.encode())
    for side, slots in ((message.inputs, inputs), (message.outputs, outputs)):
        for slot, name in slots.items():
            side.add(name=slot.encode(), variables=[name.encode()])
    if kernel:
        attributes[KERNEL_ATTRIBUTE] = f"{kind}/{kernel}"
    for name, value in attributes.items():
        number, field = LIST_FIELDS[type(value[0])] if type(value) is list else FIELDS[type(value)]
        value = value.encode() if isinstance(value, str) else value
        message.attributes.add(name=name.encode(), type=number, **{field: value})
    return message


def stored_tensor(array, shape=None):
    shape = array.shape if shape is None else shape
    kind = messages.TensorType(dtype=DTYPE_NUMBERS[array.dtype], dims=shape).SerializeToString()
    return struct.pack("<IQIi", 0, 0, 0, len(kind)) + kind + array.tobytes()


def write_program(folder, operators, weights=None, *, feeds=None, fetches=("y",)):
    """`feeds` gives float32 inputs' shapes by name. They are written in reverse, by `col`."""
    weights, feeds = weights or {}, feeds or {"x": (-1, -1, -1, -1)}
    block = messages.Block()
    declared = {name: (np.dtype("f4"), shape) for name, shape in feeds.items()}
    declared |= {name: (array.dtype, array.shape) for name, array in weights.items()}
    for name, (dtype, shape) in declared.items():
        tensor = {"dtype": DTYPE_NUMBERS[dtype], "dims": shape}
        kind = {"kind": TENSOR_KIND, "dense": {"tensor": tensor}}
        block.variables.add(name=name.encode(), type=kind, persistable=name in weights)
    starts = [operator("feed", {}, {"Out": name}, col=n) for n, name in enumerate(feeds)]
    ends = [operator("fetch", {"X": name}, {}, col=n) for n, name in enumerate(fetches)]
    block.operators.extend([*starts[::-1], *operators, *ends[::-1]])
    folder.mkdir(exist_ok=True)
    (folder / "__model__").write_bytes(messages.Program(blocks=[block]).SerializeToString())
    (folder / "params").write_bytes(b"".join(stored_tensor(weights[n]) for n in sorted(weights)))
    return folder
