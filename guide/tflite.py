"""Write a TFLite model again: whole, cut, or as some of its subgraphs. No daemon is involved.

    writer = ModelWriter("model.tflite")
    writer.cut(outputs=["bert/pooler/dense/Tanh"])
    writer.write("encoder.tflite")

A tensor is given by its index or its name. All indices are those of the model as it was read,
whatever has been cut since. A damaged file raises ModelFileNotValid. A request that cannot be met
raises EmptyOrInvalidInput and leaves the writer as it was.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from guide._model_io import as_guide_errors, write_model
from targets.tflite.writer.draft import Draft, OperatorInfo, TensorInfo
from targets.tflite.writer.source import SourceModel

__all__ = ["ModelWriter", "OperatorInfo", "TensorInfo"]


class ModelWriter:
    """Holds a model, from a path or bytes, and the changes to make when it is written."""

    def __init__(self, model: str | os.PathLike[str] | bytes) -> None:
        if isinstance(model, str | os.PathLike):
            self._name, data = os.fspath(model), Path(model).read_bytes()
        else:
            self._name, data = "The model", bytes(model)
        with as_guide_errors(self._name):
            self._draft = Draft(SourceModel.parse(data))

    def tensors(self, subgraph: int = 0) -> list[TensorInfo]:
        with as_guide_errors(self._name):
            return self._draft.tensors(subgraph)

    def operators(self, subgraph: int = 0) -> list[OperatorInfo]:
        with as_guide_errors(self._name):
            return self._draft.operators(subgraph)

    def cut(
        self,
        *,
        inputs: Iterable[int | str] | None = None,
        outputs: Iterable[int | str] | None = None,
        plan: Iterable[int] | None = None,
        subgraph: int = 0,
    ) -> None:
        """Give a subgraph new ends, replacing any earlier cut of it, and drop what is not needed.

        `outputs` defaults to the subgraph's own. `plan` lists operators in the order in which they
        run, and defaults to those that the outputs need. `inputs` defaults to those of the
        subgraph's own that the plan reads.
        """
        with as_guide_errors(self._name):
            self._draft.cut(subgraph, inputs, outputs, plan)

    def mark_unused(self, tensors: Iterable[int | str], *, subgraph: int = 0) -> None:
        """Leave tensors out. If the subgraph needs one, this is refused, or a later cut is."""
        with as_guide_errors(self._name):
            self._draft.mark_unused(subgraph, tensors)

    def set_custom_writer(self, name: str, writer: Callable[[OperatorInfo], bytes]) -> None:
        """Have `writer` give the options of each custom operator of this name. One per name."""
        with as_guide_errors(self._name):
            self._draft.set_custom_writer(name, writer)

    def subgraphs_for(self, subgraph: int) -> list[int]:
        """This subgraph, then all that it still calls, directly or not: a list for `subgraphs`."""
        with as_guide_errors(self._name):
            return self._draft.subgraphs_for(subgraph)

    def to_bytes(
        self, *, subgraphs: Iterable[int] | None = None, shape_signatures: bool = True
    ) -> bytes:
        """The new file.

        `subgraphs` are numbered anew in the order given, and must include all that they call. The
        default is all of them, except those that only operators now cut away called. Without
        `shape_signatures`, no dimension is marked as resizable.
        """
        with as_guide_errors(self._name):
            return self._draft.to_bytes(subgraphs, shape_signatures=shape_signatures)

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        subgraphs: Iterable[int] | None = None,
        shape_signatures: bool = True,
    ) -> None:
        """As `to_bytes`, to a file that is replaced only once it is whole. Raises OSError."""
        data = self.to_bytes(subgraphs=subgraphs, shape_signatures=shape_signatures)
        write_model(Path(path), data)
