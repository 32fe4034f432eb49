"""Makes a bare graph a text classifier, by adding metadata, a vocabulary and labels."""

import io
import math
import re
import zipfile
from collections.abc import Mapping, Sequence

from targets.errors import InvalidModel
from targets.tflite.edit import metadata_writer
from targets.tflite.edit.graph import Graph
from targets.tflite.edit.metadata_writer import LABEL_FILE, VOCABULARY_FILE
from targets.tflite.format.metadata import BERT_INPUTS, METADATA_NAME

_NEEDED_PIECES = ("[CLS]", "[SEP]", "[UNK]")
# In this order, since `token_type_ids` ends like `input_ids`.
_ROLE_HINTS = {"mask": "mask", "segment|type": "segment_ids", "ids|word": "ids"}


def pack_bert_classifier(
    graph: bytes,
    *,
    vocabulary: Sequence[str],
    labels: Sequence[str],
    input_names: Sequence[str] | None = None,
    **about: str,
) -> bytes:
    """A file for BertNLClassifier and MediaPipe's TextClassifier. Raises InvalidModel.

    `graph` must be whole, which `SourceModel.parse` checks.
    `input_names` is BERT_INPUTS in the graph's order. By default the tensors' names tell it.
    `about` is as for `classifier_metadata`. Earlier metadata and packed files are replaced.
    """
    parsed = Graph.parse(graph)
    _check_inputs(parsed)
    _check_labels(parsed, labels)
    names = _input_roles(parsed) if input_names is None else list(input_names)
    if sorted(names) != sorted(BERT_INPUTS):
        raise InvalidModel(f"the inputs must be {', '.join(BERT_INPUTS)}, in the graph's order.")
    _check_vocabulary(parsed, vocabulary, ids=parsed.subgraph.inputs[names.index("ids")])
    inputs = metadata_writer.bert_inputs(names)
    metadata = metadata_writer.classifier_metadata(inputs, has_labels=True, **about)
    return pack(parsed, metadata, vocabulary, labels)


def pack(
    graph: Graph, metadata: bytes, vocabulary: Sequence[str], labels: Sequence[str] | None
) -> bytes:
    """Join the parts, without checking that they suit each other."""
    graph = graph.copy()
    graph.set_metadata(METADATA_NAME, metadata)
    lists = {VOCABULARY_FILE: vocabulary} | ({} if labels is None else {LABEL_FILE: labels})
    files = {name: "".join(f"{line}\n" for line in lines).encode() for name, lines in lists.items()}
    return append_files(graph.serialise(), files)


def append_files(flatbuffer: bytes, files: Mapping[str, bytes]) -> bytes:
    """Add the zip. Readers need its members stored, and its offsets counted from byte 0."""
    if not files:
        return flatbuffer
    file = io.BytesIO(flatbuffer)
    file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            # A bare ZipInfo has a fixed date, so equal models are equal bytes.
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def _check_inputs(graph: Graph) -> None:
    inputs = graph.subgraph.inputs
    forms = {(graph.dtype_name(each), graph.signature(each)) for each in inputs}
    if len(inputs) == 3 and len(forms) == 1:
        dtype, shape = forms.pop()
        if dtype == "int32" and len(shape) == 2 and shape[0] in (1, -1):
            return
    found = ", ".join(f"{graph.dtype_name(each)} {list(graph.signature(each))}" for each in inputs)
    raise InvalidModel(
        f"a BERT classifier takes three int32 inputs of one shape, [1, length], but this graph "
        f"takes {found or 'none'}. Convert the model again with such inputs."
    )


def _input_roles(graph: Graph) -> list[str]:
    """A wrong guess would give wrong scores without any error, so all three must be plain."""
    tensor_names = [graph.name(each) for each in graph.subgraph.inputs]
    roles = list(filter(None, map(_role, tensor_names)))
    if sorted(roles) != sorted(BERT_INPUTS):
        raise InvalidModel(
            f"the names of its inputs ({', '.join(tensor_names)}) do not say which is which. "
            f"Give their order, such as {','.join(BERT_INPUTS)}."
        )
    return roles


def _role(name: str) -> str | None:
    return next((role for hint, role in _ROLE_HINTS.items() if re.search(hint, name.lower())), None)


def _check_labels(graph: Graph, labels: Sequence[str]) -> None:
    _check_lines(labels, "label")
    outputs = graph.subgraph.outputs
    if len(outputs) != 1:
        raise InvalidModel(
            f"a classifier has one output, but this graph has {len(outputs)}. "
            "Keep only the scores, with `guide model extract`."
        )
    classes = math.prod(graph.shape(outputs[0]))
    if classes != len(labels):
        raise InvalidModel(
            f"the graph gives {classes} scores, but there are {len(labels)} labels. "
            "Give one label for each score, in order."
        )


def _check_vocabulary(graph: Graph, vocabulary: Sequence[str], ids: int) -> None:
    _check_lines(vocabulary, "vocabulary entry")
    if missing := [piece for piece in _NEEDED_PIECES if piece not in vocabulary]:
        raise InvalidModel(
            f"the vocabulary lacks {', '.join(missing)}. "
            "Give the model's WordPiece vocab.txt, with one piece on each line."
        )
    rows = _embedding_rows(graph, ids)
    if rows is not None and rows < len(vocabulary):
        raise InvalidModel(
            f"the vocabulary has {len(vocabulary):,} entries, but the graph has embeddings for "
            f"{rows:,}. Give the vocabulary that it was trained with."
        )


def _embedding_rows(graph: Graph, ids: int) -> int | None:
    """The height of the table in which the ids are looked up, if that is plain to see."""
    same_values = {ids}
    for operator in graph.operators:
        match graph.kind(operator), operator.inputs:
            case "CAST" | "EXPAND_DIMS" | "RESHAPE" | "SQUEEZE", [read, *_] if read in same_values:
                same_values.update(operator.outputs)
            case "GATHER", [table, read] if read in same_values:
                return _size_along(graph, table, getattr(operator.builtinOptions, "axis", 0))
            case "EMBEDDING_LOOKUP", [read, table] if read in same_values:
                return _size_along(graph, table, 0)
    return None


def _size_along(graph: Graph, table: int, axis: int) -> int:
    shape = graph.shape(table)
    if not -len(shape) <= axis < len(shape):
        raise InvalidModel(
            f"it looks ids up along axis {axis} of a table of shape {list(shape)}. "
            "The file is damaged: convert or copy it again."
        )
    return shape[axis]


def _check_lines(lines: Sequence[str], what: str) -> None:
    """Readers split on line feeds and skip empty lines, which would shift every later index."""
    for number, line in enumerate(lines, 1):
        if not line or "\n" in line or line.endswith("\r"):
            raise InvalidModel(
                f"{what} {number} is empty or holds a line break, which the format cannot store. "
                "Give it a name of one line."
            )
