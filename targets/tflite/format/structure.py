"""What the runtime does not tell about a graph. Numbers are slots and values in TFLite's schema."""

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from targets.tflite.format.flatbuffer import Table

_QUANTISED_TYPES = {3, 7, 9, 17}  # UINT8, INT16, INT8, INT4.
_CALL_ONCE = 129
_STATE_WRITERS = {138, 144}  # HASHTABLE_IMPORT, ASSIGN_VARIABLE.
_RANDOM_OPERATORS = {146, 148, 149}  # RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM, MULTINOMIAL.
_WEIGHTED_OPERATORS = {3, 4, 9, 126}  # CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, BATCH_MATMUL.


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: dict[str, int]
    """Tensors' indices, by the signature's names for them."""


class Structure:
    """Anything here may raise DamagedFlatbuffer."""

    def __init__(self, model: Path | bytes) -> None:
        if isinstance(model, Path):
            with model.open("rb") as file:  # Mapped, so that the weights are never read.
                model = cast(bytes, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        self._data = model
        self._codes = [max(c.number(0, "b"), c.number(3, "i")) for c in self._root.tables(1)]

    @property
    def _root(self) -> Table:
        """A new one for each question, since each root limits how much is read through it."""
        return Table.root(self._data)

    def check_size(self) -> None:
        """For readers with no limit of their own: that the graph does not dwarf its file."""
        self.signatures()
        for subgraph in self._root.tables(2):
            for tensor in subgraph.tables(0):
                tensor.blob(3)  # Its name.
            for node in (subgraph, *subgraph.tables(3)):
                node.blob(1, item_size=4)  # Its inputs, and then its outputs.
                node.blob(2, item_size=4)

    def signatures(self) -> list[Signature]:
        return [
            Signature(
                key=entry.text(2),
                subgraph=entry.number(4, "I"),
                inputs={each.text(0): each.number(1, "I") for each in entry.tables(0)},
            )
            for entry in self._root.tables(7)
        ]

    def is_stateful(self) -> bool:
        """Whether one run can leave something behind for the next."""
        return (
            not _RANDOM_OPERATORS.isdisjoint(self._codes)
            or any(tensor.number(5, "B") for tensor in self._tensors())
            or (not _STATE_WRITERS.isdisjoint(self._codes) and self._writes_after_its_start())
        )

    def is_quantised(self) -> bool:
        """Whether it has layers that may run on integers, and so round their activations."""
        return not _WEIGHTED_OPERATORS.isdisjoint(self._codes) and any(
            tensor.number(1, "b") in _QUANTISED_TYPES for tensor in self._tensors()
        )

    def _writes_after_its_start(self) -> bool:
        """A vocabulary table that CALL_ONCE fills holds nothing of any caller's."""
        codes = dict(enumerate(self._codes))
        writers, initialisers = set(), set()
        for index, subgraph in enumerate(self._root.tables(2)):
            for operator in subgraph.tables(3):
                code = codes.get(operator.number(0, "I"))
                if code in _STATE_WRITERS:
                    writers.add(index)
                elif code == _CALL_ONCE and (options := operator.table(4)):
                    initialisers.add(options.number(0, "i"))
        return not writers <= initialisers

    def _tensors(self) -> list[Table]:
        return [tensor for subgraph in self._root.tables(2) for tensor in subgraph.tables(0)]
