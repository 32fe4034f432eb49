"""Serves the text calls from an ONNX export and its tokenizer."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from targets.checkpoint import layout
from targets.checkpoint.files import CONFIG, Settings
from targets.checkpoint.heads import TransformerExecutor, every_head
from targets.checkpoint.text_setup import TextSetup
from targets.checkpoint.tokenizer import Tokenizer, Tokens
from targets.checkpoint.weights import Floats
from targets.errors import InvalidInput, InvalidModel
from targets.executor import Executor, LoadOptions
from targets.onnx.executor import OnnxModelExecutor
from targets.runtimes.onnx.session import OnnxSession

_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
_POOLED = "sentence_embedding"
_OUTPUTS = ("logits", _POOLED, "last_hidden_state", "token_embeddings")
"""Best first. Failing these, the first output serves."""
_POSITIONS_START_AFTER_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")


class OnnxEncoder:
    """Runs each text alone: a dynamically quantised graph takes its scales from the whole batch."""

    def __init__(self, session: OnnxSession) -> None:
        self._session = session
        names = list(session.output_types)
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
    """None if the graph does not take tokens, or no head takes its output."""
    layout.refuse_unfit(path)
    session = OnnxSession(path, options)
    if not _takes_tokens(session):
        return None
    encoder = OnnxEncoder(session)
    folder = layout.folder_of(path)
    config = Settings.optional(folder / CONFIG)
    longest = min(_most_tokens(config), encoder.fixed_length or sys.maxsize)
    setup = TextSetup(folder, config, longest, options.labels, options.max_tokens)
    sample = _try_out(encoder, setup.tokenizer)
    heads = (kind.for_export(setup, encoder.output, sample) for kind in every_head())
    if not (head := next(filter(None, heads), None)):
        return None
    note = f"Precision {options.precision} needs safetensors; the export serves as it is."
    notes = [] if options.precision == "exact" else [note]
    executor = TransformerExecutor(head, encoder, session.num_threads, "none", notes)
    if head.keeps_run:
        executor.capabilities["run"] = OnnxModelExecutor(session, options).run
    return executor


def _most_tokens(config: Settings) -> int:
    """How long a text the position table has room for, in an export of any architecture."""
    positions = config.size("max_position_embeddings", 512)
    if config.text("model_type") in _POSITIONS_START_AFTER_PADDING:
        return positions - config.token("pad_token_id", 1) - 1
    return positions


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
