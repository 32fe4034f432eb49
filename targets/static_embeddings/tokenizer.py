"""Picks the tokens of a text that count, as the library that saved the model would."""

import math
import statistics
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray

from targets.checkpoint.files import Settings
from targets.checkpoint.tokenizer_definition import compiled
from targets.errors import InvalidModel
from targets.executor import Window

ENDLESS = 1 << 50


class Tokenizer:
    """Adds no special tokens. Without a length, it reads all of any text."""

    def __init__(self, path: Path, length: int | None, *, is_model2vec: bool) -> None:
        definition = Settings.read(path)
        try:
            vocabulary, self._encode = compiled(tokenizers.Tokenizer.from_file(str(path)), False)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # The library's errors have no class of their own.
            raise InvalidModel(f"its tokenizer cannot be read ({error}). Copy it again.") from None
        ids: dict[str, int] = vocabulary.get_vocab()
        if not ids:
            raise InvalidModel(f"{path.name} has no tokens. Copy it again.")
        self.size = max(ids.values()) + 1
        self.characters_per_token = ENDLESS
        """A text is first cut to this many characters for each token of its length."""
        self._unknown: int | None = None
        self._keeps_end = False
        if is_model2vec:
            model = definition.section("model")
            self._unknown = ids.get(model.text("unk_token"), model.get("unk_id"))
            self.characters_per_token = max(int(statistics.median(map(len, ids))), 1)
        else:
            truncation = definition.section("truncation")
            self._keeps_end = truncation.text("direction").lower() == "left"
            length = length or truncation.optional_size("max_length")
        self.length = length or ENDLESS

    def encode(self, text: str) -> tuple[NDArray[np.intp], bool]:
        """The ids that count, and whether the text was cut."""
        start = text[: self.length * self.characters_per_token]
        ids = np.array(self._encode(start, add_special_tokens=False).ids, np.intp)
        kept = ids[-self.length :] if self._keeps_end else ids[: self.length]
        is_cut = len(start) < len(text) or len(kept) < len(ids)
        return (kept if self._unknown is None else kept[kept != self._unknown]), is_cut

    def window(self, prompt: str) -> Window:
        own = self._count(prompt)

        def count(text: str) -> int:  # The prompt's last token may merge with the text's first.
            return max(self._count(prompt + text) - own, 0)

        return Window(count, max(self.length - own, 0), self.length)

    def _count(self, text: str) -> int:
        """Characters use up the length too, where they are cut."""
        tokens = len(self._encode(text, add_special_tokens=False))
        if ENDLESS in (self.length, self.characters_per_token):
            return tokens
        return max(tokens, math.ceil(len(text) / self.characters_per_token))
