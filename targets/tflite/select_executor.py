"""Chooses the executor for a TFLite file."""

import math
import zipfile
from collections.abc import Sequence
from typing import TYPE_CHECKING

from targets.errors import InvalidModel
from targets.executor import Executor, LoadOptions
from targets.runtimes.litert import RUNTIME_ERRORS, Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite import detector
from targets.tflite.classifier import NotAClassifier
from targets.tflite.embedders.passage_files import find_passage_files
from targets.tflite.embedders.recognition import (
    Output,
    kind_of_output,
    read_graph,
    why_not_one_vector,
)
from targets.tflite.embedders.text import TextEmbedderExecutor
from targets.tflite.format.image_metadata import image_metadata
from targets.tflite.format.metadata import BERT_INPUTS, TokenizerKind
from targets.tflite.format.model_file import ModelFile
from targets.tflite.nl_classifier import NLClassifierExecutor
from targets.tflite.raw import RawModelExecutor

if TYPE_CHECKING:
    from targets.tflite.edit.graph import Graph

_NO_TEXT_METADATA = "It has no text metadata, so it answers only Run."
_PACK_IT = (
    " If it is a BERT classifier, `guide model pack` adds the vocabulary and labels that Classify "
    "needs."
)
_CUT_BEFORE_ITS_SCORES = (
    "It was cut from a text model, so it answers only Run. If its output is still one score for "
    "each class, name the labels in guide.toml. If it is one vector for the text, "
    'set task = "embed" there.'
)
_MAY_BE_LOGITS = (
    "It has no labels and gives no probabilities, so it is taken for an embedder. If its numbers "
    'are scores, name the labels in guide.toml, or set task = "classify" there.'
)


def select_executor(model: ModelFile, options: LoadOptions) -> Executor:
    """A broken classifier is refused. Served as raw, it would replace a good one for nothing."""
    if detector.recognise(memoryview(model.file.map())):
        from targets.tflite.detector.executor import DetectorExecutor

        return DetectorExecutor(model, options)

    if passage_files := find_passage_files(model.file.path.parent):
        from targets.tflite.embedders.passage import PassageEmbedderExecutor

        return PassageEmbedderExecutor(model, passage_files, _without_labels(options))
    if model.metadata.any_tokenizer or _scores_a_string(model):
        return _text_model(model, options)
    if _has_lost_its_tokenizer(model):
        raise InvalidModel(
            "it is a text classifier that names no tokenizer, so its metadata is lost or "
            "damaged. Copy it again, or pack it again with `guide model pack`."
        )
    if image := image_metadata(model):
        from targets.tflite.image_classifier import load_image_model

        return load_image_model(model, image, options)
    if options.image:
        return RawModelExecutor(model, options, None)
    advice = "" if model.is_a_browsers else _PACK_IT
    return RawModelExecutor(model, options, _NO_TEXT_METADATA + advice)


def _text_model(model: ModelFile, options: LoadOptions) -> Executor:
    metadata = model.metadata
    if options.task == "embed":
        return _embedder(model, _without_labels(options), read_graph(model))
    if options.task or metadata.promises_scores or options.labels is not None:
        return _classifier(model, options)
    if metadata.is_cut_at_inner_tensors:
        return RawModelExecutor(model, options, _CUT_BEFORE_ITS_SCORES)
    try:
        if not options.has_checks and (metadata.inputs or metadata.tokenizer):
            graph = read_graph(model)
            if (kind := kind_of_output(graph, metadata)) is not Output.SCORES:
                notes = [_MAY_BE_LOGITS] if kind is Output.LIKELY_EMBEDDING else []
                return _embedder(model, options, graph, notes)
        return _classifier(model, options)
    except NotAClassifier as error:
        return RawModelExecutor(model, options, f"It answers only Run, since {error}")


def _embedder(
    model: ModelFile, options: LoadOptions, graph: "Graph", notes: Sequence[str] = ()
) -> Executor:
    if fault := why_not_one_vector(graph):
        raise NotAClassifier(fault)
    return TextEmbedderExecutor(_classifier(model, options), notes)


def _without_labels(options: LoadOptions) -> LoadOptions:
    if options.labels is not None:
        raise InvalidModel("guide.toml has labels, but this is an embedder. Remove them.")
    return options


def _classifier(model: ModelFile, options: LoadOptions) -> Executor:
    tokenizer = model.metadata.tokenizer
    if tokenizer is None or tokenizer.kind is TokenizerKind.REGEX:
        return NLClassifierExecutor(model, options)
    if tokenizer.kind is TokenizerKind.SENTENCEPIECE:
        raise NotAClassifier(
            "its tokenizer is SentencePiece, which is not supported. "
            "Use a model with a WordPiece vocabulary."
        )
    from targets.tflite.bert.executor import BertModelExecutor

    return BertModelExecutor(model, model.vocabulary(tokenizer), options)


def _scores_a_string(model: ModelFile) -> bool:
    try:
        session = LiteRtSession(model.file, Kernels("none"))
    except RUNTIME_ERRORS:
        return False
    forms = [(each.dtype.kind, math.prod(each.shape)) for each in session.inputs]
    return forms == [("S", 1)] and any(each.dtype.kind != "S" for each in session.outputs)


def _has_lost_its_tokenizer(model: ModelFile) -> bool:
    """A piece cut out of a classifier on purpose still has metadata, about other ends."""
    if inputs := {each.name for each in model.metadata.inputs}:
        has_labels = any(each.label_file for each in model.metadata.outputs)
        return inputs == set(BERT_INPUTS) and has_labels
    try:
        with zipfile.ZipFile(model.file.alias()) as archive:
            return any("vocab" in name.lower() for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
