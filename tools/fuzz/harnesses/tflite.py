"""TFLite files: the metadata, the packed zip, the description and the model writer."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from targets.errors import InvalidInput, InvalidModel
from targets.flatbuffer import DamagedFlatbuffer
from targets.tflite.description import describe_file
from targets.tflite.edit import metadata_writer
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph
from targets.tflite.edit.packing import pack, pack_bert_classifier
from targets.tflite.format.image_metadata import read_image_metadata
from targets.tflite.format.metadata import BERT_INPUTS, TokenizerKind, read_about
from targets.tflite.format.model_file import ModelFile
from targets.tflite.writer.draft import Draft
from targets.tflite.writer.source import SourceModel
from tools.fuzz.harness import Harness, reference_files, require_plain
from tools.tiny_models import word_vector_graph

_ROOM = b"\xa5" * 1024
_PIECES = ["[CLS]", "[SEP]", "[UNK]"]


def _read(data: bytes, folder: Path) -> Path:
    """All that a worker reads before it calls the runtime."""
    path = folder / "model.tflite"
    path.write_bytes(data)
    model = ModelFile.read(path)
    if tokenizer := model.metadata.any_tokenizer:
        model.vocabulary(tokenizer)
    return path


@cache
def _host() -> bytes:
    return pack(_three_sums(), _ROOM, _PIECES, ["a", "b"])


def _three_sums() -> Graph:
    """The least that passes for a BERT graph."""
    build = GraphBuilder()
    ids, segments, mask = (build.input(name, (1, 2), "int32") for name in BERT_INPUTS)
    half = build.op("ADD", [build.gather(build.ints([1, 2, 3]), ids), segments], dtype="int32")
    return build.finish(build.op("ADD", [half, mask], dtype="int32"))


def _check_metadata(data: bytes, folder: Path) -> None:
    """The input goes into a sound model, so that every mutation lands in the metadata."""
    metadata = data[: len(_ROOM)].ljust(len(_ROOM), b"\0")
    model = _host().replace(_ROOM, metadata)
    _read(model, folder)
    with suppress(DamagedFlatbuffer):  # Their callers word it. The file's harness covers those.
        read_about(model)
        read_image_metadata(model)
        metadata_writer.rearranged(metadata, {0: ([(1, "kept"), (None, "new")], [(0, "kept")])})


def _metadata(folder: Path) -> Iterator[bytes]:
    for inputs in (
        metadata_writer.bert_inputs(list(BERT_INPUTS)),
        metadata_writer.bert_inputs(list(BERT_INPUTS), TokenizerKind.SENTENCEPIECE),
        metadata_writer.word_vector_input(r"\W+"),
        {2: [{3: {0: 2, 1: {0: 1}}, 4: [{0: 1, 1: {0: [], 1: []}}]}]},  # An RGB image.
    ):
        yield metadata_writer.classifier_metadata(inputs, has_labels=True, name="n", author="a")


def _check_file(data: bytes, folder: Path) -> None:
    with suppress(InvalidModel):
        _read(data, folder)
    require_plain(describe_file(folder / "model.tflite"))
    with suppress(InvalidModel):
        pack_bert_classifier(data, vocabulary=_PIECES, labels=["a", "b"])

    draft = Draft(SourceModel.parse(data))
    draft.tensors(0)
    draft.to_bytes(None, shape_signatures=True)
    if operators := draft.operators(0):
        draft.cut(0, None, operators[0].outputs, None)
        draft.to_bytes(None, shape_signatures=False)


def _files(folder: Path) -> Iterator[bytes]:
    yield pack_bert_classifier(_three_sums().serialise(), vocabulary=_PIECES, labels=["a", "b"])
    yield word_vector_graph().serialise()
    yield from reference_files("tflite/graphs/*")


METADATA = Harness(check=_check_metadata, refusals=(InvalidModel,), seeds=_metadata)
FILE = Harness(check=_check_file, refusals=(InvalidModel, InvalidInput), seeds=_files)
