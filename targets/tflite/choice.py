"""Chooses the executor for a TFLite file."""

import math
import zipfile

from targets.errors import InvalidModel
from targets.executor import Executor, LoadOptions
from targets.tflite.flatbuffer import DamagedFlatbuffer
from targets.tflite.metadata import TokenizerKind
from targets.tflite.model_file import ModelFile
from targets.tflite.runtime import RUNTIME_ERRORS, Kernels, Session

_BERT_INPUTS = {"ids", "mask", "segment_ids"}


def executor_for(model: ModelFile, options: LoadOptions) -> Executor:
    metadata = model.metadata
    if metadata.tokenizer is not None and metadata.tokenizer.kind is not TokenizerKind.REGEX:
        from targets.bert.executor import BertModelExecutor

        return BertModelExecutor(model, options)

    has_tokenizer = metadata.tokenizer or any(each.tokenizer for each in metadata.inputs)
    if has_tokenizer or _scores_a_string(model):
        from targets.nl_classifier.executor import NLClassifierExecutor

        return NLClassifierExecutor(model, options)

    from targets.tflite.raw import RawModelExecutor

    # Served as raw, it would take the place of a good classifier and refuse all of its callers.
    if _has_lost_its_tokenizer(model):
        raise InvalidModel(
            "it is a text classifier that names no tokenizer, so its metadata is lost or damaged. "
            "Copy it again, or pack it again with `guide model pack`."
        )
    try:
        return RawModelExecutor(model, options)
    except DamagedFlatbuffer:
        raise InvalidModel("the file is truncated or damaged. Copy it again.") from None


def _scores_a_string(model: ModelFile) -> bool:
    try:
        session = Session(model.path, Kernels("none"))
    except RUNTIME_ERRORS:
        return False
    forms = [(each.dtype.kind, math.prod(each.shape)) for each in session.inputs]
    return forms == [("S", 1)] and any(each.dtype.kind != "S" for each in session.outputs)


def _has_lost_its_tokenizer(model: ModelFile) -> bool:
    """A piece cut out of a classifier on purpose still has metadata, about other ends."""
    if inputs := {each.name for each in model.metadata.inputs}:
        return inputs == _BERT_INPUTS and any(each.label_file for each in model.metadata.outputs)
    try:
        with zipfile.ZipFile(model.path) as archive:
            return any("vocab" in name.lower() for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
