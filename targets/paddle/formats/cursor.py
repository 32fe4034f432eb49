"""Reads a file from front to back, checking every size before anything is allocated."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.paddle.program import DTYPES

Item = TypeVar("Item")

_MOST_DIMENSIONS = 9
_LARGEST_DIMENSION = 2**31 - 1


def damaged(subject: str = "it") -> InvalidModel:
    return InvalidModel(f"{subject} is cut short or damaged. Copy or export it again.")


def text(field: bytes) -> str:
    return field.decode(errors="replace")


def tensor(name: str, dtype: int, shape: Sequence[int], data: bytes) -> NDArray[Any]:
    """A stored tensor, whose type is given by Paddle's number for it."""
    if dtype not in DTYPES:
        raise InvalidModel(
            f"the weight {name!r} is of an unsupported type ({dtype}). Export it as float32."
        )
    if (
        len(shape) > _MOST_DIMENSIONS
        or min(shape, default=0) < 0
        or math.prod(filter(None, shape)) > _LARGEST_DIMENSION
        or math.prod(shape) * DTYPES[dtype].itemsize != len(data)
    ):
        raise damaged(f"the weight {name!r}")
    return np.frombuffer(data, DTYPES[dtype]).reshape(shape)


class Cursor:
    """Numbers are little-endian, and named by `struct` format characters."""

    def __init__(self, data: bytes, subject: str = "it") -> None:
        self._data, self._subject, self._position = data, subject, 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._position

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.remaining:
            raise damaged(self._subject)
        self._position += size
        return self._data[self._position - size : self._position]

    def number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(f"<{code}")))[0]

    def blob(self) -> bytes:
        """Like the three below, it is led by a 64-bit count."""
        return self.take(self.number("Q"))

    def text(self) -> str:
        return text(self.blob())

    def numbers(self, code: str) -> list[Any]:
        count = self.number("Q")
        data = self.take(count * struct.calcsize(f"<{code}"))
        return list(struct.unpack(f"<{count}{code}", data))

    def items(self, read: Callable[["Cursor"], Item]) -> list[Item]:
        count = self.number("Q")
        if count > self.remaining:
            raise damaged(self._subject)
        return [read(self) for _ in range(count)]
