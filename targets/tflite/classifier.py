"""What the TFLite text classifiers share: finding the scores, naming them, and answering Run."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.executor import LoadOptions, counted
from targets.runtimes.litert import Kernels, TensorSpec
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.format.metadata import TensorMetadata
from targets.tflite.format.model_file import ModelFile, packed_lines
from targets.tflite.raw import EntryPoints


class NotAClassifier(InvalidModel):
    """The graph may be sound, but no text can be turned into one row of scores with it."""


def find_tensor(
    name: str, described: Sequence[TensorMetadata], tensors: Sequence[TensorSpec]
) -> int | None:
    """The position of the tensor with this name in the metadata, or failing that in the graph."""
    for names in ([each.name for each in described], [each.name for each in tensors]):
        if name in names[: len(tensors)]:
            return names.index(name)
    return None


def check_scores(output: TensorSpec) -> None:
    if output.dtype.kind not in "fiub" or any(size != 1 for size in output.shape[:-1]):
        raise NotAClassifier(
            f"its output is {output.describe()}, not one row of scores. "
            "Export the model with its classification head."
        )


def read_scores(session: LiteRtSession, output: TensorSpec) -> NDArray[np.float32]:
    scores = session.read(output).ravel().astype(np.float32, copy=False)
    if output.scale and output.dtype.kind in "iu":
        scores -= output.zero_point
        scores *= output.scale
    return scores


def choose_labels(
    model: ModelFile, output: int, classes: int, options: LoadOptions
) -> tuple[str, ...] | None:
    """The user's labels, else those packed for this output, else None."""
    described = model.metadata.outputs
    label_file = described[output].label_file if output < len(described) else None
    if options.labels is not None:
        return counted(options.labels, classes, "guide.toml")
    if label_file is not None and label_file in model.packed_files:
        labels = [
            line.decode(errors="replace") for line in packed_lines(model.packed_files, label_file)
        ]
        return counted(labels, classes, label_file)
    return None


def plain_entry_points(model: ModelFile, delegate: str, num_threads: int) -> EntryPoints:
    """For Run, on the delivered graph. Faster kernels have been checked on texts alone."""
    plain = "none" if delegate == "none" else "xnnpack"
    return EntryPoints(model, Kernels(plain, num_threads, afresh=model.is_stateful))
