"""numpy's .npy and .npz files, as the inputs of one Run."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any

import numpy as np

from guide._tensors import encode_array
from targets.tensors import Tensor

_MARKS = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")
_POSITIONAL_MEMBER = re.compile(r"arr_\d+")
"""What `numpy.savez` calls an array that it is given no name for."""
# numpy parses a header as Python, and zipfile has its own errors for what it cannot unpack.
_DAMAGE = (
    *(ValueError, EOFError, MemoryError, SyntaxError, TokenError),
    *(zipfile.BadZipFile, zlib.error, RuntimeError),
)


class Unreadable(Exception):
    """The end of a sentence about a file."""


def is_numpy_file(data: bytes) -> bool:
    return data.startswith(_MARKS)


def read_arrays(data: bytes) -> list[Tensor]:
    """Raises Unreadable."""
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays: Mapping[str, Any] = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else loaded
        tensors = [
            Tensor(array, None if _POSITIONAL_MEMBER.fullmatch(name) else name)
            for name, array in arrays.items()
        ]
    except _DAMAGE:
        raise Unreadable(
            "is cut short, damaged, or holds pickled objects. Save plain arrays with numpy.save."
        ) from None
    if not all(isinstance(tensor.array, np.ndarray) for tensor in tensors):
        raise Unreadable("is a zip of something other than arrays. Save them with numpy.savez.")
    return tensors


def for_worker(tensors: list[Tensor]) -> list[dict[str, Any]]:
    """As the daemon would pass them on."""
    return [encode_array(each.array) | {"name": each.name, "lod": each.lod} for each in tensors]
