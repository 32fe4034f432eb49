"""What surrounds an encoder: its tokenizer, and sentence-transformers' settings and modules."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from targets.checkpoint import files
from targets.checkpoint.files import MODULES, SENTENCE_SETTINGS, Settings
from targets.checkpoint.modules import EMBEDDING, SCORES, Modules
from targets.checkpoint.sentence_settings import CROSS_ENCODER, EncoderSettings, ModelSettings
from targets.checkpoint.tokenizer_settings import TokenizerSettings
from targets.errors import IncompleteModel, InvalidModel

if TYPE_CHECKING:
    from targets.checkpoint.tokenizer import Tokenizer


class TextSetup:
    """All that a head needs of a folder, whether its weights are safetensors or an ONNX export.

    Making one reads only settings, so it can refuse a model before the rest is downloaded.
    """

    def __init__(
        self,
        folder: Path,
        config: Settings,
        most_tokens: int,
        labels: Sequence[str] | None = None,
        max_tokens: int | None = None,
    ) -> None:
        """`most_tokens` is the encoder's limit. `labels` and `max_tokens` are from guide.toml."""
        self.config, self.labels = config, labels
        self.model_class = next(iter(config.texts("architectures")), "")
        root = files.root_of(folder)
        self.sentence = ModelSettings(root)
        self.prompt = self.sentence.prompt
        self.encoder = encoder = EncoderSettings(folder)
        modules = _read_modules(root)
        self.lacks_modules = bool(encoder.file_name) and not modules
        self.modules = modules if modules and modules.modes else None
        """Only if they pool."""
        self.is_cross_encoder = self.sentence.model_type == CROSS_ENCODER
        self.gives_scores = self.is_cross_encoder or encoder.task == "sequence-classification"
        self._refuse_other_output()
        self.notes = [*self.sentence.notes, *encoder.notes, *(modules.notes if modules else ())]

        self.tokenizer_settings = own = TokenizerSettings(
            folder, config, encoder.tokenizer_overrides()
        )
        encoder.refuse_visible_padding(own.values)
        if max_tokens and max_tokens > most_tokens:
            raise InvalidModel(
                f"guide.toml sets max_tokens to {max_tokens}, but the model reads at most "
                f"{most_tokens}. Lower it."
            )
        self.length = int(min(max_tokens or own.length or most_tokens, most_tokens))
        self.is_length_chosen = bool(max_tokens or encoder.file_name)
        """Whether it is more than the tokenizer's own, which is often its base model's."""

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        """Every load asks for it, so no call has to read its files."""
        from targets.checkpoint.tokenizer import Tokenizer

        return Tokenizer(
            self.tokenizer_settings,
            self.length,
            lower_case=self.encoder.lower_case,
            most_words=self.config.optional_size("vocab_size"),
        )

    def prompt_tokens(self, prompt: str) -> int:
        """How many of a text's first tokens count as its prompt, with any special one before."""
        if not prompt:
            return 0
        ids = self.tokenizer.encode(prompt).ids
        return len(ids) - bool(ids and ids[-1] in self.tokenizer.special_ids.values())

    def _refuse_other_output(self) -> None:
        if not self.modules or self.modules.output == EMBEDDING:
            return
        if self.modules.output == SCORES and not self.sentence.values:
            raise IncompleteModel(f"waiting for {SENTENCE_SETTINGS}, which a CrossEncoder has.")
        if self.modules.output != SCORES or not self.is_cross_encoder:
            raise InvalidModel(
                f"its last module's module_output_name is {self.modules.output[:80]!r}, which "
                "is not what the model answers with. Use another model."
            )


def _read_modules(root: Path) -> Modules | None:
    if files.exists(root / MODULES):
        return Modules(root)
    if found := sorted(filter(files.MODULE_FOLDER.fullmatch, os.listdir(root))):
        raise IncompleteModel(f"waiting for {MODULES}, which says how to use {found[0]}.")
    return None
