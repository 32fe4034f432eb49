"""Shares work between cores, for runtimes that release the GIL. No thread outlives its work."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from threading import Thread
from typing import TypeVar

Tool = TypeVar("Tool")
Piece = TypeVar("Piece")


def share_out(
    pieces: Iterable[Piece], tools: Sequence[Tool], work: Callable[[Tool, Piece], None]
) -> None:
    """Each tool has a thread, which takes another piece whenever it is free.

    The first is the caller's own, and starts at the front. The others start at the back, so that
    neighbouring pieces mostly go to one tool.
    """
    waiting = deque(pieces)
    failures: list[BaseException] = []

    def drain(tool: Tool) -> None:
        while not failures:
            try:
                piece = waiting.popleft() if tool is tools[0] else waiting.pop()
            except IndexError:
                return
            try:
                work(tool, piece)
            except BaseException as error:
                failures.append(error)

    helpers = []
    with suppress(RuntimeError):  # The process may have no more threads. Fewer will do.
        for tool in tools[1 : len(waiting)]:
            helper = Thread(target=drain, args=[tool])
            helper.start()
            helpers.append(helper)
    drain(tools[0])
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
