"""Serves the text calls from an ONNX export and its tokenizer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from targets.checkpoint import layout
from targets.checkpoint.architecture import most_tokens
from targets.checkpoint.executors import Running, executor_for
from targets.checkpoint.head import Head
from targets.checkpoint.sentence import Pooling, SentenceSetup, normalise
from targets.checkpoint.tokenizer import Tokenizer
from targets.checkpoint.truncation import Tokens
from targets.checkpoint.weights import Floats
from targets.errors import InvalidInput, InvalidModel
from targets.executor import Executor, LoadOptions
from targets.runtimes.onnx.session import OnnxSession

_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
_POOLED = "sentence_embedding"
_OUTPUTS = ("logits", _POOLED, "last_hidden_state", "token_embeddings")
"""Best first. Failing these, the first output serves."""


class OnnxEncoder:
    """Runs each text alone: a dynamically quantised graph takes its scales from the whole batch."""

    def __init__(self, session: OnnxSession) -> None:
        self._session = session
        names = session.output_names
        self.output = next((name for name in _OUTPUTS if name in names), names[0])
        rows, columns = session.inputs[0].shape or (-1, -1)
        self._rows = max(rows, 1)
        self.fixed_length = columns if columns > 0 else None

    def __call__(self, texts: Sequence[Tokens]) -> list[Floats]:
        return [self._run(text) for text in texts]

    def _run(self, text: Tokens) -> Floats:
        count = len(text.ids)
        values = {"input_ids": text.ids, "attention_mask": 1, "token_type_ids": text.segments}
        inputs = {}
        for spec in self._session.inputs:
            inputs[spec.name] = np.zeros((self._rows, self.fixed_length or count), spec.dtype)
            inputs[spec.name][:, :count] = values[spec.name]
        output = np.asarray(self._session.run(inputs, [self.output])[0][0], np.float32)
        if self.output == _POOLED:
            return output[None]  # As if it were the state of a text's only token.
        return output[:count] if output.ndim == 2 else output


def load_text_model(path: Path, options: LoadOptions) -> Executor | None:
    """None if the graph is not a text classifier, cross-encoder or embedder."""
    layout.refuse_unfit(path)
    folder = layout.folder_of(path)
    config = layout.read_optional(folder / layout.CONFIG)
    sentence = SentenceSetup.read(folder)
    session = OnnxSession(layout.require(path), options)
    if not _takes_tokens(session):
        return None
    encoder = OnnxEncoder(session)
    longest = min(most_tokens(config), encoder.fixed_length or most_tokens(config))
    tokenizer = Tokenizer(folder, longest, sentence.length)
    sample = _try_out(encoder, tokenizer)

    notes = []
    finish: Head | Pooling
    if sample.ndim == 1 and encoder.output != "pooler_output":
        finish = Head.read(config, sentence.settings, len(sample), options.labels)
    elif sample.ndim != 2 or encoder.output.endswith("logits"):  # Scores for each token.
        return None
    elif encoder.output == _POOLED:
        finish = Pooling(("cls",))
    elif sentence.pooling:
        finish = sentence.pooling
    else:
        finish = Pooling(steps=(normalise,))
        notes.append("There is no modules.json, so embeddings are the tokens' mean, normalised.")
    if options.precision != "exact":
        notes.append(
            f"Precision {options.precision} needs safetensors; the export serves as it is."
        )
    running = Running(encoder, session.num_threads, "none", notes)
    return executor_for(tokenizer, sentence, running, finish)


def _takes_tokens(session: OnnxSession) -> bool:
    names = {spec.name for spec in session.inputs}
    are_rows = all(spec.shape is None or len(spec.shape) == 2 for spec in session.inputs)
    return "input_ids" in names and names <= _INPUTS and are_rows


def _try_out(encoder: OnnxEncoder, tokenizer: Tokenizer) -> Floats:
    """Otherwise a model with another's tokenizer would load, and then fail on rare words."""
    try:
        return encoder([Tokens([tokenizer.size - 1] * 2, [0, 0])])[0]
    except InvalidInput:
        raise InvalidModel(
            f"it fails on the last of its tokenizer's {tokenizer.size:,} tokens. Copy the "
            "tokenizer that it was trained with, and export it with a dynamic length."
        ) from None
