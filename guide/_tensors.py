"""A Tensor of the socket interface as a numpy array, for clients and workers alike."""

import base64
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Strings travel as numpy's fixed-width bytes, such as S12.
_DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)|S[1-9][0-9]{0,7}")


def encode_array(values: ArrayLike) -> dict[str, Any]:
    array = np.asarray(values)
    if array.dtype.kind in "UO":
        items = [item.encode() if isinstance(item, str) else item for item in array.flat]
        array = np.array(items, dtype=np.bytes_).reshape(array.shape)
    dtype = f"S{array.dtype.itemsize}" if array.dtype.kind == "S" else array.dtype.name
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return {"dtype": dtype, "shape": list(array.shape), "data": base64.b64encode(data).decode()}


def encoded_length(array: NDArray[Any]) -> int:
    """Its `data` will be no shorter. Strings are all padded to the longest."""
    is_text = array.dtype.kind in "UO"
    width = max(map(len, array.flat), default=0) if is_text else array.itemsize
    return array.size * width * 4 // 3


def decode_array(tensor: Mapping[str, Any]) -> NDArray[Any]:
    """A read-only array. Raises ValueError with the end of a sentence about the tensor."""
    name, shape = tensor["dtype"], tensor["shape"]
    if not _DTYPES.fullmatch(name):
        raise ValueError(f"has the dtype {name[:20]!r}. Give numpy's name, such as float32.")
    if len(shape) > 32 or any(size < 0 for size in shape):
        raise ValueError("has an impossible shape. Give each axis's real size.")
    try:
        data = base64.b64decode(tensor["data"], validate=True)
    except ValueError:
        raise ValueError("has data that is not base64. Encode the array's bytes.") from None
    dtype = np.dtype(name).newbyteorder("<")
    if len(data) != (expected := math.prod(shape) * dtype.itemsize):
        raise ValueError(f"has {len(data)} bytes of data, but {name} {shape} takes {expected}.")
    try:
        return np.frombuffer(data, dtype).reshape(shape)
    except ValueError:
        raise ValueError("has too large a shape. Give each axis's real size.") from None
