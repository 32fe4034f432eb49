"""TFLite files: reading them, running them with LiteRT, and editing their graphs."""

from pathlib import Path

from targets.executor import Executor, LoadOptions


def recognise(path: Path, head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def load(path: Path, options: LoadOptions) -> Executor:
    """Choose the executor from the model's metadata."""
    from targets.tflite.metadata import TokenizerKind
    from targets.tflite.model_file import ModelFile

    model = ModelFile.read(path)
    tokenizer = model.metadata.tokenizer
    is_bert = tokenizer is not None and tokenizer.kind is not TokenizerKind.REGEX
    if is_bert or len(model.metadata.inputs) == 3:
        from targets.bert.executor import BertModelExecutor

        return BertModelExecutor(model, options)

    from targets.nl_classifier.executor import NLClassifierExecutor

    return NLClassifierExecutor(model, options)
