"""Chooses the executor for a TFLite file."""

import math
import zipfile

from targets.errors import InvalidModel
from targets.executor import Executor, LoadOptions
from targets.runtimes.litert import RUNTIME_ERRORS, Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite import detector
from targets.tflite.classifier import NotAClassifier
from targets.tflite.format.metadata import BERT_INPUTS, TokenizerKind
from targets.tflite.format.model_file import ModelFile
from targets.tflite.nl_classifier import NLClassifierExecutor
from targets.tflite.raw import RawModelExecutor

_NO_TEXT_METADATA = (
    "It has no text metadata, so it answers only Run. If it is a BERT classifier, "
    "`guide model pack` adds the vocabulary and labels that Classify needs."
)
_CUT_BEFORE_ITS_SCORES = (
    "It was cut from a text model, so it answers only Run. If its output is still one score for "
    "each class, name the labels in guide.toml."
)


def select_executor(model: ModelFile, options: LoadOptions) -> Executor:
    """A broken classifier is refused. Served as raw, it would replace a good one for nothing."""
    if detector.recognise(memoryview(model.file.map())):
        from targets.tflite.detector.executor import DetectorExecutor

        return DetectorExecutor(model, options)

    metadata = model.metadata
    if not (metadata.any_tokenizer or _scores_a_string(model)):
        if _has_lost_its_tokenizer(model):
            raise InvalidModel(
                "it is a text classifier that names no tokenizer, so its metadata is lost or "
                "damaged. Copy it again, or pack it again with `guide model pack`."
            )
        return RawModelExecutor(model, options, _NO_TEXT_METADATA)

    if metadata.promises_scores or options.labels is not None:
        return _classifier(model, options)
    # An embedding has the shape of scores, and would be answered with numbered labels.
    if metadata.outputs and all(each.is_made_by_a_cut for each in metadata.outputs):
        return RawModelExecutor(model, options, _CUT_BEFORE_ITS_SCORES)
    try:
        return _classifier(model, options)
    except NotAClassifier as error:
        return RawModelExecutor(model, options, f"It answers only Run, since {error}")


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
