"""The part of `guide model extract`, `pack`, `export` and `inspect --tensors` that parses a model.

A reader calls these, and imports this file before it is confined. `path` names the model to users.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from guide._errors import ModelFileNotValid, UnsupportedTask
from targets import authoring, inspection
from targets.errors import InvalidModel

if TYPE_CHECKING:
    from guide.tflite import ModelWriter


def list_graph(folder: Path, path: Path, subgraph: int) -> dict[str, object]:
    keys = ("index", "kind", "inputs", "outputs")
    with _writer(folder, path) as writer:
        tensors, operators = writer.tensors(subgraph), writer.operators(subgraph)
    steps = [{key: getattr(operator, key) for key in keys} for operator in operators]
    return {"tensors": list(map(asdict, tensors)), "operators": steps}


def extract(
    output: Path,
    folder: Path,
    path: Path,
    inputs: list[str] | None,
    outputs: list[str],
    subgraph: int | None,
    shape_signatures: bool,
) -> dict[str, object]:
    """Describes what was really written, since a tensor's name can look like another's index."""
    with _writer(folder, path) as writer:
        names = {tensor.name for tensor in writer.tensors(subgraph or 0)}
        writer.cut(
            inputs=_split(inputs, names) if inputs else None,
            outputs=_split(outputs, names),
            subgraph=subgraph or 0,
        )
        subgraphs = None if subgraph is None else writer.subgraphs_for(subgraph)
        output.write_bytes(writer.to_bytes(subgraphs=subgraphs, shape_signatures=shape_signatures))
    return inspection.describe_graph(output)


def pack(
    output: Path,
    folder: Path,
    path: Path,
    vocabulary: list[str],
    labels: list[str],
    input_order: str | None,
    metadata: Mapping[str, str],
) -> dict[str, object]:
    graph = _graph_in(folder, path).read_bytes()
    names = _split([input_order], set()) if input_order else None
    output.write_bytes(authoring.pack_graph(graph, vocabulary, labels, names, **metadata))
    return inspection.describe_graph(output)


def export(output: Path, checkpoint: Path, max_tokens: int | None) -> dict[str, object]:
    from guide._cli.inputs import card_labels
    from guide._settings.toml_file import read_card
    from model_cache.intake import refuse_lfs_pointer

    weights = authoring.checkpoint_weights(checkpoint)
    try:
        labels = card_labels(weights.parent)  # First, since it rewords a bad card's error.
        own_length = read_card(weights.parent).max_tokens
        output.write_bytes(authoring.export_checkpoint(weights, labels, max_tokens, own_length))
    except InvalidModel:
        # Only now, since a clone may well hold pointers that the export never reads.
        for file in sorted(filter(Path.is_file, weights.parent.iterdir())):
            refuse_lfs_pointer(file, file.name)
        raise
    return {}


def _graph_in(folder: Path, path: Path) -> Path:
    from targets.families import identify

    file, family = identify(folder)
    if family.name != "TFLite":
        raise UnsupportedTask(f"This works on TFLite graphs, but {path} is {family.name}.")
    return file


@contextmanager
def _writer(folder: Path, path: Path) -> "Iterator[ModelWriter]":
    from guide.tflite import ModelWriter

    file = _graph_in(folder, path)
    try:
        yield ModelWriter(file)
    except ModelFileNotValid as error:  # The private copy would mean nothing to the user.
        raise ModelFileNotValid(error.message.replace(str(file), str(path), 1)) from None


def _split(arguments: list[str], names: set[str]) -> list[str]:
    """Split on commas, except in an argument that is a whole name."""
    lists = [[each] if each in names else map(str.strip, each.split(",")) for each in arguments]
    return [item for items in lists for item in items if item]
